// One search's hits, fetched as they are needed.

import { MAX_K, search } from "../shared/api.js";

const FIRST = 60;

export class Results {
  hits = [];
  complete = false;
  #k = FIRST / 2;
  #pending;
  #abort = new AbortController();

  constructor(view) {
    this.view = view;
  }

  get cancelled() {
    return this.#abort.signal.aborted;
  }

  cancel() {
    this.#abort.abort();
  }

  /** Resolves once there are `count` hits, or all that exist. */
  async load(count) {
    while (this.hits.length < count && !this.complete) {
      await (this.#pending ??= this.#fetch().finally(() => (this.#pending = undefined)));
    }
  }

  // Asks for twice as many, and keeps those that are new. An offset would skip or repeat photos
  // whenever the index grew in between.
  async #fetch() {
    const k = Math.min(2 * this.#k, MAX_K);
    const { reading, hits } = await search(this.view, k, this.#abort.signal);
    const seen = new Set(this.hits.map((hit) => hit.id));
    this.hits.push(...hits.filter((hit) => !seen.has(hit.id)));
    this.complete = hits.length < k || k === MAX_K;
    this.reading = reading;
    this.#k = k;
  }
}
