// The dialog that adds a task.
import { change, say } from "./changes.js";
import { Buttons, closeDialog, Form, openDialog, useDraft } from "./forms.js";
import { useStatus } from "./mirror.js";
import { Empty } from "./parts.js";
import { html, useState } from "./preact.js";
import { toTask } from "./route.js";

let lastQueue;

export const openAddTask = (queue) =>
  openDialog("Add a task", html`<${AddTask} suggested=${queue ?? lastQueue} />`);

/** The options of a `select` of pools and workers. */
export function QueueOptions({ status }) {
  const group = (label, named) =>
    Object.keys(named).length > 0 &&
    html`<optgroup label=${label}>
      ${Object.keys(named).map((name) => html`<option key=${name} value=${name}>${name}</option>`)}
    </optgroup>`;
  return [group("Pools", status.pools), group("Workers", status.workers)];
}

function AddTask({ suggested }) {
  const status = useStatus();
  const [chosen, choose] = useState(suggested);
  const drafts = ["text", "check", "after", "priority", "at"].map((name) =>
    useDraft(`new task's ${name}`),
  );
  const [text, check, after, priority, at] = drafts;
  // Open from the start if a draft has something in it, which would else be sent unseen.
  const [hasOptions] = useState(drafts.slice(1).some((draft) => draft.value));
  const queues = Object.keys({ ...status?.pools, ...status?.workers });
  if (!queues.length) return html`<${Empty}>There is no worker to give a task to.<//>`;
  // A queue that the user chose is never swapped for another, even if it has gone since.
  const worker = chosen !== suggested || queues.includes(chosen) ? chosen : queues[0];

  async function add() {
    const task = {
      text: text.value,
      check: check.value.trim() || null,
      after: (after.value.match(/[^\s,]+/g) ?? []).map((word) =>
        /^#?\d+$/.test(word) ? Number(word.replace("#", "")) : word,
      ),
      priority: Number(priority.value),
      at: at.value ? new Date(at.value).getTime() : null,
    };
    const [id] = (await change("task.add", { worker, tasks: [task] })).ids;
    lastQueue = worker;
    for (const draft of drafts) draft.clear();
    closeDialog();
    say(`Queued task ${id} for ${worker}.`, { href: toTask(id) });
  }

  return html`<${Form} does=${add}>
    <label
      >Task<textarea
        rows="5"
        required
        autofocus
        placeholder="What should be done?"
        ...${text.field}
      />
    </label>
    <label
      >For<select value=${worker} onChange=${(event) => choose(event.target.value)}>
        <${QueueOptions} status=${status} /></select
    ></label>
    <details open=${hasOptions}>
      <summary>Options</summary>
      <div class="options">
        <label
          >Check<input
            placeholder="make test"
            autocapitalize="none"
            spellcheck=${false}
            ...${check.field}
        /></label>
        <label
          >After tasks<input placeholder="Ids or names" autocapitalize="none" ...${after.field}
        /></label>
        <label>Priority<input type="number" step="1" placeholder="0" ...${priority.field} /></label>
        <label>Not before<input type="datetime-local" ...${at.field} /></label>
      </div>
    </details>
    <${Buttons} verb="Add" />
  <//>`;
}
