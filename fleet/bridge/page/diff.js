// Diffs. A long one is drawn in parts, and says how much is left.
import { changesTasks, link, useWatch } from "./mirror.js";
import { Empty, Pending } from "./parts.js";
import { editLines, parsePatch } from "./patch.js";
import { html, useMemo, useState } from "./preact.js";
import { Exact } from "./text.js";
import { counted } from "./words.js";

const LINES_AT_A_TIME = 400;
const FILES_AT_A_TIME = 12;
const SIGNS = { added: "+", removed: "−" };

export function BranchDiff({ task }) {
  const ask = async () => parsePatch((await link.ask("task.diff", { task })).patch);
  const { data, error } = useWatch(ask, (event) => event.task === task && changesTasks(event), [
    task,
  ]);
  const [shown, show] = useState(FILES_AT_A_TIME);
  if (!data) return html`<${Pending} error=${error} />`;
  const { files, isCut } = data;
  if (!files.length) return html`<${Empty}>The branch changes nothing.<//>`;
  return html` ${
    isCut &&
    html`<p class="problem">
      This is only the start of a very large diff.${" "} <code>fleet open ${task}</code> leads to
      all of it.
    </p>`
  }
  ${files.slice(0, shown).map((file) => html`<${File} key=${file.title} ...${file} isNumbered />`)}
  ${
    files.length > shown &&
    html`<button class="more" onClick=${() => show(shown + FILES_AT_A_TIME)}>
      Show more: ${counted(files.length - shown, "file")} left
    </button>`
  }`;
}

export function EditDiff({ title, before, after }) {
  return html`<${File}
    title=${title}
    lines=${useMemo(() => editLines(before, after), [before, after])}
  />`;
}

function File({ title, lines, isNumbered }) {
  const [shown, show] = useState(LINES_AT_A_TIME);
  const count = (kind) => lines.filter((line) => line.kind === kind).length;
  const row = (line) =>
    html`<div class="diff-line ${line.kind}">
      ${isNumbered && html`<span class="number">${line.old}</span><span class="number">${line.new}</span>`}
      <span class="sign">${SIGNS[line.kind]}</span><${Exact} of=${line.text} />
    </div>`;
  // The views around it are redrawn far more often than a diff changes.
  return useMemo(
    () =>
      html`<details class="diff" open>
        <summary>
          <${Exact} of=${title} /><span class="good">+${count("added")}</span
          ><span class="bad">−${count("removed")}</span>
        </summary>
        ${lines.slice(0, shown).map(row)}
        ${
          lines.length > shown &&
          html`<button class="more" onClick=${() => show(shown + LINES_AT_A_TIME * 5)}>
            Show more: ${counted(lines.length - shown, "line")} left
          </button>`
        }
      </details>`,
    [title, lines, shown],
  );
}
