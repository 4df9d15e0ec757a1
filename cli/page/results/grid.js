// The thumbnails, which grow in number as the page is scrolled.

import { addressOf, go } from "../shared/address.js";
import { hasCutOff, queryOf } from "../shared/api.js";
import { byId, counted, fileName, fill, isShortcut, make, percent } from "../shared/dom.js";
import { frame } from "../shared/frame.js";

const STEP = 30;
const WEAK = 0.1; // a query's hit that scores less is faded
const [grid, end] = [byId("grid"), byId("end")];
const nearEnd = new IntersectionObserver(([entry]) => entry.isIntersecting && extend(), {
  rootMargin: "700px",
});
let results;

/** Shows the first tiles of the results, or empties the grid if there are none. */
export function showGrid(shown) {
  results = shown;
  for (const element of [grid, end, byId("count")]) element.replaceChildren();
  nearEnd.disconnect();
  if (results) addTiles(STEP);
}

export function focusTile(index) {
  addTiles(index + 1);
  grid.children[index]?.focus();
}

async function extend() {
  const [current, count] = [results, grid.children.length + STEP];
  try {
    await current.load(count);
    if (current === results) addTiles(count);
  } catch (error) {
    if (!current.cancelled)
      fill(end, make("button", { onclick: extend, title: error.message }, "Try again for more"));
  }
}

function addTiles(count) {
  const { hits, complete, view } = results;
  grid.append(...hits.slice(grid.children.length, count).map(tile));
  const isSearch = queryOf(view) && hits.length > 0;
  const isAll = complete && grid.children.length === hits.length;
  const showAll = () => go({ ...view, photo: undefined, all: "1" });
  const found = complete ? counted(hits.length, "photo") : `${hits.length}+ photos`;
  fill(byId("count"), isSearch && (hasCutOff(view) ? found : "Nearest first"));
  fill(
    end,
    isSearch &&
      isAll &&
      hasCutOff(view) &&
      make("button.plain", { onclick: showAll }, "Show less likely photos too"),
  );
  nearEnd.disconnect(); // observing anew reports at once, in case the end is still in sight
  if (!isAll) nearEnd.observe(end);
}

function tile(hit) {
  const view = { ...results.view, photo: hit.id };
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(view, { state: { fromGrid: true } });
  };
  const caption = [
    make("span.name", {}, fileName(hit.path)),
    "score" in hit && make("b", {}, percent(hit.score)),
  ];
  return make(
    view.q && hit.score < WEAK ? "a.tile.weak" : "a.tile",
    { "--shape": hit.width / hit.height, href: addressOf(view), onclick },
    frame(hit),
    make("div.caption", {}, caption),
  );
}

/** Returns the tile in the next row up or down whose middle is nearest to this one's. */
function across(from, direction) {
  const middle = (tile) => tile.offsetLeft + tile.offsetWidth / 2;
  const beyond = [...grid.children].filter((tile) => (tile.offsetTop - from.offsetTop) * direction > 0);
  const row = beyond.filter((tile) => tile.offsetTop === beyond.at(direction > 0 ? 0 : -1).offsetTop);
  return row.sort((a, b) => Math.abs(middle(a) - middle(from)) - Math.abs(middle(b) - middle(from)))[0];
}

const MOVES = {
  ArrowLeft: (tile) => tile.previousElementSibling,
  ArrowRight: (tile) => tile.nextElementSibling,
  ArrowUp: (tile) => across(tile, -1) ?? byId("query"),
  ArrowDown: (tile) => across(tile, 1),
};

grid.onkeydown = (event) => {
  if (!isShortcut(event) || !MOVES[event.key]) return;
  event.preventDefault();
  MOVES[event.key](event.target)?.focus();
};

byId("query").onkeydown = (event) => {
  if (event.key !== "ArrowDown" || event.isComposing) return;
  event.preventDefault();
  grid.firstElementChild?.focus();
};
