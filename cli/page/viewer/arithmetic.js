// What each model and each fragment of the query added to a hit's score, folded away for those who want it.

import { make } from "../shared/dom.js";
import { lightsUp } from "./pane.js";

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
const SMALLEST_SHOWN = 0.05;
let isOpen = false; // it stays as the user left it, from one photo to the next

export function arithmetic({ shares, fragments }) {
  const shown = Object.entries(shares).filter(([, share]) => Math.abs(share) >= SMALLEST_SHOWN);
  return make(
    "details.arithmetic",
    { open: isOpen, ontoggle: ({ target }) => (isOpen = target.open) },
    make("summary", {}, "How the score adds up"),
    bars(
      "Shares, in log-odds",
      shown.map(([part, share]) => [SHARES[part] ?? part, share]),
    ),
    bars(
      "Fragments",
      fragments.map(({ fragment, score, boxes }) => [fragment, score, boxes]),
    ),
  );
}

/** Returns a titled list of signed bars. Each entry is a label, a value and any boxes to light up. */
function bars(title, entries) {
  const reach = 2 * Math.max(1, ...entries.map(([, value]) => Math.abs(value)));
  const row = ([label, value, boxes = []]) =>
    make(
      boxes.length ? "button.share" : "div.share",
      boxes.length ? lightsUp(boxes) : {},
      make("span", {}, label),
      make("span.bar", {
        "--from": 0.5 + Math.min(value, 0) / reach,
        "--to": 0.5 + Math.max(value, 0) / reach,
      }),
      make("span", {}, `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}`),
    );
  return entries.length > 0 && [make("h3", {}, title), entries.map(row)];
}
