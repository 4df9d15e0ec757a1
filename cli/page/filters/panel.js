// The panel of filters: beside the photos in a wide window, and a sheet over them in a narrow one.

import { currentView, filtersOf } from "../shared/address.js";
import { queryOf } from "../shared/api.js";
import { byId, fill, make } from "../shared/dom.js";
import { change } from "../shared/navigation.js";
import { onStatus } from "../shared/status.js";
import { loadFacets } from "./facets.js";
import { loadFolders } from "./folders.js";

const [panel, toggle, form] = [byId("filters"), byId("open-filters"), byId("other-filters")];
const wide = matchMedia("(min-width: 1000px)"); // as in filters.css
let isWantedBeside; // undefined until the user opens or closes the panel in a wide window
let wantedLists, hasFailed;

export function showFilters(view) {
  const isSearch = Boolean(queryOf(view) || view.sketch);
  showForm(view);
  if (wide.matches) setOpenBeside(isWantedBeside ?? !isSearch);
  panel.classList.toggle("searching", isSearch); // the counts are the archive's, and not the hits'
  byId("shortcuts").hidden = isSearch;
  if (panel.open || !isSearch) showLists(view);
}

function setOpenBeside(isOpen) {
  panel.open = isOpen; // unlike show(), this leaves the focus where it is
  toggle.ariaExpanded = isOpen;
}

async function showLists(view) {
  const filters = (wantedLists = filtersOf(view));
  const lists = await Promise.allSettled([loadFacets(filters), loadFolders(filters)]);
  if (filters !== wantedLists) return;
  hasFailed = lists.some(({ reason }) => reason?.code === "unreachable"); // the search reports any other error
  for (const { value: showList } of lists) showList?.();
  fill(byId("shortcuts"), [...panel.querySelectorAll("section:not([hidden])")].map(shortcut));
}

/** Returns a button that opens the sheet at one of its lists. */
function shortcut(section) {
  const onclick = () => {
    openSheet();
    section.scrollIntoView();
  };
  const title = section.querySelector("h3");
  return make("button.pill", { name: section.id, onclick }, [...title.cloneNode(true).childNodes]);
}

function openSheet() {
  panel.showModal();
  toggle.ariaExpanded = true;
}

/** Returns the first or the last day of a filter's year or month, since a date field shows only whole days. */
function dayOf(period = "", isLast) {
  const [, year, month] = period.match(/^(\d{4})(?:-(\d\d))?$/) ?? [];
  if (!year) return period;
  const day = isLast ? Date.UTC(year, month ?? 12, 0) : Date.UTC(year, (month ?? 1) - 1);
  return new Date(day).toISOString().slice(0, 10);
}

function showForm(view) {
  for (const field of form.elements) {
    const value =
      field.type === "date" ? dayOf(view[field.name], field.name === "until") : (view[field.name] ?? "");
    // Setting a date field, even to the same day, would interrupt the typing of its year.
    if (field.value !== value) field.value = value;
  }
}

// A date field reports each digit of a year as a change. It is not valid until the year has four.
form.onchange = ({ target: field }) => {
  if (field.validity.valid) change({ [field.name]: field.value || undefined });
};
form.onsubmit = (event) => event.preventDefault();

toggle.onclick = () => {
  if (wide.matches) setOpenBeside((isWantedBeside = !panel.open));
  else openSheet();
  if (panel.open) showLists(currentView());
};
panel.onclose = () => (toggle.ariaExpanded = panel.open);
panel.onclick = (event) => {
  if (event.target === panel && !wide.matches) panel.close(); // the backdrop
};
byId("close-filters").onclick = () => panel.close();
wide.onchange = () => {
  panel.close();
  showFilters(currentView());
};
onStatus(() => hasFailed && showLists(currentView()));
