import pLimit from 'p-limit';
import { messageOf } from '../../store/errors.js';
import { Thread } from '../../store/threads/thread.js';
import type { BeadCall, HandlerEnd, HandlerRun } from './engine.js';
import type * as Guest from './guest.js';
import { MAX_CALLS, OUT_OF_TIME } from './limits.js';

const HANDLERS_AT_ONCE = 4;
/** One that waits for a model lets another run, and keeps its thread. */
const MAX_THREADS = 16;
/** A handler is interrupted at its limit. One that is inside a slow built-in is not, and loses its thread. */
const GRACE_MS = 500;

export type BeadObject = Record<string, (...args: unknown[]) => Promise<unknown>>;

/** Runs handlers, each on a thread that it has to itself meanwhile. */
export class Sandbox {
  readonly #all: Thread<typeof Guest>[] = [];
  readonly #free: Thread<typeof Guest>[] = [];
  readonly #whenFree = pLimit(HANDLERS_AT_ONCE);
  readonly #withThread = pLimit(MAX_THREADS);

  run(run: Omit<HandlerRun, 'methods'>, bead: BeadObject, signal: AbortSignal): Promise<HandlerEnd> {
    return this.#withThread(async () => {
      const giveWay = await this.#turn();
      const thread = this.#free.pop() ?? this.#newThread();
      let watchdog: NodeJS.Timeout | undefined;
      let calls = 0;
      const onEvent = (timeLeft: number): void => {
        clearTimeout(watchdog);
        if (timeLeft > 0) watchdog = setTimeout(() => thread.stop(OUT_OF_TIME), timeLeft + GRACE_MS);
      };
      const onQuestion = ({ method, args }: BeadCall): unknown => {
        if (++calls > MAX_CALLS)
          return thread.stop(`it made more than the limit of ${MAX_CALLS} calls on the bead object`);
        signal.throwIfAborted();
        if (method === 'think') giveWay();
        return Object.hasOwn(bead, method) ? bead[method]!(...args) : undefined;
      };
      try {
        return await thread.call(
          'run',
          { ...run, methods: Object.keys(bead) },
          { signal, onEvent, onQuestion },
        );
      } catch (error) {
        return { thrown: { message: messageOf(error) } };
      } finally {
        clearTimeout(watchdog);
        this.#free.push(thread);
        giveWay();
      }
    });
  }

  close(): void {
    for (const thread of this.#all) thread.stop();
  }

  /** Waits for a turn to run, and gives the way to end it. */
  #turn(): Promise<() => void> {
    return new Promise((begin) => void this.#whenFree(() => new Promise<void>(begin)));
  }

  #newThread(): Thread<typeof Guest> {
    // What a handler sends out is held by the thread's own heap, which is bounded too.
    const options = { idleMs: 60_000, resourceLimits: { maxOldGenerationSizeMb: 256 } };
    const thread = new Thread<typeof Guest>(new URL('./guest.js', import.meta.url), options);
    this.#all.push(thread);
    return thread;
  }
}
