// What can be done with a task, by its state.
import { QueueOptions } from "./add_task.js";
import { Action, change } from "./changes.js";
import { Buttons, closeDialog, confirm, Form, openDialog, useDraft, useIsRead } from "./forms.js";
import { link, useStatus } from "./mirror.js";
import { Problem } from "./parts.js";
import { html, useLayoutEffect, useRef, useState } from "./preact.js";

const QUOTED_CHARACTERS = 500;
/** How the daemon ends a refusal that `force` overrides. */
const FORCE_ADVICE = ", or remove it with --force";

/** If `does` is refused because work would be lost, the user may insist; `onForced` follows that. */
export function confirmDiscard(id, does, onForced) {
  openDialog(`Discard task ${id}?`, html`<${Discard} ...${{ id, does, onForced }} />`);
}

function Discard({ id, does, onForced }) {
  const [objection, setObjection] = useState();
  async function discard() {
    try {
      await does();
      closeDialog();
    } catch (error) {
      if (!error.message.includes(FORCE_ADVICE)) throw error;
      setObjection(new Error(error.message.replace(FORCE_ADVICE, "")));
    }
  }
  if (objection) return html`<${DiscardAnyway} ...${{ id, objection, onForced }} />`;
  return html`<${Form} does=${discard}>
    <p>Its branch and its worktree are deleted for good.</p>
    <${Buttons} verb="Discard" isDrastic />
  <//>`;
}

function DiscardAnyway({ id, objection, onForced }) {
  const isRead = useIsRead();
  // The button that had the focus is gone.
  useLayoutEffect(() => document.querySelector("dialog [autofocus]").focus(), []);
  async function discard() {
    await change("task.discard", { task: id, force: true });
    closeDialog();
    onForced?.();
  }
  return html`<${Form} does=${discard}>
    <${Problem} error=${objection} />
    <p>If you go on, all that the worktree holds is lost, with the branch.</p>
    <${Buttons} verb="Discard anyway" isDrastic disabled=${!isRead} />
  <//>`;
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
  const seen = useRef(task.text);
  async function saveText() {
    const { text: stored } = await link.ask("task.show", { task: task.id });
    if (stored === text.value) return;
    if (stored !== seen.current) {
      seen.current = stored;
      const quoted = stored.slice(0, QUOTED_CHARACTERS);
      throw new Error(
        `The text was changed elsewhere. Save again to replace it. It begins: ${quoted}`,
      );
    }
    await change("task.edit", { task: task.id, text: text.value });
  }
  async function save() {
    if (text.value !== task.text) await saveText();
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
