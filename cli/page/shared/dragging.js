// Dragging over a frame, by mouse, pen or finger. Points and boxes are in fractions of the frame.

import { make } from "./dom.js";
import { clamp, place } from "./frame.js";

export const SMALLEST_SIDE = 0.03;
const CLICK_PIXELS = 4; // a pointer that moves less than this has clicked

/**
 * Follows a pointer that went down on `surface`. `move` is called with its first and current points, and `end`
 * with whether it moved at all.
 */
export function drag(start, surface, move, end) {
  const pointOf = ({ clientX, clientY }) => {
    const { left, top, width, height } = surface.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  };
  const from = pointOf(start);
  let hasMoved = false;
  start.preventDefault();
  start.stopPropagation();
  surface.setPointerCapture(start.pointerId);
  surface.onpointermove = (event) => {
    hasMoved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > CLICK_PIXELS;
    if (hasMoved && event.pointerId === start.pointerId) move(from, pointOf(event));
  };
  surface.onpointerup = surface.onpointercancel = () => {
    surface.onpointermove = surface.onpointerup = surface.onpointercancel = null;
    end(hasMoved);
  };
}

/** Shows the box that a drag spans. `done` is called with it, unless it is too small to mean anything. */
export function dragBox(start, surface, done) {
  let box = [0, 0, 0, 0];
  const element = make("div.box.pointed.unnamed", { "--colour": "var(--quiet)" });
  const span = ([x0, y0], [x1, y1]) => {
    box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)].map((edge) => clamp(edge));
    surface.append(place(element, box));
  };
  drag(start, surface, span, () => {
    element.remove();
    if (Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST_SIDE) done(box);
  });
}
