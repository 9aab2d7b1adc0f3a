// All that makes up a view is in the address, so that it can be shared and survives Back.

/** @typedef {Record<string, string | number | undefined>} Changes */

export const path = () => location.hash.slice(1).split("?")[0] || "/";

const parameters = () => new URLSearchParams(location.hash.includes("?") ? location.hash.slice(location.hash.indexOf("?")) : "");

/** @param {string} name */
export const get = (name) => parameters().get(name) ?? "";

/** @param {string} to @param {Changes} [changes] */
export function link(to, changes = {}, kept = new URLSearchParams()) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) kept.set(name, String(value));
    else kept.delete(name);
  }
  return `#${to}${kept.size > 0 ? `?${kept}` : ""}`;
}

/** Changes the open view's parameters without opening its page anew. @param {Changes} changes */
export const set = (changes) => history.replaceState(null, "", link(path(), changes, parameters()));

/** @param {string} name */
export const destination = (name) => link("/destination", { name });

/** Has the open page refreshed now. */
export const refresh = () => dispatchEvent(new Event("refresh"));
