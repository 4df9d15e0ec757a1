// How the query was understood: its phrases and relations, or the example and its boxes.

import { searchFor } from "../shared/address.js";
import * as api from "../shared/api.js";
import { colour, icon, make, printable } from "../shared/dom.js";
import { frame, outline, toFractions } from "../shared/frame.js";

const clause = (...parts) => make("div.clause", {}, ...parts);
const word = (text) => make("span.relation", {}, text);

export function chip(text, phraseIndex) {
  return make("span.phrase", { "--colour": colour(phraseIndex) }, text);
}

export async function readingOf(view, reading) {
  const example = view.like ?? view.arrangement;
  if (example) return exampleClauses(view, reading, await api.photo(example));
  const others = reading.alternatives.flatMap((other) => [clause(word("or")), ...textClauses(other)]);
  return [...textClauses(reading), ...others, ...noteClauses(reading)];
}

/** Returns the clauses of one reading of a text: what a photo must show, and what its metadata must say. */
function textClauses(reading) {
  const scene = reading.scene ? [clause(word("whole photos like"), reading.scene)] : [];
  return [...(reading.phrases.length ? phraseClauses(reading) : scene), ...reading.tags.map(tagClause)];
}

function tagClause({ kind, values, negated, required }) {
  const label = `${negated ? "not " : ""}${required ? "" : "or as "}${kind}`;
  return clause(word(label), printable(values.join(["words", "text"].includes(kind) ? " " : " or ")));
}

/** Returns clauses for the framing that was asked for, and for the taught, corrected or ignored words. */
function noteClauses({ empty, shape, close_up: closeUp, corrections, ignored, taught }) {
  return [
    shape && clause(word("shape"), shape),
    closeUp && clause(word("close-up")),
    empty && clause(word("empty space"), empty),
    ...taught.map((name) => clause(word("taught"), name)),
    ...corrections.map(([typed, searched]) => clause(word("corrected"), `${typed} to ${searched}`)),
    ...ignored.map((words) => clause(word("ignored"), `“${words}”`)),
  ].filter(Boolean);
}

/** Returns the phrases as clauses. Chained relations share one: "a cup on a table near a window". */
function phraseClauses({ phrases, relations }) {
  const unrelated = new Set(phrases.keys());
  const phrase = (index) => {
    unrelated.delete(index);
    const { text, negated, position } = phrases[index];
    const element = chip(text, index);
    element.classList.toggle("absent", negated);
    if (position) element.append(make("small", {}, position));
    return negated ? [word("no"), element] : [element];
  };
  const clauses = [];
  let last;
  for (const { subject, relation, object, second_object: second, negated } of relations) {
    if (subject !== last) clauses.push(clause(phrase(subject)));
    clauses.at(-1).append(word(negated ? `not ${relation}` : relation), ...phrase(object));
    if (second !== null && phrases[second].text === phrases[object].text) {
      // "Between two towers" is two phrases with the same words, so one chip has both colours.
      unrelated.delete(second);
      const halves = `linear-gradient(110deg, ${colour(object)} 50%, ${colour(second)} 50%)`;
      clauses.at(-1).lastChild.style.background = halves;
    } else if (second !== null) {
      clauses.at(-1).append(word("and"), ...phrase(second));
    }
    last = second === null ? object : undefined;
  }
  return [...clauses, ...[...unrelated].map((index) => clause(phrase(index)))];
}

function exampleClauses(view, { phrases }, photo) {
  const placed = phrases.filter((phrase) => phrase.box);
  const boxes = view.like
    ? view.boxes.map((box) => toFractions(box, photo))
    : placed.map((phrase) => phrase.box);
  const way = (name, label) =>
    make(
      "button.small",
      { ariaPressed: name in api.queryOf(view), onclick: () => searchFor({ [name]: photo.id }) },
      label,
    );
  const sketch = placed.map(({ text, box }) => ({ label: text, box }));
  return [
    frame(
      photo,
      boxes.map((box, index) => outline(box, "", index)),
    ),
    clause(way("like", "More like this"), way("arrangement", "Same arrangement")),
    clause(
      phrases.map((phrase, index) => chip(phrase.text, index)),
      view.arrangement &&
        make("button.small.plain", { onclick: () => searchFor({ sketch }) }, icon("sketch"), "Edit as a sketch"),
    ),
  ];
}
