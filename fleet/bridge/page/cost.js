// What was spent: by day, and by worker, model and task.
import { changesState, link, useWatch } from "./mirror.js";
import { Card, Chips, Empty, Heading, Legend, Pending, Tiles, usePage } from "./parts.js";
import { html, useState } from "./preact.js";
import { toTask, toWorker } from "./route.js";
import { Text } from "./text.js";
import { compact, money, tokens } from "./words.js";

const DAY = 86_400_000;
const RANGES = [
  [7, "Week"],
  [30, "30 days"],
  [90, "90 days"],
];
const LEGEND = { billed: "Billed to a key", plan: "Covered by a plan" };
const DATE = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  timeZone: "UTC",
});

const usd = (total) => total.billedUsd + total.planUsd;
const localDay = () =>
  new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString().slice(0, 10);

export function CostView() {
  const { data: cost, error } = useWatch(() => link.ask("cost"), changesState, []);
  if (!cost) return html`<${Heading} title="Cost" /><${Pending} error=${error} />`;
  // Days are the daemon's, whose date may be ahead of this device's.
  const today = [localDay(), cost.byDay.at(-1)?.name ?? ""].sort().at(-1);
  const todays = cost.byDay.find((day) => day.name === today);
  const tiles = [
    { label: "Today", value: money(todays ? usd(todays) : 0) },
    { label: LEGEND.billed, value: money(cost.billedUsd) },
    { label: LEGEND.plan, value: money(cost.planUsd) },
    { label: "Tokens", value: compact(cost.byDay.reduce((sum, day) => sum + tokens(day), 0)) },
  ];
  return html`<${Heading} title="Cost" />
    <${Tiles} tiles=${tiles} />
    ${!cost.complete && html`<p class="faint">Some attempts ended without a full bill, so the true sums are higher.</p>`}
    <${Days} totals=${cost.byDay} today=${today} />
    <div class="thirds">
      <${Ranking} title="By worker" totals=${cost.byWorker} linkTo=${toWorker} />
      <${Ranking} title="By model" totals=${cost.byModel} />
      <${Ranking} title="Dearest tasks" totals=${cost.byTask} linkTo=${toTask} />
    </div>`;
}

/** The least round amount, with a round half, that holds `most`. */
function roundUp(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 0.01)));
  return [2, 4, 6, 10].map((times) => times * power).find((top) => top >= most);
}

function Days({ totals, today }) {
  const [count, setCount] = useState(RANGES[0][0]);
  const byName = new Map(totals.map((total) => [total.name, total]));
  const days = Array.from({ length: count }, (_, at) => {
    const date = new Date(Date.parse(today) - (count - 1 - at) * DAY);
    return {
      billedUsd: 0,
      planUsd: 0,
      ...byName.get(date.toISOString().slice(0, 10)),
      label: DATE.format(date),
    };
  });
  const top = roundUp(Math.max(...days.map(usd)));
  const labelEvery = Math.ceil(count / 7);
  const height = (amount) => ({ height: `${(100 * amount) / top}%` });
  function column(day, at) {
    const told = `${day.label}: ${money(day.billedUsd)} billed, ${money(day.planUsd)} on a plan`;
    return html`<div class="day" role="img" title=${told} aria-label=${told}>
      ${count <= 7 && usd(day) > 0 && html`<b>${money(usd(day))}</b>`}
      <i class="plan" style=${height(day.planUsd)} /><i
        class="billed"
        style=${height(day.billedUsd)}
      />
      ${(count - 1 - at) % labelEvery === 0 && html`<span>${day.label}</span>`}
    </div>`;
  }
  return html`<section class="card" aria-label="By day">
    <div class="filters">
      <${Chips} label="Range" choices=${RANGES} chosen=${count} onChoose=${setCount} /><${Legend}
        entries=${LEGEND}
      />
    </div>
    <div class="chart">
      <div class="scale" aria-hidden="true">
        ${[top, top / 2, 0].map((amount) => html`<span><b>${money(amount)}</b></span>`)}
      </div>
      <div class="days">${days.map(column)}</div>
    </div>
  </section>`;
}

function Ranking({ title, totals, linkTo }) {
  const ranked = totals.filter(usd).sort((one, other) => usd(other) - usd(one));
  const [page, pager] = usePage(ranked, 8);
  const width = (amount) => ({ width: `${(100 * amount) / usd(ranked[0])}%` });
  const row = (total) =>
    html`<${linkTo ? "a" : "div"}
      class="row pair"
      key=${total.name}
      href=${linkTo?.(total.name)}
      title=${`${compact(tokens(total))} tokens`}
    >
      <span class="line"><${Text} of=${total.text ?? total.name} /></span>
      <span>${money(usd(total))}</span>
      <span class="share"
        ><i class="billed" style=${width(total.billedUsd)} /><i
          class="plan"
          style=${width(total.planUsd)}
      /></span>
    <//>`;
  return html`<${Card} title=${title}>
    ${
      page.length
        ? html`<div class="rows">${page.map(row)}</div>
            ${pager}`
        : html`<${Empty}>Nothing is spent yet.<//>`
    }
  <//>`;
}
