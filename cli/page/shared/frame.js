// A photo with boxes on it, and dragging over one. Boxes here are in fractions of the frame.

import { pictureUrl } from "./api.js";
import { colour, make } from "./dom.js";

export const SMALLEST = 0.03; // less than this is a click

const sides = ({ width, height }) => [width, height, width, height];
export const toFractions = (box, photo) => box.map((edge, at) => clamp(edge / sides(photo)[at]));
export const toPixels = (box, photo) => box.map((edge, at) => Math.round(edge * sides(photo)[at]));
export const clamp = (value, least = 0, most = 1) => Math.min(Math.max(value, least), most);

export function place(element, box) {
  ["--x0", "--y0", "--x1", "--y1"].forEach((name, at) => element.style.setProperty(name, box[at]));
  return element;
}

export function outline(box, label, phraseIndex) {
  return place(
    make("div.box", { "--colour": colour(phraseIndex) }, label && make("span.tag", {}, label)),
    box,
  );
}

export function frame(photo, boxes = matchOutlines(photo)) {
  const picture = make("img", {
    alt: "",
    loading: "lazy",
    draggable: false,
    src: pictureUrl(photo, "small"),
  });
  const element = make("div.frame.loading", { "--shape": photo.width / photo.height }, picture, boxes);
  picture.onload = () => element.classList.remove("loading");
  picture.onerror = () => picture.replaceWith(make("div.offline", {}, photo.url ? "No preview" : "Offline"));
  return element;
}

function matchOutlines(photo) {
  return (photo.matches ?? []).map((match) =>
    outline(toFractions(match.box, photo), match.phrase, match.phrase_index),
  );
}

/** Follows a pointer that went down on `surface`, and calls `move` with its first and current points. */
export function drag(start, surface, move, end) {
  const pointOf = ({ clientX, clientY }) => {
    const { left, top, width, height } = surface.getBoundingClientRect();
    return [clamp((clientX - left) / width), clamp((clientY - top) / height)];
  };
  const from = pointOf(start);
  start.preventDefault();
  surface.setPointerCapture(start.pointerId);
  surface.onpointermove = (event) => move(from, pointOf(event));
  surface.onpointerup = surface.onpointercancel = () => {
    surface.onpointermove = surface.onpointerup = surface.onpointercancel = null;
    end();
  };
}

/** Shows the box that a drag spans. `done` is called with it, unless it is as small as a click. */
export function dragBox(start, surface, done) {
  let box = [0, 0, 0, 0];
  const element = make("div.box.pointed.unnamed", { "--colour": "var(--quiet)" });
  const span = ([x0, y0], [x1, y1]) => {
    box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
    surface.append(place(element, box));
  };
  drag(start, surface, span, () => {
    element.remove();
    if (Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST) done(box);
  });
}
