// The latest screenshot of a worker's desktop.
import { openDialog } from "./forms.js";
import { Icon } from "./icons.js";
import { link, useWatch } from "./mirror.js";
import { Age, Card, Empty } from "./parts.js";
import { html } from "./preact.js";
import { Text } from "./text.js";

// The daemon starts a process for each picture.
const REST_MS = 2000;

export function Desktop({ name }) {
  const ask = () => link.ask("desktop.shot", { worker: name });
  const {
    data: shot,
    error,
    reload,
  } = useWatch(ask, (event) => event.worker === name, [], { restAfter: () => REST_MS });
  if (!shot)
    return html`<${Card} title="Desktop"
      ><${Empty}><${Text} of=${error?.message ?? "Loading…"} /><//
    ><//>`;
  const picture = () =>
    html`<img
      class="screenshot"
      src=${`data:image/png;base64,${shot.png}`}
      width=${shot.width}
      height=${shot.height}
      alt=${`The desktop of ${name}`}
    />`;
  return html`<${Card}
    title="Desktop"
    aside=${html`<button class="plain" title="Refresh" onClick=${reload}>
      <span><${Age} since=${shot.time} /> ago</span><${Icon} name="refresh" />
    </button>`}
  >
    <button
      class="enlarge"
      title="Enlarge"
      onClick=${() => openDialog(`The desktop of ${name}`, picture())}
    >
      ${picture()}
    </button>
  <//>`;
}
