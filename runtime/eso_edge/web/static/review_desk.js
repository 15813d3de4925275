// One bout at a time. It moves on only when the server has the verdict on disk.

const BUTTON_BY_KEY = {
  ...VERDICT_BY_KEY,
  b: "back",
  arrowleft: "back",
  backspace: "back",
  s: "skip",
  f: "skip",
  arrowright: "skip",
  p: "play",
  " ": "play",
};
const FIELD_BY_KEY = { o: "other_species", t: "note" };
const VERDICTS = ["yes", "no", "unsure"];
const MAX_STEPS_BACK = 200;
// A bout that was opened from a grid, or from Judged, still has that in its address.
const LARGE = { grid: "", way: settings.way };

const visited = [];
let position = 0; // In `visited`. Past its end when nothing is left.
let ahead = []; // The cards that come next, with their pictures and sounds already loaded.
let lastAnswer;
let viewNumber = 0; // It grows with each change of the view, which outdates the cards drawn before.

const current = () => visited[position];

// Asks again what comes next, since other reviewers may have done some of it.
async function fetchAhead() {
  if (settings.only) return;
  const askedInView = viewNumber;
  lastAnswer = await askForNext();
  const loaded = new Map(ahead.map((card) => [card.id, card]));
  const newCard = (bout) => Object.assign(new Card(bout), { view: askedInView });
  const cards = lastAnswer.bouts.map((bout) => loaded.get(bout.id) ?? newCard(bout));
  for (const card of ahead) if (!cards.includes(card)) card.releaseSound();
  for (const card of cards) card.loadSound();
  ahead = cards;
}

async function takeNext() {
  // Going best first, one yes settles a site and day.
  const confirmed = visited.filter((card) => settings.way === "best" && card.standing.verdict === "yes");
  ahead = ahead.filter((card) => !confirmed.some((other) => other.siteDay === card.siteDay));
  if (!ahead.length) await fetchAhead();
  if (ahead.length) noteTaken(ahead[0]);
  return ahead.shift();
}

async function moveTo(newPosition) {
  const next = visited[newPosition] ?? (await takeNext());
  if (next) visited[newPosition] = next;
  for (const far of [newPosition - 2, newPosition + 2]) visited[far]?.releaseSound();
  position = newPosition;
  if (position > MAX_STEPS_BACK) {
    visited.shift();
    position -= 1;
  }
  if (next && next.view !== viewNumber) await redraw();
  showCurrent();
}

async function redraw(changes) {
  const card = current();
  if (!card) return;
  await drawAgain([card], { ...LARGE, ...changes });
  card.view = viewNumber;
  if (card.element.isConnected) reporting(() => card.cue({ plays: byId("autoplay").checked }));
}

function showCurrent() {
  const card = current();
  audio.pause();
  byId("stage").replaceChildren(card?.element ?? endMessage(lastAnswer));
  byId("other_species").value = card?.standing.other_species ?? "";
  byId("note").value = card?.typedNote ?? card?.standing.note ?? "";
  for (const mark of ["band", "call"]) byId(`key-${mark}`).hidden = !card?.element.querySelector(`.${mark}`);
  showButtons();
  card?.noteShown();
  // The picture is drawn first, since the sound and the requests would hold it up.
  requestAnimationFrame(() => setTimeout(followUp));
}

function followUp() {
  if (current()) reporting(() => current().cue({ plays: byId("autoplay").checked }));
  refresh();
}

function showButtons() {
  const card = current();
  const verdict = card?.standing.verdict;
  for (const id of [...VERDICTS, "play", "other_species", "note"]) byId(id).disabled = !card;
  for (const id of VERDICTS) byId(id).setAttribute("aria-pressed", id === verdict);
  byId("withdrawn").disabled = byId("save-note").disabled = !verdict;
  byId("back").disabled = position === 0;
  byId("skip").disabled = !card || Boolean(settings.only);
  byId("skip").firstChild.textContent = verdict ? "Next" : "Skip";
  if (card && card.typedNote === undefined) byId("note").value = card.standing.note;
}

async function save(verdict, remarks = {}) {
  const card = current();
  await card.save(verdict, { ...remarks, note: card.typedNote });
  card.typedNote = undefined;
  byId("other_species").value = card.standing.other_species;
}

async function giveVerdict(verdict) {
  if (!current()?.isSeen) return;
  byId("saved").textContent = "";
  await save(verdict, { other_species: byId("other_species").value });
  if (settings.only || verdict === "withdrawn") return refresh();
  await moveTo(position + 1);
  byId("saved").textContent = `The one before was saved as ${verdict}`;
}

async function saveNote() {
  const { typedNote, standing } = current() ?? {};
  if (typedNote !== undefined && standing.verdict) await save(standing.verdict);
}

async function step(by) {
  if (by > 0 && !current().isSeen && !current().standing.verdict) return;
  await saveNote();
  byId("saved").textContent = "";
  await moveTo(position + by);
}

function onSubmit(formId, action) {
  byId(formId).addEventListener("submit", (event) => {
    event.preventDefault();
    document.activeElement.blur();
    exclusively(action);
  });
}

async function start() {
  if (settings.only) {
    const { bouts } = await askFor("/api/cards", { id: settings.only, ...LARGE });
    visited.push(Object.assign(new Card(bouts[0]), { view: viewNumber }));
  }
  await moveTo(0);
}

layout = {
  fetchAhead,
  cards: () => (current() ? [current()] : []),
  async redraw() {
    viewNumber += 1;
    ahead = [];
    await redraw();
    refresh();
  },
  actionFor(key) {
    if (key in BUTTON_BY_KEY) return () => byId(BUTTON_BY_KEY[key]).click();
    if (key in FIELD_BY_KEY) return () => byId(FIELD_BY_KEY[key]).focus();
  },
};

for (const verdict of [...VERDICTS, "withdrawn"]) {
  byId(verdict).addEventListener("click", () => exclusively(() => giveVerdict(verdict)));
}
byId("back").addEventListener("click", () => exclusively(() => step(-1)));
byId("skip").addEventListener("click", () => exclusively(() => step(1)));
byId("play").addEventListener("click", () => reporting(() => current().togglePlay()));
byId("note").addEventListener("input", (event) => (current().typedNote = event.target.value));
byId("note").addEventListener("keydown", (event) => {
  // Without a verdict there is nothing to save yet, so Enter only hands the keys back.
  if (event.key === "Enter" && !event.isComposing && !current().standing.verdict) event.target.blur();
});
onSubmit("other", () => giveVerdict("no"));
onSubmit("noting", saveNote);
byId("stage").addEventListener("verdict", showButtons);
byId("stage").addEventListener("click", ({ target }) => {
  if (target.dataset.middle) reporting(() => redraw({ middle: target.dataset.middle }));
});
for (const event of ["play", "pause", "emptied"]) {
  audio.addEventListener(event, () => (byId("play").firstChild.textContent = audio.paused ? "Play" : "Pause"));
}
exclusively(start);
