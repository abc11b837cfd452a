// What a browser sees until it is paired.
import { pair } from "./device.js";
import { Form } from "./forms.js";
import { html, useLayoutEffect, useState } from "./preact.js";
import { pairingCode } from "./route.js";
import { useSignal } from "./signal.js";

export function Pairing({ wasRevoked }) {
  const code = useSignal(pairingCode);
  const [name, setName] = useState(matchMedia("(pointer: coarse)").matches ? "phone" : "browser");
  useLayoutEffect(() => {
    document.title = "Pair · Fleet";
    document.querySelector(code ? "[type=submit]" : "input").focus();
  }, []);
  async function send() {
    await pair(code.trim(), name.trim());
    pairingCode.set("");
  }
  return html`<main class="pairing">
    <img src="icon.svg" alt="" width="48" height="48" />
    <h1>Pair with Fleet</h1>
    ${wasRevoked && html`<p class="problem" role="alert">This device's access was revoked. Pair it again to go on.</p>`}
    <p class="faint">
      Run <code>fleet bridge pair</code> where Fleet runs, then open its link or type its code.
    </p>
    <${Form} does=${send}>
      <label
        >Code<input
          required
          autocomplete="one-time-code"
          autocapitalize="none"
          spellcheck=${false}
          value=${code}
          onInput=${(event) => pairingCode.set(event.target.value)}
      /></label>
      <label
        >Name of this device<input
          required
          maxlength="64"
          autocapitalize="none"
          value=${name}
          onInput=${(event) => setName(event.target.value)}
      /></label>
      <button type="submit" class="primary">Pair</button>
    <//>
  </main>`;
}
