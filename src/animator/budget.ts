import { EventEmitter, once } from 'node:events';
import { isJsonObject } from '../bead/text.js';
import { log } from '../store/log.js';
import type { Format } from '../store/versioned-file.js';
import { roundUsd } from './prices.js';
import { SavedState } from './saved-state.js';

/** The payer of requests written through a mount. Any other payer is a bead's source. */
export const SHARED = 'mount';
const SHARED_DAILY_USD = 5;

interface Ledger {
  /** The local date that `spent` is for. */
  day: string;
  /** By payer, with what is reserved: a call that the daemon did not live to settle stays spent. */
  spent: Record<string, number>;
  /** By payer. */
  dailyUsd: Record<string, number>;
}

const FORMAT: Format<Ledger> = {
  version: 1,
  isValid: ({ day, spent, dailyUsd }) =>
    typeof day === 'string' && isJsonObject(spent) && isJsonObject(dailyUsd),
  remedy: 'Remove it, then give beads their budgets again with beadfs budget.',
};

export interface Spending {
  spentUsd: number;
  dailyUsd: number;
}

export interface Reservation {
  readonly usd: number;
  /** Replaces the reservation with what the call cost. */
  settle(usd: number): void;
}

/** What may be spent on paid models each day, and what has been. */
export class Budget {
  readonly #open = new Map<string, number>();
  readonly #settled = new EventEmitter().setMaxListeners(0);

  private constructor(
    private readonly ledger: SavedState<Ledger>,
    private readonly now: () => Date,
  ) {}

  static async open(file: string, now = (): Date => new Date()): Promise<Budget> {
    return new Budget(await SavedState.open(file, FORMAT, { day: '', spent: {}, dailyUsd: {} }), now);
  }

  spendingOf(payer: string): Spending {
    const dailyUsd = this.ledger.value.dailyUsd[payer] ?? (payer === SHARED ? SHARED_DAILY_USD : 0);
    return { spentUsd: this.#today()[payer] ?? 0, dailyUsd };
  }

  setDailyUsd(payer: string, usd: number): Promise<void> {
    this.ledger.value.dailyUsd[payer] = usd;
    return this.ledger.save();
  }

  /** Whether `usd` is left, or may be once calls in progress are settled. */
  mayAfford(payer: string, usd: number): boolean {
    return this.#leftFor(payer) >= usd || (this.#open.get(payer) ?? 0) > 0;
  }

  /**
   * Sets `most` aside, on disk, before a call is made. If that much is not left it waits for other calls to give
   * back what they did not use, and then takes all that is left. Undefined when that is under `least`.
   */
  async reserve(
    payer: string,
    least: number,
    most: number,
    signal: AbortSignal,
  ): Promise<Reservation | undefined> {
    while (this.#leftFor(payer) < most && this.#open.get(payer)) await once(this.#settled, payer, { signal });
    const usd = Math.min(most, this.#leftFor(payer));
    if (usd < least) return undefined;
    const spent = this.#today();
    const add = (calls: number, amount: number): Promise<void> => {
      this.#open.set(payer, (this.#open.get(payer) ?? 0) + calls);
      spent[payer] = roundUsd((spent[payer] ?? 0) + amount);
      return this.ledger.save();
    };
    const settle = (cost: number): void => {
      add(-1, cost - usd).catch((error) => log('cannot record spending:', error));
      this.#settled.emit(payer);
    };
    await add(1, usd).catch((error) => {
      settle(0);
      throw error;
    });
    return { usd, settle };
  }

  close(): Promise<void> {
    return this.ledger.settled();
  }

  #leftFor(payer: string): number {
    const { dailyUsd, spentUsd } = this.spendingOf(payer);
    return dailyUsd - spentUsd;
  }

  #today(): Ledger['spent'] {
    const day = this.now().toDateString();
    if (this.ledger.value.day !== day) Object.assign(this.ledger.value, { day, spent: {} });
    return this.ledger.value.spent;
  }
}
