// The form of filters. Its fields are declared in index.html.

import { FILTERS, currentView, go } from "./address.js";
import { byId, fill, make } from "./dom.js";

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

export function clearFilters() {
  go({ ...currentView(), ...Object.fromEntries(FILTERS.map((name) => [name, undefined])) });
}

toggle.onclick = () => {
  form.hidden = !form.hidden;
  toggle.ariaExpanded = !form.hidden;
  if (!form.hidden) scrollTo(0, 0);
};
form.onchange = () => go({ ...currentView(), ...Object.fromEntries(new FormData(form)) }, { replace: true });
form.onreset = clearFilters;
