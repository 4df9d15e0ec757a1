// The messages that replace the grid: nothing found, a bad query, a server that fails.

import { go } from "../shared/address.js";
import { hasCutOff } from "../shared/api.js";
import { byId, fill, make, printable } from "../shared/dom.js";
import { clearFilters, isFiltered } from "../filters/panel.js";

const element = byId("message");

function show(title, text, ...buttons) {
  const actions = buttons.filter(Boolean).map(([label, onclick]) => make("button", { onclick }, label));
  fill(element, make("h2", {}, title), make("p.quiet", {}, text), make("div.actions", {}, actions));
  element.hidden = false;
}

export function hideMessage() {
  element.hidden = true;
  element.classList.remove("error");
}

/** `notice` is the server's account of why no photo passes the filters, if none does. */
export function showNothing(view, notice) {
  const unfilter = isFiltered(view) && ["Clear the filters", clearFilters];
  if (notice) {
    show("Nothing found", printable(notice), unfilter);
  } else if (hasCutOff(view)) {
    const closest = ["Show the closest photos", () => go({ ...view, all: "1" })];
    show("Nothing found", "No photo is likely to be what you asked for.", closest, unfilter);
  } else if (unfilter) {
    show("Nothing found", "No photo passes the filters.", unfilter);
  } else {
    show("No photos yet", "Add some with deixis index FOLDER. They show up here as they are indexed.");
  }
}

export function showError(error, retry) {
  const text = printable(error.message.charAt(0).toUpperCase() + error.message.slice(1));
  if ([400, 404, 413].includes(error.status)) show("That cannot be searched", text);
  else show("The search failed", text, ["Try again", retry]);
  element.classList.add("error");
}
