import { mkdir, realpath } from 'node:fs/promises';
import type { Answer } from '../bead/response.js';
import { LocalStore } from '../store/local.js';
import { log } from '../store/log.js';
import type { Store } from '../store/store.js';
import { appendText, readJson, writeJson } from './bead-files.js';
import type { Completion, Dock } from './docks/dock.js';
import { Lazy } from './lazy.js';
import { Coalescer } from '../store/pacing.js';
import { RUNNING } from './trust.js';

export const TRAILS = `${RUNNING}/trails`;
const STATE = 'state.json';
/** Replacing a file costs more than answering a ping, so ticks that follow each other closely share a write. */
const WRITE_INTERVAL_MS = 25;

export type Processed = Record<Dock['name'], string[]>;

export interface Tick extends Completion {
  processed: Processed;
}

/** One line of `running/trails/<date>.jsonl`. */
export interface Trace extends Pick<Answer, 'status' | 'rung' | 'model' | 'costUsd'> {
  at: string;
  tick: number;
  dock: Dock['name'];
  id: string;
  /** `mount`, `token:<id>`, `outside`, or `bead:<name>` as a deposit claims. */
  caller: string;
  /** The request's op. */
  shape: string;
}

export function nothingProcessed(): Processed {
  return { requests: [], uploads: [], channels: [] };
}

/** A bead's ticks, traces and transcripts. Those of a plain folder stay with the daemon. */
export class Records {
  /** The last tick. */
  tick = 0;
  /** Whether paid rungs are off because a budget ran out. */
  dormant = false;
  #unwritten: { tick?: Tick; traces: Trace[] } = { traces: [] };
  readonly #private = new Lazy(async () => {
    await mkdir(this.privateFolder, { recursive: true, mode: 0o700 });
    return new LocalStore(await realpath(this.privateFolder));
  });
  #timer?: NodeJS.Timeout;
  #lastWrite = 0;
  readonly #writer = new Coalescer('writing state.json and trails', () => this.#write());

  constructor(
    private readonly view: Store & { isBead: boolean },
    private readonly privateFolder: string,
  ) {}

  async store(): Promise<Store> {
    return this.view.isBead ? this.view : this.#private.get();
  }

  /** Another animator may have ticked since we last did. */
  async catchUp(): Promise<void> {
    const state = await readJson(await this.store(), STATE).catch((error) =>
      log('cannot read the last tick:', error),
    );
    if (Number.isSafeInteger(state?.tick)) this.tick = Math.max(this.tick, state!.tick as number);
    this.dormant = state?.dormant !== undefined;
  }

  add(tick: Tick, traces: Trace[]): void {
    const processed = this.#unwritten.tick?.processed ?? nothingProcessed();
    for (const [dock, keys] of Object.entries(tick.processed) as [Dock['name'], string[]][])
      processed[dock] = [...new Set([...processed[dock], ...keys])];
    this.tick = tick.tick;
    this.#unwritten = { tick: { ...tick, processed }, traces: this.#unwritten.traces.concat(traces) };
    const wait = this.#lastWrite + WRITE_INTERVAL_MS - performance.now();
    this.#timer ??= setTimeout(() => void this.flush(), Math.max(wait, 0));
  }

  flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#lastWrite = performance.now();
    return this.#writer.trigger();
  }

  async close(): Promise<void> {
    await this.flush();
    this.#private.loaded?.close();
  }

  async #write(): Promise<void> {
    const { tick, traces } = this.#unwritten;
    if (!tick) return;
    this.#unwritten = { traces: [] };
    const store = await this.store();
    const lines = traces.map((trace) => `${JSON.stringify({ version: 1, ...trace })}\n`);
    const writeState = async (): Promise<void> => {
      // A state.json that does not parse is someone's work in progress, and is left as it is.
      const state = await readJson(store, STATE);
      await writeJson(store, STATE, { ...state, ...tick, dormant: this.dormant ? 'budget' : undefined });
    };
    // One that fails does not stop the other.
    await appendText(store, `${TRAILS}/${tick.completedAt.slice(0, 10)}.jsonl`, lines.join('')).finally(
      writeState,
    );
  }
}
