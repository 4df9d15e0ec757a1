// Moves between views, through the browser's history.
//
// Each search is a visit, with an id of its own in the history's state. An open photo shares the visit of the
// grid behind it, so the page searches anew exactly when the visit changes.

import { addressOf, currentView, filtersOf } from "./address.js";

let isGoingBack = false;

const newVisit = (keepsPosition) => ({ id: `${Date.now()}-${Math.random()}`, keepsPosition });
const announce = () => dispatchEvent(new PopStateEvent("popstate"));

function write(view, state, replace) {
  history[replace ? "replaceState" : "pushState"](state, "", addressOf(view));
}

/** Returns the visit's `id`, and whether it `keepsPosition`: starts scrolled as the visit before it was. */
export function currentVisit() {
  if (!history.state?.visit) history.replaceState({ visit: newVisit() }, "");
  return history.state.visit;
}

/** Moves to a view. A move to the current view searches again, and adds no step to the history. */
export function go(view, { replace = false, keepPosition = false } = {}) {
  const visit = newVisit(keepPosition);
  write(view, { visit }, replace || addressOf(view) === addressOf(currentView()));
  announce();
}

/** Changes some fields of the current view. */
export function change(fields, options) {
  go({ ...currentView(), photo: undefined, ...fields }, options);
}

/** Searches for a new query, and keeps the current filters. */
export function searchFor(query, options) {
  const view = currentView();
  go({ ...filtersOf(view), stack: view.stack, ...query }, options);
}

/** Changes the view behind the open photo. The search waits until the photo closes, so browsing is steady. */
export function changeBehindPhoto(fields) {
  const [view, visit] = [{ ...currentView(), ...fields }, currentVisit()];
  write({ ...view, photo: undefined }, { visit: newVisit(true) }, true);
  write(view, { visit, overGrid: true }, false);
  announce();
}

/** Opens a photo, or puts it in place of the one that is open. */
export function openPhoto(photo) {
  const view = currentView();
  if (view.photo) write({ ...view, photo }, history.state, true);
  else write({ ...view, photo }, { visit: currentVisit(), overGrid: true }, false);
  announce();
}

export function closePhoto() {
  if (!history.state?.overGrid) {
    write({ ...currentView(), photo: undefined }, history.state, true);
    announce();
  } else if (!isGoingBack) {
    isGoingBack = true; // going back takes a moment, and a second step would leave the search
    history.back();
  }
}

/** Returns the properties of a link that calls `follow` on a plain click, and else opens as any link does. */
export function linkTo(view, follow = () => go(view)) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    follow(event);
  };
  return { href: addressOf(view), onclick };
}

addEventListener("popstate", () => (isGoingBack = false));
