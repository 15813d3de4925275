// The bouts that come next on the review page, each with its picture and sound already loaded.

const REPLY_TIMEOUT_MS = 30000;

// Gives the reply, or throws an error whose message is for the reviewer.
async function ask(path, options = {}) {
  let reply;
  try {
    // From the origin, since fetch refuses an address that holds a password.
    reply = await fetch(location.origin + path, { ...options, signal: AbortSignal.timeout?.(REPLY_TIMEOUT_MS) });
  } catch {
    throw new Error("eso-edge review does not answer. Is it still running?");
  }
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

class QueuedBout {
  constructor({ id, site_day, html }) {
    this.id = id;
    this.siteDay = site_day;
    this.verdict = null;
    const holder = document.createElement("div");
    holder.innerHTML = html;
    this.card = holder.firstElementChild;
    this.card.querySelector("img").decode().catch(() => {}); // The sound's error will say what is wrong.
    this.sound = null;
    this.loadSound();
  }

  // Resolves to the sound's address, or to an error.
  loadSound() {
    this.sound ??= ask(this.card.dataset.sound)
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
}

class BoutQueue {
  constructor(path) {
    // The server gives each tab other bouts. The name outlasts a reload.
    sessionStorage.tab ??= Math.random().toString(36).slice(2);
    this.path = `${path}&tab=${sessionStorage.tab}`;
    this.waiting = [];
    this.withoutAudio = 0;
    this.takenIds = new Set();
    this.confirmedSiteDays = new Set();
  }

  // Asks again what comes next, since other reviewers may have done some of it.
  async refill() {
    const answer = await (await ask(this.path)).json();
    const known = new Map(this.waiting.map((bout) => [bout.id, bout]));
    const wanted = answer.bouts.filter(
      (bout) => !this.takenIds.has(bout.id) && !this.confirmedSiteDays.has(bout.site_day),
    );
    this.replaceWaiting(wanted.map((bout) => known.get(bout.id) ?? new QueuedBout(bout)));
    this.withoutAudio = answer.without_audio;
  }

  // Undefined when none is left.
  async take() {
    if (this.waiting.length === 0) await this.refill();
    const bout = this.waiting.shift();
    if (bout) this.takenIds.add(bout.id);
    return bout;
  }

  // Going best first, one yes settles a site and day.
  setConfirmed(siteDay, isConfirmed) {
    if (isConfirmed) this.confirmedSiteDays.add(siteDay);
    else this.confirmedSiteDays.delete(siteDay);
    this.replaceWaiting(this.waiting.filter((bout) => !this.confirmedSiteDays.has(bout.siteDay)));
  }

  replaceWaiting(bouts) {
    for (const bout of this.waiting) {
      if (!bouts.includes(bout)) bout.releaseSound();
    }
    this.waiting = bouts;
  }
}
