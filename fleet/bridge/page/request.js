// One entry of the inbox in full, with its actions.
import { Action, change } from "./changes.js";
import { BranchDiff } from "./diff.js";
import { prompt, useIsRead } from "./forms.js";
import { settle, useInbox } from "./mirror.js";
import { Age, Badge } from "./parts.js";
import { Permission } from "./permission.js";
import { html } from "./preact.js";
import { Questions } from "./question.js";
import { toTask, toWorker } from "./route.js";
import { confirmDiscard } from "./task_actions.js";
import { Text } from "./text.js";
import { capital } from "./words.js";

const KEYS = {
  allow: "y",
  always: "A",
  deny: "d",
  merge: "m",
  revise: "v",
  discard: "D",
  retry: "r",
  skip: "s",
  continue: "c",
  dismiss: "x",
};

export function OldestRequest({ concerns }) {
  const own = useInbox()?.filter(concerns) ?? [];
  const entry =
    own.find((each) => each.kind !== "review" && each.kind !== "notification") ?? own[0];
  return entry && html`<${Request} key=${entry.id} entry=${entry} />`;
}

export function Request({ entry, onAnswered }) {
  const isRead = useIsRead();
  function onSettled() {
    settle(entry.id);
    onAnswered?.();
  }
  async function answer(action, text) {
    await change("inbox.answer", { request: entry.id, action, text });
    onSettled();
  }
  const button = (action, at) =>
    html`<${Action}
      class=${at === 0 ? "primary" : ""}
      data-key=${KEYS[action]}
      disabled=${!isRead}
      does=${() => act(entry, action, (text) => answer(action, text), onSettled)}
    >
      ${action === "always" ? "Always allow" : capital(action)}<kbd aria-hidden="true"
        >${KEYS[action]}</kbd
      >
    <//>`;
  const buttons = entry.actions.map((action, at) => action !== "answer" && button(action, at));

  return html`<section class="card request" aria-label=${`Request ${entry.id}`}>
    <header>
      <${Badge} word=${entry.kind} />
      ${entry.worker && html`<a href=${toWorker(entry.worker)}><${Text} of=${entry.worker} /></a>`}
      ${entry.task && html`<a href=${toTask(entry.task)}>Task ${entry.task}</a>`}
      <span class="faint">${entry.id} · <${Age} since=${entry.createdAt} /></span>
    </header>
    ${entry.parked && html`<p class="aside">Its task was set aside, and your answer resumes it.</p>`}
    ${
      entry.actions.includes("answer")
        ? html`<${Questions}
            entry=${entry}
            isRead=${isRead}
            onAnswer=${(text) => answer("answer", text)}
            >${buttons}<//
          >`
        : html`<div class="padded"><${Body} entry=${entry} /></div>
            <footer class="actions">${buttons}</footer>`
    }
  </section>`;
}

function Body({ entry }) {
  if (entry.kind === "permission" && entry.detail.input)
    return html`<${Permission} entry=${entry} />`;
  return html`<p class="summary"><${Text} of=${entry.summary} /></p>
    ${entry.kind === "review" && html`<${BranchDiff} task=${entry.task} />`}`;
}

function act({ id, task }, action, does, onSettled) {
  switch (action) {
    case "deny":
      return prompt(`Deny ${id}`, {
        label: "Reason (optional)",
        verb: "Deny",
        isOptional: true,
        does,
      });
    case "revise":
      return prompt(`Revise task ${task}`, {
        label: "What should change?",
        verb: "Send back",
        does,
      });
    case "discard":
      return confirmDiscard(task, does, onSettled);
    default:
      return does();
  }
}
