// How the query was understood: its phrases and relations, or the example and its boxes.

import * as api from "../shared/api.js";
import { aside, colour, icon, make, phraseChip } from "../shared/dom.js";
import { frame, outline, toFractions } from "../shared/frame.js";
import { searchFor } from "../shared/navigation.js";
import { printable, quoted } from "../shared/text.js";

const clause = (...parts) => make("div.clause", {}, ...parts);

/** Returns the elements that show a reading. A listing has no reading, and gets none. */
export async function readingOf(view, reading) {
  const example = view.like ?? view.arrangement;
  if (!reading) return [];
  if (example) return exampleClauses(view, reading, await api.photo(example));
  const others = reading.alternatives.map((other) => [clause(aside("or")), textClauses(other)]);
  return [textClauses(reading), others, framingClauses(reading), changedWords(reading)];
}

/** Returns the clauses of one reading of a text: what a photo must show, and what its metadata must say. */
function textClauses(reading) {
  const scene = reading.scene && clause(aside("whole photos like"), reading.scene);
  return [reading.phrases.length ? phraseClauses(reading) : scene, reading.tags.map(tagClause)];
}

export const tagValues = ({ kind, values }) =>
  printable(values.join(["words", "text"].includes(kind) ? " " : " or "));

function tagClause(tag) {
  return clause(
    aside(`${tag.negated ? "not " : ""}${tag.required ? "" : "or as "}${tag.kind}`),
    tagValues(tag),
  );
}

/** Returns clauses for the framing that was asked for, and for the taught words. */
function framingClauses({ empty, shape, close_up: closeUp, taught }) {
  return [
    shape && clause(aside("shape"), shape),
    closeUp && clause(aside("close-up")),
    empty && clause(aside("empty space"), empty),
    taught.map((name) => clause(aside("your word"), name)),
  ];
}

/** Returns a note of the typed words that were corrected or not searched, if there are any. */
function changedWords({ corrections, ignored, dropped }) {
  const unused = [...ignored, ...dropped];
  const notes = [
    ...corrections.map(([typed, searched]) => `Read ${quoted(typed)} as ${quoted(searched)}.`),
    ...(unused.length ? [`Left out ${unused.map(quoted).join(", ")}.`] : []),
  ];
  return notes.length > 0 && make("p.changed-words", {}, icon("info"), notes.join(" "));
}

/** Returns the phrases as clauses. Chained relations share one: "a cup on a table near a window". */
function phraseClauses({ phrases, relations }) {
  const unrelated = new Set(phrases.keys());
  const phrase = (index) => {
    unrelated.delete(index);
    const { text, negated, position } = phrases[index];
    const element = phraseChip(text, index);
    element.classList.toggle("absent", negated);
    if (position) element.append(make("small", {}, position));
    return negated ? [aside("no"), element] : [element];
  };
  const clauses = [];
  let last;
  for (const { subject, relation, object, second_object: second, negated } of relations) {
    if (subject !== last) clauses.push(clause(phrase(subject)));
    clauses.at(-1).append(aside(negated ? `not ${relation}` : relation), ...phrase(object));
    if (second !== null && phrases[second].text === phrases[object].text) {
      // "Between two towers" is two phrases with the same words, so one chip has both colours.
      unrelated.delete(second);
      const halves = `linear-gradient(110deg, ${colour(object)} 50%, ${colour(second)} 50%)`;
      clauses.at(-1).lastChild.style.background = halves;
    } else if (second !== null) {
      clauses.at(-1).append(aside("and"), ...phrase(second));
    }
    last = second === null ? object : undefined;
  }
  return [...clauses, ...[...unrelated].map((index) => clause(phrase(index)))];
}

function exampleClauses(view, { phrases }, photo) {
  const placed = phrases.filter((phrase) => phrase.box);
  const boxes = view.like ? view.boxes.map((box) => toFractions(box, photo)) : placed.map(({ box }) => box);
  const way = (name, label) => {
    const onclick = () => view[name] || searchFor({ [name]: photo.id });
    return make("button.small", { name, ariaPressed: Boolean(view[name]), onclick }, label);
  };
  const edit = () => searchFor({ sketch: placed.map(({ text, box }) => ({ label: text, box })) });
  return [
    frame(
      photo,
      boxes.map((box, index) => outline(box, "", index)),
    ),
    make("div.switch", {}, way("like", "More like this"), way("arrangement", "Same arrangement")),
    view.arrangement &&
      clause(
        phrases.map((phrase, index) => phraseChip(phrase.text, index)),
        make("button.small.plain", { onclick: edit }, icon("sketch"), "Edit as a sketch"),
      ),
  ];
}
