// The grid of tiles, which grows as the page is scrolled. In date order it has a section for each month.

import { selectFrom } from "../selection/selection.js";
import { hasCutOff } from "../shared/api.js";
import { byId, fill, make, shortcutIn } from "../shared/dom.js";
import { change } from "../shared/navigation.js";
import { dateText } from "../shared/text.js";
import { restorePosition } from "./position.js";
import { tile } from "./tile.js";
import { showCount } from "./toolbar.js";

const STEP = 60;
const FEW = 8; // so few photos are shown larger
const [grid, end] = [byId("grid"), byId("end")];
const nearEnd = new IntersectionObserver(([entry]) => entry.isIntersecting && extend(), {
  rootMargin: "700px",
});
let results;
let tiles = []; // one for each of the first hits

export const setBusy = (isBusy) => (grid.ariaBusy = isBusy);

/** Shows the results, scrolled to a saved position or to the top. With no results, it empties the grid. */
export function showGrid(shown, position) {
  const isReordering = shown?.visit.keepsPosition && tiles.length > 0;
  const before = new Map(
    isReordering ? tiles.map((one) => [one.dataset.id, one.getBoundingClientRect()]) : [],
  );
  const focused = tiles.findIndex((one) => one.contains(document.activeElement));
  [results, tiles] = [shown, []];
  for (const element of [grid, end]) element.replaceChildren();
  nearEnd.disconnect();
  if (results) addTiles(position?.tiles ?? STEP);
  grid.classList.toggle("few", results?.complete === true && results.hits.length <= FEW);
  selectFrom(results);
  restorePosition(results?.visit, tiles, position);
  if (isReordering) slideFrom(before);
  if (isReordering) tiles[focused]?.firstChild.focus({ preventScroll: true });
  setBusy(false);
}

export function focusTile(index) {
  if (results) addTiles(index + 1);
  tiles[index]?.firstChild.focus();
}

/** Slides each tile from where its photo was, so that the eye can follow a change of ranking. */
function slideFrom(before) {
  if (matchMedia("(prefers-reduced-motion)").matches) return;
  const shifts = tiles.map((one) => {
    const [from, to] = [before.get(one.dataset.id), one.getBoundingClientRect()];
    return from ? { translate: [`${from.x - to.x}px ${from.y - to.y}px`, "0 0"] } : { opacity: [0, 1] };
  });
  tiles.forEach((one, index) => one.animate(shifts[index], { duration: 400, easing: "ease" }));
}

async function extend() {
  const [current, count] = [results, tiles.length + STEP];
  try {
    await current.load(count);
    if (current === results) addTiles(count);
  } catch (error) {
    if (current.cancelled) return;
    fill(end, make("p.quiet", {}, error.message), make("button", { onclick: extend }, "Try again for more"));
  }
}

function addTiles(count) {
  const { hits, complete, view } = results;
  for (const hit of hits.slice(tiles.length, count)) {
    tiles.push(tile(hit, results));
    sectionFor(hit).append(tiles.at(-1));
  }
  const isAll = complete && tiles.length === hits.length;
  const showAll = () => change({ all: "1", sort: undefined }, { keepPosition: !view.sort });
  const hasWeakHits = isAll && hits.length > 0 && hasCutOff(view);
  fill(end, hasWeakHits && make("button.small", { onclick: showAll }, "Show less likely photos too"));
  showCount(results);
  nearEnd.disconnect(); // observing anew reports at once, in case the end is still in sight
  if (!isAll) nearEnd.observe(end);
}

/** Returns the element that a hit's tile belongs in, which is the last section's or a new one's. */
function sectionFor(hit) {
  const isByDate = results.isListing || results.view.sort;
  const month = isByDate ? (hit.captured?.slice(0, 7) ?? "No date") : "";
  if (grid.lastChild?.dataset.month !== month) {
    grid.append(make("section", {}, month && make("h2", {}, dateText(month)), make("div.grid")));
    grid.lastChild.dataset.month = month;
  }
  return grid.lastChild.lastChild;
}

/** Returns the tile in the next row up or down whose middle is nearest to this one's. */
function across(from, direction) {
  const middle = (one) => one.offsetLeft + one.offsetWidth / 2;
  const beyond = tiles.filter((one) => (one.offsetTop - from.offsetTop) * direction > 0);
  const row = beyond.filter((one) => one.offsetTop === beyond.at(direction > 0 ? 0 : -1).offsetTop);
  return row.sort((a, b) => Math.abs(middle(a) - middle(from)) - Math.abs(middle(b) - middle(from)))[0];
}

const focus = (one) => one?.firstChild.focus();
const KEYS = {
  ArrowLeft: (one) => focus(tiles[tiles.indexOf(one) - 1]),
  ArrowRight: (one) => focus(tiles[tiles.indexOf(one) + 1]),
  ArrowUp: (one) => (across(one, -1)?.firstChild ?? byId("query")).focus(),
  ArrowDown: (one) => focus(across(one, 1)),
  " ": (one) => one.querySelector(".select").click(),
  y: (one) => one.querySelector(".right")?.click(),
  n: (one) => one.querySelector(".wrong")?.click(),
};

grid.onkeydown = (event) => {
  const action = shortcutIn(KEYS, event);
  if (!action || (event.key === " " && event.target.matches("button"))) return;
  event.preventDefault();
  action(event.target.closest(".tile"));
};
