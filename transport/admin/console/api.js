// The page talks to the node that served it, and turns to another member when that one is silent or finds no leader.

/** @import { Status, Step } from "./types.js" */
/** @typedef {Record<string, string | number | undefined>} Query */

const readTimeout = 8000;
const home = new URL(".", location.href).href;
let nodes = [home];
let current = home;

/** A refusal by a node, as opposed to no answer at all. */
export class Refusal extends Error {
  /** @param {number} status @param {string} text */
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

/** Whether an action that failed so may have been carried out all the same. @param {unknown} error */
export const isUncertain = (error) => !(error instanceof Refusal) || error.status >= 500;

/** @param {unknown} error */
export const textOf = (error) => (error instanceof Error ? error.message : String(error));

export const signedIn = () => sessionStorage.getItem("authorization") !== null;
export const signOut = () => sessionStorage.removeItem("authorization");

/** @param {string} user @param {string} password */
export function signIn(user, password) {
  const pair = new TextEncoder().encode(`${user}:${password}`);
  sessionStorage.setItem("authorization", `Basic ${btoa(String.fromCharCode(...pair))}`);
}

/** @param {string} address */
const consoleAt = (address) => `${location.protocol}//${address.replace(/^https?:\/\//, "")}/`;

export const otherConsoles = () => nodes.filter((node) => node !== home);

/** Members answer only each other's pages, so one that came from a removed node is opened anew. @param {string} address */
export function forgetNode(address) {
  const next = current === home ? otherConsoles()[0] : current;
  if (next && consoleAt(address) === home) location.assign(next + location.hash);
}

/** @param {string} node */
function turnFrom(node) {
  if (current === node) current = nodes[(nodes.indexOf(node) + 1) % nodes.length];
}

/**
 * @param {string} method
 * @param {string} path
 * @param {{query?: Query, body?: object, accept?: string, signal?: AbortSignal, node?: string}} options
 */
async function request(method, path, { query = {}, body, accept = "application/json", signal, node = current }) {
  // Marks the request as the console's, so that the browser is not prompted to show its own login box.
  const headers = new Headers({ Accept: accept, "X-Requested-With": "ferry-console" });
  const authorization = sessionStorage.getItem("authorization");
  if (authorization) headers.set("Authorization", authorization);
  if (body) headers.set("Content-Type", "application/json");
  const parameters = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
  const response = await fetch(`${node}api/v1/${path}?${parameters}`, { method, headers, signal, body: body && JSON.stringify(body) })
    .catch((error) => {
      if (error.name === "AbortError") throw error;
      turnFrom(node);
      throw new Error(`${new URL(node).host} does not answer.`);
    });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ error: `${new URL(node).host} answers ${response.status} ${response.statusText}` }));
  throw new Refusal(response.status, problem.error);
}

/**
 * A long property may not fit a number, so it stays the text that it came as.
 * @param {string} _ @param {unknown} value @param {{source?: string}} [context]
 */
const keepDigits = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source ?? value : value);

/** @param {string} path @param {Query} query @param {number} timeout @param {string} node */
async function read(path, query, timeout, node) {
  const response = await request("GET", path, { query, node, signal: AbortSignal.timeout(timeout) });
  return JSON.parse(await response.text(), keepDigits);
}

/**
 * Reads are safe to repeat, so they try each node in turn.
 * @param {string} path @param {Query} [query] @returns {Promise<any>}
 */
export async function get(path, query = {}, timeout = readTimeout) {
  for (let left = nodes.length; ; left--) {
    try {
      return await read(path, query, timeout, current);
    } catch (error) {
      if (error instanceof Refusal || left <= 1) throw error;
    }
  }
}

/** Returns the leader's view if any node can give it: one that is cut off from the others knows of no leader. */
export async function status() {
  /** @type {Status} */
  let found = await get("status");
  if (!found.serving && nodes.length > 1) {
    const asked = nodes.filter((node) => node !== current).map(async (node) => {
      /** @type {Status} */
      const other = await read("status", {}, readTimeout / 2, node);
      if (!other.serving) throw new Error("no leader");
      return { node, other };
    });
    const answer = await Promise.any(asked).catch(() => undefined);
    if (answer) [current, found] = [answer.node, answer.other];
  }
  const members = found.members.flatMap((member) => (member.adminAddress ? [consoleAt(member.adminAddress)] : []));
  nodes = [...new Set([home, ...members, ...(found.serving ? [current] : nodes)])];
  return found;
}

/** @param {string} path @param {object} body @returns {Promise<any>} */
export const post = async (path, body) => (await request("POST", path, { body })).json();

/** @param {string} path */
export const remove = (path) => request("DELETE", path, {});

/** @param {string} path @param {Query} query */
export const download = async (path, query) => (await request("GET", path, { query })).blob();

/**
 * Runs long work, passing on each line of progress, and returns the last.
 * @param {string} path @param {object} body @param {(step: Step) => void} progress @param {AbortSignal} [signal]
 * @returns {Promise<Step>}
 */
export async function work(path, body, progress, signal) {
  const response = await request("POST", path, { body, signal, accept: "application/x-ndjson" });
  const reader = /** @type {NonNullable<Response["body"]>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const step of lines.map((line) => JSON.parse(line))) {
      if (step.error) throw new Error(step.error);
      if (step.finished) return step;
      progress(step);
    }
  }
  throw new Error("The connection broke.");
}
