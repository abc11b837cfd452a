// The inbox: what waits for a person, with the chosen entry in full.
import { Icon } from "./icons.js";
import { useInbox } from "./mirror.js";
import { Age, Badge, Empty, Heading, Pending, usePage } from "./parts.js";
import { html, useLayoutEffect } from "./preact.js";
import { Request } from "./request.js";
import { replace, route, to, toRequest } from "./route.js";
import { Text } from "./text.js";

const PAGE = 30;
// As in layout.css: from this width the list and the entry stand side by side.
const WIDE = matchMedia("(min-width: 1000px)");

export function InboxView({ id }) {
  const entries = useInbox();
  const [page, pager] = usePage(entries ?? [], PAGE);
  const chosen = entries?.find((entry) => entry.id === id);
  useLayoutEffect(() => {
    if (!id && entries?.length && WIDE.matches) replace(toRequest(entries[0].id));
    if (id && entries?.length === 0) replace(to("inbox"));
  });
  const heading = html`<${Heading} title="Inbox" back=${id && !WIDE.matches && to("inbox")} />`;
  if (!entries) return [heading, html`<${Pending} />`];
  if (!entries.length) {
    return html`${heading}
      <div class="card all-clear">
        <${Icon} name="done" /><${Empty}>Nothing waits for you.<//>
      </div>`;
  }

  // Only an answer given here moves on. One given elsewhere slides nothing under a finger.
  function moveOn() {
    const next = entries[entries.indexOf(chosen) + 1] ?? entries.find((entry) => entry !== chosen);
    if (route.value.id === id) replace(toRequest(next?.id));
  }
  const row = (entry) =>
    html`<a
      class="row entry"
      key=${entry.id}
      href=${toRequest(entry.id)}
      aria-current=${entry === chosen}
    >
      <${Badge} word=${entry.kind} />
      <strong class="line"><${Text} of=${entry.worker ?? entry.project} /></strong>
      <span class="faint"><${Age} since=${entry.createdAt} /></span>
      <span class="clamp"><${Text} of=${entry.summary.slice(0, 300)} /></span>
    </a>`;
  return html`${heading}
    <div class="inbox ${id ? "has-choice" : ""}">
      <section class="card" aria-label="Waiting">
        <div class="rows">${page.map(row)}</div>
        ${pager}
      </section>
      ${chosen && html`<${Request} key=${id} entry=${chosen} onAnswered=${moveOn} />`}
      ${
        id &&
        !chosen &&
        html`<div class="card">
          <${Empty}>That entry is settled. <a href=${toRequest(entries[0].id)}>Open the next</a><//>
        </div>`
      }
    </div>`;
}
