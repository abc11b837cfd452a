// Asking the daemon for a change: once, however often it is sent, and with its outcome told.
import { link } from "./mirror.js";
import { html, useRef, useState } from "./preact.js";
import { Signal, useSignal } from "./signal.js";
import { Text } from "./text.js";

const NOTICE_MS = 4000;
const PROBLEM_MS = 12_000;

const notice = new Signal(null);
/** These would take effect twice. The others ask for a state, and so can be repeated. */
const CUMULATIVE = ["task.add", "send"];
/** The keys of those that got no result, by what they ask. To repeat one is to reuse its key. */
const unanswered = new Map();

export function say(text, { isProblem = false, href } = {}) {
  const said = { text, isProblem, href };
  notice.set(said);
  setTimeout(() => notice.value === said && notice.set(null), isProblem ? PROBLEM_MS : NOTICE_MS);
}

export async function change(command, fields) {
  const asked = JSON.stringify([command, fields]);
  const key = unanswered.get(asked) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  if (CUMULATIVE.includes(command)) unanswered.set(asked, key);
  const result = await link.ask(command, { ...fields, key });
  unanswered.delete(asked);
  if (result.summary) say(result.summary);
  else if (command === "task.discard") say(`Task ${result.id} is discarded.`);
  else if (result.state) say(`Task ${result.id} is ${result.state}.`);
  return result;
}

/** Gives `run`, which does one thing at a time, with `isBusy` and the last `error`. */
export function useEffort() {
  const [state, setState] = useState({});
  const isBusy = useRef(false);
  async function run(work) {
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ isBusy: true });
    const error = await work().then(
      () => null,
      (error) => error,
    );
    isBusy.current = false;
    setState({ error });
    return error;
  }
  return { run, ...state };
}

/** A button whose `does` may take a while, or fail. */
export function Action({ does, disabled, children, ...attributes }) {
  const { run, isBusy } = useEffort();
  async function press() {
    const error = await run(async () => does());
    if (error) say(error.message, { isProblem: true });
  }
  return html`<button
    type="button"
    aria-busy=${isBusy}
    disabled=${disabled}
    onClick=${press}
    ...${attributes}
  >
    ${children}
  </button>`;
}

export function Notice() {
  const said = useSignal(notice);
  return html`<div class="notices" role="status">
    ${
      said &&
      html`<p class=${said.isProblem ? "notice is-problem" : "notice"}>
        <${Text} of=${said.text} />${said.href && html`<a href=${said.href}>Open</a>`}
      </p>`
    }
  </div>`;
}
