import { type ChildProcess, fork } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { getPriority, setPriority } from 'node:os';
import { type Outcome, valueOf } from '../../store/threads/messages.js';
import type { FromProcess, ToProcess } from './llama-process.js';
import type { Generated, Generation, GgufModel, Listener } from './runtime.js';

const IDLE_MS = 5 * 60_000;
const NICENESS = 10;
/** What the process needs to find its libraries and a GPU. No key is among them. */
const PASSED_ON = /^(PATH|HOME|TMPDIR|BEADFS_HOME|LD_LIBRARY_PATH|(CUDA|GGML|VK|NODE_LLAMA_CPP)_\w+)$/;

/**
 * Runs GGUF models in a child process, since llama.cpp aborts on some bad files and a thread would take the mount
 * down with it. One model is in memory at a time, until it has been idle for a while. Calls must take turns.
 */
export class LlamaRuntime {
  #running?: { child: ChildProcess; holds: string };
  #call?: Listener & { end(outcome: Outcome): void };
  #idleTimer?: NodeJS.Timeout;

  constructor(private readonly data: string) {}

  async generate(generation: Generation<GgufModel>, listener: Listener = {}): Promise<Generated> {
    clearTimeout(this.#idleTimer);
    const abort = (): void => this.#send('abort');
    try {
      const holds = await identityOf(generation);
      listener.signal?.throwIfAborted();
      if (this.#running?.holds !== holds) this.stop();
      this.#running ??= { child: this.#start(), holds };
      listener.signal?.addEventListener('abort', abort);
      const outcome = await new Promise<Outcome>((end) => {
        this.#call = { ...listener, end };
        this.#send(generation);
      });
      if (outcome.error) this.stop();
      return valueOf(outcome) as Generated;
    } finally {
      listener.signal?.removeEventListener('abort', abort);
      this.#call = undefined;
      this.#idleTimer = setTimeout(() => this.stop(), IDLE_MS).unref();
    }
  }

  /** A call in progress fails with `message`. */
  stop(message = 'it was stopped'): void {
    this.#running?.child.kill('SIGKILL');
    this.#running = undefined;
    this.#call?.end({ error: { message } });
  }

  #send(message: ToProcess): void {
    this.#running?.child.send(message);
  }

  #start(): ChildProcess {
    const child = fork(new URL('./llama-process.js', import.meta.url), [this.data], {
      cwd: '/',
      env: Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED_ON.test(name))),
      execArgv: [],
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    if (child.pid) setPriority(child.pid, Math.max(getPriority(), NICENESS));
    const isCurrent = (): boolean => this.#running?.child === child;
    return child
      .on('message', (message: FromProcess) => {
        if (!isCurrent()) return;
        if ('text' in message) this.#call?.onText?.(message.text);
        else this.#call?.end(message.outcome);
      })
      .on('error', (error) => isCurrent() && this.stop(error.message))
      .on('exit', (code, signal) => isCurrent() && this.stop(`llama.cpp ended with ${signal ?? code}`));
  }
}

/** Differs when a file has been replaced, too. */
async function identityOf({ model: { file, adapter }, threads }: Generation<GgufModel>): Promise<string> {
  const files = await Promise.all([file, adapter ?? []].flat().map((path) => stat(path)));
  return JSON.stringify([file, adapter, threads, files.map(({ ino, mtimeMs }) => [ino, mtimeMs])]);
}
