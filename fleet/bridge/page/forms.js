// Forms and dialogs. What was typed stays until the daemon has it.
import { useEffort } from "./changes.js";
import { Icon } from "./icons.js";
import { Problem } from "./parts.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "./preact.js";
import { Signal, useSignal } from "./signal.js";
import { Text } from "./text.js";

const READING_MS = 500;

const dialog = new Signal(null);
const drafts = new Map();

export const openDialog = (title, body) => dialog.set({ title, body });
export const closeDialog = () => dialog.set(null);

/**
 * Input that outlives its form, and the attributes that bind a field to it. A draft that began
 * from another text than `initial` is dropped, since saving it would undo a newer change.
 */
export function useDraft(name, initial = "") {
  const [, redraw] = useState();
  if (drafts.get(name)?.initial !== initial) drafts.delete(name);
  const write = (value) => redraw([drafts.set(name, { value, initial })]);
  const value = drafts.get(name)?.value ?? initial;
  return {
    value,
    write,
    field: { value, onInput: (event) => write(event.target.value) },
    // Whatever was typed while `value` was on its way is kept.
    clear: () => drafts.get(name)?.value === value && redraw([drafts.delete(name)]),
  };
}

/** Whether the component has been on show for so long that a tap is meant for it. */
export function useIsRead() {
  const [isRead, setRead] = useState(false);
  useEffect(() => {
    const timer = setTimeout(setRead, READING_MS, true);
    return () => clearTimeout(timer);
  }, []);
  return isRead;
}

/** `children` end with the buttons. Ctrl+Enter or Cmd+Enter submits from any field. */
export function Form({ does, kind = "", children }) {
  const { run, isBusy, error } = useEffort();
  function submit(event) {
    event.preventDefault();
    run(does);
  }
  function onKeyDown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.currentTarget.querySelector("[type=submit]").click();
  }
  return html`<form
    class="form ${kind}"
    aria-busy=${isBusy}
    onSubmit=${submit}
    onKeyDown=${onKeyDown}
  >
    <${Problem} error=${error} />${children}
  </form>`;
}

export function Buttons({ verb, isDrastic, disabled }) {
  return html`<div class="actions">
    <button type="button" autofocus=${isDrastic} onClick=${closeDialog}>Back</button>
    <button type="submit" class=${isDrastic ? "drastic" : "primary"} disabled=${disabled}>
      ${verb}
    </button>
  </div>`;
}

/** Ask before something that cannot be undone. */
export function confirm(title, consequence, verb, does) {
  const body = html`<${Form} does=${() => does().then(closeDialog)}>
    <p><${Text} of=${consequence} /></p>
    <${Buttons} verb=${verb} isDrastic />
  <//>`;
  openDialog(title, body);
}

/** Ask for some words, which `does` is given. */
export const prompt = (title, options) =>
  openDialog(title, html`<${Prompt} title=${title} ...${options} />`);

function Prompt({ title, label, verb, isOptional, does }) {
  const draft = useDraft(title);
  async function send() {
    await does(draft.value.trim() || null);
    draft.clear();
    closeDialog();
  }
  return html`<${Form} does=${send}>
    <label>${label}<textarea rows="4" autofocus required=${!isOptional} ...${draft.field} /></label>
    <${Buttons} verb=${verb} />
  <//>`;
}

export function Dialogs() {
  const shown = useSignal(dialog);
  return shown && html`<${Dialog} key=${shown} ...${shown} />`;
}

function Dialog({ title, body }) {
  const element = useRef();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    element.current.showModal();
    return () => queueMicrotask(() => opener?.focus({ preventScroll: true }));
  }, []);
  // The close event comes late, perhaps after a key has opened the next dialog.
  const dismiss = () => dialog.value?.body === body && closeDialog();
  return html`<dialog
    ref=${element}
    aria-labelledby="dialog-title"
    onCancel=${dismiss}
    onClose=${dismiss}
  >
    <header>
      <h2 id="dialog-title"><${Text} of=${title} /></h2>
      <button class="bare" aria-label="Close" onClick=${closeDialog}>
        <${Icon} name="close" />
      </button>
    </header>
    ${body}
  </dialog>`;
}
