import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { StoreError } from '../../store/errors.js';

const BURST_MS = 1000;
const LONGEST_DELAY_MS = 5000;

/** Keeps each caller to a rate. One that goes a little too fast is slowed, and one that floods is refused. */
export class RateLimit {
  /** When each caller will have used up what it has taken. */
  readonly #paidUntil = new LRUCache<string, number>({ max: 10_000 });

  constructor(private readonly perSecond: number) {}

  async take(caller: string): Promise<void> {
    const now = performance.now();
    const paidUntil = Math.max(this.#paidUntil.get(caller) ?? 0, now) + 1000 / this.perSecond;
    const delay = paidUntil - now - BURST_MS;
    if (delay > LONGEST_DELAY_MS)
      throw new StoreError('EAGAIN', `The limit is ${this.perSecond} requests a second. Send fewer at once.`);
    this.#paidUntil.set(caller, paidUntil);
    if (delay > 0) await sleep(delay);
  }
}
