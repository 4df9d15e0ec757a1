// Marking hits right or wrong. The marks are part of the view, so each searches again, and Back undoes it.

import { currentView } from "../shared/address.js";
import { byId, fill, iconButton, make } from "../shared/dom.js";
import { picture } from "../shared/frame.js";
import { change, changeBehindPhoto } from "../shared/navigation.js";
import { toast } from "../shared/prompts.js";
import { status } from "../shared/status.js";
import { saveAsWord } from "./word.js";

const tray = byId("marks");
let isStarted = false; // by the toolbar's button, before any mark is made

/** Returns whether a view takes marks. A sketch and an arrangement do not. */
export const canMark = (view) => Boolean(view.q || view.like) && !(view.sketch || view.arrangement);

/** Marks a hit, or takes that mark back if it has it already. */
export function toggleMark(hit, right) {
  const view = currentView();
  if (!canMark(view) || hit.id === view.like) return;
  const others = view.marks.filter((mark) => mark.photo !== hit.id);
  if (view.marks.some((mark) => mark.photo === hit.id && mark.right === right)) return setMarks(others);
  const limit = status.limits.marks - (right && view.like ? 1 : 0);
  if (others.filter((mark) => mark.right === right).length >= limit) {
    return toast(`A search takes up to ${limit} ${right ? "right" : "wrong"} marks.`);
  }
  // Marks refine the first thing that the query names. Those of a whole example are about whole photos.
  const box = view.like && !view.boxes.length ? undefined : hit.matches?.[0]?.box;
  setMarks([...others, { photo: hit.id, box, right }]);
}

function setMarks(marks) {
  if (currentView().photo) changeBehindPhoto({ marks, sort: undefined });
  else change({ marks, sort: undefined }, { keepPosition: true });
}

/** Returns a hit's Right and Wrong buttons, or false if it cannot be marked. */
export function markButtons(hit, view) {
  const given = view.marks.find((mark) => mark.photo === hit.id);
  const button = (right, kind, iconName, label) =>
    iconButton(kind, iconName, label, {
      name: label,
      ariaPressed: given?.right === right,
      onclick: () => toggleMark(hit, right),
    });
  return (
    canMark(view) &&
    hit.id !== view.like &&
    make(
      "div.verdicts",
      {},
      button(true, "button.right", "check", "Right"),
      button(false, "button.wrong", "close", "Wrong"),
    )
  );
}

/** Shows the tray of marks while marking goes on. */
export function showMarks(view) {
  const { marks } = view;
  const right = marks.filter((mark) => mark.right).length;
  isStarted &&= canMark(view);
  tray.hidden = !(isStarted || (canMark(view) && marks.length));
  byId("start-marking").ariaPressed = !tray.hidden;
  document.body.classList.toggle("marking", !tray.hidden);
  fill(
    byId("marks-count"),
    marks.length
      ? `${right} right, ${marks.length - right} wrong`
      : "Mark photos right or wrong, and the ranking follows",
  );
  fill(byId("marked"), marks.map(thumbnail).reverse());
  byId("save-word").hidden = !marks.length;
}

function thumbnail({ photo, right }) {
  const label = `Take back this ${right ? "right" : "wrong"} mark`;
  const onclick = () => setMarks(currentView().marks.filter((mark) => mark.photo !== photo));
  return make(
    right ? "button.right" : "button.wrong",
    { title: label, ariaLabel: label, onclick },
    picture(photo, "small"),
  );
}

function stop() {
  isStarted = false;
  if (currentView().marks.length) setMarks([]);
  else showMarks(currentView());
}

byId("start-marking").onclick = () => {
  if (!tray.hidden) return stop();
  isStarted = true;
  showMarks(currentView());
};
byId("clear-marks").onclick = stop;
byId("save-word").onclick = async () => {
  if (!(await saveAsWord(currentView()))) return;
  isStarted = false;
  showMarks(currentView());
};
