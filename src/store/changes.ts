import type { Change } from './store.js';

/** The listeners behind a store's `watch`. */
export class ChangeFeed {
  readonly #listeners = new Set<(change: Change) => void>();

  watch(listener: (change: Change) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  report(path: string, kind: Change['kind']): void {
    const change = { path, kind };
    for (const listener of this.#listeners) listener(change);
  }
}
