// Remembers how far each visit was scrolled, for Back and for a reload.
//
// A position is a tile and its distance from the window's top, since the layout may change in between.

const TILES_BELOW = 60; // enough to fill a window, so that the tile can be scrolled to its place
let shown; // the visit whose tiles are on the page, and those tiles

/** Returns { index, top, tiles }, where `tiles` is how many the grid needs, or null at the top of the page. */
function currentPosition() {
  const index = shown?.tiles.findIndex((tile) => tile.getBoundingClientRect().top >= 0);
  if (!(scrollY && index >= 0)) return null;
  return { index, top: shown.tiles[index].getBoundingClientRect().top, tiles: index + TILES_BELOW };
}

export function savePosition() {
  if (shown) sessionStorage.setItem(`position ${shown.visit.id}`, JSON.stringify(currentPosition()));
}

/** Returns the position at which a visit starts. */
export function startingPosition(visit) {
  const saved = sessionStorage.getItem(`position ${visit.id}`);
  if (saved) return JSON.parse(saved);
  return visit.keepsPosition ? currentPosition() : null;
}

/** Scrolls a visit's new tiles to their position. `tiles` is the grid's own list, which grows. */
export function restorePosition(visit, tiles, position) {
  const tile = tiles[position?.index];
  shown = visit && { visit, tiles };
  scrollTo(0, tile ? scrollY + tile.getBoundingClientRect().top - position.top : 0);
}

history.scrollRestoration = "manual";
addEventListener("pagehide", savePosition);
