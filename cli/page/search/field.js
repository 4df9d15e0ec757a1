// The search box, which underlines each phrase in its colour as it is typed.

import { searchFor } from "../shared/address.js";
import { parse } from "../shared/api.js";
import { byId, colour, debounced, fill, isShortcut, make } from "../shared/dom.js";

const [input, marks] = [byId("query"), byId("marks")];

export function showQuery(text) {
  input.value = text;
  marks.replaceChildren();
  underline();
}

async function underline() {
  const text = input.value;
  const { phrases } = text.trim() ? await parse(text).catch(() => ({ phrases: [] })) : { phrases: [] };
  if (text !== input.value) return;
  const letters = Array.from(text); // spans count code points
  const spans = phrases.map((phrase, index) => ({ ...phrase, index })).filter((phrase) => phrase.span);
  const parts = [];
  let at = 0;
  for (const {
    span: [start, end],
    index,
    negated,
  } of spans.sort((a, b) => a.span[0] - b.span[0])) {
    if (start < at) continue;
    const shade = negated ? "var(--line)" : colour(index);
    parts.push(
      letters.slice(at, start).join(""),
      make("mark", { "--colour": shade }, letters.slice(start, end).join("")),
    );
    at = end;
  }
  fill(marks, parts, letters.slice(at).join(""));
  follow();
}

function follow() {
  marks.scrollLeft = input.scrollLeft;
}

const underlineSoon = debounced(underline, 120);

input.onscroll = follow;
input.oninput = () => {
  if (!input.value.startsWith(marks.textContent)) marks.replaceChildren();
  underlineSoon();
};

byId("search-form").onsubmit = (event) => {
  event.preventDefault();
  searchFor({ q: input.value.trim() });
  if (matchMedia("(pointer: coarse)").matches) input.blur(); // puts the on-screen keyboard away
};

addEventListener("keydown", (event) => {
  if (event.key !== "/" || !isShortcut(event) || byId("viewer").open) return;
  event.preventDefault();
  input.focus();
  input.select();
});
