import pLimit from 'p-limit';
import { hasCode, ignoring } from '../store/errors.js';
import { log } from '../store/log.js';
import type { Lease } from './lease.js';
import type { Server } from './server.js';

const TERM_MS = 12_000;
const FREE = '-free';

export interface ServerLeaseParts {
  direct: Server['direct'];
  folder(): string;
  /** Makes the lease's folder on the server. */
  prepare(): Promise<void>;
  /** Learns what the last holder did. */
  catchUp(): Promise<void>;
  /** Whether the server has all that was done under the lease. */
  isSent(): boolean;
  termMs?: number;
}

/**
 * A lease as numbered folders on a WebDAV server. MKCOL is the one request that every server lets only one client
 * win, so the holder is whoever made the highest number, and it makes the next to renew. Others take the next
 * number once `<n>-free` appears, or once they have seen no new one for a term. No two clocks are compared.
 */
export class ServerLease implements Lease {
  readonly retryMs = 1000;
  readonly #termMs: number;
  readonly #turn = pLimit(1);
  #ours?: { number: number; since: Moment };
  #seen?: { number: number; at: number };
  #renewal?: NodeJS.Timeout;

  constructor(private readonly parts: ServerLeaseParts) {
    this.#termMs = parts.termMs ?? TERM_MS;
  }

  /** It ends early for us, so that our last answers reach the server before another may start. */
  get held(): boolean {
    return this.#ours !== undefined && elapsedSince(this.#ours.since) < this.#termMs * 0.75;
  }

  async acquire(): Promise<boolean> {
    return (await this.#turn(() => this.held || this.#acquire()).catch(ignoring('EHOSTUNREACH'))) ?? false;
  }

  /** Does nothing while answers are still on their way: the next holder would answer those requests again. */
  async release(): Promise<void> {
    if (this.parts.isSent()) await this.close();
  }

  close(): Promise<void> {
    return this.#turn(() => this.#letGo());
  }

  async #letGo(): Promise<void> {
    clearTimeout(this.#renewal);
    const number = this.held && this.parts.isSent() ? this.#ours!.number : undefined;
    this.#ours = undefined;
    // If this fails the lease lapses instead.
    if (number !== undefined)
      await this.parts.direct.makeFolder(this.#pathOf(number + FREE)).catch(() => false);
  }

  async #acquire(): Promise<boolean> {
    const before = await this.#list();
    const top = highest(before);
    if (this.#seen?.number !== top) this.#seen = { number: top, at: performance.now() };
    const isOpen = top === 0 || top === this.#ours?.number || before.includes(top + FREE);
    if (!isOpen && performance.now() - this.#seen.at < this.#termMs) return false;
    const since = now();
    if (!(await this.parts.direct.makeFolder(this.#pathOf(top + 1)))) return false;
    // Old numbers are removed, so a slow contender can make one again. Only the highest counts.
    const [after] = await Promise.all([this.#list(), this.parts.catchUp()]);
    if (highest(after) !== top + 1) return false;
    this.#hold(top + 1, since);
    this.#tidy(before);
    return true;
  }

  #hold(number: number, since: Moment): void {
    this.#ours = { number, since };
    this.#renewAfter(this.#termMs / 4 - elapsedSince(since));
  }

  #renewAfter(delayMs: number): void {
    clearTimeout(this.#renewal);
    this.#renewal = setTimeout(() => void this.#turn(() => this.#renew()), Math.max(delayMs, 0)).unref();
  }

  /** It goes on after a lapse while answers are unsent, since another holder would pay for those again. */
  async #renew(): Promise<void> {
    const ours = this.#ours;
    if (!ours || (!this.held && this.parts.isSent())) return;
    const next = ours.number + 1;
    const since = now();
    try {
      const isNew = await this.parts.direct.makeFolder(this.#pathOf(next));
      if (!this.held && !(isNew && highest(await this.#list()) === next))
        return void (this.#ours = undefined);
      // Nobody else may make it while we hold the lease, so one that exists is from a try whose reply was lost.
      this.#hold(next, isNew ? since : ours.since);
      this.#tidy([String(ours.number)]);
    } catch (error) {
      if (!hasCode(error, 'EHOSTUNREACH')) log('cannot renew a lease:', error);
      this.#renewAfter(this.#termMs / (this.held ? 24 : 4));
    }
  }

  async #list(): Promise<string[]> {
    const { direct } = this.parts;
    const names = await direct.list(this.parts.folder()).catch(ignoring('ENOENT'));
    if (names) return names;
    await this.parts.prepare();
    return direct.list(this.parts.folder());
  }

  /** What is left behind does no harm, and the next holder removes it. */
  #tidy(names: string[]): void {
    for (const name of names)
      if (/^\d/.test(name)) this.parts.direct.remove(this.#pathOf(name)).catch(() => undefined);
  }

  #pathOf(name: string | number): string {
    return `${this.parts.folder()}/${name}`;
  }
}

function highest(names: string[]): number {
  return Math.max(0, ...names.filter((name) => /^\d{1,15}$/.test(name)).map(Number));
}

/** The steady clock stands still while a laptop sleeps, and the wall clock can be set back. */
type Moment = { steady: number; wall: number };

function now(): Moment {
  return { steady: performance.now(), wall: Date.now() };
}

function elapsedSince({ steady, wall }: Moment): number {
  return Math.max(performance.now() - steady, Date.now() - wall);
}
