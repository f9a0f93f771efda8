import type { Change } from './store.js';

/** The listeners behind a store's `watch`. */
export class ChangeFeed {
  /** Replaced rather than changed, since a listener may stop during a report. */
  #listeners: readonly ((change: Change) => void)[] = [];

  watch(listener: (change: Change) => void): () => void {
    this.#listeners = [...this.#listeners, listener];
    return () => (this.#listeners = this.#listeners.filter((other) => other !== listener));
  }

  report(path: string, kind: Change['kind']): void {
    const change = { path, kind };
    const listeners = this.#listeners;
    for (let index = 0; index < listeners.length; index++) listeners[index]!(change);
  }
}
