// A bout on the review page, with its picture, its sound and its verdict, and the requests behind them.

const REPLY_TIMEOUT_MS = 30000;
// The second tap of a double tap comes sooner than this, and nobody judges a picture so soon.
const SEEN_AFTER_MS = 400;
const CONFLICT = 409;

const byId = (id) => document.getElementById(id);
const settings = byId("review").dataset;

// One player for all bouts, since a phone lets a player start by itself only after a tap has started it.
const audio = new Audio();
audio.hidden = true;

// The choices are kept in the page's address, so that they outlast a reload.
function choices(changes = {}) {
  const query = new URLSearchParams(location.search);
  query.set("label", settings.label);
  for (const [name, values] of Object.entries(changes)) {
    query.delete(name);
    for (const value of [values].flat()) if (value !== "") query.append(name, value);
  }
  return query;
}

// Gives the reply, or throws an error whose message is for the reviewer.
async function ask(path, options = {}) {
  let reply;
  try {
    // From the origin, since fetch refuses an address that holds a password.
    reply = await fetch(location.origin + path, { ...options, signal: AbortSignal.timeout?.(REPLY_TIMEOUT_MS) });
  } catch {
    throw new Error("eso-edge review does not answer. Is it still running?");
  }
  if (!reply.ok && reply.status !== CONFLICT) throw new Error(await reply.text());
  return reply;
}

async function askFor(path, changes) {
  return (await ask(`${path}?${choices(changes)}`)).json();
}

class Card {
  constructor({ id, site_day, html, standing }) {
    this.id = id;
    this.siteDay = site_day;
    this.standing = standing;
    this.shownAtMs = Infinity;
    this.draw(html);
  }

  draw(html) {
    const holder = document.createElement("div");
    holder.innerHTML = html;
    const element = holder.firstElementChild;
    element.card = this;
    this.element?.replaceWith(element);
    this.element = element;
    this.releaseSound();
    this.pictured = element.querySelector("img").decode().then(
      () => true,
      () => false,
    );
    this.showVerdict();
  }

  // Call when it comes on screen. It takes no verdict until its picture has been there for a moment.
  async noteShown() {
    this.shownAtMs = Infinity;
    await this.pictured;
    this.shownAtMs = performance.now();
  }

  get isSeen() {
    return performance.now() - this.shownAtMs >= SEEN_AFTER_MS;
  }

  showVerdict() {
    const { verdict, reviewer, other_species, note } = this.standing;
    const instead = other_species && `it was ${other_species}`;
    const parts = [`${verdict}${reviewer && ` (${reviewer})`}`, instead, note && `“${note}”`];
    const given = this.element.querySelector(".given");
    given.textContent = given.title = verdict ? `Judged ${parts.filter(Boolean).join(" · ")}` : "";
    this.element.dataset.verdict = verdict ?? "";
    for (const button of this.element.querySelectorAll(".marks button")) {
      button.setAttribute("aria-pressed", button.value === verdict);
      if (button.value === "withdrawn") button.disabled = !verdict;
    }
    this.element.dispatchEvent(new Event("verdict", { bubbles: true }));
  }

  // Takes a verdict that was given elsewhere. A key that comes at that very moment must not override it.
  learn(standing) {
    if (standing.version === this.standing.version) return;
    this.standing = standing;
    this.showVerdict();
    this.noteShown();
  }

  // The server refuses if the bout has another verdict by now than the one that this card shows.
  async save(verdict, remarks = {}) {
    const way = settings.way === "judged" ? "all" : settings.way;
    const seen = this.standing.version;
    const body = { id: this.id, verdict, way, seen, reviewer: byId("reviewer").value, ...remarks };
    this.isSaving = true;
    let reply, standing;
    try {
      const headers = { "Content-Type": "application/json" };
      reply = await ask("/api/verdicts", { method: "POST", headers, body: JSON.stringify(body) });
      standing = await reply.json();
    } catch (error) {
      throw new Error(`Not saved. ${error.message}`);
    } finally {
      this.isSaving = false;
    }
    if (reply.status === CONFLICT) {
      this.learn(standing);
      const now = standing.verdict ? `judged ${standing.verdict}` : "withdrawn";
      throw new Error(`Not saved, since this was ${now} meanwhile. Press again to change that.`);
    }
    this.standing = standing;
    this.showVerdict();
  }

  // Resolves to the sound's address, or to an error.
  loadSound() {
    this.sound ??= ask(this.element.dataset.sound)
      .then(async (reply) => URL.createObjectURL(await reply.blob()))
      .catch((error) => {
        this.sound = null;
        return error;
      });
    return this.sound;
  }

  releaseSound() {
    this.sound?.then((address) => URL.revokeObjectURL(address));
    this.sound = null;
  }

  // Hands the player to this card. `share` is a place in the picture, from 0 to 1.
  async cue({ plays, share }) {
    const { element } = this;
    audio.pause();
    audio.removeAttribute("src");
    audio.load();
    for (const playhead of document.querySelectorAll(".playhead")) playhead.hidden = true;
    element.append(audio);
    const address = await this.loadSound();
    if (audio.parentElement !== element || !element.isConnected) return;
    if (address instanceof Error) throw new Error(`No sound: ${address.message}`);
    audio.src = address;
    audio.dataset.seconds = element.dataset.seconds;
    audio.currentTime = share === undefined ? element.dataset.start : share * element.dataset.seconds;
    // A browser refuses until the first key or tap, and when the next bout cuts in.
    if (plays) audio.play().catch(() => {});
  }

  async togglePlay() {
    if (audio.parentElement !== this.element || !audio.src || audio.ended) await this.cue({ plays: true });
    else if (audio.paused) audio.play().catch(() => {});
    else audio.pause();
  }
}
