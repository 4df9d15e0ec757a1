// Shows the view that the address names, and keeps it up to date with the index.

import { showChips } from "./filters/chips.js";
import { showFilters } from "./filters/panel.js";
import { showMarks } from "./marks/marks.js";
import { setBusy, showGrid } from "./results/grid.js";
import { hideMessage, showDamagedLink, showError, showNothing } from "./results/message.js";
import { savePosition, startingPosition } from "./results/position.js";
import { Results } from "./results/results.js";
import { showToolbar } from "./results/toolbar.js";
import { cancelUpload } from "./search/example.js";
import { showQuery } from "./search/field.js";
import { readingOf } from "./search/reading.js";
import { showIdeas } from "./search/suggestions.js";
import { currentView, isDamaged } from "./shared/address.js";
import * as api from "./shared/api.js";
import { byId, fill } from "./shared/dom.js";
import "./shared/double-click.js";
import { change, closePhoto, currentVisit } from "./shared/navigation.js";
import { toast } from "./shared/prompts.js";
import { onStatus, poll } from "./shared/status.js";
import { counted } from "./shared/text.js";
import { showSketch } from "./sketch/sketch.js";
import { closeViewer, openViewer } from "./viewer/viewer.js";

const DEEPEST_LINK = 480; // how far down the hits a link's photo is looked for
let results, searching, countsAtSearch;

async function show() {
  const [view, visit] = [currentView(), currentVisit()];
  cancelUpload();
  if (visit.id !== results?.visit.id) {
    results?.cancel();
    results = new Results({ ...view, photo: undefined }, visit);
    searching = search(results);
  }
  showMarks(view);
  if (view.photo) await showPhoto(results, view.photo);
  else closeViewer();
}

async function search(current) {
  const { view, visit } = current;
  savePosition();
  const position = startingPosition(visit);
  setBusy(true);
  document.title = view.q ? `${view.q} · Deixis` : "Deixis";
  showQuery(view);
  showChips(view);
  showFilters(view);
  showSketch(isDamaged(view) ? undefined : view.sketch);
  countsAtSearch = undefined;
  if (isDamaged(view)) return showDamagedLink();
  try {
    await Promise.all([current.load(position?.tiles ?? 1), showIdeas(view), poll()]);
    const reading = await readingOf(view, current.reading);
    if (current.cancelled) return;
    hideMessage();
    fill(byId("reading"), reading);
    showToolbar(current);
    showGrid(current, position);
    if (!current.hits.length) showNothing(current);
  } catch (error) {
    if (!current.cancelled) showError(error, refresh);
  }
}

/** Opens the hit with this id or, if a link names a photo that is not a hit, that photo with no boxes. */
async function showPhoto(current, id) {
  const isWanted = () => current === results && id === currentView().photo;
  const among = () => current.hits.find((hit) => hit.id === id);
  await searching;
  try {
    if (!among() && !byId("viewer").open) await current.load(DEEPEST_LINK);
    const photo = among() ?? (await api.photo(id));
    if (isWanted()) openViewer(current, photo);
  } catch (error) {
    if (!isWanted()) return;
    if (error.code === "not_found") toast("The photo that this link names is not in the index.");
    closePhoto();
  }
}

const refresh = () => change({});

// New photos are offered, and not shown at once, so that the grid never moves by itself. An empty one may.
onStatus((status) => {
  countsAtSearch ??= status;
  const [photos, videos] = [status.photos - countsAtSearch.photos, status.videos - countsAtSearch.videos];
  const hasChanged = Boolean(photos || videos);
  const added = [photos > 0 && counted(photos, "new photo"), videos > 0 && counted(videos, "new video")];
  const offer = added.filter(Boolean).join(", ") || "The index has changed";
  fill(byId("notice"), status.notice).hidden = !status.notice;
  fill(byId("fresh"), `${offer} · Refresh`).hidden = !hasChanged;
  if (hasChanged && results.complete && !results.hits.length && !currentView().photo) refresh();
});

// The bar grows with its chips, and the panels that stick below it must know by how much.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.setProperty("--bar-height", `${target.offsetHeight}px`);
}).observe(byId("bar"));

byId("fresh").onclick = refresh;
addEventListener("popstate", show);
show();
