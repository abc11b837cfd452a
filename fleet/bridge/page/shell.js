// What surrounds every view: the navigation, the state of the link, dialogs and notices.
import { openAddTask } from "./add_task.js";
import { Notice } from "./changes.js";
import { CostView } from "./cost.js";
import { Dialogs } from "./forms.js";
import { Icon } from "./icons.js";
import { InboxView } from "./inbox.js";
import { link, useInbox } from "./mirror.js";
import { now, Problem } from "./parts.js";
import { html, useEffect, useErrorBoundary, useLayoutEffect, useRef } from "./preact.js";
import { route, to } from "./route.js";
import { openSettings } from "./settings.js";
import { useSignal } from "./signal.js";
import { TaskView } from "./task.js";
import { TasksView } from "./tasks.js";
import { Text } from "./text.js";
import { TimelineView } from "./timeline.js";
import { capital, duration, number } from "./words.js";
import { WorkerView } from "./worker.js";
import { WorkersView } from "./workers.js";

/** For each name, its view and the one for a single `id`. */
const VIEWS = new Map([
  ["workers", [WorkersView, WorkerView]],
  ["tasks", [TasksView, TaskView]],
  ["inbox", [InboxView]],
  ["timeline", [TimelineView]],
  ["cost", [CostView]],
]);

export function Shell() {
  const place = useSignal(route);
  const view = VIEWS.has(place.view) ? place.view : "workers";
  const [List, Single] = VIEWS.get(view);
  const isSingle = Boolean(place.id && Single);
  return html`<div class="shell">
    <${Sidebar} view=${view} queue=${view === "workers" ? place.id : place.worker} />
    <div class="stage">
      <${Outage} />
      <${Main}
        key=${isSingle ? `${view} ${place.id}` : view}
        View=${isSingle ? Single : List}
        place=${place}
      />
    </div>
    <${Dialogs} /><${Notice} />
  </div>`;
}

function Main({ View, place }) {
  const element = useRef();
  // A record of a shape that no view expects must leave the other views usable.
  const [error] = useErrorBoundary(console.error);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    element.current.focus({ preventScroll: true });
  }, []);
  return html`<main ref=${element} tabindex="-1">
    ${error ? html`<${Problem} error=${error} />` : html`<${View} ...${place} />`}
  </main>`;
}

function Sidebar({ view, queue }) {
  const waiting = useInbox()?.length ?? 0;
  const isLive = useSignal(link.state).name === "live";
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ""}${capital(view)} · Fleet`;
  }, [waiting, view]);
  const tab = (name, at) =>
    html`<a href=${to(name)} data-key=${at + 1} aria-current=${name === view ? "page" : null}>
      <${Icon} name=${name} /><span>${capital(name)}</span>
      ${name === "inbox" && waiting > 0 && html`<b class="count">${number(waiting)}</b>`}
    </a>`;
  return html`<header class="sidebar">
    <a class="brand" href=${to("workers")}
      ><img src="icon.svg" alt="" width="26" height="26" />Fleet</a
    >
    <button class="primary add" data-key="a" onClick=${() => openAddTask(queue)}>
      <${Icon} name="add" />Add task
    </button>
    <nav aria-label="Views">${[...VIEWS.keys()].map(tab)}</nav>
    <span class="link ${isLive ? "good" : "attention"}">${isLive ? "Live" : "Offline"}</span>
    <button
      class="bare settings"
      aria-label="Settings and keys"
      data-key="?"
      onClick=${openSettings}
    >
      <${Icon} name="settings" />
    </button>
  </header>`;
}

function Outage() {
  const { name, failures, retryAt, reason } = useSignal(link.state);
  useSignal(now);
  if (name !== "gave-up" && !failures) return null;
  const next = retryAt
    ? `Trying again in ${duration(retryAt - Date.now() + 999)}.`
    : "Trying again…";
  const advice = "Check that Fleet and its bridge are running.";
  const alert = (text) => html`<span role="alert"><${Text} of=${text} /></span>`;
  return html`<div class="outage ${name === "gave-up" ? "bad" : "attention"}">
    ${
      name === "gave-up"
        ? alert(`Gave up reconnecting, and what you see may be old. ${reason ?? advice}`)
        : html`<span>${alert(`The connection is lost. ${reason ?? ""}`)} ${next}</span>`
    }
    <button onClick=${() => link.open()}>Try now</button>
  </div>`;
}
