// One photo, large, with its reasons and the searches that can start from it.

import { searchFor, currentView, go } from "../shared/address.js";
import { fileUrl, pictureUrl } from "../shared/api.js";
import { byId, fileName, fill, icon, isShortcut, make, printable } from "../shared/dom.js";
import { dragBox, frame, place, toFractions, toPixels } from "../shared/frame.js";
import { focusTile } from "../results/grid.js";
import { reasons } from "./reasons.js";

const [dialog, pane] = [byId("viewer"), byId("pane")];
const HINTS = { "← →": "browse", B: "boxes", L: "like this", A: "arrangement", Drag: "search a region" };
const SWIPE = 60; // pixels
let results, hit;

export function openViewer(shown, photo) {
  [results, hit] = [shown, photo];
  const index = results.hits.indexOf(hit);
  const header = about(hit);
  byId("previous").disabled = index < 1;
  byId("next").disabled = index < 0 || (results.complete && index === results.hits.length - 1);
  byId("stage").style.setProperty("--shape", hit.width / hit.height);
  fill(pane, large(hit, header));
  const hints = Object.entries(HINTS).map(([key, use]) => make("span", {}, make("kbd", {}, key), use));
  fill(
    byId("details"),
    header,
    actions(hit),
    "score" in hit && reasons(hit, point),
    make("footer", {}, hints),
  );
  if (!dialog.open) dialog.showModal();
  dialog.focus();
}

export function closeViewer() {
  if (!dialog.open) return;
  dialog.close();
  if (!results.cancelled) focusTile(results.hits.indexOf(hit));
}

/** Returns the photo's frame. Its thumbnail shows at once, and the large picture covers it once loaded. */
function large(hit, header) {
  const element = frame(hit);
  const picture = make("img", { alt: fileName(hit.path), draggable: false, src: pictureUrl(hit, "large") });
  picture.onerror = () => {
    picture.remove();
    header.append(
      make(
        "p.warning",
        {},
        "This photo is offline: its file is out of reach, or has changed since it was indexed.",
      ),
    );
  };
  element.firstChild.after(picture);
  element.onpointerdown = (event) => {
    if (event.pointerType === "touch" || event.button) return; // a finger scrolls or swipes
    dragBox(event, element, (box) => searchFor({ like: hit.id, boxes: [toPixels(box, hit)] }));
  };
  return element;
}

/** Returns the lines that show a photo's metadata. An uploaded example has none. */
function described({ title, caption, people, keywords, rating, camera, town, region, country }) {
  const place = [...new Set([town, region, country].filter(Boolean))].join(", ");
  const stars = rating > 0 && "★".repeat(rating);
  return [
    ...new Set([title, caption]),
    [place, camera, stars].filter(Boolean).join(" · "),
    people?.length && `People: ${people.join(", ")}`,
    keywords?.length && `Keywords: ${keywords.join(", ")}`,
  ].filter(Boolean);
}

function about({ path, width, height, captured, copies, metadata = {} }) {
  const day =
    captured && new Date(captured).toLocaleDateString(undefined, { dateStyle: "long", timeZone: "UTC" });
  const lines = [
    path.slice(0, path.lastIndexOf("/")),
    [day, metadata.taken?.slice(11, 16), `${width} × ${height}`].filter(Boolean).join(" · "),
    ...described(metadata),
    ...copies.map((copy) => `Also at ${copy}`),
  ];
  return make(
    "header",
    {},
    make("h2", {}, fileName(path)),
    lines.map((line) => make("p.quiet", {}, printable(line))),
  );
}

const likeThis = () => searchFor({ like: hit.id });

/** Searches for the arrangement of the hit's matches if it has several, and else of its main things. */
function sameArrangement() {
  searchFor({ arrangement: hit.id, boxes: hit.matches?.length > 1 ? hit.matches.map((match) => match.box) : [] });
}

function actions(hit) {
  const sketch = (hit.matches ?? []).map(({ phrase, box }) => ({
    label: phrase,
    box: toFractions(box, hit),
  }));
  return make(
    "div.actions",
    {},
    make("button", { onclick: likeThis }, icon("photo"), "More like this"),
    make("button", { onclick: sameArrangement }, icon("layout"), "Same arrangement"),
    sketch.length > 0 &&
      make("button", { onclick: () => searchFor({ sketch }) }, icon("sketch"), "Edit as a sketch"),
    make("a.button", { href: fileUrl(hit), download: "" }, icon("download"), "Download"),
  );
}

function point(boxes) {
  pane.querySelectorAll(".pointed").forEach((element) => element.remove());
  pane.firstChild.append(...boxes.map((box) => place(make("div.box.pointed"), toFractions(box, hit))));
}

async function step(by) {
  const index = results.hits.indexOf(hit) + by;
  await results.load(index + 1);
  const photo = results.hits[index]?.id;
  if (photo && dialog.open) go({ ...currentView(), photo }, { replace: true, state: history.state });
}

function leave(event) {
  event.preventDefault();
  if (history.state?.fromGrid) history.back();
  else go({ ...currentView(), photo: undefined }, { replace: true });
}

const KEYS = {
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  Escape: leave,
  a: sameArrangement,
  b: () => pane.classList.toggle("bare"),
  l: likeThis,
};

pane.onpointerdown = (start) => {
  pane.onpointerup = ({ pointerType, clientX }) => {
    const moved = start.clientX - clientX;
    if (pointerType === "touch" && Math.abs(moved) > SWIPE) step(Math.sign(moved));
  };
};
dialog.onkeydown = (event) => {
  if (isShortcut(event)) (KEYS[event.key] ?? KEYS[event.key.toLowerCase()])?.(event);
};
dialog.oncancel = byId("close").onclick = leave;
byId("previous").onclick = KEYS.ArrowLeft;
byId("next").onclick = KEYS.ArrowRight;
