// Line icons on a grid of 24.
import { html } from "./preact.js";

const PATHS = {
  workers: "M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01",
  tasks: "M4 6l1.5 1.5L8 5M4 12l1.5 1.5L8 11M4 18h3M12 6h8M12 12h8M12 18h8",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  timeline: "M4 6h9M9 12h11M6 18h8",
  cost: "M5 20v-7M12 20V4M19 20V9",
  add: "M12 5v14M5 12h14",
  back: "M15 5l-7 7 7 7",
  forward: "M9 5l7 7-7 7",
  close: "M6 6l12 12M18 6L6 18",
  settings: "M4 7h9M17 7h3M4 17h3M11 17h9M15 4v6M9 14v6",
  refresh: "M20 12a8 8 0 1 1-2.5-5.8M19 3v4h-4",
  done: "M5 13l4 4L19 7",
};

export function Icon({ name }) {
  return html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d=${PATHS[name]} />
  </svg>`;
}
