// The first view: every worker, the pools, and what has just happened.
import { Action, change } from "./changes.js";
import { changesTasks, link, recent, useInbox, useStatus, useWatch } from "./mirror.js";
import {
  Age,
  Badge,
  Card,
  Chips,
  Empty,
  Heading,
  Pending,
  Search,
  Tiles,
  usePage,
} from "./parts.js";
import { html } from "./preact.js";
import { replace, to, toTask, toWorker } from "./route.js";
import { useSignal } from "./signal.js";
import { Text } from "./text.js";
import { Transcript } from "./transcript.js";
import { capital, counted, money, number } from "./words.js";

const PAGE = 30;
const SHOWN_EVENTS = 80;
const STANDINGS = [
  "waiting",
  "error",
  "running",
  "checking",
  "pending",
  "paused",
  "idle",
  "stopped",
];

/** The one word that says most about a worker. */
export function standing({ status, request, paused, stopped }) {
  if (status === "running") return request ? "waiting" : status;
  if (status === "error" || status === "checking") return status;
  return stopped ? "stopped" : paused ? "paused" : status;
}

export function WorkersView({ state = "", search = "" }) {
  const status = useStatus();
  const waiting = useInbox()?.length ?? 0;
  const counts = useWatch(() => link.ask("task.recent", { limit: 1 }), changesTasks, []).data
    ?.counts;
  if (!status) return html`<${Heading} title="Workers" /><${Pending} />`;
  const workers = Object.entries(status.workers);
  const all = Object.values(status.workers);
  const count = (word) => all.filter((worker) => standing(worker) === word).length;
  const choices = STANDINGS.map((word) => [word, capital(word), count(word)]).filter(
    ([word, , n]) => n || word === state,
  );
  const fits = ([name, worker]) =>
    (!state || standing(worker) === state) &&
    `${name} ${worker.project} ${worker.currentTask ?? ""}`
      .toLowerCase()
      .includes(search.toLowerCase());
  const narrow = (changed) => replace(to("workers", { state, search, ...changed }));
  const tiles = [
    {
      label: "At work",
      value: `${number(count("running") + count("checking") + count("waiting"))} of ${number(all.length)}`,
    },
    {
      label: "Waiting for you",
      value: number(waiting),
      href: to("inbox"),
      tone: waiting ? "attention" : "",
    },
    {
      label: "Queued",
      value: counts ? number(counts.queued ?? 0) : "…",
      href: to("tasks", { state: "queued" }),
    },
    { label: "Spent", value: money(status.costUsd), href: to("cost") },
  ];
  return html`<${Heading} title="Workers"><${PauseButtons} workers=${all} /><//>
    <${Tiles} tiles=${tiles} />
    <div class="columns">
      <div class="stack">
        <section class="card" aria-label="Workers">
          <div class="filters">
            <${Chips}
              label="Status"
              choices=${[["", "All", all.length], ...choices]}
              chosen=${state}
              onChoose=${(state) => narrow({ state })}
            />
            <${Search}
              label="Find a worker"
              value=${search}
              onChange=${(search) => narrow({ search })}
            />
          </div>
          ${
            all.length
              ? html`<${WorkerRows}
                  workers=${workers.filter(fits)}
                  subject=${`${state} ${search}`}
                />`
              : html`<${Empty}>There are no workers. Run <code>fleet start</code> in a project.<//>`
          }
        </section>
        <${Pools} pools=${Object.entries(status.pools)} />
        <${MergeQueue} landing=${status.landing} />
      </div>
      <${Activity} />
    </div>`;
}

/** For `workers`, which `name` stands for; without a name, for the whole fleet. */
export function PauseButtons({ workers, name }) {
  const commands = [
    workers.some((worker) => !worker.paused) && "pause",
    workers.some((worker) => worker.paused) && "resume",
  ];
  const button = (command, at) =>
    html`<${Action}
      data-key=${name && at === 0 ? "p" : null}
      does=${() => change(command, { worker: name })}
      >${capital(command)}${name ? "" : " all"}<//
    >`;
  return commands.filter(Boolean).map(button);
}

export function WorkerRows({ workers, subject }) {
  const [page, pager] = usePage(workers, PAGE, subject);
  const inbox = useInbox();
  if (!page.length) return html`<${Empty}>No worker matches.<//>`;
  const remark = (worker) =>
    (standing(worker) === "waiting" &&
      inbox?.find((entry) => entry.id === worker.request)?.summary) ||
    worker.note;
  const row = ([name, worker]) =>
    html`<a class="row worker" key=${name} href=${toWorker(name)}>
      <strong class="line"><${Text} of=${name} /></strong>
      <${Badge} word=${standing(worker)} />
      <span class="what">
        <span class="line ${worker.currentTask ? "" : "faint"}"
          ><${Text} of=${worker.currentTask ?? worker.note ?? "No task"}
        /></span>
        ${worker.currentTask && worker.note && html`<small class="line faint"><${Text} of=${remark(worker)} /></small>`}
      </span>
      <span class="figures">
        <span title="Tasks begun, of all"
          >${number(worker.taskIndex)}/${number(worker.totalTasks)}</span
        >
        <span>${money(worker.costUsd)}</span>
        <${Age} since=${worker.since} />
      </span>
    </a>`;
  return html`<div class="rows">${page.map(row)}</div>
    ${pager}`;
}

function Pools({ pools }) {
  const [page, pager] = usePage(pools, 10);
  const row = ([name, pool]) =>
    html`<a class="row pair" key=${name} href=${toWorker(name)}>
      <strong class="line"><${Text} of=${name} /></strong>
      <span class="faint"
        >${counted(pool.workers.length, "worker")} · ${number(pool.queued)} queued</span
      >
    </a>`;
  return (
    pools.length > 0 &&
    html`<${Card} title="Pools"
      ><div class="rows">${page.map(row)}</div>
      ${pager}<//
    >`
  );
}

function MergeQueue({ landing }) {
  const [page, pager] = usePage(landing, 10);
  const row = ({ task, text, branch }) =>
    html`<a class="row pair" key=${task} href=${toTask(task)}>
      <span class="line"><${Text} of=${text} /></span
      ><code class="line faint"><${Text} of=${branch} /></code>
    </a>`;
  return (
    landing.length > 0 &&
    html`<${Card} title="Merge queue"
      ><div class="rows">${page.map(row)}</div>
      ${pager}<//
    >`
  );
}

function Activity() {
  const events = useSignal(recent).slice(-SHOWN_EVENTS);
  return html`<${Card} title="Activity"><${Transcript} events=${events} isBrief /><//>`;
}
