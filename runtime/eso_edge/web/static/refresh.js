// Keeps the status page and the table of recorders up to date. Both are whole without this script.
// The health is cheap, and is fetched often. The whole page is fetched when the health tells of news.

const HEALTH_EVERY_MS = 5000;
const PAGE_EVERY_MS = 60000;
const TIMEOUT_MS = 10000;

const health = document.getElementById("health");
let shownBouts = health && boutsToldByHealth();
let pageFetchedMs = Date.now();

function boutsToldByHealth() {
  return health.querySelector("[data-bouts]").dataset.bouts;
}

async function fetchText(path) {
  // From the origin, since fetch refuses an address that holds a password.
  const reply = await fetch(location.origin + path, { signal: AbortSignal.timeout?.(TIMEOUT_MS) });
  if (!reply.ok) throw new Error(`HTTP ${reply.status}`);
  return reply.text();
}

// Replaces a part's content, and keeps the keyboard's focus and the scroll position.
function updatePart(part, newPart) {
  if (part.innerHTML === newPart.innerHTML) return;
  const focusable = "a, summary";
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const scrollLeft = part.scrollLeft;
  for (const open of part.querySelectorAll("details[id][open]")) {
    newPart.querySelector(`#${open.id}`)?.setAttribute("open", "");
  }
  part.replaceChildren(...newPart.childNodes);
  part.scrollLeft = scrollLeft;
  if (focused) {
    const twin = [...part.querySelectorAll(focusable)].find((each) => each.href === focused.href);
    twin?.focus({ preventScroll: true });
  }
}

// Cards that have not changed stay in place, so that a clip goes on playing.
function updateCards(list, newList) {
  const newCards = [...newList.children];
  const wanted = new Set(newCards.map((card) => card.dataset.version));
  for (const card of [...list.children]) {
    const isPlaying = card.querySelector("audio")?.paused === false;
    if (!wanted.has(card.dataset.version) && !isPlaying) card.remove();
  }
  const kept = new Map([...list.children].map((card) => [card.dataset.version, card]));
  let previous = null;
  for (const newCard of newCards) {
    const keptCard = kept.get(newCard.dataset.version);
    if (!keptCard && previous) previous.after(newCard);
    if (!keptCard && !previous) list.prepend(newCard);
    previous = keptCard ?? newCard;
  }
}

async function refreshPage() {
  const text = await fetchText(location.pathname + location.search);
  const fresh = new DOMParser().parseFromString(text, "text/html");
  const partsOf = (page) => [...page.querySelectorAll("[data-refresh]")];
  const idsOf = (page) => partsOf(page).map((part) => part.id).join();
  if (idsOf(fresh) !== idsOf(document)) {
    // The database has become readable, or has stopped being so.
    location.reload();
    return;
  }
  for (const part of partsOf(document)) updatePart(part, fresh.getElementById(part.id));
  const cards = document.getElementById("cards");
  if (cards) updateCards(cards, fresh.getElementById("cards"));
  pageFetchedMs = Date.now();
}

async function refresh() {
  if (!health) return refreshPage();
  health.innerHTML = await fetchText(health.dataset.url);
  const bouts = boutsToldByHealth();
  const isClipComing = document.querySelector(".pending") !== null;
  if (bouts !== shownBouts || isClipComing || Date.now() - pageFetchedMs > PAGE_EVERY_MS) {
    await refreshPage();
    shownBouts = bouts;
  }
}

function showLost(isLost) {
  document.getElementById("lost").hidden = !isLost;
  (health ?? document.getElementById("fleet")).classList.toggle("stale", isLost);
}

async function refreshForEver() {
  if (!document.hidden) {
    try {
      await refresh();
      showLost(false);
    } catch {
      // The phone is out of range, or the server has stopped.
      showLost(true);
    }
  }
  setTimeout(refreshForEver, HEALTH_EVERY_MS);
}

setTimeout(refreshForEver, HEALTH_EVERY_MS);
