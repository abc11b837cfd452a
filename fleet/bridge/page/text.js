// Shows what a task or a model wrote. Characters that could hide or reorder text are spelt out.
import { html } from "./preact.js";

// Controls but tab and newline, marks that reorder text, and halves of surrogate pairs.
const UNSAFE = /((?:(?![\t\n])[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069])+)/gu;
// Also all that has no width, which prose needs for emoji and for some scripts.
const UNSEEN =
  /((?:(?![\t\n])[\p{Cc}\p{Cs}\p{Cf}\u2028\u2029\p{Default_Ignorable_Code_Point}])+)/gu;
const COLOURS_AND_RETURNS = /\x1b\[[0-9;]*m|\r(?=\n)/g;
const BLANK_LINES = /(\n(?:[^\S\n]*\n){2,})/;
const MOST_PARTS = 2000;

function spell(run) {
  const escape = (hex) => (hex.length > 4 ? `\\u{${hex}}` : `\\u${hex.padStart(4, "0")}`);
  return Array.from(run, (character) => escape(character.codePointAt(0).toString(16))).join("");
}

function marked(text, pattern) {
  const parts = text.split(pattern);
  if (parts.length > MOST_PARTS) return text.replace(pattern, spell);
  return parts.map((part, at) => (at % 2 ? html`<span class="mark">${spell(part)}</span>` : part));
}

/** For an attribute or an option, which holds no elements. */
export const plain = (text) => text.replace(UNSAFE, spell);

/** For reading. It is isolated, so that right-to-left words do not move their neighbours. */
export function Text({ of }) {
  return html`<bdi>${marked(String(of ?? "").replace(COLOURS_AND_RETURNS, ""), UNSAFE)}</bdi>`;
}

/** For approving: every character shows, in the order in which a program reads it. */
export function Exact({ of }) {
  return html`<bdo dir="ltr">${marked(of, UNSEEN)}</bdo>`;
}

/** Blank lines are counted, as they would make the text seem to end where it does not. */
export function Code({ of }) {
  const gap = (part) =>
    html`<span class="mark gap">${part.split("\n").length - 2} blank lines</span>`;
  const parts = of
    .split(BLANK_LINES)
    .map((part, at) => (at % 2 ? gap(part) : html`<${Exact} of=${part} />`));
  return html`<pre class="code">${parts}</pre>`;
}
