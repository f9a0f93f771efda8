import { setImmediate } from 'node:timers/promises';
import { log } from './log.js';

/** Runs `work` once at a time. Any number of triggers during a run cause exactly one more. */
export class Coalescer {
  #running?: Promise<void>;
  #again = false;

  constructor(
    private readonly what: string,
    private readonly work: () => Promise<void>,
  ) {}

  /** Resolves when nothing is running or due. It never rejects: a failure is logged. */
  trigger(): Promise<void> {
    this.#again = true;
    return (this.#running ??= this.#run());
  }

  async idle(): Promise<void> {
    await this.#running;
  }

  async #run(): Promise<void> {
    // Triggers come in bursts from one call's change reports.
    await Promise.resolve();
    while (this.#again) {
      this.#again = false;
      await this.work().catch((error) => log(`${this.what} failed:`, error));
    }
    this.#running = undefined;
  }
}

const SLICE_MS = 1;

/**
 * For long loops. Calls on a local disk resolve without returning to the event loop, so such a loop would
 * starve the kernel's requests unless it awaits the function that this returns on each round.
 */
export function pacer(): () => Promise<void> | undefined {
  let since = performance.now();
  let pause: Promise<void> | undefined;
  return () => {
    if (performance.now() - since < SLICE_MS) return undefined;
    return (pause ??= setImmediate().then(() => {
      since = performance.now();
      pause = undefined;
    }));
  };
}

/** Runs `work` on each item, a few at once so that round trips to a server overlap, and paced. */
export async function forEachPaced<T>(
  items: Iterable<T>,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const all = [...items];
  const queue = all.values();
  const pace = pacer();
  const lane = async (): Promise<void> => {
    for (const item of queue) {
      await work(item);
      await pace();
    }
  };
  await Promise.all(Array.from({ length: Math.min(all.length, 8) }, lane));
}
