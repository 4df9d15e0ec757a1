// The searches that can start from the open photo, and its download.

import { downloadOne } from "../selection/download.js";
import { currentView } from "../shared/address.js";
import { icon, make } from "../shared/dom.js";
import { toFractions } from "../shared/frame.js";
import { searchFor } from "../shared/navigation.js";
import { toast } from "../shared/prompts.js";
import { toggleChoosingRegion } from "./pane.js";

const MOST_KEPT = 6; // a crowd has dozens of matches, and an arrangement needs few

export const likeThis = (hit) => searchFor({ like: hit.id });

/** Returns a hit's matches as { label, box }. Each of "two dogs" is labelled with the phrase's name, "dog". */
function thingsOf(hit, reading) {
  return (hit.matches ?? []).slice(0, MOST_KEPT).map(({ phrase, phrase_index: index, box }) => {
    const read = reading?.phrases[index];
    const isSeveral = read?.text === phrase && (read.plural || read.count);
    return { label: isSeveral ? read.names.join(" or ") : phrase, box };
  });
}

/** Searches for the photo's arrangement, which keeps the things that it was found for. */
export function sameArrangement(hit, reading) {
  searchFor({ arrangement: hit.id, keep: currentView().like ? [] : thingsOf(hit, reading) });
}

export function actions(hit, reading) {
  const sketch = thingsOf(hit, reading).map(({ label, box }) => ({ label, box: toFractions(box, hit) }));
  const chooseRegion = ({ currentTarget }) => (currentTarget.ariaPressed = toggleChoosingRegion());
  const download = () =>
    downloadOne(hit.id).catch((error) => toast(`Nothing was downloaded. ${error.message}`));
  const button = (iconName, label, onclick) => make("button", { onclick }, icon(iconName), label);
  return make(
    "div.actions",
    {},
    button("photo", "More like this", () => likeThis(hit)),
    button("layout", "Same arrangement", () => sameArrangement(hit, reading)),
    button("region", "Search a region", chooseRegion),
    sketch.length > 0 && button("sketch", "Edit as a sketch", () => searchFor({ sketch })),
    button("download", "Download", download),
  );
}
