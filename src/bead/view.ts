import { isFolder } from '../store/attributes.js';
import { ChangeFeed } from '../store/changes.js';
import { hasCode } from '../store/errors.js';
import { ForwardingStore } from '../store/forwarding.js';
import { log } from '../store/log.js';
import { isWithin } from '../store/paths.js';
import type { Attributes, Change, RenameOptions, Store } from '../store/store.js';
import { BENEATH, type Branch, type Point, type Points } from '../union/points.js';
import { Union } from '../union/union.js';
import { BEAD_MARKERS, DATED_KINDS, isDatedFolder } from './layout.js';

export interface BeadSource {
  source: string;
  remote: boolean;
}

/** How often to look for a folder that is missing or a server that is down, since neither reports its return. */
const RETRY_MS = 1000;
/** Timers stand still while a laptop sleeps, so the date is checked rather than waited for. */
const DATE_CHECK_MS = 60_000;

/**
 * A member as the namespace sees it. A plain folder is left as it is. A bead gains `inbox` as a second name for
 * `uploads` and, if it has dated folders, their files under `notes/` and the other kinds.
 */
export class BeadView extends ForwardingStore {
  isBead = false;
  readonly #union = new Union();
  readonly #source: GatheredSource;
  readonly #changes = new ChangeFeed();
  readonly #kindListeners = new Set<() => void>();
  readonly #stopWatching: () => void;
  #gathered: string[] = [];
  #surveying = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  private constructor(
    private readonly folder: Store,
    private readonly origin: BeadSource,
  ) {
    super(folder);
    this.#source = new GatheredSource(folder);
    this.#union.watch(({ path, kind }) => this.#changes.report(path, kind));
    this.#stopWatching = folder.watch((change) => this.#onChange(change));
  }

  static async open(folder: Store, origin: BeadSource): Promise<BeadView> {
    const view = new BeadView(folder, origin);
    await view.#survey();
    return view;
  }

  /** Calls `listener` when a plain folder has become a bead, or the reverse. */
  onKindChange(listener: () => void): () => void {
    this.#kindListeners.add(listener);
    return () => this.#kindListeners.delete(listener);
  }

  override watch(listener: (change: Change) => void): () => void {
    return this.#changes.watch(listener);
  }

  async statMany(folder: string, names: readonly string[]): Promise<(Attributes | undefined)[]> {
    return this.innerFor(folder).statMany?.(folder, names) ?? [];
  }

  override rename(from: string, to: string, options?: RenameOptions): Promise<void> {
    return this.innerFor(this.innerFor(from) === this.folder ? to : from).rename(from, to, options);
  }

  /** Only the root and the union's own points need it. */
  protected override innerFor(path: string): Store {
    if (path === '') return this.inner;
    for (const point of this.#gathered) if (isWithin(path, point)) return this.inner;
    return this.folder;
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#stopWatching();
    this.#union.close();
  }

  #onChange({ path, kind }: Change): void {
    const slash = path.indexOf('/');
    const top = slash < 0 ? path : path.slice(0, slash);
    const dated = isDatedFolder(top);
    const gathered = top === '' || top === 'uploads' || dated || this.#gathered.includes(top);
    (this.isBead && gathered ? this.#source.changes : this.#changes).report(path, kind);
    const shapesTheView = slash < 0 && (top === '' || dated || BEAD_MARKERS.includes(top));
    if (shapesTheView && kind !== 'changed' && kind !== 'written') void this.#survey();
  }

  #survey(): Promise<void> {
    return (this.#surveying = this.#surveying.then(async () => {
      let again: number | undefined = RETRY_MS;
      try {
        again = await this.#arrange();
      } catch (error) {
        if (!hasCode(error, 'ENOENT', 'EHOSTUNREACH', 'EACCES'))
          log(`cannot read ${this.origin.source}`, error);
      }
      clearTimeout(this.#timer);
      if (again !== undefined && !this.#closed)
        this.#timer = setTimeout(() => void this.#survey(), again).unref();
    }));
  }

  /** Returns when to look again, if time alone can change the view. */
  async #arrange(): Promise<number | undefined> {
    const names = await this.folder.list('');
    const isBead = BEAD_MARKERS.some((marker) => names.includes(marker));
    const dates: string[] = [];
    for (const name of isBead ? names.filter(isDatedFolder) : []) {
      if (isFolder(await this.folder.stat(name))) dates.push(name);
    }
    if (this.#closed) return undefined;
    const kindChanged = isBead !== this.isBead;
    this.isBead = isBead;
    this.inner = isBead ? this.#union : this.folder;
    const points = isBead ? this.#points(dates) : new Map<string, Point>();
    this.#gathered = [...points.keys()].filter((path) => path !== '');
    this.#union.setPoints(points);
    if (kindChanged) for (const listener of this.#kindListeners) listener();
    return dates.length > 0
      ? Math.min(DATE_CHECK_MS, new Date().setHours(24, 0, 0, 1) - Date.now())
      : undefined;
  }

  #points(dates: string[]): Points {
    const { source: member, remote } = this.origin;
    const at = (root: string, create: boolean): Branch => {
      return { member, store: this.#source, root, create, readOnly: false, remote };
    };
    const points = new Map<string, Point>([
      ['', { branches: [at('', true)] }],
      ['inbox', { branches: [at('uploads', true), BENEATH], builtIn: true, optional: true }],
    ]);
    const today = localDate();
    const newestFirst = [...new Set([...dates, today])].sort().reverse();
    for (const kind of dates.length > 0 ? DATED_KINDS : []) {
      const dated = newestFirst.map((date) => at(`${date}/${kind}`, date === today));
      points.set(kind, { branches: [BENEATH, ...dated], builtIn: true, optional: true });
    }
    return points;
  }
}

/** The folder as the view's union has it, which hears only of the changes that it has a part in. */
class GatheredSource extends ForwardingStore {
  readonly changes = new ChangeFeed();

  async statMany(folder: string, names: readonly string[]): Promise<(Attributes | undefined)[]> {
    return this.inner.statMany?.(folder, names) ?? [];
  }

  override watch(listener: (change: Change) => void): () => void {
    return this.changes.watch(listener);
  }
}

function localDate(): string {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
