// Downloads. The server is asked first, since a browser does not tell a page that a download failed.

import { checkFile, fileUrl, prepareDownload } from "../shared/api.js";
import { make } from "../shared/dom.js";
import { ask } from "../shared/prompts.js";
import { counted, fileName, number } from "../shared/text.js";

const MOST_NAMED = 8;

const save = (href) => make("a", { href, download: "" }).click();

/** Downloads a photo's file, or rejects with the cause. */
export async function downloadOne(id) {
  await checkFile(id);
  save(fileUrl(id));
}

/** Downloads photos as a "zip", or their list as a "csv". It asks before it leaves any out of a zip. */
export async function downloadSeveral(ids, format) {
  const download = await prepareDownload(ids);
  if (format === "csv" || !download.missing.length || (await acceptsMissing(download)))
    save(download[format]);
}

function acceptsMissing({ missing, photos }) {
  const names = missing.slice(0, MOST_NAMED).map(({ path }) => (path ? fileName(path) : "A removed photo"));
  if (missing.length > MOST_NAMED) names.push(`and ${number(missing.length - MOST_NAMED)} more`);
  const content = [
    make("p.quiet", {}, "These files are out of reach, or have changed since they were indexed."),
    make(
      "ul",
      {},
      names.map((name) => make("li", {}, name)),
    ),
  ];
  const choices = photos ? { rest: `Download the other ${counted(photos, "photo")}` } : {};
  return ask(`${counted(missing.length, "photo")} cannot be downloaded`, content, choices);
}
