// Small pieces that the views share.
import { Icon } from "./icons.js";
import { html, useState } from "./preact.js";
import { Signal, useSignal } from "./signal.js";
import { Text } from "./text.js";
import { capital, duration, moment, number } from "./words.js";

const TONES = {
  busy: ["running", "checking", "landing"],
  good: ["done", "landed"],
  bad: ["error", "failed", "failure"],
  attention: ["waiting", "review", "permission", "question", "budget"],
};

export const toneOf = (word) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "quiet";

export const now = new Signal(Date.now());
setInterval(() => document.hidden || now.set(Date.now()), 1000);

export const Badge = ({ word }) =>
  html`<span class="badge ${toneOf(word)}">${capital(word)}</span>`;

export function Age({ since }) {
  useSignal(now);
  return since ? html`<time title=${moment(since)}>${duration(Date.now() - since)}</time>` : null;
}

export function Heading({ title, back, badge, children }) {
  return html`<header class="heading">
    ${back && html`<a class="button bare" href=${back} aria-label="Back" data-key="Escape"><${Icon} name="back" /></a>`}
    <h1><${Text} of=${title} /></h1>
    ${badge && html`<${Badge} word=${badge} />`}
    <div class="actions">${children}</div>
  </header>`;
}

export function Card({ title, aside, kind = "", children }) {
  return html`<section class="card ${kind}" aria-label=${title}>
    <header>
      <h2>${title}</h2>
      ${aside}
    </header>
    ${children}
  </section>`;
}

export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;

export const Problem = ({ error }) =>
  error && html`<p class="problem" role="alert"><${Text} of=${error.message} /></p>`;

/** In place of a result that has not come. */
export const Pending = ({ error }) =>
  error ? html`<${Problem} error=${error} />` : html`<${Empty}>Loading…<//>`;

/** Those of `facts`, by name, that have a value. */
export function Facts({ facts }) {
  const show = (value) => (typeof value === "object" ? value : html`<${Text} of=${value} />`);
  const known = Object.entries(facts).filter(([, value]) => value);
  return html`<dl class="facts">
    ${known.map(
      ([name, value]) =>
        html`<dt>${name}</dt>
          <dd>${show(value)}</dd>`,
    )}
  </dl>`;
}

export function Tiles({ tiles }) {
  const tile = ({ label, value, href, tone = "" }) =>
    html`<${href ? "a" : "div"} class="tile ${tone}" href=${href}
      ><span>${label}</span><strong>${value}</strong><//
    >`;
  return html`<div class="tiles">${tiles.map(tile)}</div>`;
}

/** `choices` are `[value, label, count]`. */
export function Chips({ label, choices, chosen, onChoose }) {
  const chip = ([value, name, count]) =>
    html`<button type="button" aria-pressed=${value === chosen} onClick=${() => onChoose(value)}>
      ${name}${count !== undefined && html` <span class="faint">${number(count)}</span>`}
    </button>`;
  return html`<div class="chips" role="group" aria-label=${label}>${choices.map(chip)}</div>`;
}

/** `entries` has a label for each tone. */
export function Legend({ entries }) {
  const entry = ([tone, label]) => html`<li><i class=${tone} />${label}</li>`;
  return html`<ul class="legend">
    ${Object.entries(entries).map(entry)}
  </ul>`;
}

export function Search({ label, value, onChange }) {
  return html`<input
    class="search"
    type="search"
    maxlength="200"
    data-key="/"
    aria-label=${label}
    placeholder=${label}
    value=${value}
    onInput=${(event) => onChange(event.target.value)}
  />`;
}

export function Pager({ label, onPrevious, onNext }) {
  if (!onPrevious && !onNext) return null;
  return html`<footer class="pager">
    <span class="faint">${label}</span>
    <button aria-label="Previous page" data-key="[" disabled=${!onPrevious} onClick=${onPrevious}>
      <${Icon} name="back" />
    </button>
    <button aria-label="Next page" data-key="]" disabled=${!onNext} onClick=${onNext}>
      <${Icon} name="forward" />
    </button>
  </footer>`;
}

/** One page of `items`, and the pager that turns it. A new `subject` starts at the first. */
export function usePage(items, size, subject) {
  const [wanted, turn] = useState({ start: 0, subject });
  const lastStart = Math.max(0, Math.ceil(items.length / size) - 1) * size;
  const start = wanted.subject === subject ? Math.min(wanted.start, lastStart) : 0;
  const page = items.slice(start, start + size);
  const label = `${number(start + 1)}–${number(start + page.length)} of ${number(items.length)}`;
  const turning = (step) => () => turn({ start: start + step, subject });
  const onPrevious = start > 0 ? turning(-size) : null;
  const onNext = start < lastStart ? turning(size) : null;
  return [page, html`<${Pager} ...${{ label, onPrevious, onNext }} />`];
}
