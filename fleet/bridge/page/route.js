// Which view is on show. It is kept in the address's fragment, so the bridge serves one page.
import { Signal } from "./signal.js";

/** The code of a pairing link. It leaves the address at once, and so stays out of the history. */
export const pairingCode = new Signal("");

export const route = new Signal(read());
addEventListener("hashchange", () => route.set(read()));

/** `to("tasks", {id: 7})` is `#/tasks?id=7`. */
export function to(view, parameters = {}) {
  const query = String(
    new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)),
  );
  return `#/${view}${query && `?${query}`}`;
}

/** Go there without a new entry in the history. */
export function replace(hash) {
  history.replaceState(null, "", hash);
  route.set(read());
}

export const toWorker = (id) => to("workers", { id });
export const toTask = (id) => to("tasks", { id });
export const toRequest = (id) => to("inbox", { id });

function read() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code) {
    pairingCode.set(code);
    history.replaceState(null, "", "#/workers");
  }
  const [view, query] = location.hash.slice(2).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), view: view || "workers" };
}
