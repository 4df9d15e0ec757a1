// The large picture in the viewer: its boxes, swiping past it, and dragging over a region to search by it.

import { byId, fill, make } from "../shared/dom.js";
import { dragBox } from "../shared/dragging.js";
import { frame, isVideo, picture, place, toFractions, toPixels } from "../shared/frame.js";
import { searchFor } from "../shared/navigation.js";
import { fileName } from "../shared/text.js";
import { addPlayer } from "./player.js";

const SWIPE_PIXELS = 60;
const [stage, pane] = [byId("stage"), byId("pane")];
let hit, player;

/**
 * Shows a photo. Its thumbnail shows at once, and the large picture covers it. `isHit` is whether a search
 * found it. A swipe calls `step` with 1 or -1.
 */
export function showInPane(shown, isHit, step) {
  clearPane();
  hit = shown;
  const element = frame(hit);
  element.firstChild.after(picture(hit.id, "large", fileName(hit.path)));
  element.onpointerdown = (event) => {
    // Unless a region was asked for, a finger swipes, and a pointer on a video works its controls.
    const isDrawing = isChoosingRegion() || (event.pointerType !== "touch" && !isVideo(hit));
    if (!isDrawing || event.button) return;
    dragBox(event, element, (box) => searchFor({ like: hit.id, boxes: [toPixels(box, hit)] }));
  };
  pane.onpointerdown = (start) => {
    pane.onpointerup = ({ pointerType, clientX }) => {
      const moved = start.clientX - clientX;
      pane.onpointerup = null;
      if (pointerType === "touch" && Math.abs(moved) > SWIPE_PIXELS) step(Math.sign(moved));
    };
  };
  fill(pane, element);
  byId("toggle-boxes").hidden = !hit.matches?.length;
  player = isVideo(hit) ? addPlayer(hit, element, isHit) : undefined;
}

export function clearPane() {
  player?.stop();
  player = undefined;
  stage.classList.remove("choosing-region");
  fill(pane);
}

const isChoosingRegion = () => stage.classList.contains("choosing-region");

/** Starts or stops waiting for a region to be dragged, and returns whether it now waits. */
export function toggleChoosingRegion() {
  player?.showMatch();
  return stage.classList.toggle("choosing-region");
}

export function toggleBoxes() {
  byId("toggle-boxes").ariaPressed = !pane.classList.toggle("bare");
}

/** Lights up some boxes, in pixels, and dims the rest of the picture. */
function lightUp(boxes) {
  const holes = boxes.map((box) => toFractions(box, hit));
  pane.querySelectorAll(".pointed, .shade").forEach((element) => element.remove());
  if (!holes.length) return;
  const shade = make(
    "div.shade",
    {},
    holes.map((box) => place(make("div.box"), box)),
  );
  pane.firstChild?.append(shade, ...holes.map((box) => place(make("div.box.pointed"), box)));
}

/** Returns the handlers of a button that lights up boxes while it is pointed at, tapped or has the focus. */
export function lightsUp(boxes) {
  const [on, off] = [() => lightUp(boxes), () => lightUp([])];
  const onclick = ({ currentTarget }) => {
    currentTarget.focus(); // Safari does not focus a tapped button
    on();
  };
  const onpointerleave = ({ currentTarget }) => currentTarget === document.activeElement || off();
  return { onclick, onpointerenter: on, onpointerleave, onfocus: on, onblur: off };
}

byId("toggle-boxes").onclick = toggleBoxes;
visualViewport.onresize = () => pane.classList.toggle("zoomed", visualViewport.scale > 1.05);
