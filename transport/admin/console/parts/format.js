const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const zones = new Intl.DateTimeFormat("en", { timeZoneName: "short" });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} n */
export const rate = (n) => `${n < 10 ? compact(n) : count(n)}/s`;

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string} text */
export const sentence = (text) => text.replace(/\.?$/, ".");

/** @param {Date} date */
const zone = (date) => zones.formatToParts(date).find((part) => part.type === "timeZoneName")?.value;

/** Every time is the browser's local one, and names its zone. @param {string | number} [when] */
export const time = (when) => (when ? `${new Date(when).toLocaleString("sv")} ${zone(new Date(when))}` : "");

/** @param {number} when */
export const clock = (when) => time(when).replace(/^\S+ /, "");

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${power ? (n / 1024 ** power).toFixed(1) : n} ${units[power]}`;
}

/** @param {number} seconds */
export function age(seconds) {
  if (seconds <= 0) return "–";
  const [unit, size] = Object.entries({ d: 86400, h: 3600, min: 60 }).find(([, span]) => seconds >= 2 * span) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}
