// All tasks, newest first, a page at a time.
import { QueueOptions } from "./add_task.js";
import { changesTasks, link, useStatus, useWatch } from "./mirror.js";
import { Badge, Chips, Empty, Heading, Pager, Pending, Search } from "./parts.js";
import { html, useEffect, useRef, useState } from "./preact.js";
import { replace, to, toTask } from "./route.js";
import { Text } from "./text.js";
import { capital, duration, money } from "./words.js";

const PAGE = 50;
const TYPING_MS = 200;
const STATES = ["running", "queued", "done", "failed", "skipped", "cancelled"];

/** The one word that says most about a task. */
export function taskStanding({ state, landing, mergePlace }) {
  if (mergePlace) return "landing";
  return state === "done" && landing && landing !== "unchanged" ? landing : state;
}

/** The daemon looks through a bounded stretch at a time, so a rare match takes several requests. */
async function fetchPage(filters, before) {
  const tasks = [];
  for (;;) {
    const reply = await link.ask("task.recent", { ...filters, before, limit: PAGE - tasks.length });
    tasks.push(...reply.tasks);
    before = reply.before;
    if (before === null || tasks.length === PAGE) return { ...reply, tasks };
  }
}

function useSettled(value) {
  const [settled, settle] = useState(value);
  useEffect(() => {
    const timer = setTimeout(settle, TYPING_MS, value);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** `pages` holds where each page after the first began, so that the address keeps the place. */
export function TasksView({ state: wanted, worker = "", search = "", pages = "" }) {
  const state = STATES.includes(wanted) ? wanted : "";
  const status = useStatus();
  const starts = pages.match(/\d+/g) ?? [];
  const filters = { state: state || null, worker: worker || null, search: useSettled(search) };
  const ask = () => fetchPage(filters, Number(starts.at(-1)) || null);
  const { data, error } = useWatch(ask, changesTasks, [...Object.values(filters), pages]);
  const counts = useRef();
  counts.current = data?.counts ?? counts.current;
  const count = (word) =>
    worker || search || !counts.current ? undefined : (counts.current[word] ?? 0);
  const choices = STATES.map((word) => [word, capital(word), count(word)]);
  const narrow = (changed) => replace(to("tasks", { state, worker, search, ...changed }));
  const turn = (starts) => () => narrow({ pages: starts.join("-") });
  const [, id] = search.trim().match(/^#?(\d+)$/) ?? [];
  return html`<${Heading} title="Tasks" />
    <section class="card" aria-label="Tasks">
      <div class="filters">
        <${Chips}
          label="State"
          choices=${[["", "All"], ...choices]}
          chosen=${state}
          onChoose=${(state) => narrow({ state })}
        />
        ${
          status &&
          html`<select
            aria-label="Worker or pool"
            value=${worker}
            onChange=${(event) => narrow({ worker: event.target.value })}
          >
            <option value="">Every worker</option>
            <${QueueOptions} status=${status} />
          </select>`
        }
        <${Search} label="Find a task" value=${search} onChange=${(search) => narrow({ search })} />
      </div>
      <div class="rows">
        ${id && html`<a class="row pair" href=${toTask(id)}>Open task ${id}</a>`}
        ${data?.tasks.map((task) => html`<${TaskRow} key=${task.id} task=${task} />`)}
      </div>
      ${!data && html`<${Pending} error=${error} />`}
      ${data?.tasks.length === 0 && html`<${Empty}>No ${starts.length ? "older " : ""}task ${state || worker || search ? "matches" : "has been added"}.<//>`}
      <${Pager}
        label=${`Page ${starts.length + 1}`}
        onPrevious=${starts.length ? turn(starts.slice(0, -1)) : null}
        onNext=${data?.before ? turn([...starts, data.before]) : null}
      />
    </section>`;
}

function TaskRow({ task }) {
  const remark = task.waitsFor ? `Waits for ${task.waitsFor}` : (task.error ?? task.result);
  return html`<a class="row task" href=${toTask(task.id)}>
    <span class="line faint">#${task.id}</span>
    <${Badge} word=${taskStanding(task)} />
    <span class="what">
      <span class="line"><${Text} of=${task.text} /></span>
      ${remark && html`<small class="line faint"><${Text} of=${remark} /></small>`}
    </span>
    <span class="figures">
      <span class="line owner"><${Text} of=${task.worker ?? task.pool} /></span>
      <span>${task.costUsd > 0 && money(task.costUsd)}</span>
      <span
        >${task.finishedAt && task.startedAt ? duration(task.finishedAt - task.startedAt) : ""}</span
      >
    </span>
  </a>`;
}
