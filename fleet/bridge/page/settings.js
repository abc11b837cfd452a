// The dialog of settings and keys.
import { forgetDevice } from "./device.js";
import { confirm, openDialog } from "./forms.js";
import { KEYS, shortcuts } from "./keys.js";
import { Chips } from "./parts.js";
import { html } from "./preact.js";
import { Signal, useSignal } from "./signal.js";

const THEMES = [
  ["auto", "As the system"],
  ["light", "Light"],
  ["dark", "Dark"],
];
const SHORTCUTS = [
  ["on", "Keys on"],
  ["off", "Keys off"],
];

const theme = new Signal();
theme.listen((name) => (document.documentElement.dataset.theme = name));
remember(theme, "fleet.theme", "auto");
remember(shortcuts, "fleet.keys", "on");

export const openSettings = () => openDialog("Settings", html`<${Settings} />`);

function remember(setting, name, initial) {
  setting.set(localStorage.getItem(name) ?? initial);
  setting.listen((value) => localStorage.setItem(name, value));
}

function Setting({ setting, ...rest }) {
  const choose = (value) => setting.set(value);
  return html`<${Chips} ...${rest} chosen=${useSignal(setting)} onChoose=${choose} />`;
}

function signOut() {
  const consequence =
    "This browser forgets its token, and must pair again. To strike it off the bridge's list too, run fleet bridge revoke.";
  confirm("Sign out?", consequence, "Sign out", async () => forgetDevice());
}

function Settings() {
  const keys = ([pressed, meaning]) =>
    html`<dt>${pressed.split(" ").map((key) => (key === "–" ? key : html`<kbd>${key}</kbd>`))}</dt>
      <dd>${meaning}</dd>`;
  return html`<div class="form">
    <${Setting} label="Theme" choices=${THEMES} setting=${theme} />
    <${Setting} label="Keys" choices=${SHORTCUTS} setting=${shortcuts} />
    <dl class="facts keys">${KEYS.map(keys)}</dl>
    <div class="actions"><button onClick=${signOut}>Sign out</button></div>
  </div>`;
}
