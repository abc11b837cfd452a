// One task: what was asked, what came of it, and what can be done with it.
import { BranchDiff } from "./diff.js";
import { changesState, link, useWatch } from "./mirror.js";
import { Badge, Card, Empty, Facts, Heading, Pending } from "./parts.js";
import { html, useState } from "./preact.js";
import { OldestRequest } from "./request.js";
import { to, toTask, toWorker } from "./route.js";
import { TaskActions } from "./task_actions.js";
import { taskStanding } from "./tasks.js";
import { Text } from "./text.js";
import { Transcript, useFeed } from "./transcript.js";
import { compact, duration, moment, money, tokens } from "./words.js";

const EVENTS_AT_A_TIME = 300;

export function TaskView({ id }) {
  if (/^\d{1,15}$/.test(id)) return html`<${Task} id=${Number(id)} />`;
  return html`<${Heading} title=${`Task ${id}`} back=${to("tasks")} />
    <${Empty}>There is no such task. A task's id is a number, such as 7.<//>`;
}

function Task({ id }) {
  const isOutdatedBy = (event) => event.task === id && changesState(event);
  const { data: task, error } = useWatch(
    () => link.ask("task.show", { task: id }),
    isOutdatedBy,
    [],
  );
  const events = useFeed(task?.transcript, (event) => event.task === id);
  const [shown, show] = useState(EVENTS_AT_A_TIME);
  const heading = html`<${Heading}
    title=${`Task ${id}`}
    back=${to("tasks")}
    badge=${task && taskStanding(task)}
  >
    ${task && html`<${TaskActions} task=${task} />`}
  <//>`;
  if (!task) return [heading, html`<${Pending} error=${error} />`];
  const prose = (title, text, kind = "") =>
    text &&
    html`<${Card} title=${title}
      ><p class="prose ${kind}" tabindex="0"><${Text} of=${text} /></p
    ><//>`;
  // A review shows its diff by itself.
  const hasDiff = task.diff?.files > 0 && (task.landing === "landed" || !task.landing);
  return html`${heading}
    <div class="columns">
      <div class="stack">
        ${prose("Task", task.text)}
        <${OldestRequest} concerns=${(entry) => entry.task === id} />
        ${prose("Error", task.error, "bad")} ${prose("Result", task.result)}
        ${task.checkPassed === false && prose("Output of the check", task.checkOutput, "output")}
        <${Card} title="Transcript">
          <${Transcript}
            events=${events.slice(-shown)}
            onEarlier=${events.length > shown && (() => show(shown + EVENTS_AT_A_TIME))}
          />
        <//>
        ${
          hasDiff &&
          html`<${Card} title="Changes"
            ><div class="padded"><${BranchDiff} task=${id} /></div
          ><//>`
        }
      </div>
      <div class="stack">
        <${Card} title="Details"><${Facts} facts=${factsOf(task)} /><//>
        ${task.attemptLog.length > 0 && html`<${Card} title="Attempts"><div class="rows">${task.attemptLog.map(attemptRow)}</div><//>`}
      </div>
    </div>`;
}

function factsOf(task) {
  const queue = (name) => name && html`<a href=${toWorker(name)}><${Text} of=${name} /></a>`;
  const verdict = { true: " (passed)", false: " (failed)" }[task.checkPassed] ?? "";
  const url =
    /^https?:\/\//.test(task.url) &&
    html`<a href=${task.url} target="_blank" rel="noreferrer"><${Text} of=${task.url} /></a>`;
  return {
    Name: task.name,
    Worker: queue(task.worker),
    Pool: queue(task.pool),
    Project: task.project,
    "Waits for": task.waitsFor,
    After:
      task.after.length > 0 && task.after.map((id) => html`<a href=${toTask(id)}>#${id}</a>${" "}`),
    Priority: task.priority,
    "Not before": task.at && moment(task.at),
    Repeats: task.cron,
    Check: task.check && task.check + verdict,
    Branch: task.branch,
    Base: task.base,
    Commits: task.commits.join("\n"),
    "Pull request": url,
    Spent: task.attempts > 0 && `${task.costComplete ? "" : "at least "}${money(task.costUsd)}`,
    Added: moment(task.createdAt),
    Took: task.finishedAt && task.startedAt && duration(task.finishedAt - task.startedAt),
  };
}

function attemptRow(attempt) {
  const { worker, model, error, startedAt, finishedAt } = attempt;
  const figures = finishedAt
    ? `${duration(finishedAt - startedAt)} · ${money(attempt.costUsd)} · ${compact(tokens(attempt))} tokens`
    : moment(startedAt);
  return html`<div class="row pair">
    <span class="what">
      <span class="line"><${Text} of=${[worker, model].filter(Boolean).join(" · ")} /></span>
      <small class="faint">${figures}</small>
      ${error && html`<small class="clamp faint"><${Text} of=${error} /></small>`}
    </span>
    <${Badge} word=${attempt.outcome ?? "running"} />
  </div>`;
}
