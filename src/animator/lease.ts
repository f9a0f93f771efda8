import { close, constants, open } from 'node:fs';
import { constants as system } from 'node:os';
import { promisify } from 'node:util';
import { koffi } from '../store/libc.js';
import { flock } from '../store/system-calls.js';

/** The right to answer for one bead. One animator has it at a time, across processes and machines. */
export interface Lease {
  readonly held: boolean;
  /** How long to wait after a refusal before asking again. */
  readonly retryMs: number;
  /** False when another animator has it, or the bead cannot be reached. */
  acquire(): Promise<boolean>;
  /** It may stay held, if giving it up now would not be safe. */
  release(): Promise<void>;
  close(): Promise<void>;
}

const LOCK_EX_NB = 2 | 4;

/** A lock on the bead's folder. It writes nothing, and the kernel ends it with the process. */
export class LocalLease implements Lease {
  readonly retryMs = 50;
  #descriptor?: number;

  constructor(private readonly folder: string) {}

  get held(): boolean {
    return this.#descriptor !== undefined;
  }

  async acquire(): Promise<boolean> {
    const descriptor = await promisify(open)(this.folder, constants.O_RDONLY | constants.O_DIRECTORY);
    // A file system that has no locks still gets its answers.
    const taken = flock.raw(descriptor, LOCK_EX_NB) !== 0 && koffi.errno() === system.errno.EWOULDBLOCK;
    if (taken) await promisify(close)(descriptor);
    else this.#descriptor = descriptor;
    return !taken;
  }

  release(): Promise<void> {
    return this.close();
  }

  async close(): Promise<void> {
    const descriptor = this.#descriptor;
    this.#descriptor = undefined;
    if (descriptor !== undefined) await promisify(close)(descriptor);
  }
}
