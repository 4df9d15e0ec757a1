// One search's hits, or one listing's photos, fetched as they are needed.

import { MAX_K, hasCutOff, queryOf, search } from "../shared/api.js";
import { clamp } from "../shared/frame.js";

const FIRST_HITS = 60;
const [SMALLEST_PAGE, LARGEST_PAGE] = [120, 2000];
const NEAREST_BY_DATE = 100; // with no cut-off every photo is a hit, so only the nearest are put in date order

/** Puts the corrected words in the phrases, which the API gives as they were typed. */
function showCorrected({ phrases, corrections }, hits) {
  const searched = new Map(corrections.map(([typed, word]) => [typed.toLowerCase(), word]));
  const correct = (text) => text.replace(/\p{L}+/gu, (word) => searched.get(word.toLowerCase()) ?? word);
  for (const phrase of phrases) phrase.text = correct(phrase.text);
  for (const match of hits.flatMap((hit) => hit.matches)) match.phrase = correct(match.phrase);
}

/** After the first `load`, it also has the answer's `reading`, `scores`, `total`, `cause` and `notice`. */
export class Results {
  hits = [];
  complete = false;
  #k = 0;
  #cursor;
  #pending;
  #abort = new AbortController();

  constructor(view, visit) {
    this.view = view;
    this.visit = visit;
    this.isListing = !queryOf(view);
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
      this.#pending ??= this.isListing ? this.#nextPage(count) : this.#moreHits(count);
      await this.#pending.finally(() => (this.#pending = undefined));
    }
  }

  async #nextPage(count) {
    const k = clamp(count - this.hits.length, SMALLEST_PAGE, LARGEST_PAGE);
    this.#cursor = (await this.#fetch({ k, after: this.#cursor })).next;
    this.complete = !this.#cursor;
  }

  // Asks for at least twice as many. An offset would skip or repeat photos whenever the index grew in between.
  async #moreHits(count) {
    const isNearestByDate = ["newest", "oldest"].includes(this.view.sort) && !hasCutOff(this.view);
    const k = isNearestByDate ? NEAREST_BY_DATE : clamp(Math.max(2 * this.#k, count), FIRST_HITS, MAX_K);
    const { hits } = await this.#fetch({ k });
    this.#k = k;
    this.complete = isNearestByDate || hits.length < k || k === MAX_K;
  }

  /** Fetches an answer, and keeps those of its hits that are new. */
  async #fetch(page) {
    const answer = await search(this.view, page, this.#abort.signal);
    const { hits, reading, scores, total, cause, notice } = answer;
    if (reading) showCorrected(reading, hits);
    // A deeper search may show a video by another moment, or a stack by another of its photos.
    const pathsOf = (hit) => [hit.path, ...hit.duplicates];
    const seen = new Set(this.hits.flatMap(pathsOf));
    this.hits.push(...hits.filter((hit) => !pathsOf(hit).some((path) => seen.has(path))));
    Object.assign(this, { reading, scores, total, cause, notice });
    return answer;
  }
}
