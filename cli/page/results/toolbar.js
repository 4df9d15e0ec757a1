// The row above the grid: how many photos there are, and their order.

import { canMark } from "../marks/marks.js";
import { hasCutOff } from "../shared/api.js";
import { byId, fill } from "../shared/dom.js";
import { change } from "../shared/navigation.js";
import { status } from "../shared/status.js";
import { counted, number } from "../shared/text.js";

const sort = byId("sort");

/** Shows the tools that suit the results, or none if there are no hits. */
export function showToolbar(results) {
  byId("tools").hidden = !results?.hits.length;
  if (!results) return;
  const usual = results.isListing ? "newest" : "score";
  sort.options[0].hidden = sort.options[0].disabled = results.isListing;
  sort.value = results.view.sort ?? usual;
  sort.onchange = () => change({ sort: sort.value === usual ? undefined : sort.value });
  byId("start-marking").hidden = !canMark(results.view);
}

export function showCount(results) {
  fill(byId("count"), countText(results));
}

function countText({ hits, complete, view, isListing, total }) {
  const mixed = isListing ? "item" : "hit";
  const noun = view.media === "videos" ? "video" : status.videos && !view.media ? mixed : "photo";
  if (isListing) return counted(total, noun);
  if (hasCutOff(view)) return complete ? counted(hits.length, noun) : `${number(hits.length)}+ ${noun}s`;
  return view.sort && `The nearest ${number(hits.length)}`;
}
