// A photo from outside the index, chosen, dropped or pasted as an example.

import { byId } from "../shared/dom.js";

export function onExample(take) {
  const picker = byId("upload");
  const first = (files) => files.length && take(files[0]);
  byId("choose-photo").onclick = () => picker.click();
  picker.onchange = () => {
    first(picker.files);
    picker.value = "";
  };
  addEventListener("paste", (event) => first(event.clipboardData.files));
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop") first(event.dataTransfer.files);
    });
  }
}
