// The page talks to the node that served it, and to another member once that one stops answering.

const readTimeout = 8000;
const home = new URL(".", location.href).href;
let nodes = [home];
let current = home;

/** A refusal by a node, as opposed to no answer at all. */
export class Refusal extends Error {
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

export const signedIn = () => sessionStorage.getItem("authorization") !== null;
export const signOut = () => sessionStorage.removeItem("authorization");

export function signIn(user, password) {
  const pair = new TextEncoder().encode(`${user}:${password}`);
  sessionStorage.setItem("authorization", `Basic ${btoa(String.fromCharCode(...pair))}`);
}

const consoleAt = (address) => `${location.protocol}//${address.replace(/^https?:\/\//, "")}/`;

export function rememberNodes(addresses) {
  nodes = [...new Set([home, ...addresses.map(consoleAt)])];
}

export const otherConsoles = () => nodes.filter((node) => node !== home);

/** Members answer only each other's pages, so one that came from a removed node is opened anew. */
export function forgetNode(address) {
  const next = current === home ? otherConsoles()[0] : current;
  if (next && consoleAt(address) === home) location.assign(next + location.hash);
}

async function request(method, path, { query = {}, body, accept = "application/json", signal }) {
  const node = current;
  // Marks the request as the console's, so that the browser is not prompted to show its own login box.
  const headers = { Accept: accept, "X-Requested-With": "ferry-console" };
  if (signedIn()) headers.Authorization = sessionStorage.getItem("authorization");
  if (body) headers["Content-Type"] = "application/json";
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  let response;
  try {
    response = await fetch(`${node}api/v1/${path}?${parameters}`, { method, headers, signal, body: body && JSON.stringify(body) });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    if (current === node) current = nodes[(nodes.indexOf(node) + 1) % nodes.length];
    throw new Error(`${new URL(node).host} does not answer.`);
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, problem.error);
}

/** A long property may not fit a number, so it stays the text that it came as. */
const keepDigits = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source ?? value : value);

/** Reads are safe to repeat, so they try each node in turn. */
export async function get(path, query, timeout = readTimeout) {
  for (let left = nodes.length; ; left--) {
    try {
      const response = await request("GET", path, { query, signal: AbortSignal.timeout(timeout) });
      return JSON.parse(await response.text(), keepDigits);
    } catch (error) {
      if (error instanceof Refusal || left <= 1) throw error;
    }
  }
}

export const post = async (path, body) => (await request("POST", path, { body })).json();
export const remove = (path, query) => request("DELETE", path, { query });
export const download = async (path, query) => (await request("GET", path, { query })).blob();

/** Runs long work, passing on each line of progress, and returns the last. */
export async function work(path, body, progress, signal) {
  const response = await request("POST", path, { body, signal, accept: "application/x-ndjson" });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const step of lines.map((line) => JSON.parse(line))) {
      if (step.error) throw new Error(step.error);
      if (step.finished) return step;
      progress(step);
    }
  }
  throw new Error("The connection broke before the work had finished. What was done stays done.");
}
