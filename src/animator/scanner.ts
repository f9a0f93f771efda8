import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../store/errors.js';
import { log } from '../store/log.js';
import { Coalescer, forEachPaced } from '../store/pacing.js';
import type { Store } from '../store/store.js';
import type { Dock, Found } from './docks/dock.js';
import type { Provenance } from './docks/provenance.js';
import type { RequestDock } from './docks/requests.js';
import type { Stepper } from './stepper.js';
import { mayAnswer, OUTSIDE, type Standing } from './trust.js';

const SWEEP_EVERY_MS = 6 * 3600_000;
const POLL_MS = 500;
const OFFLINE_POLL_MS = 10_000;
/** For so long after a step has finished work, more is likely to follow. */
const GIVE_WAY_MS = 20;
const EVERY_DOCK = '*';

export interface ScannerParts {
  source: string;
  view: Store;
  stepper: Stepper;
  provenance: Provenance;
  requests: RequestDock;
  activeDocks(): Dock[];
  standing(): Standing;
  afterFirstScan(): Promise<unknown>;
}

/** Finds what is pending without a change having said so, and clears spent pairs. Steps go on meanwhile. */
export class Scanner {
  readonly #scans = new Coalescer('looking for pending work', () => this.#scan());
  readonly #toScan = new Set<string>();
  #timer?: NodeJS.Timeout;
  #hasScanned = false;
  #awaited = 0;

  constructor(private readonly parts: ScannerParts) {}

  rescan(only?: Dock): void {
    this.#toScan.add(only?.name ?? EVERY_DOCK);
    void this.#scans.trigger();
  }

  async idle(): Promise<void> {
    this.#awaited++;
    await this.#scans.idle();
    this.#awaited--;
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  async #scan(): Promise<void> {
    const { source, stepper } = this.parts;
    const isDue = ({ name }: Dock): boolean => this.#toScan.has(name) || this.#toScan.has(EVERY_DOCK);
    const docks = this.parts.standing().writable ? this.parts.activeDocks().filter(isDue) : [];
    const started = performance.now();
    let again = SWEEP_EVERY_MS;
    this.#toScan.clear();
    try {
      for (const dock of docks) await this.#scanDock(dock);
      await Promise.all(stepper.items.all().map((item) => stepper.mark(item)));
      if (!this.#hasScanned) await this.parts.afterFirstScan();
      this.#hasScanned ||= docks.length > 0;
      if (await this.#isUnwatched()) again = Math.max(POLL_MS, 20 * (performance.now() - started));
    } catch (error) {
      if (hasCode(error, 'EHOSTUNREACH')) again = OFFLINE_POLL_MS;
      else log(`cannot look for pending work in ${source}:`, error);
    }
    clearTimeout(this.#timer);
    if (this.parts.standing().writable) this.#timer = setTimeout(() => this.rescan(), again).unref();
  }

  /** A network disk reports no changes, nor does any once inotify's watches have run out. */
  async #isUnwatched(): Promise<boolean> {
    const standing = this.parts.standing();
    if (standing.remote || !mayAnswer(standing, OUTSIDE)) return false;
    for (const folder of ['', ...this.parts.activeDocks().flatMap((dock) => dock.polled())]) {
      const attributes = await this.parts.view.stat(folder);
      if (attributes && attributes.ttl !== Infinity) return true;
    }
    return false;
  }

  async #scanDock(dock: Dock): Promise<void> {
    const { provenance, requests, stepper, view } = this.parts;
    const { remote, imported } = this.parts.standing();
    const prefix = `${dock.name}/`;
    const ours = new Set(
      provenance.items().flatMap((id) => (id.startsWith(prefix) ? [id.slice(prefix.length)] : [])),
    );
    // A local plain folder is listed too, for the sake of its old pairs.
    const listed = !remote || imported ? await dock.keys() : [];
    const look = async (key: string): Promise<void> => {
      if (stepper.closed) return;
      // A step reports what is wrong with an item, and tries again.
      const found = await dock.find(key).catch((): Found => ({ pending: true }));
      if (found.pending || found.deferredAt !== undefined || ours.has(key))
        void stepper.mark(stepper.items.get(dock, key));
      else if (found.expired) await this.#clear(key);
    };
    // Old pairs are many and hardly ever pending. Where new work is reported without a scan, they give way to it.
    const mayWait = dock === requests && !remote && view.namesTtl('request') === Infinity;
    const answered = new Set(mayWait ? await requests.idsWithResponses() : []);
    await forEachPaced(new Set([...ours, ...listed.filter((key) => !answered.has(key))]), look);
    await forEachPaced(
      listed.filter((key) => answered.has(key) && !ours.has(key)),
      async (key) => {
        const isUrgent = this.#awaited > 0 || this.#toScan.size > 0;
        if (!isUrgent && performance.now() - stepper.workedAt < GIVE_WAY_MS) await sleep(GIVE_WAY_MS);
        await look(key);
      },
    );
  }

  async #clear(id: string): Promise<void> {
    const { requests, stepper } = this.parts;
    const release = await stepper.hold(stepper.items.get(requests, id));
    try {
      if (await requests.isSpent(id)) await requests.removePair(id);
    } finally {
      release();
    }
  }
}
