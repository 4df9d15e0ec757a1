// Asks the server for its status every few seconds, and says so while it does not answer.

import * as api from "./api.js";
import { byId, fill } from "./dom.js";

const POLL_MILLISECONDS = 4000;
const listeners = [];

/** The server's last answer: `photos`, `videos`, `limits`, and why it is `read_only`, if it is. */
export let status = { limits: {} };

/** Calls `listener` after each answer. */
export const onStatus = (listener) => listeners.push(listener);

export async function poll() {
  try {
    status = await api.status();
  } catch (error) {
    fill(byId("outage"), error.message).hidden = false;
    return;
  }
  byId("outage").hidden = true;
  for (const listener of listeners) listener(status);
}

setInterval(() => document.hidden || poll(), POLL_MILLISECONDS);
