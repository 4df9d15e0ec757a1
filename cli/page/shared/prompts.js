// Short notes that go away by themselves, and questions that wait for an answer.

import { byId, debounced, fill, make } from "./dom.js";
import { printable } from "./text.js";

const hideSoon = debounced(() => byId("toast").hidePopover(), 6000);

export function toast(text) {
  const element = byId("toast");
  element.hidePopover(); // showing it anew puts it above a dialog that has opened since
  element.showPopover();
  fill(element, printable(text));
  hideSoon();
}

/**
 * Shows a question, and resolves to the key of the choice that was made, or to "" if none was.
 * `choices` holds the buttons' labels by key, the usual one first.
 */
export function ask(title, content, choices) {
  const buttons = Object.entries(choices).map(([value, label], index) =>
    make(index ? "button" : "button.strong", { value }, label),
  );
  const cancel = make("button.plain", { type: "button", onclick: () => dialog.close("") }, "Cancel");
  const actions = make("div.actions", {}, buttons, cancel);
  const form = make("form", { method: "dialog" }, make("h2", {}, title), content, actions);
  const dialog = make("dialog.question", { ariaLabel: title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}
