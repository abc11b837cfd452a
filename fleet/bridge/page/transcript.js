// Events as a conversation, which keeps to its newest line unless the reader has scrolled up.
import { arrivals } from "./mirror.js";
import { Empty } from "./parts.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "./preact.js";
import { toTask, toWorker } from "./route.js";
import { Text } from "./text.js";
import { clockTime, moment } from "./words.js";

const KEPT_LIVE = 2000;
const NEAR_THE_END_PX = 40;
const LOOKS = [
  [/^text$/, "said"],
  [/^tool$/, "tool"],
  [/^message$/, "mine"],
  [/^tool\.error$/, "tool bad"],
  [/failed$/, "step bad"],
  [/^(task\.done|task\.landed|check\.passed)$/, "step good"],
  [/^(request\.opened|warning|task\.interrupted|task\.returned)$/, "step attention"],
  [/^task\.started$/, "step busy"],
  [/^/, "step quiet"],
];

/** `history`, followed by the events that `belong` to it as they come. */
export function useFeed(history, belongs) {
  const [live, setLive] = useState([]);
  useLayoutEffect(
    () =>
      arrivals.listen((events) => {
        const own = events.filter(belongs);
        if (own.length) setLive((earlier) => [...earlier, ...own].slice(-KEPT_LIVE));
      }),
    [],
  );
  return useMemo(() => {
    const newest = history?.at(-1)?.seq ?? 0;
    // Once the live ones overflow they no longer join up with the history, which is then let go.
    const isJoined = live.length < KEPT_LIVE || live[0].seq <= newest;
    const past = isJoined ? (history ?? []).filter((event) => event.kind !== "worker.state") : [];
    return [...past, ...live.filter((event) => !isJoined || event.seq > newest)];
  }, [history, live]);
}

/** A brief one names each event's worker, and cuts it to two lines. */
export function Transcript({ events, isBrief, onEarlier }) {
  const box = useRef();
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current) box.current.scrollTop = box.current.scrollHeight;
  }, [events.at(-1)]);
  // Earlier events arrive above the line that was first, which stays where it is.
  const anchor = useRef();
  useLayoutEffect(() => {
    if (anchor.current?.isConnected)
      box.current.scrollTop = anchor.current.offsetTop - NEAR_THE_END_PX;
    anchor.current = null;
  }, [events[0]?.seq]);
  function showEarlier() {
    anchor.current = box.current.querySelector(".event");
    onEarlier();
  }
  const onScroll = ({ target }) => {
    follows.current =
      target.scrollHeight - target.scrollTop - target.clientHeight < NEAR_THE_END_PX;
  };
  return html`<div
    class="transcript ${isBrief ? "brief" : ""}"
    ref=${box}
    onScroll=${onScroll}
    role="log"
    aria-live=${isBrief ? "off" : "polite"}
    aria-label="Events"
    tabindex="0"
  >
    ${onEarlier && html`<button class="more" onClick=${showEarlier}>Show earlier</button>`}
    ${events.length === 0 && html`<${Empty}>Nothing has happened yet.<//>`}
    ${events.map((event) => html`<${Line} key=${event.seq} event=${event} isBrief=${isBrief} />`)}
  </div>`;
}

function Line({ event, isBrief }) {
  return useMemo(() => {
    const [, look] = LOOKS.find(([kinds]) => kinds.test(event.kind));
    const words = html`<${Text} of=${event.summary} />`;
    const linksToTask = event.task && event.kind.startsWith("task.");
    return html`<div class="event ${look}" data-seq=${event.seq}>
      <time title=${moment(event.time)}>${clockTime(event.time)}</time>
      <p>
        ${isBrief && event.worker && html`<a class="who" tabindex="-1" href=${toWorker(event.worker)}><${Text} of=${event.worker} /></a>`}
        ${linksToTask ? html`<a tabindex="-1" href=${toTask(event.task)}>${words}</a>` : words}
      </p>
    </div>`;
  }, [event]);
}
