import { Worker, type WorkerOptions } from 'node:worker_threads';
import { type FromThread, type Outcome, outcomeOf, type ToThread, valueOf } from './messages.js';

export interface ThreadOptions extends Pick<WorkerOptions, 'env' | 'resourceLimits'> {
  /** The thread ends after so long without a call, and the next call starts another. */
  idleMs?: number;
  /** Whatever the module kept in memory is gone. */
  onEnd?: () => void;
}

export interface CallerSide {
  signal?: AbortSignal;
  onEvent?: (event: never) => void;
  onQuestion?: (question: never) => unknown;
}

type Functions<Module> = { [Name in keyof Module]: Module[Name] extends AnyFunction ? Module[Name] : never };
type AnyFunction = (input: never, call: never) => unknown;

/**
 * Calls a module's exports on a thread of their own, which starts at the first call, so that neither loading nor
 * running them holds up the kernel's requests. The thread sees no environment variables unless it is given some.
 */
export class Thread<Module> {
  readonly #calls = new Map<number, CallerSide & { end(outcome: Outcome): void }>();
  #callsMade = 0;
  #worker?: Worker;
  #idleTimer?: NodeJS.Timeout;

  constructor(
    private readonly module: URL,
    private readonly options: ThreadOptions = {},
  ) {}

  get isRunning(): boolean {
    return this.#worker !== undefined;
  }

  async call<Name extends keyof Module & string>(
    name: Name,
    input: Parameters<Functions<Module>[Name]>[0],
    side: CallerSide = {},
  ): Promise<Awaited<ReturnType<Functions<Module>[Name]>>> {
    side.signal?.throwIfAborted();
    clearTimeout(this.#idleTimer);
    const worker = (this.#worker ??= this.#start());
    const call = ++this.#callsMade;
    const abort = (): void => worker.postMessage({ kind: 'abort', call } satisfies ToThread);
    side.signal?.addEventListener('abort', abort);
    worker.ref();
    try {
      const outcome = await new Promise<Outcome>((end) => {
        this.#calls.set(call, { ...side, end });
        worker.postMessage({ kind: 'call', call, name, input } satisfies ToThread);
      });
      return valueOf(outcome) as Awaited<ReturnType<Functions<Module>[Name]>>;
    } finally {
      side.signal?.removeEventListener('abort', abort);
      this.#calls.delete(call);
      if (this.#calls.size === 0) this.#rest();
    }
  }

  /** Ends the thread wherever it is. Calls in progress fail with `message`. */
  stop(message = 'The daemon is ending.'): void {
    const worker = this.#worker;
    if (!worker) return;
    this.#worker = undefined;
    clearTimeout(this.#idleTimer);
    void worker.terminate();
    for (const call of this.#calls.values()) call.end({ error: { code: 'ECANCELED', message } });
    this.options.onEnd?.();
  }

  #start(): Worker {
    const { env = {}, resourceLimits } = this.options;
    const entry = new URL('./thread-main.js', import.meta.url);
    const worker = new Worker(entry, { workerData: this.module.href, env, resourceLimits, execArgv: [] });
    const ended = (cause: string): void => void (this.#worker === worker && this.stop(cause));
    return worker
      .on('message', (message: FromThread) => void this.#receive(worker, message))
      .on('error', (error) => ended(error.message))
      .on('exit', () => ended('A thread ended unexpectedly.'));
  }

  async #receive(worker: Worker, message: FromThread): Promise<void> {
    const call = this.#calls.get(message.call);
    if (message.kind === 'end') call?.end(message.outcome);
    else if (message.kind === 'event') call?.onEvent?.(message.event as never);
    else {
      const outcome = await outcomeOf(() => call?.onQuestion?.(message.input as never));
      worker.postMessage({ kind: 'reply', question: message.question, outcome } satisfies ToThread);
    }
  }

  #rest(): void {
    this.#worker?.unref();
    clearTimeout(this.#idleTimer);
    this.#idleTimer = setTimeout(() => this.stop(), this.options.idleMs ?? 5 * 60_000).unref();
  }
}
