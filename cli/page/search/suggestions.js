// Suggestions from what the index holds: completions under the search box, and ideas above the archive.

import { isFiltered } from "../shared/address.js";
import { queryOf, suggestions } from "../shared/api.js";
import { byId, debounced, fill, make } from "../shared/dom.js";
import { linkTo } from "../shared/navigation.js";
import { counted, printable } from "../shared/text.js";

const KINDS = { person: "Person", place: "Place", keyword: "Keyword", word: "Your word" };
const [input, list, ideas] = [byId("query"), byId("completions"), byId("ideas")];
let asked; // the text whose completions are wanted
let active; // the option that the arrow keys have reached
let wantsIdeas = false;

/** Shows ideas for a first search above the whole archive, and hides them in any other view. */
export async function showIdeas(view) {
  wantsIdeas = !(queryOf(view) || view.sketch || isFiltered(view));
  if (wantsIdeas && !ideas.querySelector("a")) {
    const found = await suggestions("").catch(() => []);
    const links = found.map(({ text, query }) => make("a.pill", linkTo({ q: query }), printable(text)));
    fill(ideas, make("span.quiet", {}, "Try"), links);
  }
  ideas.hidden = !(wantsIdeas && ideas.querySelector("a"));
}

async function suggest() {
  const text = (asked = input.value);
  const found = await suggestions(text).catch(() => []);
  if (text === asked) showOptions(found.map(option));
}

const suggestSoon = debounced(suggest, 120);

export function closeSuggestions() {
  suggestSoon.cancel();
  asked = undefined;
  showOptions([]);
}

function option({ text, kind, photos, query }, index) {
  const note = [KINDS[kind], photos && counted(photos, "photo")].filter(Boolean).join(" · ");
  const onclick = () => {
    input.value = query;
    input.form.requestSubmit();
  };
  const properties = { id: `completion-${index}`, role: "option", onclick };
  return make("li", properties, make("span", {}, printable(text)), make("small.quiet", {}, note));
}

function showOptions(options) {
  fill(list, options).hidden = !options.length;
  input.ariaExpanded = !list.hidden;
  activate(undefined);
}

function activate(chosen) {
  active = chosen;
  for (const each of list.children) each.ariaSelected = each === chosen;
  input.setAttribute("aria-activedescendant", chosen?.id ?? "");
  chosen?.scrollIntoView({ block: "nearest" });
}

/** Acts on a key that is meant for the open list, and returns whether it was. */
export function handleSuggestionKey(event) {
  if (list.hidden) return false;
  if (event.key === "ArrowDown") activate(active ? active.nextSibling : list.firstChild);
  else if (event.key === "ArrowUp") activate(active ? active.previousSibling : list.lastChild);
  else if (event.key === "Escape") closeSuggestions();
  else if (event.key === "Enter" && active) active.click();
  else return false;
  event.preventDefault();
  return true;
}

input.onblur = closeSuggestions;
input.onclick = () => input.value || suggest();
input.addEventListener("input", () => {
  activate(undefined);
  suggestSoon();
});
// The box keeps the focus, so the list stays open for the click.
list.onmousedown = (event) => event.preventDefault();
