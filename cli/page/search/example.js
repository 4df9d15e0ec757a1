// A photo from outside the index, chosen, dropped or pasted as an example.

import { setBusy } from "../results/grid.js";
import { showUploadError } from "../results/message.js";
import { ApiError, upload } from "../shared/api.js";
import { byId } from "../shared/dom.js";
import { searchFor } from "../shared/navigation.js";
import { toast } from "../shared/prompts.js";
import { status } from "../shared/status.js";
import { mebibytes } from "../shared/text.js";

const picker = byId("upload");
let uploading; // the AbortController of the upload in progress

/** Drops the upload in progress, so that it cannot replace what was asked for after it. */
export function cancelUpload() {
  if (uploading) setBusy(false);
  uploading?.abort();
  uploading = undefined;
}

async function searchBy(file) {
  if (!file) return;
  cancelUpload();
  const { signal } = (uploading = new AbortController());
  setBusy(true);
  try {
    checkSize(file);
    const { id } = await upload(file, signal);
    if (!signal.aborted) searchFor({ like: id });
  } catch (error) {
    if (signal.aborted) return;
    cancelUpload();
    if (byId("viewer").open) toast(error.message);
    else showUploadError(error, () => searchBy(file));
  }
}

/** Refuses a file over the server's limit. Browsers report the server's own refusal as a lost connection. */
function checkSize({ name, size }) {
  const limit = status.limits.upload_bytes;
  if (!(size > limit)) return;
  const detail = `The file ${name} has ${mebibytes(size)}, and an example may have up to ${mebibytes(limit)}.`;
  throw new ApiError({ code: "too_large", detail });
}

byId("choose-photo").onclick = () => picker.click();
picker.onchange = () => {
  searchBy(picker.files[0]);
  picker.value = "";
};
addEventListener("paste", (event) => searchBy(event.clipboardData.files[0]));
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") searchBy(event.dataTransfer.files[0]);
  });
}
