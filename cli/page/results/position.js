// Remembers how far each visit was scrolled, for Back and for a reload.
//
// A position is a tile and its distance from the top of the window, since the page may be laid out anew by then.

const TILES_BELOW = 60; // enough to fill a window, so that the tile can be scrolled to its place
let shown; // the visit whose tiles are on the page, and those tiles

/** Returns { index, top, tiles } for a visit, where `tiles` is how many the grid needs, or null for the top. */
export function savedPosition(visit) {
  return JSON.parse(
    sessionStorage.getItem(`position ${visit.id}`) ?? sessionStorage.getItem(`position ${visit.follows}`),
  );
}

export function savePosition() {
  if (!shown) return;
  const index = shown.tiles.findIndex((tile) => tile.getBoundingClientRect().top >= 0);
  const top = shown.tiles[index]?.getBoundingClientRect().top;
  const position = scrollY && index >= 0 ? { index, top, tiles: index + TILES_BELOW } : null;
  sessionStorage.setItem(`position ${shown.visit.id}`, JSON.stringify(position));
}

/** Scrolls a visit's new tiles to their position. `tiles` is the grid's own list, which grows. */
export function restorePosition(visit, tiles, position) {
  const tile = tiles[position?.index];
  shown = visit && { visit, tiles };
  scrollTo(0, tile ? scrollY + tile.getBoundingClientRect().top - position.top : 0);
}

history.scrollRestoration = "manual";
addEventListener("pagehide", savePosition);
