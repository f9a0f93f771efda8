import { join } from 'node:path';
import { DOCKS } from '../bead/layout.js';
import type { Answer } from '../bead/response.js';
import { isFolder } from '../store/attributes.js';
import type { Change, Store } from '../store/store.js';
import { Arrivals } from './docks/arrivals.js';
import { ChannelDock } from './docks/channels.js';
import type { Dock, Letter } from './docks/dock.js';
import { DockStore, withoutAlias } from './docks/dock-store.js';
import { Provenance } from './docks/provenance.js';
import { RequestDock } from './docks/requests.js';
import { ResponseFolder } from './docks/response-folder.js';
import { UploadDock } from './docks/uploads.js';
import type { Job } from './items.js';
import { LocalLease } from './lease.js';
import { flagsOf, type NamespaceView } from './mounts.js';
import { Records, type Tick } from './records.js';
import { Scanner } from './scanner.js';
import type { Server } from './server.js';
import { ServerDocks } from './server-docks.js';
import { Stepper } from './stepper.js';
import { answersItsOwn, mayAnswer, type Origin, OUTSIDE, type Standing } from './trust.js';

/** How long a file that another program is writing is given before it is taken, unless its close is reported. */
const QUIET_MS: Partial<Record<Change['kind'], number>> = { created: 50, changed: 2000 };
const RETRY_WITHIN_MS = 3600_000;
const IN_A_DOCK = new RegExp(`^($|(${DOCKS.join('|')})($|/))`);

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
  readonly view: BeadSource['view'];
  /** What unions sit on. */
  readonly store: Store;
  readonly records: Records;
  readonly #server?: ServerDocks;
  readonly #requests: RequestDock;
  readonly #docks: Dock[];
  readonly #stepper: Stepper;
  readonly #scanner: Scanner;
  readonly #stopWatching: () => void;
  #flags = flagsOf('', []);

  private constructor(
    { source, stateDir, view, server }: BeadSource,
    private readonly provenance: Provenance,
    private readonly services: BeadServices,
  ) {
    this.source = source;
    this.view = view;
    this.#server =
      server && new ServerDocks(server, view, () => this.#activeDocks().flatMap((dock) => dock.polled()));
    this.records = new Records(view, join(stateDir, 'records'));
    this.#requests = new RequestDock(view);
    this.#docks = [this.#requests, new UploadDock(view), new ChannelDock(view)];
    const shared = { provenance, mayAnswer: (origin: Origin) => mayAnswer(this.standing, origin) };
    const stepper = (this.#stepper = new Stepper({
      ...shared,
      source,
      records: this.records,
      lease: this.#server?.lease ?? new LocalLease(source),
      keepsLease: () => this.#server?.isBusy === true,
      think: (job, letter) => services.think(this, job, letter),
      onStepComplete: (tick) => {
        this.#server?.sawWork();
        services.onStepComplete(this, tick);
      },
    }));
    this.#scanner = new Scanner({
      ...{ source, view, stepper, provenance },
      requests: this.#requests,
      activeDocks: () => this.#activeDocks(),
      standing: () => this.standing,
      afterFirstScan: () => this.#retry(false),
    });
    const followClosely = server?.followClosely.bind(server);
    this.store = new DockStore(
      view,
      new Arrivals({ ...shared, stepper, dockOf: (path) => this.#dockOf(path) }),
      new ResponseFolder(view, { requests: this.#requests, stepper, followClosely }),
    );
    this.#stopWatching = view.watch((change) => this.#onChange(change));
    view.onKindChange(() => this.#scanner.rescan());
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
    this.#server?.setImported(flags.imported);
    this.#scanner.rescan();
  }

  /** Whether this daemon would answer a request that an HTTP caller left now. */
  isAwake(): boolean {
    return answersItsOwn(this.standing) && !this.#stepper.isStandingBy;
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
    await this.#scanner.idle();
    return this.#retry(all);
  }

  async close(): Promise<void> {
    this.#stopWatching();
    this.place([]);
    this.#scanner.close();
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
        item.found = { task, pending: true };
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
    if (path === '' && kind !== 'changed') this.#requests.changed('request');
    const isOfName = kind === 'created' || kind === 'removed';
    if (kind === 'reset' || (isOfName && !path.includes('/'))) this.#scanner.rescan(dock);
    else if (kind === 'created' && dock && dock !== this.#requests) void this.#rescanIfFolder(dock, path);
    if (!dock || key === undefined) return;
    const { items } = this.#stepper;
    // Where we answer only our own requests, looking at others' would fetch them for nothing.
    const item = mayAnswer(this.standing, OUTSIDE) ? items.get(dock, key) : items.peek(dock, key);
    if (!item) return;
    if (this.#server) this.#server.sawWork();
    else if (dock.arrivalAt(path) !== undefined) item.quietAt = Date.now() + (QUIET_MS[kind] ?? 0);
    void this.#stepper.mark(item);
  }

  /** A folder can arrive with files in it, of which nothing is reported. */
  async #rescanIfFolder(dock: Dock, path: string): Promise<void> {
    if (isFolder(await this.view.stat(path).catch(() => undefined))) this.#scanner.rescan(dock);
  }
}
