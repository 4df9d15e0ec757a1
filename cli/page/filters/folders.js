// The indexed folders, as a tree to pick from. A folder's children are fetched when it is opened.

import { filtersOf } from "../shared/address.js";
import * as api from "../shared/api.js";
import { byId, fill, iconButton, make } from "../shared/dom.js";
import { toast } from "../shared/prompts.js";
import { counted, printable } from "../shared/text.js";
import { choice } from "./facets.js";

const section = byId("folders");
const toggled = new Map(); // by path, whether the user opened or closed a folder

/** Fetches the tree for a view, and resolves to a function that shows it. */
export async function loadFolders(view) {
  const tree = await branch(view, undefined);
  return () => (fill(section, section.querySelector("h3"), tree).hidden = !tree.children.length);
}

/** Returns the list of a folder's children, or of the sources. */
async function branch(view, parent) {
  const { folders, more } = await api.folders(filtersOf({ ...view, folder: undefined }), parent);
  const items = await Promise.all(folders.map((folder) => item(view, folder, folders.length === 1)));
  return make("ul", {}, items, more > 0 && make("li.quiet", {}, `and ${counted(more, "smaller folder")}`));
}

async function item(view, { path, name, photos, has_folders: hasFolders }, isOnlyChild) {
  const element = make("li");
  const showItem = async () => {
    const isOpen =
      hasFolders && (toggled.get(path) ?? (isOnlyChild || `${view.folder}/`.startsWith(`${path}/`)));
    const onclick = () => {
      toggled.set(path, !isOpen);
      showItem().catch((error) => toast(error.message));
    };
    const properties = { name: `open ${path}`, ariaExpanded: isOpen, disabled: !hasFolders, onclick };
    const opener = iconButton("button.plain.opener", "right", `Folders in ${printable(name)}`, properties);
    const row = make("div.folder", {}, opener, choice(view, ["folder"], path, printable(name), photos));
    return fill(element, row, isOpen && (await branch(view, path)));
  };
  return showItem();
}
