// Why a photo is a hit: a plain statement for each part of the query, with how likely it is to be true.

import { tagValues } from "../search/reading.js";
import { aside, icon, iconButton, make, phraseChip } from "../shared/dom.js";
import { searchFor } from "../shared/navigation.js";
import { capitalised, number, percent, quoted } from "../shared/text.js";
import { arithmetic } from "./arithmetic.js";
import { lightsUp } from "./pane.js";

// From the surest down, each with the least chance and the least score of a box that earn it. A box has lower
// bounds, since its score is the chance that it fits one whole thing, and a loose box still shows the thing.
const VERDICTS = [
  { text: "Very likely", iconName: "check", leastChance: 0.85, leastBoxScore: 0.85 },
  { text: "Likely", iconName: "check", leastChance: 0.55, leastBoxScore: 0.4 },
  { text: "Possible", iconName: "unsure", leastChance: 0.25, leastBoxScore: 0.2 },
  { text: "Unlikely", iconName: "close", leastChance: 0, leastBoxScore: 0 },
];
const UNLIKELY = VERDICTS.at(-1);
const FACT = { text: "Yes", iconName: "check" };

/** Returns the verdict on a statement with this chance. It is no surer than the matches that it is about. */
function verdictOn(chance, matches = []) {
  return VERDICTS.find(
    ({ leastChance, leastBoxScore }) =>
      chance >= leastChance && matches.every((match) => match.score >= leastBoxScore),
  );
}

export function reasons(hit, { hits, reading, scores, view }) {
  const statements = [
    things(hit),
    relations(hit),
    conditions(hit, reading),
    wholePhoto(hit, reading, scores),
    tags(hit, reading),
  ];
  const headline =
    scores === "chance"
      ? [make("b", {}, percent(hit.score)), "likely to be a match"]
      : !view.sort && [make("b", {}, `No. ${number(hits.indexOf(hit) + 1)}`), "of the nearest photos"];
  return make(
    "section.reasons",
    { ariaLabel: "Reasons" },
    headline && make("p.score", {}, headline),
    statements,
    arithmetic(hit),
  );
}

/** Returns a statement's row, which lights up the boxes of its matches. `extra` goes at its end. */
function reason(statement, { text, iconName }, matches = [], extra) {
  const boxes = matches.map((match) => match.box);
  const parts = [
    make("span.statement", {}, statement),
    make(`span.verdict.${iconName}`, {}, text, icon(iconName)),
  ];
  return make(
    "div.reason",
    {},
    boxes.length ? make("button", lightsUp(boxes), parts) : make("div", {}, parts),
    extra,
  );
}

const matchesOf = (hit, index) => hit.matches.filter((match) => match.phrase_index === index);

/** Returns the chance that a match's phrase has the count that was asked for, or undefined if none was. */
const countChance = (hit, { phrase_index: index }) =>
  hit.conditions.find((each) => each.phrase_index === index && each.kind === "count")?.score;

/** Returns how many things the matches show. A count gets as many boxes as it asks for, however poor. */
function foundText(matches) {
  const doubtful = matches.filter((match) => verdictOn(1, [match]) === UNLIKELY).length;
  return `${matches.length - doubtful} found${doubtful ? `, ${doubtful} doubtful` : ""}`;
}

/** Returns a row for each thing that was found. A counted one's row judges the count. */
function things(hit) {
  // Phrases with the same words, such as the two of "between two towers", share a row.
  return [...new Set(hit.matches.map((match) => match.phrase))].map((phrase) => {
    const matches = hit.matches.filter((match) => match.phrase === phrase);
    const { phrase_index: index, box } = matches[0];
    const count = countChance(hit, matches[0]);
    const firsts = matches.map((match) => matchesOf(hit, match.phrase_index)[0]);
    const verdict = count === undefined ? verdictOn(1, firsts) : verdictOn(count);
    const found = (count !== undefined || matches.length > 1) && aside(foundText(matches));
    const onclick = () => searchFor({ like: hit.id, boxes: [box] });
    const similar = iconButton("button.plain.square", "search", `More like this region: ${phrase}`, {
      onclick,
    });
    return reason([phraseChip(phrase, index), found], verdict, matches, similar);
  });
}

/** Returns a row for each relation. The API gives "between" as two entries, one for each object. */
function relations(hit) {
  const { relations: entries, matches } = hit;
  const rows = [];
  for (let at = 0; at < entries.length;) {
    const { subject, relation, score } = entries[at];
    const joined = entries.slice(at, (at += relation.endsWith("between") ? 2 : 1));
    const objects = joined.map(({ object }) => matches[object]).filter(Boolean);
    if (!matches[subject] || !objects.length) continue; // a person who is tagged with no region has no match
    const named = [...new Set(objects.map((match) => match.phrase))].join(" and ");
    const statement = `${capitalised(matches[subject].phrase)} ${relation} ${named}`;
    const ends = [matches[subject], ...objects];
    const chance = Math.min(score, ...ends.map((match) => countChance(hit, match) ?? 1));
    rows.push(reason(statement, verdictOn(chance, ends), ends));
  }
  return rows;
}

/** Returns a row for each absence, count with no box ("at most two") and place in the frame. */
function conditions(hit, { phrases, relations: links }) {
  return hit.conditions.map(({ phrase_index: index, kind, score }) => {
    const [phrase, matches] = [phrases[index], matchesOf(hit, index)];
    // A hit of another reading of the text may have conditions that this reading lacks.
    if (kind === "absent" && phrase?.negated) return reason(absence(index, phrases, links), verdictOn(score));
    if (kind === "count" && phrase?.count && !matches.length)
      return reason(capitalised(phrase.text), verdictOn(score));
    if (kind !== "place" || !(phrase?.position || phrase?.extreme || phrase?.box)) return undefined;
    const isExtreme = phrase.extreme && !phrase.position;
    const statement = isExtreme ? `It is the ${phrase.extreme} one` : `${phrase.text} ${whereabouts(phrase)}`;
    const placed = matches.slice(0, 1);
    return reason(capitalised(statement), verdictOn(score, placed), placed);
  });
}

/** Returns what is ruled out, such as "No people", "No cup on a table" or "A man wearing no hat". */
function absence(index, phrases, links) {
  const absent = phrases[index].text.replace(/^(an?|any|the|no) /i, "");
  const asSubject = links.find((link) => link.subject === index);
  const asObject = links.find((link) => link.object === index);
  if (asSubject) return `No ${absent} ${asSubject.relation} ${phrases[asSubject.object].text}`;
  if (asObject) return `${capitalised(phrases[asObject.subject].text)} ${asObject.relation} no ${absent}`;
  return `No ${absent}${phrases[index].position ? ` ${whereabouts(phrases[index])}` : ""}`;
}

function whereabouts({ position }) {
  if (!position) return "in the right place";
  return `${{ left: "on", right: "on", top: "at", bottom: "at" }[position] ?? "in"} the ${position}`;
}

/** Returns a row for a text that names nothing to put a box on. */
function wholePhoto(hit, { phrases, scene }, scores) {
  return (
    !phrases.length &&
    scene &&
    scores === "chance" &&
    reason(`The whole photo suits ${quoted(scene)}`, verdictOn(hit.score))
  );
}

/** Returns a row for each tag that every hit must have, or one that says that the photo's own words helped. */
function tags(hit, reading) {
  const required = reading.alternatives.length ? [] : reading.tags.filter((tag) => tag.required);
  const rows = required.map((tag) =>
    reason(`${capitalised(`${tag.negated ? "not the " : ""}${tag.kind}`)}: ${tagValues(tag)}`, FACT),
  );
  return rows.length
    ? rows
    : hit.shares.metadata > 0 && reason("Your words are in its tags, caption or path", FACT);
}
