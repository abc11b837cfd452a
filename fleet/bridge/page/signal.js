// A value outside the component tree, which components can follow.
import { useLayoutEffect, useState } from "./preact.js";

export class Signal {
  #listeners = new Set();

  constructor(value) {
    this.value = value;
  }

  get isHeard() {
    return this.#listeners.size > 0;
  }

  set(value) {
    this.value = value;
    for (const listener of [...this.#listeners]) listener(value);
  }

  /** Returns the function that stops listening. */
  listen(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

export function useSignal(signal) {
  const [, redraw] = useState();
  useLayoutEffect(() => signal.listen(() => redraw({})), [signal]);
  return signal.value;
}
