// The blank frame on which labelled boxes are drawn. Each change searches again, and can be undone.

import { addressOf, currentView } from "../shared/address.js";
import { byId, colour, debounced, fill, iconButton, make } from "../shared/dom.js";
import { SMALLEST_SIDE, drag, dragBox } from "../shared/dragging.js";
import { clamp, place } from "../shared/frame.js";
import { change, searchFor } from "../shared/navigation.js";

const NUDGES = { ArrowLeft: [-0.02, 0], ArrowRight: [0.02, 0], ArrowUp: [0, -0.02], ArrowDown: [0, 0.02] };
const [canvas, list] = [byId("canvas"), byId("things")];
let things = []; // each has a box, its outline on the canvas, and its row in the list with the label's field
let searched; // the sketch that is in the address
let earlier = []; // the sketches that Undo goes back to, the latest last

const labelOf = (thing) => thing.field.value.trim();
const drawn = () => things.map((thing) => ({ label: labelOf(thing), box: thing.box }));
const areSame = (one, other) => addressOf({ sketch: one }) === addressOf({ sketch: other });

export function showSketch(sketch) {
  byId("sketch").hidden = !sketch;
  byId("open-sketch").ariaPressed = Boolean(sketch);
  if (areSame(sketch, searched)) return; // the frame is right already, or ahead by an edit in progress
  searchSoon.cancel();
  [searched, earlier] = [sketch, []];
  draw(sketch ?? []);
}

function draw(sketch) {
  [...things].forEach(remove);
  for (const { label, box } of sketch) add(box, label);
  paint();
}

function search() {
  searchSoon.cancel();
  if (areSame(drawn(), searched)) return;
  earlier.push(searched);
  publish();
}

function publish() {
  searched = drawn();
  paint();
  change({ sketch: searched }, { replace: true });
}

const searchSoon = debounced(search, 350);

function undo() {
  search(); // so that an edit in progress is the one to be undone
  if (!earlier.length) return;
  draw(earlier.pop());
  publish();
}

/** Places and colours the boxes. Only those with a label are phrases, and get a colour. */
function paint() {
  let index = 0;
  for (const thing of things) {
    const [x0, y0, x1, y1] = thing.box;
    const shade = labelOf(thing) ? colour(index++) : "var(--unnamed)";
    for (const element of [thing.outline, thing.row]) element.style.setProperty("--colour", shade);
    place(thing.outline, thing.box).classList.toggle("unnamed", !labelOf(thing));
    thing.outline.style.zIndex = Math.round(1000 * (1 - (x1 - x0) * (y1 - y0))); // a small box stays in reach
    fill(thing.outline.firstChild, labelOf(thing) || "?");
  }
  byId("undo").disabled = !earlier.length;
  byId("clear-things").disabled = !things.length;
}

function edited() {
  paint();
  searchSoon();
}

function add(box, label = "") {
  const thing = { box };
  const ariaLabel = "A box. Arrows move it, and resize it with Shift";
  thing.outline = make(
    "div.box",
    { tabIndex: 0, role: "group", ariaLabel, onkeydown: (event) => handleKey(event, thing) },
    make("span.tag"),
    make("span.handle", { onpointerdown: (event) => adjust(event, thing, resized) }),
  );
  thing.outline.onpointerdown = (event) => adjust(event, thing, moved);
  thing.field = make("input", {
    value: label,
    ariaLabel: "Label",
    placeholder: "What is here?",
    autocapitalize: "off",
  });
  thing.field.oninput = edited;
  thing.row = make(
    "li",
    {},
    thing.field,
    iconButton("button.plain.square", "close", "Remove", { onclick: () => discard(thing) }),
  );
  things.push(thing);
  canvas.append(thing.outline);
  list.append(thing.row);
  return thing;
}

function addUnnamed(box) {
  rename(add(box));
  edited();
}

function rename({ field }) {
  field.focus();
  field.select();
}

function remove(thing) {
  thing.outline.remove();
  thing.row.remove();
  things = things.filter((other) => other !== thing);
}

function discard(...discarded) {
  search();
  discarded.forEach(remove);
  search();
}

function moved([x0, y0, x1, y1], [x, y]) {
  const [right, down] = [clamp(x, -x0, 1 - x1), clamp(y, -y0, 1 - y1)];
  return [x0 + right, y0 + down, x1 + right, y1 + down];
}

function resized([x0, y0, x1, y1], [x, y]) {
  return [x0, y0, clamp(x1 + x, x0 + SMALLEST_SIDE), clamp(y1 + y, y0 + SMALLEST_SIDE)];
}

/** Moves or resizes a box as the pointer is dragged. A click, with no drag, renames it. */
function adjust(event, thing, transform) {
  if (event.button) return;
  const before = thing.box;
  const follow = ([x0, y0], [x1, y1]) => {
    thing.box = transform(before, [x1 - x0, y1 - y0]);
    paint();
  };
  search();
  thing.outline.focus({ preventScroll: true });
  drag(event, canvas, follow, (hasMoved) => (hasMoved ? search() : rename(thing)));
}

function handleKey(event, thing) {
  if (NUDGES[event.key]) {
    thing.box = (event.shiftKey ? resized : moved)(thing.box, NUDGES[event.key]);
    edited();
  } else if (event.key === "Delete") discard(thing);
  else if (event.key === "Enter" || event.key === "Backspace") rename(thing);
  else return;
  event.preventDefault();
}

canvas.onpointerdown = (event) => {
  if (!event.button) dragBox(event, canvas, addUnnamed);
};
byId("add-thing").onclick = () =>
  addUnnamed(moved([0.05, 0.2, 0.33, 0.7], [(things.length % 3) * 0.31, 0.04 * things.length]));
byId("clear-things").onclick = () => discard(...things);
byId("undo").onclick = undo;
byId("open-sketch").onclick = () => searchFor(currentView().sketch ? {} : { sketch: [] });
addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
  if (!isUndo || !searched || event.target.matches("input") || byId("viewer").open) return;
  event.preventDefault();
  undo();
});
