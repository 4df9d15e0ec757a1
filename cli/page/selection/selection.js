// The selected photos. They stay selected from one search to the next, and through a reload.

import { hasCutOff } from "../shared/api.js";
import { byId, fill, iconButton } from "../shared/dom.js";
import { toast } from "../shared/prompts.js";
import { status } from "../shared/status.js";
import { number } from "../shared/text.js";
import { downloadSeveral } from "./download.js";

const tray = byId("selection");
const selected = new Set(JSON.parse(sessionStorage.getItem("selection"))); // ids, in the order of choosing
let clicksSelect = false;
let results, lastToggled;

/** Returns whether a click on a photo selects it, and does not open it. */
export const isSelecting = () => clicksSelect;

/** Sets the results that ranges and "All" are taken from. */
export function selectFrom(shown) {
  results = shown;
  // With no cut-off every photo is a hit, so "All" would mean the whole archive.
  byId("select-all").hidden = !(results?.hits.length && (results.isListing || hasCutOff(results.view)));
}

/** Returns a photo's round button, which calls `toggle` with the photo and the click. */
export function selectButton(hit, toggle) {
  const onclick = (event) => toggle(hit, event);
  return iconButton("button.select", "check", "Select", {
    value: hit.id,
    ariaPressed: selected.has(hit.id),
    onclick,
  });
}

/** Selects a photo or lets it go. With Shift, the same is done to all from the last one that was toggled. */
export function toggleSelected(hit, { shiftKey } = {}) {
  const ends = [lastToggled, hit].map((each) => results?.hits.indexOf(each) ?? -1).sort((a, b) => a - b);
  const hits = shiftKey && ends[0] >= 0 ? results.hits.slice(ends[0], ends[1] + 1) : [hit];
  lastToggled = hit;
  if (!selected.has(hit.id)) return add(hits);
  for (const { id } of hits) selected.delete(id);
  showSelection();
}

/** Toggles a photo, and makes further clicks select too, for as long as any photo is selected. */
export function selectInGrid(hit, event) {
  toggleSelected(hit, event);
  setSelecting(selected.size > 0);
}

function add(hits) {
  const limit = status.limits.download_photos;
  if (new Set([...selected, ...hits.map((hit) => hit.id)]).size > limit) {
    return toast(`One download takes up to ${number(limit)} photos. Narrow the search, or select fewer.`);
  }
  for (const { id } of hits) selected.add(id);
  showSelection();
}

async function selectAll() {
  const current = results;
  await current.load(status.limits.download_photos + 1);
  add(current.hits);
}

function showSelection() {
  sessionStorage.setItem("selection", JSON.stringify([...selected]));
  tray.hidden = !(clicksSelect || selected.size);
  byId("start-selecting").ariaPressed = clicksSelect;
  document.body.classList.toggle("selecting", !tray.hidden);
  fill(byId("selection-count"), selected.size ? `${number(selected.size)} selected` : "Choose photos");
  byId("download-zip").disabled = byId("download-list").disabled = !selected.size;
  for (const button of document.querySelectorAll("button.select"))
    button.ariaPressed = selected.has(button.value);
}

function setSelecting(isOn) {
  clicksSelect = isOn;
  showSelection();
}

/** Returns a click's handler, which disables its button until `action` is done, and reports its failure. */
function whileDisabled(action) {
  return async ({ currentTarget: button }) => {
    button.disabled = true;
    await action().catch((error) => toast(error.message));
    button.disabled = false;
    showSelection(); // it may have been cleared meanwhile
  };
}

byId("start-selecting").onclick = () => setSelecting(!clicksSelect);
byId("clear-selection").onclick = () => {
  selected.clear();
  setSelecting(false);
};
byId("select-all").onclick = whileDisabled(selectAll);
byId("download-zip").onclick = whileDisabled(() => downloadSeveral([...selected], "zip"));
byId("download-list").onclick = whileDisabled(() => downloadSeveral([...selected], "csv"));
showSelection();
