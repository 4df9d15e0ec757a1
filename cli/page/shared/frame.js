// A photo with boxes on it. Boxes here are in fractions of the frame.

import { fileFault, isUpload, pictureUrl } from "./api.js";
import { colour, make } from "./dom.js";
import { onStatus } from "./status.js";

const retries = []; // for pictures that failed while the server was away

const sides = ({ width, height }) => [width, height, width, height];
export const clamp = (value, least = 0, most = 1) => Math.min(Math.max(value, least), most);
export const toFractions = (box, photo) => box.map((edge, at) => clamp(edge / sides(photo)[at]));
export const toPixels = (box, photo) => box.map((edge, at) => Math.round(edge * sides(photo)[at]));
export const isVideo = (hit) => typeof hit.time === "number";

export function place(element, box) {
  ["--x0", "--y0", "--x1", "--y1"].forEach((name, at) => element.style.setProperty(name, box[at]));
  return element;
}

export function outline(box, label, phraseIndex) {
  return place(
    make("div.box", { "--colour": colour(phraseIndex) }, label && make("span.tag", {}, label)),
    box,
  );
}

/** Returns a photo's frame, with its small picture. The boxes are by default those of a hit's matches. */
export function frame(photo, boxes = matchOutlines(photo)) {
  return make("div.frame", { "--shape": photo.width / photo.height }, picture(photo.id, "small"), boxes);
}

/** Returns the boxes of a hit's matches. Of a phrase's several boxes, only the first is labelled. */
function matchOutlines({ matches = [], ...photo }) {
  return matches.map(({ box, phrase, phrase_index: index }, at) =>
    outline(toFractions(box, photo), matches[at - 1]?.phrase_index !== index && phrase, index),
  );
}

/** Returns a picture that fades in. If it fails, it asks the server why, and says so or tries again later. */
export function picture(id, size, alt = "") {
  const image = make("img", { alt, loading: "lazy", draggable: false, src: pictureUrl(id, size) });
  let hasRetried = false;
  const giveUp = (cause) => image.replaceWith(make("div.offline", {}, cause));
  const retry = () => image.isConnected && (image.src = pictureUrl(id, size));
  image.classList.toggle("loading", !image.complete);
  image.onload = () => image.classList.remove("loading");
  image.onerror = async () => {
    image.classList.add("loading");
    const code = isUpload(id) ? undefined : await fileFault(id);
    if (code === "offline" || code === "not_found") return giveUp(code === "offline" ? "Offline" : "Removed");
    if (!code && hasRetried) return giveUp("No preview");
    hasRetried = !code;
    retries.push(retry);
  };
  return image;
}

onStatus(() => retries.splice(0).forEach((retry) => retry()));
