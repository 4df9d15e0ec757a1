// What the index knows of the open photo. Its people, place, keywords and folder lead to their own photos.

import { tagText } from "../filters/chips.js";
import { icon, make } from "../shared/dom.js";
import { isVideo, picture } from "../shared/frame.js";
import { linkTo, openPhoto } from "../shared/navigation.js";
import { clock, counted, dateText, fileName, printable } from "../shared/text.js";

const folderOf = (path) => path.slice(0, path.lastIndexOf("/")) || "/";

export function heading(photo) {
  const { path, width, height, captured, metadata } = photo;
  const when = [captured && dateText(captured), metadata.taken?.slice(11, 16)].filter(Boolean).join(", ");
  const summary = [
    when,
    `${width} × ${height}`,
    isVideo(photo) && `${clock(Math.max(photo.duration, 1))} long`,
  ];
  const captions = [...new Set([metadata.title, metadata.caption])].filter(Boolean);
  return make(
    "header",
    {},
    make("h2", {}, fileName(path)),
    make("p.quiet", {}, summary.filter(Boolean).join(" · ")),
    captions.map((text) => make("p", {}, printable(text.replace(/\s+/g, " ")))),
  );
}

export function facts({ path, copies, duplicates = [], duplicate_ids: duplicateIds, metadata }) {
  const { people, keywords, rating, camera, town, region, country } = metadata;
  const links = (filter, values, text = tagText) =>
    [...new Set(values)].filter(Boolean).map((value) => make("a", linkTo({ [filter]: value }), text(value)));
  const stacked = duplicates.map((other, index) => duplicateButton(other, duplicateIds[index]));
  const rows = [
    fact("person", "People", links("person", people)),
    fact("place", "Place", links("place", [town, region, country])),
    fact("keyword", "Keywords", links("keyword", keywords)),
    fact("star", "Rating", rating > 0 && [counted(rating, "star")]),
    fact("camera", "Camera", links("camera", [camera])),
    fact("folder", "Folder", links("folder", [folderOf(path)], printable)),
    fact("folder", "Copies", copies.length > 0 && [copiesList(copies)]),
    fact(
      "stack",
      "Near-duplicates",
      stacked.length > 0 && [
        [counted(stacked.length, "near-duplicate"), make("div.duplicates", {}, stacked)],
      ],
    ),
  ];
  return make("dl.facts", {}, rows);
}

function copiesList(paths) {
  const summary = make("summary", {}, `Also in ${counted(paths.length, "other place")}`);
  return make(
    "details",
    {},
    summary,
    paths.map((path) => make("p.quiet", {}, printable(path))),
  );
}

function duplicateButton(path, id) {
  return make(
    "button",
    { title: printable(path), onclick: () => openPhoto(id) },
    picture(id, "small", fileName(path)),
  );
}

function fact(iconName, title, values) {
  if (!values.length) return undefined;
  const listed = values.map((value, index) => [index > 0 && ", ", value]);
  return [make("dt", { title, ariaLabel: title }, icon(iconName)), make("dd", {}, listed)];
}
