// What can be done with a task, by its state.
import { QueueOptions } from "./add_task.js";
import { Action, change } from "./changes.js";
import { Buttons, closeDialog, confirm, Form, openDialog, useDraft } from "./forms.js";
import { link, useStatus } from "./mirror.js";
import { html, useState } from "./preact.js";

export function confirmDiscard(id, does) {
  const consequence = "Its branch and its worktree are deleted for good.";
  confirm(`Discard task ${id}?`, consequence, "Discard", does);
}

export function TaskActions({ task }) {
  const { id, state } = task;
  const asking = (command) => () => change(command, { task: id });
  const effect = state === "running" ? "Its work stops now." : "It leaves its queue.";
  const cancel = () =>
    confirm(
      `Cancel task ${id}?`,
      `${effect} You can retry it later.`,
      "Cancel the task",
      asking("task.cancel"),
    );
  const edit = () => openDialog(`Edit task ${id}`, html`<${Edit} task=${task} />`);
  const discard = () => confirmDiscard(id, asking("task.discard"));
  const isWaiting = state === "queued" || state === "failed";
  const isDropped = state === "skipped" || state === "cancelled";
  const offers = [
    [state === "failed" || isDropped, "Retry", asking("task.retry"), "r"],
    [state === "queued", "Run next", () => putFirst(task)],
    [isWaiting, "Edit", edit, "e"],
    [isWaiting, "Skip", asking("task.skip"), "s"],
    [isWaiting || state === "running", "Cancel", cancel, "X"],
    [isDropped && task.branch && !task.landing, "Discard", discard, "D"],
  ];
  const button = ([applies, label, does, key]) =>
    applies && html`<${Action} key=${label} data-key=${key} does=${does}>${label}<//>`;
  return offers.map(button);
}

const queueOf = (task) => task.pool ?? task.worker;

async function putFirst(task) {
  const [first] = await link.ask("task.queue", { worker: queueOf(task), limit: 1 });
  await change("task.reorder", { task: task.id, before: first?.id });
}

function Edit({ task }) {
  const text = useDraft(`text of task ${task.id}`, task.text);
  const [queue, choose] = useState(queueOf(task));
  const status = useStatus();
  async function save() {
    if (text.value !== task.text) await change("task.edit", { task: task.id, text: text.value });
    if (queue !== queueOf(task)) await change("task.move", { task: task.id, worker: queue });
    text.clear();
    closeDialog();
  }
  return html`<${Form} does=${save}>
    <label>Task<textarea rows="8" required autofocus ...${text.field} /></label>
    <label
      >For<select value=${queue} onChange=${(event) => choose(event.target.value)}>
        <${QueueOptions} status=${status} /></select
    ></label>
    <${Buttons} verb="Save" />
  <//>`;
}
