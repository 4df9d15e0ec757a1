// The server's JSON API.

import { filtersOf } from "./address.js";

export const MAX_K = 10000;

const uploads = new Map(); // by id: the server never gives an upload back

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Refusal(0, "The server does not answer. Is deixis serve still running?");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Refusal(response.status, detail);
}

export const status = () => call("status");
export const parse = (q) => call(`parse?${new URLSearchParams({ q })}`);
export const photo = async (id) => uploads.get(id) ?? call(`photos/${encodeURIComponent(id)}`);
export const pictureUrl = (photo, size) => photo.url ?? `api/photos/${photo.id}/picture?size=${size}`;
export const fileUrl = (photo) => `api/photos/${photo.id}/file`;

export async function upload(file) {
  const example = await call("examples", { method: "POST", body: file });
  uploads.set(example.id, { ...example, url: URL.createObjectURL(file) });
  return example.id;
}

/** The view's question in the API's form, if it has one. */
export function questionOf({ q, sketch, like, arrangement, boxes }) {
  if (sketch) return sketch.length ? { sketch } : undefined;
  if (like) return { like: { photo: like, box: boxes[0] } };
  if (arrangement) return { arrangement: { photo: arrangement, boxes } };
  return q && { query: q };
}

/** Words are true of a photo or not. A sketch or an example is a matter of degree, so it has no cut-off. */
export const hasCutOff = (view) => Boolean(questionOf(view)?.query && !view.all);

/** The best `k` hits and the query's reading or, with no question, the newest photos. */
export async function search(view, k, signal) {
  const options = { k, ...filtersOf(view) };
  const question = questionOf(view);
  if (!question) return { hits: await call(`photos?${new URLSearchParams(options)}`, { signal }) };
  const body = JSON.stringify({ ...question, ...options, min_score: hasCutOff(view) ? undefined : 0 });
  return call("search", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
}
