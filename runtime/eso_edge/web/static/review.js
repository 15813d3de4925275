// What the desk and the grid share: the choices, the results, the confirmed calls and the keyboard.
// Either of them sets `layout`, with `cards()` for those on screen, `redraw()` and `actionFor(key)`.

const LOOK_FOR_OTHERS_EVERY_MS = 10000;
const VERDICT_BY_KEY = { y: "yes", 1: "yes", n: "no", 2: "no", u: "unsure", 3: "unsure", w: "withdrawn" };

const shownIds = new Set();
const unreportedIds = new Set();
let layout;
let isBusy = false;
let isRefreshing = false;
let needsRefresh = false;

// The server gives each tab other bouts. The name outlasts a reload.
sessionStorage.tab ??= Math.random().toString(36).slice(2);

function showProblem(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

async function reporting(action) {
  try {
    await action();
  } catch (error) {
    showProblem(error.message);
  }
}

// Keys that come while a verdict is being saved are dropped: they would judge a bout that nobody has seen.
async function exclusively(action) {
  if (isBusy) return;
  isBusy = true;
  showProblem("");
  await reporting(action);
  isBusy = false;
}

// However fast the verdicts come, one such round runs at a time.
async function refresh() {
  needsRefresh = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (needsRefresh) {
    needsRefresh = false;
    await reporting(async () => {
      await layout.fetchAhead?.();
      await learnFromOthers();
      const html = await (await ask(`/results?${choices()}`)).text();
      const wasOpen = byId("results").querySelector("details")?.open;
      byId("results").innerHTML = html;
      if (wasOpen) byId("results").querySelector("details").open = true;
    });
  }
  isRefreshing = false;
}

async function learnFromOthers() {
  const known = new Map(layout.cards().map((card) => [card, card.standing]));
  if (!known.size) return;
  const standings = await askFor("/api/verdicts", { id: [...known.keys()].map((card) => card.id) });
  for (const [card, standing] of known) {
    // If this tab has judged it since, the answer is the older of the two.
    if (card.standing === standing && !card.isSaving) card.learn(standings[card.id]);
  }
}

// The server leaves out what this page has shown. It is told of each bout once, and again after a restart.
async function askForNext() {
  for (;;) {
    const shown = [...unreportedIds];
    const answer = await askFor("/api/next", { tab: sessionStorage.tab, shown, goes_on: shownIds.size ? 1 : "" });
    for (const id of shown) unreportedIds.delete(id);
    const repeated = answer.bouts.filter((bout) => shownIds.has(bout.id));
    if (!repeated.length) return answer;
    for (const bout of repeated) unreportedIds.add(bout.id);
  }
}

function noteTaken(card) {
  shownIds.add(card.id);
  unreportedIds.add(card.id);
}

async function drawAgain(cards, changes = {}) {
  if (!cards.length) return;
  const answer = await askFor("/api/cards", { id: cards.map((card) => card.id), ...changes });
  cards.forEach((card, index) => card.draw(answer.bouts[index].html));
}

function endMessage({ passed_over, without_audio }) {
  const end = document.createElement("p");
  end.className = "empty";
  end.textContent = passed_over ? "That was the last one. " : "Nothing is left to review here.";
  if (passed_over) {
    const link = Object.assign(document.createElement("a"), { href: `/?${choices()}` });
    link.textContent = `Go back to the ${passed_over.toLocaleString("en")} without a verdict.`;
    end.append(link);
  } else if (settings.way === "missed") {
    end.append(" Missed calls are sought in an archive's recordings, and in a card's background recordings.");
  }
  if (without_audio) {
    end.append(
      ` Passed over for lack of audio: ${without_audio.toLocaleString("en")}.`,
      " If an archive has moved, start again with --archive and its new place.",
      " If its files were renamed, replay them again.",
    );
  }
  return end;
}

async function showKnownCalls() {
  if (!byId("known").open) return;
  const { bouts } = await askFor("/api/known", { grid: 1 });
  const none = "No bout of this label has been confirmed yet.";
  const tiles = bouts.map((bout) => new Card(bout).element);
  byId("known").lastElementChild.replaceChildren(...(tiles.length ? tiles : [none]));
}

function setUpChoices() {
  const fields = (form) => Object.fromEntries(new FormData(form));
  const apply = () => (location.href = `/?${choices(fields(byId("choices")))}`);
  byId("choices").addEventListener("submit", (event) => {
    event.preventDefault();
    apply();
  });
  for (const field of byId("choices").elements) if (field.matches("select")) field.addEventListener("change", apply);
  byId("reviewer").value = localStorage.reviewer ?? "";
  byId("reviewer").addEventListener("input", (event) => (localStorage.reviewer = event.target.value));
  byId("autoplay").checked = localStorage.autoplay !== "false";
  byId("autoplay").addEventListener("change", (event) => {
    localStorage.autoplay = event.target.checked;
    event.target.blur();
  });
  byId("view").addEventListener("change", (event) => {
    if (!byId("view").reportValidity()) return;
    event.target.blur();
    history.replaceState(null, "", `?${choices(fields(byId("view")))}`);
    reporting(() => Promise.all([layout.redraw(), showKnownCalls()]));
  });
  byId("known").addEventListener("toggle", () => reporting(showKnownCalls));
}

function onClick(event) {
  const link = event.target.closest("a[data-change]");
  if (link) link.search = choices(Object.fromEntries(new URLSearchParams(link.search)));

  const figure = event.target.closest(".bout figure");
  if (figure) {
    event.stopPropagation(); // The cards share one player, so this takes the place of player.js's own.
    const { card, classList } = figure.closest(".bout");
    const box = figure.getBoundingClientRect();
    const share = (event.clientX - box.left) / box.width;
    reporting(() => (classList.contains("tile") ? card.togglePlay() : card.cue({ plays: true, share })));
  }
  // After a click with the mouse, Space should play, and not press that button again.
  if (event.detail) event.target.closest("button, summary")?.blur();
}

function onKey(event) {
  const isTyping = event.target.closest("input:not([type=checkbox]), select");
  if (isTyping && event.key === "Escape") event.target.blur();
  const pressesAControl = event.key === " " && event.target.closest("summary, form, #pages");
  if (isTyping || pressesAControl || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const action = key === "c" ? () => (byId("known").open = !byId("known").open) : layout.actionFor(key);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not judge a run of bouts.
  if (!event.repeat) action();
}

const lookForOthers = () => document.hidden || learnFromOthers().catch(() => {});
setInterval(lookForOthers, LOOK_FOR_OTHERS_EVERY_MS);
window.addEventListener("focus", lookForOthers);
document.addEventListener("visibilitychange", lookForOthers);
document.addEventListener("click", onClick, { capture: true });
document.addEventListener("keydown", onKey);
setUpChoices();
