// No server checks a version and replaces the file in one step, so two daemons could both pass the check. They take
// turns instead: whoever changes the files of a folder first claims a hidden name in it.
import { setTimeout as sleep } from 'node:timers/promises';
import { temporaryBeside } from '../../store/files.js';
import { join } from '../../store/paths.js';
import { ignore } from '../waiting.js';
import { hasStatus, statusError } from './errors.js';
import type { Resource } from './multistatus.js';
import type { DavServer } from './server.js';
import { sameVersion } from './versions.js';

export const GUARD_NAME = '.beadfs-tmp-guard';
/** After this long a turn takes on no more work, so that others get theirs. */
const TURN_MS = 1000;
/** A guard that stays unchanged for this long was left by a daemon that died. */
const ABANDONED_MS = 10_000;
/** The same, in a folder where it was probably this daemon. */
const OWN_ABANDONED_MS = 1500;
const LONGEST_POLL_MS = 100;
/** After so many refusals with no guard to be seen, the server may be one that makes none. */
const DOUBTFUL_REFUSALS = 5;
const MOST_REFUSALS = 20;
/** What a login that may make no guard is answered with. */
const FORBIDDEN = [400, 401, 403, 501];

interface Turn {
  /** Resolves to whether the server let us make a guard at all. */
  taken: Promise<boolean>;
  takenAt?: number;
  users: number;
  /** Set once it takes on no more work. */
  over: boolean;
  ended: Promise<void>;
  end(): void;
}

export class Guards {
  readonly #turns = new Map<string, Turn>();
  /** Folders in which a guard of our own may have been left behind. */
  readonly #suspect = new Set<string>();

  constructor(private readonly server: DavServer) {}

  /** Runs `work` while no other daemon changes the folder's files. All our work in one folder shares a turn. */
  async during<T>(folder: string, work: () => Promise<T>): Promise<T> {
    if (this.server.quirks.conditionsAreAtomic) return work();
    let turn = this.#turns.get(folder);
    const isLate = (turn: Turn): boolean =>
      turn.over || performance.now() - (turn.takenAt ?? Infinity) > TURN_MS;
    for (; turn && isLate(turn); turn = this.#turns.get(folder)) await turn.ended;
    turn ??= this.#begin(folder);
    turn.users++;
    try {
      await turn.taken;
      this.#suspect.delete(folder);
      return await work();
    } finally {
      if (--turn.users === 0) await this.#finish(folder, turn);
    }
  }

  /** An earlier run was cut off at work in this folder. */
  suspect(folder: string): void {
    this.#suspect.add(folder);
  }

  #begin(folder: string): Turn {
    let end!: () => void;
    const ended = new Promise<void>((resolve) => (end = resolve));
    const taken = this.#take(folder).finally(() => (turn.takenAt = performance.now()));
    const turn: Turn = { taken, users: 0, over: false, ended, end };
    this.#turns.set(folder, turn);
    return turn;
  }

  async #take(folder: string): Promise<boolean> {
    const path = join(folder, GUARD_NAME);
    let rival: { guard: Resource; since: number } | undefined;
    for (let unexplained = 0; ;) {
      try {
        if (await this.server.claim(path)) return true;
      } catch (error) {
        // Without a clear refusal, the guard may have been made.
        if (!hasStatus(error, ...FORBIDDEN, 500)) this.#suspect.add(folder);
        if (!this.#isForbidden(error)) throw error;
        // A login that may write files but make no folders still has the server's own preconditions.
        if (!(await this.#canClaimBeside(path))) return false;
      }
      const guard = await this.server.look(path);
      if (rival && !(guard && sameVersion(rival.guard.version, guard.version))) {
        // Someone else is at work here, so the guards that follow are not ours.
        this.#suspect.delete(folder);
        rival = undefined;
      }
      unexplained = guard ? 0 : unexplained + 1;
      // A rival who takes short turns looks just like a server that answers every MKCOL with 405.
      if (unexplained === DOUBTFUL_REFUSALS && !(await this.#canClaimBeside(path))) return false;
      if (unexplained === MOST_REFUSALS) throw statusError(423, 'MKCOL', this.server.client.urlOf(path));
      if (!guard) continue;
      rival ??= { guard, since: performance.now() };
      const patience = this.#suspect.has(folder) ? OWN_ABANDONED_MS : ABANDONED_MS;
      if (performance.now() - rival.since > patience) await this.server.remove(path, guard);
      else await sleep(Math.random() * LONGEST_POLL_MS);
    }
  }

  #isForbidden(error: unknown): boolean {
    return hasStatus(error, ...FORBIDDEN) && !this.server.link.outage;
  }

  /** A refusal may be a lost race. Nobody races for an unused name, so that tells whether guards can be made. */
  async #canClaimBeside(path: string): Promise<boolean> {
    const unused = temporaryBeside(path);
    const isClaimed = await this.server.claim(unused).catch((error: unknown) => {
      if (!this.#isForbidden(error)) throw error;
      return false;
    });
    if (isClaimed) await this.server.unclaim(unused);
    return isClaimed;
  }

  async #finish(folder: string, turn: Turn): Promise<void> {
    turn.over = true;
    const heldMs = performance.now() - (turn.takenAt ?? 0);
    try {
      if (!(await turn.taken.catch(ignore))) return;
      await this.server.unclaim(join(folder, GUARD_NAME));
      // Those who wait poll, so after a full turn the guard stays free long enough for them to find it so.
      if (heldMs > TURN_MS) await sleep(LONGEST_POLL_MS / 2);
    } catch (error) {
      this.#suspect.add(folder);
      throw error;
    } finally {
      this.#turns.delete(folder);
      turn.end();
    }
  }
}
