import type { Change } from '../store/store.js';
import type { Guest } from './guest.js';

/** Past this, a caller that falls behind is told that anything may have changed. */
const MAX_UNSENT = 10_000;
/** setTimeout's limit is 24 days. */
const LONGEST_TIMER_MS = 3_600_000;

/** The changes that one WebSocket has yet to be sent. */
export class Subscription {
  #unsent: Change[] = [];
  #wake = (): void => undefined;

  private constructor(private readonly stops: (() => void)[]) {}

  static async open({ served, gate, authority }: Guest): Promise<Subscription> {
    const stops = [await served.watchEverywhere()];
    const subscription = new Subscription(stops);
    stops.push(
      gate.watch((change) => subscription.#add(change)),
      authority.onChange(() => subscription.#wake()),
    );
    return subscription;
  }

  /** Waits for changes, or until the token may be worth less, so that the next call has it checked again. */
  async next({ grant, gate }: Guest): Promise<Change[]> {
    const changes = this.#unsent.splice(0);
    // A renewal may have narrowed the token since it subscribed.
    if (changes.length > 0) return changes.filter(({ path }) => gate.shows(path));
    const timer = setTimeout(() => this.#wake(), Math.min(grant.expiresAt - Date.now(), LONGEST_TIMER_MS));
    await new Promise<void>((resolve) => (this.#wake = resolve));
    clearTimeout(timer);
    return [];
  }

  async close(): Promise<void> {
    for (const stop of this.stops) stop();
    this.#wake();
  }

  #add(change: Change): void {
    if (!change.path.isWellFormed()) return;
    if (this.#unsent.push(change) > MAX_UNSENT) this.#unsent = [{ path: '', kind: 'reset' }];
    this.#wake();
  }
}
