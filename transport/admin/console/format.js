const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const count = (n) => whole.format(n);
export const compact = (n) => short.format(n);
export const rate = (n) => (n === undefined ? "–" : `${n < 10 ? compact(n) : count(n)}/s`);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const time = (text) => (text ? new Date(text).toLocaleString("sv") : "");

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${power ? (n / 1024 ** power).toFixed(1) : n} ${units[power]}`;
}

export function age(seconds) {
  if (!seconds) return "–";
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, span]) => seconds >= 2 * span) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}
