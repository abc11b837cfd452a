// A worker's questions: its options, or the user's own words.
import { Form, useDraft } from "./forms.js";
import { html } from "./preact.js";
import { Code, Text } from "./text.js";

const LINE_BREAKS = /[\n-\r\x1c-\x1e\x85\u2028\u2029]/g;

/** `children` are the entry's other buttons. */
export function Questions({ entry, isRead, onAnswer, children }) {
  const listed = [entry.detail.input?.questions]
    .flat()
    .filter((each) => each && typeof each === "object");
  const questions = listed.length ? listed : [{ question: entry.summary }];
  const draft = useDraft(`answer to ${entry.id} of ${entry.createdAt}`);
  const replies = draft.value || questions.map(() => ({ picked: [], words: "" }));
  // The daemon takes a line for each question.
  const lines = replies.map(({ picked, words }) =>
    [...picked, words.trim()].filter(Boolean).join(", ").replace(LINE_BREAKS, " "),
  );
  const question = (asked, at) =>
    html`<${Question}
      ...${{ asked, name: `${entry.id}-${at}` }}
      reply=${replies[at]}
      onChange=${(reply) => draft.write(replies.with(at, reply))}
    />`;
  return html`<${Form} kind="questions" does=${() => onAnswer(lines.join("\n")).then(draft.clear)}>
    <div class="padded">${questions.map(question)}</div>
    <footer class="actions">
      <button type="submit" class="primary" disabled=${!isRead || !lines.every(Boolean)}>
        Answer</button
      >${children}
    </footer>
  <//>`;
}

function Question({ asked: { question, options, multiSelect }, name, reply, onChange }) {
  function pick(label, isOn) {
    const others = reply.picked.filter((other) => other !== label);
    onChange(
      multiSelect
        ? { ...reply, picked: isOn ? [...others, label] : others }
        : { picked: [label], words: "" },
    );
  }
  const write = (words) => onChange({ picked: multiSelect ? reply.picked : [], words });
  const option = ({ label, description, preview }) =>
    html`<label class="option">
      <input
        type=${multiSelect ? "checkbox" : "radio"}
        name=${name}
        checked=${reply.picked.includes(label)}
        onChange=${(event) => pick(label, event.target.checked)}
      />
      <span class="what">
        <strong><${Text} of=${label} /></strong>
        ${description && description !== label && html`<span class="faint"><${Text} of=${description} /></span>`}
        ${preview && html`<${Code} of=${String(preview)} />`}
      </span>
    </label>`;
  return html`<fieldset>
    <legend>
      <${Text}
        of=${question}
      />${multiSelect && html` <span class="faint">Choose any number.</span>`}
    </legend>
    ${options?.map(option)}
    <input
      aria-label="In your own words"
      placeholder="In your own words"
      value=${reply.words}
      onInput=${(event) => write(event.target.value)}
    />
  </fieldset>`;
}
