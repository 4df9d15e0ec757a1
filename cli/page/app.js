// Shows the view that the address names, and keeps it up to date with the index.

import { addressOf, searchFor, currentView } from "./shared/address.js";
import * as api from "./shared/api.js";
import { byId, colour, counted, fill, make } from "./shared/dom.js";
import { onExample } from "./search/example.js";
import { showQuery } from "./search/field.js";
import { isFiltered, showFilters, suggestFolders } from "./filters/panel.js";
import { showGrid } from "./results/grid.js";
import { hideMessage, showError, showNothing } from "./results/message.js";
import { readingOf } from "./search/reading.js";
import { Results } from "./results/results.js";
import { showSketch } from "./sketch/sketch.js";
import { closeViewer, openViewer } from "./viewer/viewer.js";

const POLL_MILLISECONDS = 4000;
const DEEPEST_LINK = 480; // how far down the hits a link's photo is looked for
let results, searched, photosAtSearch;

async function show() {
  const { photo, ...view } = currentView();
  if (!results || results.cancelled || addressOf(view) !== addressOf(results.view)) searched = search(view);
  if (!photo) return closeViewer();
  const current = results;
  await searched;
  const found = await find(current, photo).catch(() => undefined);
  if (found && current === results && photo === currentView().photo) openViewer(current, found);
}

async function search(view) {
  results?.cancel();
  const current = (results = new Results(view));
  document.title = view.q ? `${view.q} · Deixis` : "Deixis";
  byId("welcome").hidden = Boolean(api.queryOf(view) || view.sketch);
  byId("grid").ariaBusy = true;
  showQuery(view.q ?? "");
  showFilters(view);
  showSketch(view.sketch);
  photosAtSearch = undefined;
  poll();
  try {
    await current.load(1);
    const reading = current.reading ? await readingOf(view, current.reading) : make("h2", {}, "Recently indexed");
    const check = !current.hits.length && isFiltered(view) ? await api.checkFilters(view) : undefined;
    if (current.cancelled) return;
    replaceResults(current, reading);
    if (!current.hits.length) showNothing(view, check?.notice);
    if (!view.sketch) scrollTo(0, 0);
  } catch (error) {
    if (!current.cancelled) fail(error);
  }
}

function replaceResults(shown, reading) {
  hideMessage();
  fill(byId("reading"), reading);
  showGrid(shown);
  byId("grid").ariaBusy = false;
}

function fail(error) {
  replaceResults();
  showError(error, refresh);
}

function refresh() {
  searched = search(results.view);
}

/** Returns the hit with this id or, if a link names a photo that is not a hit, that photo with no boxes. */
async function find(current, id) {
  const among = () => current.hits.find((hit) => hit.id === id);
  if (!among()) await current.load(DEEPEST_LINK);
  return among() ?? api.photo(id);
}

/** Checks the index for new photos and offers a refresh. Only an empty result is refreshed by itself. */
async function poll() {
  const status = await api.status().catch(() => undefined);
  if (!status) return;
  const added = status.photos - (photosAtSearch ??= status.photos);
  suggestFolders(status.sources);
  fill(byId("notice"), status.notice).hidden = !status.notice;
  fill(
    byId("fresh"),
    added > 0 ? `${counted(added, "new photo")} · Refresh` : "The index has changed · Refresh",
  );
  byId("fresh").hidden = !added;
  if (added && results.complete && !results.hits.length) refresh();
}

onExample(async (file) => {
  results.cancel();
  byId("grid").ariaBusy = true;
  try {
    searchFor({ arrangement: await api.upload(file) });
  } catch (error) {
    fail(error);
  }
});

document
  .querySelectorAll(".boxed")
  .forEach((word, index) => word.style.setProperty("--colour", colour(index)));
byId("fresh").onclick = refresh;
addEventListener("popstate", show);
setInterval(() => document.hidden || poll(), POLL_MILLISECONDS);
show();
