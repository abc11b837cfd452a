// The keyboard. A control names its key in `data-key`, so a key does only what the page offers.
import { Signal } from "./signal.js";

/** "off" suits dictation and screen readers, which send single letters unawares. */
export const shortcuts = new Signal();

export const KEYS = [
  ["1 – 5", "Workers, tasks, inbox, timeline, cost"],
  ["j k", "Next and previous row; Enter opens it"],
  ["[ ]", "Previous and next page"],
  ["/", "Search, or write to the worker"],
  ["a", "Add a task"],
  ["p", "Pause or resume"],
  ["y A d", "Allow, always allow, deny"],
  ["m v D", "Merge, revise, discard"],
  ["r s e X", "Retry, skip, edit, cancel"],
  ["c x", "Continue, dismiss"],
  ["Ctrl+Enter", "Send what you have typed"],
  ["Esc", "Leave a field, close, or go back"],
  ["?", "These keys"],
];

const STEPS = { j: 1, k: -1 };
const FIELDS = "input:not([type=radio], [type=checkbox]), textarea, select";

const onShow = (selector) =>
  [...document.querySelectorAll(selector)].filter((each) => each.offsetParent);

export function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (shortcuts.value === "off" || document.querySelector("dialog[open]")) return;
  if (event.target.matches(FIELDS)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (Object.hasOwn(STEPS, event.key)) return moveFocus(STEPS[event.key]);
  const control = onShow("[data-key]").find((each) => each.dataset.key === event.key);
  // A key that is held down must not answer one request after another.
  if (!control || event.repeat) return;
  event.preventDefault();
  if (control.matches(FIELDS)) control.focus();
  else control.click();
}

function moveFocus(step) {
  const rows = onShow("main a.row, main .lane > a");
  const at = rows.indexOf(document.activeElement);
  rows[at < 0 ? 0 : at + step]?.focus();
}
