// One worker or one pool: what it does, what waits for it, and a way to speak to it.
import { Action, change } from "./changes.js";
import { Desktop } from "./desktop.js";
import { Form, useDraft } from "./forms.js";
import { changesTasks, link, useStatus, useWatch } from "./mirror.js";
import { Age, Card, Empty, Facts, Heading, Pending, Problem } from "./parts.js";
import { html, useRef } from "./preact.js";
import { OldestRequest } from "./request.js";
import { to, toTask, toWorker } from "./route.js";
import { Text } from "./text.js";
import { Transcript, useFeed } from "./transcript.js";
import { moment, money, number } from "./words.js";
import { PauseButtons, standing, WorkerRows } from "./workers.js";

const FIRST_EVENTS = 200;
const MOST_EVENTS = 3200;
const QUEUE_HEAD = 10;

export function WorkerView({ id: name }) {
  const status = useStatus();
  if (status && Object.hasOwn(status.workers, name))
    return html`<${Worker} name=${name} status=${status} />`;
  if (status && Object.hasOwn(status.pools, name))
    return html`<${Pool} name=${name} status=${status} />`;
  return html`<${Heading} title=${name} back=${to("workers")} />
    ${status ? html`<${Empty}>No worker or pool has this name.<//>` : html`<${Pending} />`}`;
}

function Worker({ name, status }) {
  const worker = status.workers[name];
  const team = Object.entries(status.workers).filter(([, other]) => other.lead === name);
  const linkTo = (other) => other && html`<a href=${toWorker(other)}><${Text} of=${other} /></a>`;
  const facts = {
    Task:
      worker.currentTaskId &&
      html`<a class="clamp" href=${toTask(worker.currentTaskId)}
        ><${Text} of=${worker.currentTask}
      /></a>`,
    Note: standing(worker) !== "waiting" && worker.note,
    "In this state": worker.since && html`<${Age} since=${worker.since} />`,
    Resumes: worker.resumesAt && moment(worker.resumesAt),
    Progress: `${number(worker.taskIndex)} of ${number(worker.totalTasks)}`,
    Spent: money(worker.costUsd),
    Model: worker.model,
    "Paid by": worker.payer,
    Project: worker.project,
    Branch: worker.branch,
    Pool: linkTo(worker.pool),
    Lead: linkTo(worker.lead),
  };
  return html`<${Heading} title=${name} back=${to("workers")} badge=${standing(worker)}>
      ${worker.status === "running" && html`<${Action} does=${() => change("interrupt", { worker: name })}>Interrupt<//>`}
      <${PauseButtons} name=${name} workers=${[worker]} />
    <//>
    <div class="columns">
      <div class="stack">
        <${OldestRequest} concerns=${(entry) => entry.worker === name} />
        <${Conversation} name=${name} />
        ${team.length > 0 && html`<${Card} title="Team"><${WorkerRows} workers=${team} /><//>`}
      </div>
      <div class="stack">
        ${worker.desktop && html`<${Desktop} name=${name} />`}
        <${Card} title="Details"><${Facts} facts=${facts} /><//>
        <${Queue} name=${name} />
      </div>
    </div>`;
}

function Pool({ name, status }) {
  const members = status.pools[name].workers.filter((member) => status.workers[member]);
  const workers = members.map((member) => [member, status.workers[member]]);
  return html`<${Heading} title=${name} back=${to("workers")} badge="pool">
      <${PauseButtons} name=${name} workers=${workers.map(([, worker]) => worker)} />
    <//>
    <div class="columns">
      <${Card} title="Workers"><${WorkerRows} workers=${workers} /><//>
      <${Queue} name=${name} />
    </div>`;
}

function Conversation({ name }) {
  const limit = useRef(FIRST_EVENTS);
  const ask = () => link.ask("events.list", { worker: name, limit: limit.current });
  const { data, error, reload } = useWatch(ask, () => false, []);
  const events = useFeed(data, (event) => event.worker === name);
  const hasEarlier = data?.length === limit.current && limit.current < MOST_EVENTS;
  function deepen() {
    limit.current *= 4;
    reload();
  }
  const draft = useDraft(`message to ${name}`);
  const send = () => change("send", { worker: name, text: draft.value }).then(draft.clear);
  return html`<${Card} title="Transcript">
    <${Problem} error=${error} />
    <${Transcript} events=${events} onEarlier=${hasEarlier && deepen} />
    <${Form} kind="composer" does=${send}>
      <textarea
        rows="1"
        required
        data-key="/"
        aria-label="Message"
        placeholder=${`Message ${name}`}
        ...${draft.field}
      />
      <button type="submit" class="primary">Send</button>
    <//>
  <//>`;
}

function Queue({ name }) {
  const ask = () => link.ask("task.queue", { worker: name, limit: QUEUE_HEAD + 1 });
  const { data: tasks, error } = useWatch(ask, changesTasks, []);
  const row = (task) =>
    html`<a class="row pair" key=${task.id} href=${toTask(task.id)}>
      <span class="what">
        <span class="line"><${Text} of=${task.text.slice(0, 300)} /></span>
        ${task.waitsFor && html`<small class="line faint">Waits for <${Text} of=${task.waitsFor} /></small>`}
      </span>
      <span class="faint">#${task.id}</span>
    </a>`;
  return html`<${Card}
    title="Queue"
    aside=${html`<a href=${to("tasks", { worker: name })}>All its tasks</a>`}
  >
    ${tasks ? html`<div class="rows">${tasks.slice(0, QUEUE_HEAD).map(row)}</div>` : html`<${Pending} error=${error} />`}
    ${tasks?.length === 0 && html`<${Empty}>Nothing is queued.<//>`}
    ${tasks?.length > QUEUE_HEAD && html`<a class="button more" href=${to("tasks", { worker: name, state: "queued" })}>Show the rest</a>`}
  <//>`;
}
