// The search box, which underlines each phrase in its colour as it is typed.

import { focusTile } from "../results/grid.js";
import { currentView } from "../shared/address.js";
import { parse } from "../shared/api.js";
import { byId, colour, debounced, fill, isShortcut, make } from "../shared/dom.js";
import { change, searchFor } from "../shared/navigation.js";
import { closeSuggestions, handleSuggestionKey } from "./suggestions.js";

const [input, underlines] = [byId("query"), byId("underlines")];
const queryKey = ({ q, like, arrangement, sketch }) =>
  JSON.stringify([q, like, arrangement, Boolean(sketch)]);
let shownKey = queryKey({});

/** Shows a view's query. While the query stays the same, as when a filter changes, what is typed stays too. */
export function showQuery(view) {
  if (queryKey(view) === shownKey) return;
  shownKey = queryKey(view);
  setText(view.q ?? "");
}

function setText(text) {
  input.value = text;
  underlines.replaceChildren();
  underline();
}

async function underline() {
  const text = input.value;
  const reading = text.trim() && (await parse(text).catch(() => undefined));
  if (text !== input.value) return;
  const letters = Array.from(text); // spans count code points
  const phrases = (reading?.phrases ?? [])
    .map((phrase, index) => ({ ...phrase, index }))
    .filter(({ span }) => span);
  const parts = [];
  let at = 0;
  for (const { span, index, negated } of phrases.sort((a, b) => a.span[0] - b.span[0])) {
    if (span[0] < at) continue;
    const shade = negated ? "var(--line)" : colour(index);
    parts.push(
      letters.slice(at, span[0]).join(""),
      make("mark", { "--colour": shade }, letters.slice(...span).join("")),
    );
    at = span[1];
  }
  fill(underlines, parts, letters.slice(at).join(""));
  followScroll();
}

function followScroll() {
  underlines.scrollLeft = input.scrollLeft;
}

const underlineSoon = debounced(underline, 120);

input.onscroll = followScroll;
input.oninput = () => {
  if (!input.value.startsWith(underlines.textContent)) underlines.replaceChildren();
  underlineSoon();
};

input.onkeydown = (event) => {
  if (event.isComposing || handleSuggestionKey(event) || event.key !== "ArrowDown") return;
  event.preventDefault();
  focusTile(0);
};

byId("search-form").onsubmit = (event) => {
  const q = input.value.trim();
  event.preventDefault();
  closeSuggestions();
  if (q && q === currentView().q) change({});
  else searchFor({ q });
  if (matchMedia("(pointer: coarse)").matches) input.blur(); // puts the on-screen keyboard away
};

byId("clear-query").onclick = () => {
  setText("");
  if (currentView().q) searchFor({});
  input.focus();
};

addEventListener("keydown", (event) => {
  if (event.key !== "/" || !isShortcut(event) || document.querySelector(":modal")) return;
  event.preventDefault();
  input.focus();
  input.select();
});
