// The view: all that the page shows. It is kept in the address, so any view can be shared, and Back works.
//
// A view has any of TEXTS, and these lists:
//   boxes   regions of an example photo, in pixels
//   keep    { label, box } in pixels: the things that an arrangement must keep
//   sketch  { label, box } in fractions of the frame. It is undefined while the sketch is closed
//   marks   { photo, box, right }: the hits that were marked right or wrong

export const FILTERS = "since until place person keyword folder camera rating shape media".split(" ");
const TEXTS = ["q", "like", "arrangement", ...FILTERS, "sort", "stack", "all", "photo"];

const readBox = (text) => text.split(",").map(parseFloat);
const writeBox = (box) => box.map((edge) => +edge.toFixed(3)).join(",");
const writeThing = ({ label, box }) => `${label}=${writeBox(box)}`;
const writeMark = ({ photo, box, right }) => [
  right ? "right" : "wrong",
  box ? `${photo}_${writeBox(box)}` : photo,
];

function readThing(text) {
  const cut = text.lastIndexOf("=");
  return { label: text.slice(0, Math.max(cut, 0)), box: readBox(text.slice(cut + 1)) };
}

function readMark([verdict, text]) {
  const [photo, box] = text.split("_");
  return { photo, box: box && readBox(box), right: verdict === "right" };
}

// A folder's name may hold bytes that are not UTF-8, which the API gives as lone surrogates. An address
// cannot hold those, so each is written as NUL, which no path has, and its number.
const writeText = (text) =>
  text.replace(/[\udc80-\udcff]/gu, (byte) => `\0${byte.charCodeAt(0).toString(16)}`);
const readText = (text) => text.replace(/\0(dc[\da-f]{2})/g, (_, code) => String.fromCharCode(`0x${code}`));

export function currentView() {
  const parameters = new URLSearchParams(location.search);
  const view = Object.fromEntries(
    TEXTS.map((name) => [name, readText(parameters.get(name) ?? "") || undefined]),
  );
  view.boxes = parameters.getAll("box").map(readBox);
  view.keep = parameters.getAll("keep").map(readThing);
  view.marks = [...new URLSearchParams(location.hash.slice(1))].map(readMark);
  if (parameters.has("sketch")) view.sketch = parameters.getAll("sketch").filter(Boolean).map(readThing);
  return view;
}

export function addressOf(view) {
  const { sketch, boxes = [], keep = [], marks = [] } = view;
  const parameters = new URLSearchParams([
    ...(sketch?.length === 0
      ? [["sketch", ""]]
      : (sketch ?? []).map((thing) => ["sketch", writeThing(thing)])),
    ...TEXTS.filter((name) => view[name]).map((name) => [name, writeText(view[name])]),
    ...boxes.map((box) => ["box", writeBox(box)]),
    ...keep.map((thing) => ["keep", writeThing(thing)]),
  ]);
  // Marks go after the "#", which is never sent: hundreds of them would be too long for a proxy.
  const fragment = marks.length ? `#${new URLSearchParams(marks.map(writeMark))}` : "";
  return `${parameters.size ? `?${parameters}` : "./"}${fragment}`.replaceAll("%2C", ",");
}

/** Returns whether the view came from a link that was cut off, as mail and chat programs cut long ones. */
export function isDamaged({ like, arrangement, boxes, keep, marks, sketch = [] }) {
  const ids = [like, arrangement, ...marks.map((mark) => mark.photo)].filter((id) => id !== undefined);
  const allBoxes = [...boxes, ...[...keep, ...marks, ...sketch].map((each) => each.box).filter(Boolean)];
  const isBox = (box) => box.length === 4 && box[0] <= box[2] && box[1] <= box[3];
  return !(ids.every((id) => /^(upload-)?[\da-f]{64}$/.test(id)) && allBoxes.every(isBox));
}

/** Returns the filters that are set in a view, by name. */
export const filtersOf = (view) =>
  Object.fromEntries(FILTERS.filter((name) => view[name]).map((name) => [name, view[name]]));

export const isFiltered = (view) => FILTERS.some((name) => view[name]);

/** Returns a change to a view that unsets these of its fields. */
export const without = (names) => Object.fromEntries(names.map((name) => [name, undefined]));
