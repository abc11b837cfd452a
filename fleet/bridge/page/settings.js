// The dialog of settings and keys.
import { forgetDevice } from "./device.js";
import { confirm, openDialog } from "./forms.js";
import { KEYS } from "./keys.js";
import { Chips } from "./parts.js";
import { html } from "./preact.js";
import { Signal, useSignal } from "./signal.js";

const THEMES = [["auto", "As the system"], ["light", "Light"], ["dark", "Dark"]];

const theme = new Signal();
theme.listen((name) => (document.documentElement.dataset.theme = name));
theme.set(localStorage.getItem("fleet.theme") ?? "auto");

export const openSettings = () => openDialog("Settings", html`<${Settings} />`);

function chooseTheme(name) {
  localStorage.setItem("fleet.theme", name);
  theme.set(name);
}

function signOut() {
  const consequence =
    "This browser forgets its token, and must pair again. To strike it off the bridge's list too, run fleet bridge revoke.";
  confirm("Sign out?", consequence, "Sign out", async () => forgetDevice());
}

function Settings() {
  const keys = ([pressed, meaning]) =>
    html`<dt>${pressed.split(" ").map((key) => (key === "–" ? key : html`<kbd>${key}</kbd>`))}</dt><dd>${meaning}</dd>`;
  return html`<div class="form">
    <${Chips} label="Theme" choices=${THEMES} chosen=${useSignal(theme)} onChoose=${chooseTheme} />
    <dl class="facts keys">${KEYS.map(keys)}</dl>
    <div class="actions"><button onClick=${signOut}>Sign out</button></div>
  </div>`;
}
