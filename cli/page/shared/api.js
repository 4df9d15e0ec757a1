// The server's JSON API.

import { filtersOf } from "./address.js";

export const MAX_K = 10000;

const uploads = new Map(); // by id: the server never gives an upload back

class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new ApiError(0, "The server does not answer. Is deixis serve still running?");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new ApiError(response.status, detail);
}

export const status = () => call("status");
export const overview = () => call("overview");
export const checkFilters = (view) => call(`filters?${new URLSearchParams(filtersOf(view))}`);
export const parse = (q) => call(`parse?${new URLSearchParams({ q })}`);
export const photo = async (id) => uploads.get(id) ?? call(`photos/${encodeURIComponent(id)}`);
export const pictureUrl = (photo, size) => photo.url ?? `api/photos/${photo.id}/picture?size=${size}`;
export const fileUrl = (photo) => `api/photos/${photo.id}/file`;

export async function upload(file) {
  const example = await call("examples", { method: "POST", body: file });
  uploads.set(example.id, { ...example, url: URL.createObjectURL(file) });
  return example.id;
}

/** Returns the view's query in the API's form, if it has one. */
export function queryOf({ q, sketch, like, arrangement, boxes }) {
  if (sketch) return sketch.length ? { sketch } : undefined;
  if (like) return { like: { photo: like, box: boxes[0] } };
  if (arrangement) return { arrangement: { photo: arrangement, boxes } };
  return q && { query: q };
}

/** Returns whether weak hits are cut off. A sketch or an example matches by degree, so it has no cut-off. */
export const hasCutOff = (view) => Boolean(queryOf(view)?.query && !view.all);

/** Returns the best `k` hits and the query's reading or, with no query, the newest photos. */
export async function search(view, k, signal) {
  const options = { k, ...filtersOf(view) };
  const query = queryOf(view);
  if (!query) return { hits: await call(`photos?${new URLSearchParams(options)}`, { signal }) };
  const body = JSON.stringify({ ...query, ...options, min_score: hasCutOff(view) ? undefined : 0 });
  return call("search", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
}
