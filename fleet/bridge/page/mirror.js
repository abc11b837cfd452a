// The page's copy of the fleet's state, which the event log keeps current.
import { Link } from "./link.js";
import { useLayoutEffect, useMemo } from "./preact.js";
import { Signal, useSignal } from "./signal.js";
import { Watch } from "./watch.js";

const KEPT_EVENTS = 300;
// Further behind than this, replaying the log costs more than it tells.
const LONGEST_REPLAY = 20_000;
const REST_MS_PER_WORKER = 4;
const TRANSCRIPT_KINDS = new Set(["text", "tool", "tool.error"]);

export const changesState = (event) => !TRANSCRIPT_KINDS.has(event.kind);
export const changesTasks = (event) => /^(task|request|project)\./.test(event.kind);
const changesInbox = (event) => /^(request\.|project\.|task\.interrupted)/.test(event.kind);

export const link = new Link();
/** The newest events, and the batch that has just come. */
export const recent = new Signal([]);
export const arrivals = new Signal([]);

const askStatus = () => link.ask("status", { brief: true });
const inbox = new Watch(() => link.ask("inbox.list"), changesInbox, { isUrgent: true });
const status = new Watch(askStatus, changesState, {
  restAfter: ({ workers }) => Object.keys(workers).length * REST_MS_PER_WORKER,
});
const watches = new Set([inbox, status]);
let seq = null;

export const useInbox = () => useSignal(inbox.result).data;

export function useStatus() {
  const { data } = useSignal(status.result);
  useLayoutEffect(() => void status.catchUp(), []);
  return data;
}

/** `{data, error, reload}` of `fetch`, which runs again after an event that outdates it. */
export function useWatch(fetch, isOutdatedBy, dependencies, options) {
  const watch = useMemo(() => new Watch(fetch, isOutdatedBy, options), dependencies);
  const result = useSignal(watch.result);
  useLayoutEffect(() => {
    watches.add(watch);
    watch.reload();
    return () => {
      watches.delete(watch);
      watch.stop();
    };
  }, [watch]);
  return { ...result, reload: () => watch.reload() };
}

/** Drop an entry that has been answered here, ahead of the event that says so. */
export function settle(id) {
  inbox.result.set({ data: inbox.result.value.data?.filter((entry) => entry.id !== id) });
}

link.state.listen(async ({ name }) => {
  if (name !== "live") return;
  const first = await askStatus().catch(() => null);
  if (!link.isLive) return;
  // A lower seq means a new store, which numbers its events from the start.
  if (first && (first.seq < seq || first.seq > seq + LONGEST_REPLAY)) {
    seq = null;
    recent.set([]);
  }
  link.follow("events.follow", { since: seq, limit: KEPT_EVENTS }, take);
  for (const watch of watches) watch.reload();
});

function take(events) {
  seq = events.at(-1)?.seq ?? seq ?? 0;
  // The workers' rows show the changes of status.
  const told = events.filter((event) => event.kind !== "worker.state");
  recent.set([...recent.value, ...told].slice(-KEPT_EVENTS));
  arrivals.set(told);
  for (const watch of watches) watch.take(events);
}

addEventListener("online", () => link.nudge());
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  link.nudge();
  for (const watch of watches) watch.catchUp();
});
