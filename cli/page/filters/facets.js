// The years, places, people, keywords and cameras that the photos have, as lists to narrow by.

import { filtersOf, without } from "../shared/address.js";
import { overview } from "../shared/api.js";
import { byId, fill, make } from "../shared/dom.js";
import { change } from "../shared/navigation.js";
import { counted, number } from "../shared/text.js";
import { tagText } from "./chips.js";

// For each list, the filters that a choice from it sets. It is named as its element and as the API's field.
const FACETS = {
  years: ["since", "until"],
  places: ["place"],
  people: ["person"],
  keywords: ["keyword"],
  cameras: ["camera"],
};
const [FEW, MANY, FETCHED] = [6, 100, 2000]; // values in a short list, in a long one, and to find among
const expanded = new Set();

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** Returns a button for one value of a filter. Choosing it again removes the filter. */
export function choice(view, names, value, label, count) {
  const isChosen = names.every((name) => view[name] === value);
  const onclick = () => change(Object.fromEntries(names.map((name) => [name, isChosen ? undefined : value])));
  return make(
    "button.choice",
    {
      name: `${names} ${value}`,
      title: `${label}: ${counted(count, "photo")}`,
      ariaPressed: isChosen,
      onclick,
    },
    make("span", {}, label),
    make("small", {}, number(count)),
  );
}

/** Fetches the lists for a view, and resolves to a function that shows them. */
export async function loadFacets(view) {
  const common = overview(filtersOf(view), FETCHED);
  const lists = Object.entries(FACETS).map(async ([facet, names]) => {
    // A list leaves out its own filter, so that it offers the other values.
    const isSet = names.some((name) => view[name]);
    const counts = await (isSet ? overview(filtersOf({ ...view, ...without(names) }), FETCHED) : common);
    return [facet, Object.entries(counts[facet])];
  });
  const [loaded] = await Promise.all([Promise.all(lists), common]);
  return () => loaded.forEach(([facet, entries]) => showFacet(view, facet, entries));
}

/** `entries` are the values with their counts of photos. */
function showFacet(view, facet, entries) {
  const [names, section, isYears] = [FACETS[facet], byId(facet), facet === "years"];
  const few = isYears ? 4 * FEW : FEW;
  const isLong = expanded.has(facet) && entries.length > few;
  const list = make("div.choices");
  const showMatches = (text) => {
    const matches = entries.filter(([value]) => folded(value).includes(folded(text)));
    const shown = matches.filter(
      ([value], index) => index < (isLong ? MANY : few) || value === view[names[0]],
    );
    fill(
      list,
      shown.map(([value, count]) => choice(view, names, value, tagText(value), count)),
    );
  };
  const toggle = () => {
    if (!expanded.delete(facet)) expanded.add(facet);
    showFacet(view, facet, entries);
  };
  entries.sort(isYears ? (a, b) => b[0] - a[0] : (a, b) => b[1] - a[1]);
  showMatches("");
  section.hidden = !entries.length;
  fill(
    section,
    section.querySelector("h3"),
    isLong && !isYears && finder(facet, list, showMatches),
    list,
    entries.length > few &&
      make("button.small.plain", { name: "more", onclick: toggle }, isLong ? "Show fewer" : "Show more"),
  );
}

/** Returns a field that narrows a long list. Enter takes the first match, or else the text as it is typed. */
function finder(facet, list, showMatches) {
  const field = make("input", {
    name: "find",
    type: "search",
    placeholder: "Find",
    ariaLabel: `Find ${facet}`,
  });
  field.oninput = () => showMatches(field.value.trim());
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !field.value.trim()) return;
    if (list.firstChild) list.firstChild.click();
    else change({ [FACETS[facet][0]]: field.value.trim() });
  };
  return field;
}
