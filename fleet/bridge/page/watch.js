// Repeats a request whenever an event outdates its result.
import { Offline } from "./link.js";
import { Signal } from "./signal.js";

const SHORTEST_REST_MS = 200;
const LONGEST_REST_MS = 2000;
const REST_PER_WAIT = 4;

/**
 * It fetches at once, then rests: a burst of changes costs one more request, not one each. A slow
 * reply lengthens the rest, so that a page never takes most of the daemon's time.
 */
export class Watch {
  /** `{data, error}`; both are missing until the first reply. */
  result = new Signal({});

  #isBusy = false;
  #isStale = false;
  #isStopped = false;

  /**
   * A watch that is not `isUrgent` goes stale while nothing shows its result. `restAfter` gives
   * the rest that a result calls for, so that a large one does not flood a phone.
   */
  constructor(fetch, isOutdatedBy, { isUrgent = false, restAfter = () => 0 } = {}) {
    Object.assign(this, { fetch, isOutdatedBy, isUrgent, restAfter });
  }

  take(events) {
    if (events.some(this.isOutdatedBy)) this.reload();
  }

  reload() {
    this.#isStale = true;
    this.catchUp();
  }

  async catchUp() {
    const isUnseen = !this.isUrgent && (document.hidden || !this.result.isHeard);
    if (!this.#isStale || this.#isBusy || this.#isStopped || isUnseen) return;
    this.#isBusy = true;
    this.#isStale = false;
    const askedAt = performance.now();
    try {
      this.result.set({ data: await this.fetch() });
    } catch (error) {
      // A lost link is on show already, and everything is fetched again when it returns.
      if (!(error instanceof Offline)) this.result.set({ error });
    }
    const { data } = this.result.value;
    const forTheWait = Math.min((performance.now() - askedAt) * REST_PER_WAIT, LONGEST_REST_MS);
    const rested = () => {
      this.#isBusy = false;
      this.catchUp();
    };
    setTimeout(rested, Math.max(SHORTEST_REST_MS, forTheWait, data ? this.restAfter(data) : 0));
  }

  stop() {
    this.#isStopped = true;
  }
}
