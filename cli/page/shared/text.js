// Numbers, dates and file names as people read them.

export const percent = (score) => `${Math.round(score * 100)}%`;
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const quoted = (text) => `“${text}”`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Returns the text with control characters and bytes that are not UTF-8 written as escapes. */
export function printable(text) {
  const spelled = (character) => `\\x${(character.charCodeAt(0) & 0xff).toString(16).padStart(2, "0")}`;
  return text.replace(/[\p{Cc}\udc80-\udcff]/gu, spelled);
}

export const fileName = (path) => printable(path.split("/").findLast(Boolean) ?? path);

/** Returns an ISO year, month or day in the reader's language. Any other text is returned as it is. */
export function dateText(period) {
  const date = new Date(period);
  if (!/^\d{4}(-\d\d){1,2}$/.test(period) || isNaN(date)) return period;
  const day = period.length > 7 ? "numeric" : undefined;
  return date.toLocaleDateString(undefined, { year: "numeric", month: "long", day, timeZone: "UTC" });
}

/** Returns a time in a video, such as "0:42" or "1:05:00". */
export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const padded = (part) => String(part).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(rest)}`;
}

export const mebibytes = (bytes) => `${number(Math.ceil((10 * bytes) / 2 ** 20) / 10)} MiB`;
