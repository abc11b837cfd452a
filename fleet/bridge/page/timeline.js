// Who worked on what, and when: a lane for each worker, a bar for each attempt.
import { changesState, link, useWatch } from "./mirror.js";
import { Chips, Empty, Heading, Legend, now, Pending, toneOf, usePage } from "./parts.js";
import { html } from "./preact.js";
import { replace, to, toTask, toWorker } from "./route.js";
import { useSignal } from "./signal.js";
import { plain, Text } from "./text.js";
import { clockTime, counted, duration, moment, money } from "./words.js";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const RANGES = [
  ["", "Fit", DAY],
  ["15m", "15 min", 15 * MINUTE],
  ["1h", "Hour", HOUR],
  ["6h", "6 hours", 6 * HOUR],
  ["1d", "Day", DAY],
  ["7d", "Week", 7 * DAY],
];
const STEPS = [
  [SECOND, 2, 5, 10, 30],
  [MINUTE, 2, 5, 10, 30],
  [HOUR, 2, 3, 6, 12],
  [DAY, 2],
].flatMap(([unit, ...times]) => [unit, ...times.map((n) => n * unit)]);
const MOST_TICKS = 7;
const REST_MS_PER_ATTEMPT = 2;
const LANES = 30;
const LEGEND = { busy: "Running", good: "Done", bad: "Failed", quiet: "Stopped early" };
const FAULTS = ["crashed", "stalled", "rejected", "broken"];

export function TimelineView({ range = "" }) {
  const [chosen, , length] = RANGES.find(([name]) => name === range) ?? RANGES[0];
  async function ask() {
    const reply = await link.ask("timeline", { since: Date.now() - length });
    return { ...reply, skew: reply.now - Date.now() };
  }
  const restAfter = ({ attempts }) => attempts.length * REST_MS_PER_ATTEMPT;
  const { data, error } = useWatch(ask, changesState, [length], { restAfter });
  const choices = RANGES.map(([name, label]) => [name, label]);
  return html`<${Heading} title="Timeline" />
    <section class="card" aria-label="Timeline">
      <div class="filters">
        <${Chips}
          label="Range"
          choices=${choices}
          chosen=${chosen}
          onChoose=${(range) => replace(to("timeline", { range }))}
        />
        <${Legend} entries=${LEGEND} />
      </div>
      ${data ? html`<${Lanes} ...${data} length=${length} fits=${!chosen} />` : html`<${Pending} error=${error} />`}
    </section>`;
}

function Lanes({ attempts, cut, skew, length, fits }) {
  useSignal(now);
  const present = Date.now() + skew;
  const endOf = (attempt) => attempt.finishedAt ?? present;
  const shown = attempts.filter((attempt) => endOf(attempt) >= present - length);
  const lanes = [...Map.groupBy(shown, (attempt) => attempt.worker)];
  lanes.sort(([one], [other]) => one.localeCompare(other, "en", { numeric: true }));
  const [page, pager] = usePage(lanes, LANES);
  if (!shown.length) return html`<${Empty}>No task ran in this time.<//>`;

  const start = Math.max(present - length, fits ? shown[0].startedAt : 0);
  const end = fits ? Math.max(start + 5 * SECOND, ...shown.map(endOf)) : present;
  const place = (time) => (100 * (Math.max(time, start) - start)) / (end - start);
  const ticks = ticksBetween(start, end);
  function bar(attempt) {
    const { task, text, outcome, startedAt, costUsd } = attempt;
    const word = attempt.finishedAt ? (outcome ?? "stopped") : "running";
    const told = plain(
      `#${task} ${text}\n${word} · ${moment(startedAt)} · ${duration(endOf(attempt) - startedAt)} · ${money(costUsd)}`,
    );
    const style = {
      left: `${place(startedAt)}%`,
      width: `${place(endOf(attempt)) - place(startedAt)}%`,
    };
    return html`<a
      class="span ${FAULTS.includes(word) ? "bad" : toneOf(word)}"
      href=${toTask(task)}
      style=${style}
      title=${told}
      aria-label=${told}
    >
      <span><${Text} of=${text} /></span>
    </a>`;
  }
  const lane = ([name, own]) =>
    html`<div class="lane" key=${name}>
      <a class="line" href=${toWorker(name)}><${Text} of=${name} /></a>
      <div class="track">${own.map(bar)}</div>
    </div>`;
  return html`<div class="timeline">
      <div class="ticks" aria-hidden="true">
        ${ticks.map(([time, label]) => html`<span style=${{ left: `${place(time)}%` }}><b>${label}</b></span>`)}
      </div>
      ${page.map(lane)}
    </div>
    ${cut && html`<p class="aside">Only the newest ${counted(attempts.length, "attempt")} are drawn.</p>`}
    ${pager}`;
}

/** `[time, label]` at round local times. */
function ticksBetween(start, end) {
  const step = STEPS.find((each) => (end - start) / each <= MOST_TICKS) ?? STEPS.at(-1);
  const offset = new Date(start).getTimezoneOffset() * MINUTE;
  const options =
    step < DAY ? { timeStyle: "short", hourCycle: "h23" } : { month: "short", day: "numeric" };
  const label = step < MINUTE ? clockTime : new Intl.DateTimeFormat(undefined, options).format;
  const ticks = [];
  for (let time = Math.ceil((start - offset) / step) * step + offset; time < end; time += step)
    ticks.push([time, label(time)]);
  return ticks;
}
