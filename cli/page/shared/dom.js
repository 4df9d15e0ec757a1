// Builds elements. Strings only ever become text nodes, so no file name or query can become markup.

import COLOURS from "../palette.js";

export const byId = (id) => document.getElementById(id);
export const colour = (phraseIndex) => COLOURS[phraseIndex % COLOURS.length];

/** Returns an element such as "div.box". Properties starting "--" are CSS's. Empty children are dropped. */
export function make(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

/** Replaces an element's children. If a named control had the focus, the new one of that name gets it. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.name;
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (focused) element.querySelector(`[name="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  return element;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.classList.add("icon");
  use.setAttribute("href", `icons.svg#${name}`);
  return fill(svg, use);
}

/** Returns a button that shows only an icon. Its label is its tooltip, and what a screen reader says. */
export function iconButton(kind, iconName, label, properties) {
  return make(kind, { title: label, ariaLabel: label, ...properties }, icon(iconName));
}

/** Returns a phrase of the query, in the colour of its boxes. */
export const phraseChip = (text, phraseIndex) =>
  make("span.phrase", { "--colour": colour(phraseIndex) }, text);

/** Returns quiet words that stand beside a phrase's chip, such as a relation. */
export const aside = (text) => make("span.relation", {}, text);

/** Returns whether a key was pressed on its own, and not into a field or a video. */
export const isShortcut = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, video"));

/** Returns the entry of `actions` for a shortcut's key. Letters are listed in lower case. */
export const shortcutIn = (actions, event) =>
  isShortcut(event) ? (actions[event.key] ?? actions[event.key.toLowerCase()]) : undefined;

/** Returns a function that calls `action` once its own calls pause. Its `cancel` drops a waiting call. */
export function debounced(action, milliseconds) {
  let timer;
  const cancel = () => clearTimeout(timer);
  const call = () => {
    cancel();
    timer = setTimeout(action, milliseconds);
  };
  return Object.assign(call, { cancel });
}
