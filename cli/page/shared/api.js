// The server's JSON API.

import { filtersOf } from "./address.js";

export const MAX_K = 10000;

/** `code` is the server's name for the kind of error, or "unreachable". `field` is the one at fault. */
export class ApiError extends Error {
  constructor({ detail, code, field }) {
    super(detail);
    Object.assign(this, { code, field });
  }
}

const UNREACHABLE = {
  code: "unreachable",
  detail: "The server does not answer. Is deixis serve still running?",
};
const TOO_LARGE_FOR_PROXY = {
  code: "too_large",
  detail: "A proxy in front of the server refuses that much data.",
};

async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => undefined);
  const body = await response?.json().catch(() => undefined);
  if (body && response.ok) return body;
  // An answer that is not the API's own comes from a proxy.
  throw new ApiError(body?.code ? body : response?.status === 413 ? TOO_LARGE_FOR_PROXY : UNREACHABLE);
}

const get = (path, parameters) => call(`${path}?${new URLSearchParams(parameters)}`);

function post(path, fields, signal) {
  const headers = { "Content-Type": "application/json" };
  return call(path, { method: "POST", headers, body: JSON.stringify(fields), signal });
}

export const isUpload = (id) => id.startsWith("upload-");
const photoPath = (id) => `${isUpload(id) ? "examples" : "photos"}/${encodeURIComponent(id)}`;

export const status = () => call("status");
export const overview = (filters, limit) => post("overview", { ...filters, limit });
export const folders = (filters, parent) => post("folders", { ...filters, parent });
export const parse = (q) => get("parse", { q });
export const suggestions = (q) => get("suggestions", { q });
export const photo = (id) => call(photoPath(id));
export const checkFile = (id) => call(`${photoPath(id)}/check`);
export const pictureUrl = (id, size) => `api/${photoPath(id)}/picture?size=${size}`;
export const fileUrl = (id) => `api/${photoPath(id)}/file`;
export const upload = (file, signal) => call("examples", { method: "POST", body: file, signal });
export const prepareDownload = (photos) => post("downloads", { photos });
export const saveWord = (name, view, options) => post("words", { name, ...examplesOf(view), ...options });

/** Resolves to the code of the error that keeps a photo's file from being read, or to undefined if none does. */
export const fileFault = (id) =>
  checkFile(id).then(
    () => undefined,
    (error) => error.code,
  );

/** Returns the view's example photo and its marks, as the API's `like` and `unlike`. */
export function examplesOf({ like, boxes, marks }) {
  const all = [...(like ? [{ photo: like, box: boxes[0], right: true }] : []), ...marks];
  const marked = (right) =>
    all.filter((mark) => mark.right === right).map(({ photo, box }) => ({ photo, box }));
  return { like: marked(true), unlike: marked(false) };
}

/** Returns the view's query in the API's form, or undefined if the view lists the archive. */
export function queryOf(view) {
  const { q, sketch, like, arrangement, boxes, keep } = view;
  const named = sketch?.filter((thing) => thing.label);
  if (sketch) return named.length ? { sketch: named } : undefined;
  if (arrangement) return { arrangement: { photo: arrangement, boxes, keep } };
  return q || like ? { query: q, ...examplesOf(view) } : undefined;
}

/** Returns whether weak hits are cut off. Sketches, examples and marks match by degree, and have no cut-off. */
export function hasCutOff(view) {
  const { query, like, unlike } = queryOf(view) ?? {};
  return Boolean(query) && !(view.all || like.length || unlike.length);
}

/** Returns the answer to a view. `page` has `k`, and for a listing the cursor `after`. */
export function search(view, page, signal) {
  const query = queryOf(view);
  const options = {
    sort: view.sort ?? (query ? "score" : "newest"),
    stack: view.stack !== "no",
    min_score: query && !hasCutOff(view) ? 0 : undefined,
  };
  return post("search", { ...query, ...filtersOf(view), ...options, ...page }, signal);
}
