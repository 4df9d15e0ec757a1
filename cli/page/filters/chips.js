// The filters in force, as chips in the bar. Choosing a chip removes its filter.

import { FILTERS, filtersOf, without } from "../shared/address.js";
import { byId, fill, icon, make } from "../shared/dom.js";
import { change } from "../shared/navigation.js";
import { capitalised, dateText, fileName, printable } from "../shared/text.js";

/** Returns a keyword, a place or a name as it is shown. A nested keyword is stored as "Animals|Dogs". */
export const tagText = (value) => printable(value).replaceAll("|", " › ");

const asTag = (iconName) => (value) => [iconName, tagText(value)];

// For each filter, a function from its value to its chip's icon and text.
const CHIPS = {
  since: (value) => ["calendar", `From ${dateText(value)}`],
  until: (value) => ["calendar", `Until ${dateText(value)}`],
  place: asTag("place"),
  person: asTag("person"),
  keyword: asTag("keyword"),
  camera: asTag("camera"),
  folder: (value) => ["folder", fileName(value)],
  rating: (value) => ["star", value === "5" ? "5" : `${value} or more`],
  shape: (value) => ["layout", capitalised(value)],
  media: (value) => [value === "videos" ? "play" : "photo", capitalised(value)],
};

export function showChips(view) {
  const { since, until, ...others } = filtersOf(view);
  const isOnePeriod = since && since === until;
  const chips = [
    ...(isOnePeriod ? [chip(["since", "until"], since, "calendar", dateText(since))] : []),
    ...Object.entries(isOnePeriod ? others : filtersOf(view)).map(([name, value]) =>
      chip([name], value, ...CHIPS[name](value)),
    ),
  ];
  const clear = make("button.small.plain", { onclick: () => change(without(FILTERS)) }, "Clear all");
  fill(byId("chips"), chips, chips.length > 1 && clear).hidden = !chips.length;
}

function chip(names, value, iconName, text) {
  const onclick = () => change(without(names));
  const properties = { title: printable(value), ariaLabel: `Remove the filter ${text}`, onclick };
  return make("button.small.chip", properties, icon(iconName), make("span", {}, text), icon("close"));
}
