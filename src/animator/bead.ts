import { join } from 'node:path';
import { DOCKS } from '../bead/layout.js';
import type { Answer } from '../bead/response.js';
import { hasCode } from '../store/errors.js';
import { log } from '../store/log.js';
import type { Change, Store } from '../store/store.js';
import { Arrivals } from './docks/arrivals.js';
import type { Dock, Found, Letter } from './docks/dock.js';
import { DockStore, withoutAlias } from './docks/dock-store.js';
import { Provenance } from './docks/provenance.js';
import { RequestDock } from './docks/requests.js';
import { ResponseFolder } from './docks/response-folder.js';
import type { Job } from './items.js';
import { LocalLease } from './lease.js';
import { flagsOf, type NamespaceView } from './mounts.js';
import { Coalescer, forEachPaced } from '../store/pacing.js';
import { Records, type Tick } from './records.js';
import { Stepper } from './stepper.js';
import { mayAnswer, type Origin, OUTSIDE, type Standing } from './trust.js';

/** How long a file that another program is writing is given before it is taken, unless its close is reported. */
const QUIET_MS: Partial<Record<Change['kind'], number>> = { created: 50, changed: 2000 };
const RETRY_WITHIN_MS = 3600_000;
const SWEEP_EVERY_MS = 6 * 3600_000;
const SCAN_AGAIN_MS = 5000;
const IN_A_DOCK = new RegExp(`^($|(${DOCKS.join('|')})($|/))`);

/** What a member on a server offers beyond being a store. */
export interface Server {
  followClosely(path: string): () => void;
}

export interface BeadSource {
  source: string;
  stateDir: string;
  view: Store & { readonly isBead: boolean; onKindChange(listener: () => void): unknown };
  server?: Server;
}

export interface BeadServices {
  think(bead: Bead, job: Job, letter: Letter): Promise<Answer>;
  /** Whether a model would take a question from this origin now. */
  canThink(bead: Bead, origin: Origin): Promise<boolean>;
  onStepComplete(bead: Bead, tick: Tick): void;
}

/** One member, animated: its docks, the store that fronts them, and its steps. */
export class Bead {
  readonly source: string;
  readonly stateDir: string;
  readonly view: BeadSource['view'];
  /** What unions sit on. */
  readonly store: Store;
  readonly records: Records;
  readonly #server?: Server;
  readonly #requests: RequestDock;
  readonly #docks: Dock[];
  readonly #stepper: Stepper;
  readonly #scans = new Coalescer('looking for pending work', () => this.#scan());
  readonly #stopWatching: () => void;
  #flags = flagsOf('', []);
  #scanTimer?: NodeJS.Timeout;

  private constructor(
    { source, stateDir, view, server }: BeadSource,
    private readonly provenance: Provenance,
    private readonly services: BeadServices,
  ) {
    this.source = source;
    this.stateDir = stateDir;
    this.view = view;
    this.#server = server;
    this.records = new Records(view, join(stateDir, 'records'));
    this.#requests = new RequestDock(view);
    this.#docks = [this.#requests];
    const shared = { provenance, mayAnswer: (origin: Origin) => mayAnswer(this.standing, origin) };
    const stepper = (this.#stepper = new Stepper({
      ...shared,
      source,
      records: this.records,
      lease: new LocalLease(server ? stateDir : source),
      keepsLease: () => false,
      think: (job, letter) => services.think(this, job, letter),
      onStepComplete: (tick) => services.onStepComplete(this, tick),
    }));
    const followClosely = server?.followClosely.bind(server);
    this.store = new DockStore(
      view,
      new Arrivals({ ...shared, stepper, dockOf: (path) => this.#dockOf(path) }),
      new ResponseFolder(view, { requests: this.#requests, stepper, followClosely }),
    );
    this.#stopWatching = view.watch((change) => this.#onChange(change));
    view.onKindChange(() => void this.#scans.trigger());
  }

  /** It does nothing until `place` finds it in a table. */
  static async open(member: BeadSource, services: BeadServices): Promise<Bead> {
    return new Bead(member, await Provenance.open(join(member.stateDir, 'written-here.json')), services);
  }

  get standing(): Standing {
    return { ...this.#flags, remote: this.#server !== undefined, isBead: this.view.isBead };
  }

  place(namespaces: readonly NamespaceView[]): void {
    const flags = flagsOf(this.source, namespaces);
    if (JSON.stringify(flags) === JSON.stringify(this.#flags)) return;
    this.#flags = flags;
    void this.#scans.trigger();
  }

  counts(): { pending: number; deferred: number } {
    const found = this.#stepper.items.all().map((item) => item.found);
    return {
      pending: found.filter(({ pending }) => pending).length,
      deferred: found.filter(({ deferredAt }) => deferredAt !== undefined).length,
    };
  }

  /** Asks deferred questions again where a model would now take them: those of the last hour, or `all`. */
  async retry({ all }: { all: boolean }): Promise<number> {
    await this.#scans.idle();
    return this.#retry(all);
  }

  async close(): Promise<void> {
    this.#stopWatching();
    this.#flags = flagsOf('', []);
    clearTimeout(this.#scanTimer);
    await this.#stepper.close();
  }

  async #retry(all: boolean): Promise<number> {
    let retried = 0;
    for (const item of this.#stepper.items.all()) {
      if (item.found.deferredAt === undefined) continue;
      const release = await this.#stepper.hold(item);
      try {
        const { task, deferredAt } = await item.dock.find(item.key);
        if (!task || deferredAt === undefined || (!all && Date.now() - deferredAt > RETRY_WITHIN_MS))
          continue;
        const origin = this.provenance.originOf(item.id, task);
        if (!mayAnswer(this.standing, origin) || !(await this.services.canThink(this, origin))) continue;
        await item.dock.reopen(item.key);
        retried++;
      } finally {
        release();
      }
    }
    return retried;
  }

  #activeDocks(): Dock[] {
    return this.#docks.filter((dock) => dock.inPlainFolders || this.view.isBead);
  }

  #dockOf(path: string): Dock | undefined {
    const [top] = path.split('/', 1);
    return this.#activeDocks().find(({ folders }) => folders.includes(top!));
  }

  #onChange({ path: reported, kind }: Change): void {
    if (!IN_A_DOCK.test(reported)) return;
    const path = withoutAlias(reported);
    const dock = this.#dockOf(path);
    const key = dock?.changed(path);
    const isFolderChange =
      kind === 'reset' || (!path.includes('/') && (kind === 'created' || kind === 'removed'));
    if (isFolderChange) void this.#scans.trigger();
    if (!dock || key === undefined) return;
    const { items } = this.#stepper;
    // Where we answer only our own requests, looking at others' would fetch them for nothing.
    const item = mayAnswer(this.standing, OUTSIDE) ? items.get(dock, key) : items.peek(dock, key);
    if (!item) return;
    if (!this.#server && dock.arrivalAt(path) !== undefined)
      item.quietAt = Date.now() + (QUIET_MS[kind] ?? 0);
    void this.#stepper.mark(item);
  }

  /** Finds what is pending without a change having said so, and clears spent pairs. Steps go on meanwhile. */
  async #scan(): Promise<void> {
    clearTimeout(this.#scanTimer);
    let again = SWEEP_EVERY_MS;
    try {
      for (const dock of this.#flags.writable ? this.#activeDocks() : []) await this.#scanDock(dock);
      await Promise.all(this.#stepper.items.all().map((item) => this.#stepper.mark(item)));
      await this.#retry(false);
    } catch (error) {
      if (!hasCode(error, 'EHOSTUNREACH')) log(`cannot look for pending work in ${this.source}:`, error);
      else again = SCAN_AGAIN_MS;
    }
    if (this.#flags.writable) this.#scanTimer = setTimeout(() => void this.#scans.trigger(), again).unref();
  }

  async #scanDock(dock: Dock): Promise<void> {
    const prefix = `${dock.name}/`;
    const ours = new Set(
      this.provenance.items().flatMap((id) => (id.startsWith(prefix) ? [id.slice(prefix.length)] : [])),
    );
    // A local plain folder is listed too, for the sake of its old pairs.
    const listed = !this.#server || this.#flags.imported ? await dock.keys() : [];
    await forEachPaced(new Set([...ours, ...listed]), async (key) => {
      if (this.#stepper.closed) return;
      // A step reports what is wrong with an item, and tries again.
      const found = await dock.find(key).catch((): Found => ({ pending: true }));
      if (found.pending || found.deferredAt !== undefined || ours.has(key))
        void this.#stepper.mark(this.#stepper.items.get(dock, key));
      else if (found.expired) await this.#clear(key);
    });
  }

  async #clear(id: string): Promise<void> {
    const release = await this.#stepper.hold(this.#stepper.items.get(this.#requests, id));
    try {
      if (await this.#requests.isSpent(id)) await this.#requests.removePair(id);
    } finally {
      release();
    }
  }
}
