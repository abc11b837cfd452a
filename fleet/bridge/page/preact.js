// The libraries, under one import.
import htm from "./vendor/htm.module.js";
import { h } from "./vendor/preact.module.js";

export { render } from "./vendor/preact.module.js";
export * from "./vendor/hooks.module.js";
export const html = htm.bind(h);
