// One photo in the grid: its link, its badges, and its buttons to select and to mark it.

import { markButtons } from "../marks/marks.js";
import { isSelecting, selectButton, selectInGrid } from "../selection/selection.js";
import { icon, make } from "../shared/dom.js";
import { frame, isVideo } from "../shared/frame.js";
import { linkTo, openPhoto } from "../shared/navigation.js";
import { clock, counted, fileName, percent } from "../shared/text.js";

const WEAK = 0.1; // a hit that is less likely than this is faded

export function tile(hit, { view, scores, isListing }) {
  const isChance = scores === "chance";
  const follow = (event) => {
    const isByPointer = event.detail > 0; // Enter always opens
    if (isByPointer && (isSelecting() || event.shiftKey)) selectInGrid(hit, event);
    else openPhoto(hit.id);
  };
  const link = make(
    "a",
    linkTo({ ...view, photo: hit.id }, follow),
    frame(hit),
    make("div.badges", {}, badges(hit, isListing)),
    make(
      "div.caption",
      {},
      make("span.name", {}, fileName(hit.path)),
      isChance && make("b", {}, percent(hit.score)),
    ),
  );
  const buttons = [selectButton(hit, selectInGrid), markButtons(hit, view)];
  const element = make("div.tile", { "--shape": hit.width / hit.height }, link, buttons);
  element.classList.toggle("weak", isChance && hit.score < WEAK);
  element.dataset.id = hit.id;
  // The arrow keys and shortcuts reach these, so that Tab takes one step a photo.
  element.querySelectorAll("button").forEach((button) => (button.tabIndex = -1));
  return element;
}

function badges(hit, isListing) {
  const [seconds, meaning] = isListing
    ? [Math.max(hit.duration, 1), "The video's length"]
    : [hit.time, "The moment that matches"];
  const stacked = hit.duplicates.length;
  const title = `With ${counted(stacked, "near-duplicate")}`;
  return [
    isVideo(hit) && make("span", { title: meaning }, icon("play"), clock(seconds)),
    stacked > 0 && make("span", { title }, icon("stack"), `${stacked + 1}`),
  ];
}
