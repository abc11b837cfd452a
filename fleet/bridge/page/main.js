// Starts the page, and keeps the link open for as long as the device is paired.
import { deviceToken, forgetDevice } from "./device.js";
import { closeDialog } from "./forms.js";
import { handleKey } from "./keys.js";
import { link } from "./mirror.js";
import { Pairing } from "./pairing.js";
import { html, render } from "./preact.js";
import { Shell } from "./shell.js";

function show(token) {
  const wasRevoked = link.state.value.name === "revoked";
  closeDialog();
  if (token) link.open();
  else link.close();
  render(
    token ? html`<${Shell} />` : html`<${Pairing} wasRevoked=${wasRevoked} />`,
    document.getElementById("app"),
  );
}

link.state.listen(({ name }) => name === "revoked" && forgetDevice());
deviceToken.listen(show);
addEventListener("keydown", handleKey);
show(deviceToken.value);
