// Why a photo is a hit: its score, and what each phrase, relation and model gave to it.

import { searchFor } from "../shared/address.js";
import { colour, icon, make, percent } from "../shared/dom.js";
import { chip } from "../search/reading.js";

const SHARES = {
  prior: "Starting odds",
  scene: "The whole photo",
  prn: "Things detected",
  fragments: "What is under the boxes",
  prominence: "Large and close together",
  places: "Places in the frame",
  relations: "Spatial relations",
  actions: "Actions",
  counts: "Counts",
  absences: "What is ruled out",
  layout: "The frame's layout",
  metadata: "Tags, place and date",
};

/** `point` hears the boxes, in pixels, of the reason under the pointer. */
export function reasons(hit, point) {
  const row = (label, figure, bar, boxes = []) =>
    make(
      boxes.length ? "div.reason.placed" : "div.reason",
      { onpointerenter: () => point(boxes), onpointerleave: () => point([]) },
      make("span", {}, label),
      make("span.bar", bar),
      make("span", {}, figure),
    );
  const chance = (score) => ({ "--from": 0, "--to": score });

  const matches = hit.matches.map(({ phrase, phrase_index: index, box, score }) => {
    const title = `More like this region: ${phrase}`;
    const onclick = () => searchFor({ like: hit.id, boxes: [box] });
    const similar = make("button.plain.square", { title, ariaLabel: title, onclick }, icon("search"));
    return row(
      [chip(phrase, index), similar],
      percent(score),
      { ...chance(score), "--colour": colour(index) },
      [box],
    );
  });
  const relations = hit.relations.map(({ subject, relation, object, score }) => {
    const [one, other] = [hit.matches[subject], hit.matches[object]];
    const words = make("span", {}, one.phrase, make("span.relation", {}, ` ${relation} `), other.phrase);
    return row(words, percent(score), chance(score), [one.box, other.box]);
  });
  const signed = (entries) => {
    const reach = 2 * Math.max(1, ...entries.map(([, value]) => Math.abs(value)));
    return entries.map(([label, value, boxes]) => {
      const bar = { "--from": 0.5 + Math.min(value, 0) / reach, "--to": 0.5 + Math.max(value, 0) / reach };
      return row(label, `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}`, bar, boxes);
    });
  };
  const shares = Object.entries(hit.shares).filter(([, share]) => Math.abs(share) >= 0.05);

  return [
    make(
      "p.score",
      {},
      make("b", {}, percent(hit.score)),
      make("span.quiet", {}, "likely to be what you asked for"),
    ),
    section("Found", [...matches, ...relations]),
    section(
      "Shares of the score, in log-odds",
      signed(shares.map(([part, share]) => [SHARES[part] ?? part, share])),
    ),
    section("Fragments", signed(hit.fragments.map(({ fragment, score, boxes }) => [fragment, score, boxes]))),
  ];
}

function section(title, rows) {
  return rows.length > 0 && make("section", {}, make("h3", {}, title), rows);
}
