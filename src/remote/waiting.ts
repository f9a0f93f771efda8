import { StoreError } from '../store/errors.js';
import type { CallOptions } from '../store/store.js';

/** Ends the caller's wait when it is interrupted. The work goes on, since others may be waiting for it too. */
export function interruptible<T>(work: Promise<T>, options?: CallOptions): Promise<T> {
  const signal = options?.signal;
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(new StoreError('EINTR', 'Interrupted while waiting for the server.'));
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}

/** Lets any number of callers wait for the next time that something happens. */
export class Pulse {
  #next?: Promise<void>;
  #resolve?: () => void;

  get awaited(): boolean {
    return this.#next !== undefined;
  }

  next(): Promise<void> {
    return (this.#next ??= new Promise((resolve) => (this.#resolve = resolve)));
  }

  fire(): void {
    this.#resolve?.();
    this.#next = this.#resolve = undefined;
  }
}

/** For work in the background whose failure the next call will meet and report. */
export function ignore(): undefined {
  return undefined;
}
