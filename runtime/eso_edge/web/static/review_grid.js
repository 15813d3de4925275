// Many bouts at once, open or judged. Each mark is saved by itself, and a bout without one gets no verdict.

const isList = settings.way === "judged";
const STEP_BY_KEY = { arrowleft: -1, arrowright: 1 };

const pages = []; // For each page so far, its cards and what follows.
let pageNumber = -1;
let turnedAtMs = -Infinity;

const cards = () => pages[pageNumber]?.cards ?? [];

async function fetchPage(after) {
  const answer = await (isList ? askFor("/api/judged", { after }) : askForNext());
  const cards = answer.bouts.map((bout) => new Card(bout));
  if (!isList) cards.forEach(noteTaken);
  return { answer, cards, next: isList ? answer.next : cards.length > 0, view: location.search };
}

async function turnTo(number) {
  if (performance.now() - turnedAtMs < SEEN_AFTER_MS) return; // A double tap must not pass over a page.
  const page = (pages[number] ??= await fetchPage(pages[number - 1]?.next ?? ""));
  audio.pause();
  for (const card of cards()) card.releaseSound();
  pageNumber = number;
  if (page.view !== location.search) await redraw();
  const tiles = page.cards.map((card) => card.element);
  byId("tiles").replaceChildren(...(tiles.length ? tiles : [emptyPage(page.answer)]));
  byId("previous").disabled = number === 0;
  byId("next").disabled = !page.next;
  if (isList && tiles.length) {
    const { before, total } = page.answer;
    byId("count").textContent = `${before + 1} to ${before + tiles.length} of ${total}, the latest verdict first`;
  }
  scrollTo(0, 0);
  tiles[0]?.focus({ preventScroll: true });
  turnedAtMs = performance.now();
  // The results would hold up the pictures.
  Promise.all(page.cards.map((card) => card.noteShown())).then(refresh);
}

function emptyPage(answer) {
  if (!isList) return endMessage(answer);
  return Object.assign(document.createElement("p"), { className: "empty", textContent: "Nothing has such a verdict." });
}

async function redraw() {
  pages[pageNumber].view = location.search;
  audio.pause();
  await drawAgain(cards());
}

async function mark(card, verdict) {
  const isSame = verdict === (card.standing.verdict ?? "withdrawn");
  if (!card.isSeen || card.isSaving || isSame) return;
  showProblem("");
  await card.save(verdict);
  refresh();
}

async function markTheRest(verdict) {
  for (const card of cards()) {
    // Not one whose picture could not be shown.
    if (!card.standing.verdict && card.isSeen && !card.isSaving && (await card.pictured)) await card.save(verdict);
  }
  refresh();
}

function actionFor(key) {
  const card = document.activeElement.closest("#tiles .tile")?.card;
  const focusOn = (steps) => cards()[cards().indexOf(card) + steps]?.element.focus();
  if (key in STEP_BY_KEY) return () => focusOn(card ? STEP_BY_KEY[key] : 1);
  if (!card) return;
  if (key === " " || key === "p") return () => reporting(() => card.togglePlay());
  if (key in VERDICT_BY_KEY && card.isSeen) {
    return () => {
      reporting(() => mark(card, VERDICT_BY_KEY[key]));
      focusOn(1);
    };
  }
}

layout = { cards, redraw, actionFor };

byId("tiles").addEventListener("click", ({ target }) => {
  const tile = target.closest(".tile");
  if (!target.closest(".marks button")) return;
  tile.focus({ preventScroll: true });
  reporting(() => mark(tile.card, target.value));
});
byId("previous").addEventListener("click", () => exclusively(() => turnTo(pageNumber - 1)));
byId("next").addEventListener("click", () => exclusively(() => turnTo(pageNumber + 1)));
for (const verdict of ["yes", "no"]) {
  byId(`rest-${verdict}`)?.addEventListener("click", () => exclusively(() => markTheRest(verdict)));
}
exclusively(() => turnTo(0));
