import { log } from '../store/log.js';
import type { Item } from './items.js';
import type { Lease } from './lease.js';
import type { Records } from './records.js';

/** How often to see whether the lease can be given up. */
const LINGER_MS = 1000;

export interface LeaseKeeperParts {
  source: string;
  lease: Lease;
  records: Records;
  /** Whether anything is in progress under the lease. */
  isNeeded(): boolean;
  triggerStep(): void;
}

/** Takes a bead's lease when work waits for it, and gives it up when there is none. Both happen within steps. */
export class LeaseKeeper {
  readonly #waiting = new Set<Item>();
  #isWanted = false;
  #wasRefused = false;
  #mayRelease = false;
  #timer?: NodeJS.Timeout;
  #closed = false;

  constructor(private readonly parts: LeaseKeeperParts) {}

  /** Whether work is waiting for a lease that was refused. */
  get isStandingBy(): boolean {
    return this.#wasRefused && this.#waiting.size > 0;
  }

  /** Whether the next step should begin with `seek`. */
  get isWanted(): boolean {
    return this.#isWanted;
  }

  want(): void {
    if (this.parts.lease.held) return;
    this.#isWanted = true;
    this.parts.triggerStep();
  }

  addWaiting(item: Item): void {
    if (this.#waiting.size === 0) this.want();
    this.#waiting.add(item);
  }

  removeWaiting(item: Item): void {
    this.#waiting.delete(item);
  }

  /** Gives the items that were waiting, if it has now taken the lease. */
  async seek(): Promise<Iterable<Item>> {
    const { lease, records, source } = this.parts;
    this.#isWanted = false;
    if (lease.held) return [];
    const acquired = await lease.acquire().catch((error) => {
      if (!this.#wasRefused) log(`cannot take the lease of ${source}:`, error);
    });
    this.#wasRefused = !acquired;
    if (!acquired) return [];
    await records.catchUp();
    return this.#waiting;
  }

  /** Plans to ask again while work waits, or to let go once it has lingered. */
  async afterStep(wasBusy: boolean): Promise<void> {
    const { lease, records } = this.parts;
    if (this.#mayRelease && !wasBusy && lease.held && !this.parts.isNeeded()) {
      await records.flush();
      await lease.release();
    }
    this.#mayRelease = false;
    const seeking = !lease.held && this.#waiting.size > 0;
    if (this.#closed || this.#timer || !(seeking || lease.held)) return;
    const look = (): void => {
      this.#timer = undefined;
      this.#isWanted = seeking;
      this.#mayRelease = !seeking;
      this.parts.triggerStep();
    };
    this.#timer = setTimeout(look, seeking ? lease.retryMs : LINGER_MS).unref();
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
  }
}
