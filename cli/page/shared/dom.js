// Builds elements. Strings only ever become text nodes, so no file name or query can become markup.

import COLOURS from "../palette.js";

export const byId = (id) => document.getElementById(id);
export const colour = (phraseIndex) => COLOURS[phraseIndex % COLOURS.length];
export const percent = (score) => `${Math.round(score * 100)}%`;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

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

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.classList.add("icon");
  use.setAttribute("href", `icons.svg#${name}`);
  return fill(svg, use);
}

/** Returns the text with control characters and bytes that are not UTF-8 written as escapes. */
export function printable(text) {
  const spelled = (character) => `\\x${(character.charCodeAt(0) & 0xff).toString(16).padStart(2, "0")}`;
  return text.replace(/[\p{Cc}\udc80-\udcff]/gu, spelled);
}

export const fileName = (path) => printable(path.slice(path.lastIndexOf("/") + 1));

/** Returns whether a key was pressed on its own, and not into a field. */
export const isShortcut = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"));

export function debounced(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
