// The review page's keys and buttons. It moves on only when the server has the verdict on disk.

const BUTTON_BY_KEY = {
  y: "yes",
  1: "yes",
  n: "no",
  2: "no",
  u: "unsure",
  3: "unsure",
  b: "back",
  arrowleft: "back",
  backspace: "back",
  f: "forward",
  arrowright: "forward",
  p: "play",
  " ": "play",
};
const VERDICTS = ["yes", "no", "unsure"];
const LEAD_IN_S = 0.5;
const MAX_STEPS_BACK = 200;

const byId = (id) => document.getElementById(id);
const settings = byId("review").dataset;
const queue = new BoutQueue(settings.next);
// One player for all bouts, since a phone lets a player start by itself only after a tap has started it.
const audio = new Audio();
audio.hidden = true;

const seen = [];
let position = 0; // In `seen`. Past its end when nothing is left.
let isBusy = false;
let isRefreshing = false;
let needsRefresh = false;

function showProblem(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

function showCurrent() {
  const bout = seen[position];
  audio.pause();
  for (const verdict of VERDICTS) {
    byId(verdict).disabled = !bout;
    byId(verdict).setAttribute("aria-pressed", bout?.verdict === verdict);
  }
  byId("play").disabled = !bout;
  byId("back").disabled = position === 0;
  byId("forward").disabled = !bout?.verdict;
  if (!bout) return showEnd();

  const given = bout.card.querySelector(".given");
  given.hidden = !bout.verdict;
  given.textContent = `you said ${bout.verdict}`;
  bout.card.append(audio);
  byId("stage").replaceChildren(bout.card);
  cueSound(bout);
}

function showEnd() {
  const end = document.createElement("p");
  end.className = "empty";
  end.textContent = "Nothing is left to review here.";
  if (queue.withoutAudio) {
    end.textContent +=
      ` Passed over for lack of audio: ${queue.withoutAudio.toLocaleString("en")}.` +
      " If an archive has moved, start again with --archive and its new place." +
      " If its files were renamed, replay them again.";
  }
  byId("stage").replaceChildren(end);
}

async function cueSound(bout) {
  audio.removeAttribute("src");
  audio.load();
  const address = await bout.loadSound();
  if (bout !== seen[position]) return;
  if (address instanceof Error) return showProblem(`No sound: ${address.message}`);
  audio.src = address;
  audio.dataset.seconds = bout.card.dataset.seconds;
  audio.currentTime = bout.card.dataset.start - LEAD_IN_S;
  if (byId("autoplay").checked) play();
}

function play() {
  // A browser refuses until the first key or tap, and when the next bout cuts in.
  audio.play().catch(() => {});
}

function togglePlay() {
  if (audio.paused) play();
  else audio.pause();
}

async function moveTo(newPosition) {
  if (newPosition === seen.length) {
    const next = await queue.take();
    if (next) seen.push(next);
  }
  seen[newPosition - 2]?.releaseSound();
  position = newPosition;
  if (position > MAX_STEPS_BACK) {
    seen.shift();
    position -= 1;
  }
  showCurrent();
}

async function giveVerdict(verdict) {
  const bout = seen[position];
  const body = { id: bout.id, verdict, way: settings.way, reviewer: byId("reviewer").value };
  try {
    await ask(settings.verdicts, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
  } catch (error) {
    byId("saved").textContent = "";
    throw new Error(`Not saved. ${error.message}`);
  }
  if (settings.way === "best" && [verdict, bout.verdict].includes("yes")) {
    queue.setConfirmed(bout.siteDay, verdict === "yes");
  }
  bout.verdict = verdict;
  byId("saved").textContent = `Saved: ${verdict}`;
  byId("saved").className = verdict;
  await moveTo(position + 1);
  refresh();
}

// Keys that come while a verdict is being saved are dropped: they would judge a bout that nobody has seen.
async function exclusively(action) {
  if (isBusy) return;
  isBusy = true;
  showProblem("");
  try {
    await action();
  } catch (error) {
    showProblem(error.message);
  } finally {
    isBusy = false;
  }
}

// Fetches the next bouts and the results. However fast the keys come, one such round runs at a time.
async function refresh() {
  needsRefresh = true;
  if (isRefreshing) return;
  isRefreshing = true;
  try {
    while (needsRefresh) {
      needsRefresh = false;
      await queue.refill();
      const html = await (await ask(settings.results)).text();
      const wasOpen = byId("results").querySelector("details").open;
      byId("results").innerHTML = html;
      byId("results").querySelector("details").open = wasOpen;
    }
  } catch (error) {
    showProblem(error.message);
  } finally {
    isRefreshing = false;
  }
}

function onKey(event) {
  const isTyping = event.target.closest("#choices input:not([type=checkbox]), select");
  const pressesAControl = event.key === " " && event.target.closest("summary, #choices");
  const button = BUTTON_BY_KEY[event.key.toLowerCase()];
  if (!button || isTyping || pressesAControl || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A key that is held down must not judge a run of bouts.
  if (!event.repeat) byId(button).click();
}

function onButton(id, action) {
  byId(id).addEventListener("click", (event) => {
    // After a click with the mouse, Space should play, and not press that button again.
    if (event.detail) byId(id).blur();
    action();
  });
}

function setUpChoices() {
  const form = byId("choices");
  byId("reviewer").value = localStorage.reviewer ?? "";
  byId("reviewer").addEventListener("input", (event) => (localStorage.reviewer = event.target.value));
  byId("autoplay").checked = localStorage.autoplay !== "false";
  byId("autoplay").addEventListener("change", (event) => {
    localStorage.autoplay = event.target.checked;
    event.target.blur();
  });
  for (const select of form.querySelectorAll("select")) select.addEventListener("change", () => form.submit());
}

for (const verdict of VERDICTS) onButton(verdict, () => exclusively(() => giveVerdict(verdict)));
onButton("back", () => exclusively(() => moveTo(position - 1)));
onButton("forward", () => exclusively(() => moveTo(position + 1)));
onButton("play", togglePlay);
for (const event of ["play", "pause", "emptied"]) {
  audio.addEventListener(event, () => (byId("play").firstChild.textContent = audio.paused ? "Play" : "Pause"));
}
document.addEventListener("keydown", onKey);
setUpChoices();
exclusively(() => moveTo(0));
