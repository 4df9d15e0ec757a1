// The blank frame on which labelled boxes are drawn. Each change searches again.

import { addressOf, searchFor, currentView } from "../shared/address.js";
import { byId, colour, debounced, fill, icon, make } from "../shared/dom.js";
import { SMALLEST, clamp, drag, dragBox, place } from "../shared/frame.js";

const NUDGES = { ArrowLeft: [-0.02, 0], ArrowRight: [0.02, 0], ArrowUp: [0, -0.02], ArrowDown: [0, 0.02] };
const [canvas, list] = [byId("canvas"), byId("things")];
let things = []; // each has a box, its outline on the canvas, and its row in the list with the label's field

const labelOf = (thing) => thing.field.value.trim();
const named = () => things.filter(labelOf).map((thing) => ({ label: labelOf(thing), box: thing.box }));

export function showSketch(sketch) {
  byId("sketch").hidden = !sketch;
  byId("open-sketch").ariaPressed = Boolean(sketch);
  // After its own edit the frame is right already, and may hold boxes that have no label yet.
  if (sketch && addressOf({ sketch }) === addressOf({ sketch: named() })) return;
  [...things].forEach(remove);
  for (const { label, box } of sketch ?? []) add(box, label);
}

function search() {
  if (currentView().sketch) searchFor({ sketch: named() }, { replace: true });
}

const searchSoon = debounced(search, 350);

/** Places and colours the boxes. Only those with a label are phrases, and get a colour. */
function paint() {
  let index = 0;
  for (const thing of things) {
    const shade = labelOf(thing) ? colour(index++) : "var(--line)";
    for (const element of [thing.outline, thing.row]) element.style.setProperty("--colour", shade);
    place(thing.outline, thing.box).classList.toggle("unnamed", !labelOf(thing));
    fill(thing.outline.firstChild, labelOf(thing));
  }
}

function changed() {
  paint();
  searchSoon();
}

function add(box, label = "") {
  const thing = { box };
  const discard = () => (remove(thing), changed());
  const grip = (kind, change) => make(kind, { onpointerdown: (event) => adjust(event, thing, change) });
  const onkeydown = (event) => {
    if (NUDGES[event.key]) thing.box = (event.shiftKey ? resized : moved)(thing.box, NUDGES[event.key]);
    else if (event.key === "Delete" || event.key === "Backspace") remove(thing);
    else return;
    event.preventDefault();
    changed();
  };
  const ariaLabel = "A box. Arrows move it, and resize it with Shift";
  thing.outline = make(
    "div.box",
    { tabIndex: 0, role: "group", ariaLabel, onkeydown },
    grip("span.tag", moved),
    grip("span.handle", resized),
  );
  thing.field = make("input", {
    value: label,
    ariaLabel: "Label",
    placeholder: "What is here?",
    autocapitalize: "off",
    oninput: changed,
  });
  thing.row = make(
    "li",
    {},
    thing.field,
    make("button.plain.square", { ariaLabel: "Remove", onclick: discard }, icon("close")),
  );
  things.push(thing);
  canvas.append(thing.outline);
  list.append(thing.row);
  paint();
  return thing;
}

function remove(thing) {
  thing.outline.remove();
  thing.row.remove();
  things = things.filter((other) => other !== thing);
}

function moved([x0, y0, x1, y1], [x, y]) {
  const [right, down] = [clamp(x, -x0, 1 - x1), clamp(y, -y0, 1 - y1)];
  return [x0 + right, y0 + down, x1 + right, y1 + down];
}

function resized(box, [x, y]) {
  const wider = box.with(2, clamp(box[2] + x, Math.min(box[0] + SMALLEST, 1)));
  return wider.with(3, clamp(box[3] + y, Math.min(box[1] + SMALLEST, 1)));
}

function adjust(event, thing, change) {
  const before = thing.box;
  const follow = ([x0, y0], [x1, y1]) => {
    thing.box = change(before, [x1 - x0, y1 - y0]);
    paint();
  };
  event.stopPropagation();
  thing.outline.focus();
  drag(event, canvas, follow, search);
}

canvas.onpointerdown = (event) => {
  if (!event.button) dragBox(event, canvas, (box) => add(box).field.focus());
};
byId("add-thing").onclick = () =>
  add(moved([0.05, 0.2, 0.35, 0.7], [(things.length % 3) * 0.3, 0.04 * things.length])).field.focus();
byId("clear-things").onclick = () => {
  [...things].forEach(remove);
  searchFor({ sketch: [] });
};
byId("open-sketch").onclick = () => searchFor(currentView().sketch ? {} : { sketch: [] });
