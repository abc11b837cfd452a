// This browser as a paired device: its lasting token, and the short-lived ones that it buys.
import { Signal } from "./signal.js";

// One proxy may serve several bridges, each under a path of its own.
const STORED_AS = `fleet.device ${new URL(".", location).pathname}`;
const PATIENCE_MS = 10_000;

export class Refusal extends Error {}

export const deviceToken = new Signal(localStorage.getItem(STORED_AS));

// Another tab has paired or signed out.
addEventListener("storage", (event) => {
  if (event.key === STORED_AS) deviceToken.set(event.newValue);
});

export async function pair(code, name) {
  const headers = { "Content-Type": "application/json" };
  const reply = await post("api/pair", { headers, body: JSON.stringify({ code, name }) });
  localStorage.setItem(STORED_AS, reply.deviceToken);
  deviceToken.set(reply.deviceToken);
}

export function forgetDevice() {
  localStorage.removeItem(STORED_AS);
  deviceToken.set(null);
}

/** Gives `{accessToken, expiresIn}`, or throws a `Refusal` if the bridge disowns the device. */
export function buyAccess() {
  return post("api/token", { headers: { Authorization: `Bearer ${deviceToken.value}` } });
}

async function post(path, options) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(path, { method: "POST", signal, ...options }).catch(() => {
    throw new Error("The bridge cannot be reached. Check that Fleet is running.");
  });
  if (response.ok) return response.json();
  // A proxy's own error page says nothing about this device.
  const { error } = await response.json().catch(() => ({}));
  if (!error?.message) throw new Error(`The bridge's address answered ${response.status}.`);
  throw new (response.status === 401 ? Refusal : Error)(error.message);
}
