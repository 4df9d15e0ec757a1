// The messages that take the grid's place. Each says what went wrong, and offers a way on.

import { FILTERS, currentView, isFiltered, without } from "../shared/address.js";
import { hasCutOff } from "../shared/api.js";
import { byId, fill, make } from "../shared/dom.js";
import { change, go } from "../shared/navigation.js";
import { capitalised, printable } from "../shared/text.js";
import { showGrid } from "./grid.js";
import { showToolbar } from "./toolbar.js";

const element = byId("message");
const SHOW_ARCHIVE = ["Show all photos", () => go({})];

/** Each of `actions` is a label and a function, or false. */
function show(title, text, ...actions) {
  const buttons = actions.filter(Boolean).map(([label, onclick]) => make("button", { onclick }, label));
  const explanation = make("p.quiet", {}, printable(capitalised(text)));
  fill(element, make("h2", {}, title), explanation, make("div.actions", {}, buttons)).hidden = false;
}

export function hideMessage() {
  element.hidden = true;
  element.classList.remove("error");
}

export function showNothing({ view, cause, notice }) {
  const unfilter = isFiltered(view) && ["Clear the filters", () => change(without(FILTERS))];
  if (cause === "empty") {
    show("No photos yet", "Add some with deixis index FOLDER. They show up here as they are indexed.");
  } else if (cause === "filters") {
    show("The filters leave no photos", notice, unfilter);
  } else if (cause === "tags") {
    show("Nothing found", notice, unfilter);
  } else {
    const closest = hasCutOff(view) && [
      "Show the closest photos",
      () => change({ all: "1", sort: undefined }),
    ];
    const photo = unfilter ? "photo that passes the filters" : "photo";
    show("Nothing found", `No ${photo} is likely to be what you asked for.`, closest, unfilter);
  }
}

/** Shows a message in place of the reading and the results. */
function showFailure(...parts) {
  fill(byId("reading"));
  showToolbar();
  showGrid();
  show(...parts);
  element.classList.add("error");
}

export function showDamagedLink() {
  showFailure(
    "This link is incomplete",
    "It may have been cut off when it was copied or sent.",
    SHOW_ARCHIVE,
  );
}

const CHOOSE_PHOTO = ["Choose a photo", () => byId("upload").click()];
const isRefusal = (error) => ["bad_request", "not_found", "too_large"].includes(error.code);

export function showError(error, retry) {
  const { code, field, message } = error;
  if (code === "upload_expired") {
    showFailure("That example is gone", message, CHOOSE_PHOTO, SHOW_ARCHIVE);
  } else if (FILTERS.includes(field)) {
    showFailure("A filter cannot be used", message, ["Remove it", () => change(without([field]))]);
  } else if (isRefusal(error)) {
    const unmark = currentView().marks.length > 0 && ["Clear the marks", () => change({ marks: [] })];
    showFailure("That cannot be searched", message, unmark, SHOW_ARCHIVE);
  } else {
    showFailure("The search failed", message, ["Try again", retry]);
  }
}

export function showUploadError(error, retry) {
  const next = isRefusal(error) ? CHOOSE_PHOTO : ["Try again", retry];
  showFailure("That photo cannot be searched by", error.message, next, [
    "Back to the photos",
    () => change({}),
  ]);
}
