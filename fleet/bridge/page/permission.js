// A permission request in full. Nothing that the user is asked to approve is left out.
import { EditDiff } from "./diff.js";
import { html } from "./preact.js";
import { Code, Text } from "./text.js";

export function Permission({ entry: { worker, detail } }) {
  const { command, file_path, ...rest } = detail.input;
  const areText = (...names) => names.every((name) => typeof rest[name] === "string");
  let edit = null;
  if (detail.tool === "Edit" && areText("old_string", "new_string")) {
    edit = { title: "The change", before: rest.old_string, after: rest.new_string };
    delete rest.old_string;
    delete rest.new_string;
  } else if (detail.tool === "Write" && areText("content")) {
    edit = {
      title: "The whole file, in place of any that is there",
      before: "",
      after: rest.content,
    };
    delete rest.content;
  }
  // What runs comes before the model's account of it, and a long diff pushes nothing out of sight.
  const fields = Object.entries({ command, file_path, ...rest }).filter(
    ([, value]) => value !== undefined,
  );
  if (detail.rules?.length) fields.push(["“Always allow” also allows", detail.rules.join("\n")]);
  return html`<p class="summary">
      <${Text} of=${worker} /> asks to use <strong><${Text} of=${detail.tool} /></strong>.
    </p>
    ${fields.map(field)} ${edit && html`<${EditDiff} ...${edit} />`}`;
}

function field([name, value]) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const lines = text.split("\n").length;
  return html`<div class="field">
    <h3><${Text} of=${name} />${lines > 1 && `, ${lines} lines`}</h3>
    <${Code} of=${text} />
  </div>`;
}
