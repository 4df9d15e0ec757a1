// The viewer: one photo, large, beside what is known of it. This file opens it, closes it and browses.

import { markButtons, toggleMark } from "../marks/marks.js";
import { focusTile } from "../results/grid.js";
import { selectButton, toggleSelected } from "../selection/selection.js";
import { currentView } from "../shared/address.js";
import { fileFault } from "../shared/api.js";
import { byId, fill, make, shortcutIn } from "../shared/dom.js";
import { closePhoto, openPhoto } from "../shared/navigation.js";
import { toast } from "../shared/prompts.js";
import { facts, heading } from "./about.js";
import { actions, likeThis, sameArrangement } from "./actions.js";
import { clearPane, showInPane, toggleBoxes } from "./pane.js";
import { reasons } from "./reasons.js";

const [dialog, details] = [byId("viewer"), byId("details")];
const HINTS = { "← →": "browse", B: "boxes", I: "details", X: "select", L: "like this", A: "arrangement" };
const MARK_HINTS = { Y: "right", N: "wrong" };
const OFFLINE = "This photo is offline: its file is out of reach, or has changed since it was indexed.";
let results, hit;

export function openViewer(shown, photo) {
  const isNew = !dialog.open || photo !== hit;
  [results, hit] = [shown, photo];
  const buttons = markButtons(hit, currentView());
  if (isNew) showPhoto(Boolean(buttons));
  fill(byId("verdict"), buttons && [make("span", {}, "Is this what you meant?"), buttons]).hidden = !buttons;
  if (!isNew) return;
  if (!dialog.open) dialog.showModal();
  details.scrollTop = 0;
  dialog.focus();
}

function showPhoto(canMark) {
  const index = results.hits.indexOf(hit);
  const isHit = index >= 0 && !results.isListing; // of a search
  const hints = Object.entries({ ...HINTS, ...(canMark && MARK_HINTS) });
  byId("previous").disabled = index < 1;
  byId("next").disabled = index < 0 || (results.complete && index === results.hits.length - 1);
  fill(byId("viewer-select"), selectButton(hit, toggleSelected));
  fill(
    details,
    heading(hit),
    make("p.warning", { id: "offline", role: "alert", hidden: true }),
    isHit && reasons(hit, results),
    make("div", { id: "verdict" }),
    actions(hit, results.reading),
    facts(hit),
    make(
      "footer",
      {},
      hints.map(([key, use]) => make("span", {}, make("kbd", {}, key), use)),
    ),
  );
  showInPane(hit, isHit, step);
  warnIfOffline(hit, byId("offline"));
}

/** The file is checked, since the browser may still hold the picture of one that has gone. */
async function warnIfOffline({ id }, warning) {
  warning.hidden = (await fileFault(id)) !== "offline";
  if (!warning.hidden) fill(warning, OFFLINE);
}

export function closeViewer() {
  if (!hit) return;
  dialog.close();
  clearPane();
  if (!results.cancelled) focusTile(results.hits.indexOf(hit));
  hit = undefined;
}

async function step(by) {
  const from = hit;
  if (!results.hits.includes(from)) return;
  const index = results.hits.indexOf(from) + by;
  await results.load(index + 1).catch((error) => toast(error.message));
  if (results.hits[index] && hit === from) openPhoto(results.hits[index].id);
}

function toggleDetails() {
  byId("toggle-details").ariaPressed = !dialog.classList.toggle("without-details");
}

function leave(event) {
  event.preventDefault();
  closePhoto();
}

const KEYS = {
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  Escape: leave,
  a: () => sameArrangement(hit, results.reading),
  b: toggleBoxes,
  i: toggleDetails,
  l: () => likeThis(hit),
  n: () => toggleMark(hit, false),
  x: () => toggleSelected(hit),
  y: () => toggleMark(hit, true),
};

dialog.onkeydown = (event) => shortcutIn(KEYS, event)?.(event);
dialog.oncancel = byId("close").onclick = leave;
dialog.onclose = () => hit && !dialog.open && closePhoto(); // a phone's Back may close it without asking
byId("previous").onclick = KEYS.ArrowLeft;
byId("next").onclick = KEYS.ArrowRight;
byId("toggle-details").onclick = toggleDetails;
