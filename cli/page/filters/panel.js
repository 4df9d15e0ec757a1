// The form of filters. Its fields are declared in index.html.

import { FILTERS, currentView, go } from "../shared/address.js";
import { overview } from "../shared/api.js";
import { byId, counted, fill, make } from "../shared/dom.js";

const MAX_SUGGESTIONS = 2000;
const [form, toggle] = [byId("filters"), byId("open-filters")];

export const isFiltered = (view) => FILTERS.some((name) => view[name]);

export function showFilters(view) {
  for (const name of FILTERS) {
    // Setting a date field, even to the same day, would interrupt the typing of its year.
    if (form.elements[name].value !== (view[name] ?? "")) form.elements[name].value = view[name] ?? "";
  }
  toggle.classList.toggle("active", isFiltered(view));
}

export function suggestFolders(folders) {
  const list = byId("sources");
  if (list.children.length !== folders.length)
    fill(
      list,
      folders.map((value) => make("option", { value })),
    );
}

/** Offers the commonest keywords, people, places and cameras as their fields are typed in. */
async function suggestTags() {
  const found = await overview().catch(() => undefined);
  for (const name of found ? ["keywords", "people", "places", "cameras"] : []) {
    const commonest = Object.entries(found[name]).sort((a, b) => b[1] - a[1]).slice(0, MAX_SUGGESTIONS);
    fill(
      byId(name),
      commonest.map(([value, count]) => make("option", { value }, counted(count, "photo"))),
    );
  }
}

export function clearFilters() {
  go({ ...currentView(), ...Object.fromEntries(FILTERS.map((name) => [name, undefined])) });
}

toggle.onclick = () => {
  form.hidden = !form.hidden;
  toggle.ariaExpanded = !form.hidden;
  if (form.hidden) return;
  scrollTo(0, 0);
  suggestTags();
};
form.onchange = () => go({ ...currentView(), ...Object.fromEntries(new FormData(form)) }, { replace: true });
form.onreset = clearFilters;
