import { DOCKS } from '../bead/layout.js';
import { makeFolders } from '../store/files.js';
import type { Store } from '../store/store.js';
import type { Lease } from './lease.js';
import type { Server } from './server.js';
import { ServerLease } from './server-lease.js';
import { RUNNING } from './trust.js';

/** For so long after it last had work, an imported bead keeps its lease and is polled quickly. */
const BUSY_MS = 20_000;
const BUSY_POLL_MS = 500;
/** The member's idle poll makes one request in 10 s. It goes to `request/`, but one in three to another dock. */
const IDLE_POLL_MS = 10_000;
const IDLE_TURNS = 3;

/** The docks of a member on a server: the lease on them, and the polls that find new work in an import's. */
export class ServerDocks {
  readonly lease: Lease;
  #busyUntil = 0;
  #isPolling = false;
  #stopFollowing?: () => void;

  constructor(
    private readonly server: Server,
    view: Store & { readonly isBead: boolean },
    /** The folders in which work can appear, `request` first. */
    private readonly polled: () => string[],
  ) {
    const folder = (): string => (view.isBead ? `${RUNNING}/lease` : 'response/.lease');
    const isOurs = (path: string): boolean =>
      [...DOCKS, RUNNING, 'state.json'].includes(path.split('/', 1)[0]!);
    this.lease = new ServerLease({
      direct: server.direct,
      folder,
      async prepare() {
        await server.refresh(folder());
        await makeFolders(view, folder());
        await server.sync();
      },
      catchUp: () => {
        this.sawWork();
        return this.#refresh(['', 'response', ...polled()]);
      },
      isSent: () => !server.backlog.list().some(({ path, failed }) => !failed && isOurs(path)),
    });
  }

  get isBusy(): boolean {
    return this.#stopFollowing !== undefined && Date.now() < this.#busyUntil;
  }

  setImported(imported: boolean): void {
    this.#stopFollowing?.();
    this.#stopFollowing = undefined;
    if (!imported) return;
    let turn = 0;
    let stopOther: (() => void) | undefined;
    const stopRequests = this.server.follow('request');
    const timer = setInterval(() => {
      const others = this.polled().slice(1);
      const other = ++turn % IDLE_TURNS === 0 ? others[(turn / IDLE_TURNS) % others.length] : undefined;
      stopOther?.();
      stopOther = other === undefined ? undefined : this.server.follow(other);
    }, IDLE_POLL_MS).unref();
    this.#stopFollowing = () => {
      clearInterval(timer);
      stopRequests();
      stopOther?.();
    };
  }

  /** More work is likely to follow. */
  sawWork(): void {
    this.#busyUntil = Date.now() + BUSY_MS;
    if (!this.#isPolling) this.#pollAfter(BUSY_POLL_MS);
  }

  get #wantsPolls(): boolean {
    return this.isBusy || (this.#stopFollowing !== undefined && this.lease.held);
  }

  #pollAfter(delay: number): void {
    this.#isPolling = this.#wantsPolls;
    if (this.#isPolling) setTimeout(() => void this.#poll(), delay).unref();
  }

  async #poll(): Promise<void> {
    const started = performance.now();
    // A response that is removed makes its request pending again. The member reports an outage by itself.
    if (this.#wantsPolls)
      await this.#refresh(['response', ...(this.lease.held ? this.polled() : ['request'])]).catch(
        () => undefined,
      );
    // A large folder or a slow server is asked less often.
    this.#pollAfter(Math.max(BUSY_POLL_MS, 5 * (performance.now() - started)));
  }

  async #refresh(folders: string[]): Promise<void> {
    await Promise.all(folders.map((folder) => this.server.refresh(folder)));
  }
}
