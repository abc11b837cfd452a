// The WebSocket: requests and replies, its token, its heartbeat, and coming back after a cut.
import { buyAccess, Refusal } from "./device.js";
import { Signal } from "./signal.js";

const FIRST_DELAY_MS = 400;
const LONGEST_DELAY_MS = 15_000;
const MOST_FAILURES = 30;
const HEARTBEAT_MS = 15_000;
const AFTER_SLEEP_MS = 5000;
const RENEW_AFTER = 0.6;
const RENEW_RETRY_MS = 3000;
const MOST_SENDS = 3;
const TOO_LARGE = 1009;
const REVOKED = 4403;
const NO_UPGRADE =
  "The bridge answers, but its WebSocket did not open. A proxy must pass on upgrades.";

/** The request got no reply, for want of a connection. */
export class Offline extends Error {}

export class Link {
  /**
   * `name` is closed, connecting, live, waiting (until `retryAt`), gave-up or revoked. `reason` is
   * why the last try failed, if that is known.
   */
  state = new Signal({ name: "closed" });

  #connection = null;
  #requests = new Map();
  #lastId = 0;
  #failures = 0;
  #retryTimer;

  get isLive() {
    return this.state.value.name === "live";
  }

  open() {
    this.#failures = 0;
    this.#connect();
  }

  close(name = "closed", reason) {
    this.#hangUp();
    this.#abandon(() => true, new Offline("The connection is lost, and no reply has come."));
    this.state.set({ name, reason });
  }

  /** There is reason to think that the network is back, or has changed. */
  nudge() {
    if (this.isLive) this.#probe(this.#connection, AFTER_SLEEP_MS);
    else if (["waiting", "gave-up"].includes(this.state.value.name)) this.open();
  }

  /** A request with an idempotency `key` outlives a cut, and is sent again. */
  ask(command, fields = {}) {
    return new Promise((resolve, reject) => {
      if (!this.isLive) throw new Offline("Not connected, so nothing was sent.");
      this.#start({ command, ...fields }, { resolve, reject });
    });
  }

  /** For a command that replies until the connection closes. */
  follow(command, fields, onResult) {
    const reject = () => this.#lose(this.#connection);
    this.#start({ command, ...fields }, { resolve: onResult, reject, isStream: true });
  }

  #start(message, handlers) {
    const request = { message: { id: ++this.#lastId, ...message }, sends: 0, ...handlers };
    this.#requests.set(request.message.id, request);
    this.#send(request);
  }

  #send(request) {
    request.sends += 1;
    this.#connection.socket.send(JSON.stringify(request.message));
  }

  async #connect() {
    this.#hangUp();
    const connection = (this.#connection = { framesHeard: 0 });
    this.state.set({
      name: "connecting",
      failures: this.#failures,
      reason: this.state.value.reason,
    });
    const access = await buyAccess().catch((error) => this.#lose(connection, error));
    if (connection !== this.#connection) return;
    const url = new URL("api/ws", location);
    url.protocol = url.protocol.replace("http", "ws");
    const socket = new WebSocket(url, ["fleet", `bearer.${access.accessToken}`]);
    connection.socket = socket;
    connection.heartbeat = setInterval(() => this.#probe(connection, HEARTBEAT_MS), HEARTBEAT_MS);
    socket.onmessage = ({ data }) => this.#receive(connection, JSON.parse(data));
    socket.onclose = ({ code }) => this.#closed(connection, code);
    socket.onopen = () => {
      this.#renewLater(connection, access.expiresIn * 1000 * RENEW_AFTER);
      for (const request of this.#requests.values()) this.#send(request);
      this.state.set({ name: "live" });
    };
  }

  #receive(connection, { id, result, error }) {
    connection.framesHeard += 1;
    const request = this.#requests.get(id);
    if (!request) return;
    if (error || !request.isStream) this.#requests.delete(id);
    if (error) return request.reject(new Error(error.message));
    // Only a working stream proves a connection: one that opens and then fails must back off too.
    if (request.isStream) this.#failures = 0;
    request.resolve(result);
  }

  #probe(connection, patience) {
    const heard = connection.framesHeard;
    this.ask("ping").catch(() => {});
    setTimeout(() => connection.framesHeard === heard && this.#lose(connection), patience);
  }

  #renewLater(connection, delay) {
    connection.renewal = setTimeout(async () => {
      let next = RENEW_RETRY_MS;
      try {
        const { accessToken, expiresIn } = await buyAccess();
        if (connection === this.#connection) await this.ask("token.renew", { token: accessToken });
        next = expiresIn * 1000 * RENEW_AFTER;
      } catch (error) {
        if (error instanceof Refusal) this.#lose(connection, error);
      }
      if (connection === this.#connection) this.#renewLater(connection, next);
    }, delay);
  }

  #closed(connection, code) {
    if (code === TOO_LARGE) {
      const error = new Error("That is more than the bridge takes at once. Shorten it.");
      this.#abandon((request) => request.message.key, error);
    }
    // A browser does not tell why an upgrade failed.
    const unopened = this.isLive ? null : new Error(NO_UPGRADE);
    this.#lose(connection, code === REVOKED ? new Refusal() : unopened);
  }

  #lose(connection, error) {
    if (connection !== this.#connection) return;
    if (error instanceof Refusal) return this.close("revoked");
    if (++this.#failures > MOST_FAILURES) return this.close("gave-up", error?.message);
    this.#hangUp();
    const isSpent = (request) => !request.message.key || request.sends >= MOST_SENDS;
    this.#abandon(isSpent, new Offline("The connection was cut before the reply came."));
    const ceiling = Math.min(FIRST_DELAY_MS * 2 ** (this.#failures - 1), LONGEST_DELAY_MS);
    const delay = (ceiling * (1 + Math.random())) / 2;
    this.#retryTimer = setTimeout(() => this.#connect(), delay);
    this.state.set({
      name: "waiting",
      failures: this.#failures,
      retryAt: Date.now() + delay,
      reason: error?.message,
    });
  }

  #abandon(isChosen, error) {
    for (const [id, request] of this.#requests) {
      if (!isChosen(request)) continue;
      this.#requests.delete(id);
      if (!request.isStream) request.reject(error);
    }
  }

  #hangUp() {
    const { socket, heartbeat, renewal } = this.#connection ?? {};
    this.#connection = null;
    clearTimeout(this.#retryTimer);
    clearInterval(heartbeat);
    clearTimeout(renewal);
    if (!socket) return;
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  }
}
