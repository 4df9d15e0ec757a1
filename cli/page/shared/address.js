// All that the page shows is in its address, so any view can be shared, and Back works.

import { byId } from "./dom.js";

// Each named field of the filters' form is a filter, in the address and in the API alike.
export const FILTERS = [...byId("filters").elements].map((field) => field.name).filter(Boolean);
const TEXTS = ["q", "like", "arrangement", ...FILTERS, "all", "photo"];

const readBox = (text) => text.split(",").map(Number);
const writeBox = (box) => box.map((edge) => +edge.toFixed(3)).join(",");

function readThing(text) {
  const cut = text.lastIndexOf("=");
  return { label: text.slice(0, Math.max(cut, 0)), box: readBox(text.slice(cut + 1)) };
}

/** Returns the view: any of TEXTS, `boxes` of an example in pixels, and `sketch`, a list of { label, box }. */
export function currentView() {
  const parameters = new URLSearchParams(location.search);
  const view = Object.fromEntries(TEXTS.map((name) => [name, parameters.get(name) || undefined]));
  view.boxes = parameters.getAll("box").map(readBox);
  if (parameters.has("sketch")) view.sketch = parameters.getAll("sketch").filter(Boolean).map(readThing);
  return view;
}

export function addressOf(view) {
  const things = view.sketch?.map(({ label, box }) => `${label}=${writeBox(box)}`);
  const parameters = new URLSearchParams([
    ...(things?.length === 0 ? [""] : (things ?? [])).map((thing) => ["sketch", thing]),
    ...TEXTS.filter((name) => view[name]).map((name) => [name, view[name]]),
    ...(view.boxes ?? []).map((box) => ["box", writeBox(box)]),
  ]);
  return parameters.size ? `?${parameters}`.replaceAll("%2C", ",") : "./";
}

/** Moves to a view, and announces it as the browser announces Back. */
export function go(view, { replace = false, state = null } = {}) {
  history[replace ? "replaceState" : "pushState"](state, "", addressOf(view));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Returns the filters that are set in a view, by name. */
export const filtersOf = (view) =>
  Object.fromEntries(FILTERS.filter((name) => view[name]).map((name) => [name, view[name]]));

/** Searches for a new query, and keeps the current filters. */
export function searchFor(query, options) {
  go({ ...filtersOf(currentView()), ...query }, options);
}
