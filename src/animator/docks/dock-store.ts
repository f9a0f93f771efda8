import { constants } from 'node:fs';
import { opensForWriting } from '../../store/attributes.js';
import { StoreError } from '../../store/errors.js';
import { isOurTemporary, withHandle } from '../../store/files.js';
import { ForwardingStore } from '../../store/forwarding.js';
import { nameOf } from '../../store/paths.js';
import type {
  AttributeChanges,
  Attributes,
  CallOptions,
  Change,
  CreateOptions,
  Handle,
  NewEntry,
  RenameOptions,
  Store,
  Xattrs,
} from '../../store/store.js';
import { noXattrs } from '../../store/virtual.js';
import type { Arrivals } from './arrivals.js';
import type { ResponseFolder } from './response-folder.js';

const RESPONSES = 'response/';
const ARRIVING = /^(request|uploads|inbox|channels)\//;

/** `inbox` is a second name for `uploads`. */
export function withoutAlias(path: string): string {
  return path.replace(/^inbox(?=\/|$)/, 'uploads');
}

function isResponse(path: string): boolean {
  return path.startsWith(RESPONSES) && !path.includes('/', RESPONSES.length);
}

/**
 * A member with working docks. The mount, HTTP callers and other beads all reach it through this store. Every
 * file operation passes here, so outside the docks a call goes straight on and its handle comes back unwrapped.
 */
export class DockStore extends ForwardingStore {
  constructor(
    view: Store,
    private readonly arrivals: Arrivals,
    private readonly responses: ResponseFolder,
  ) {
    super(view);
  }

  override stat(path: string): Promise<Attributes | undefined> {
    if (path === 'response') return this.responses.statFolder();
    return isResponse(path) ? this.responses.stat(path) : this.inner.stat(path);
  }

  async statMany(folder: string, names: readonly string[]): Promise<(Attributes | undefined)[]> {
    return folder === 'response' ? [] : (this.inner.statMany?.(folder, names) ?? []);
  }

  override list(folder: string): Promise<string[]> {
    return folder === 'response' ? this.responses.list() : this.inner.list(folder);
  }

  override namesTtl(folder: string): number {
    return folder === 'response' ? 0 : this.inner.namesTtl(folder);
  }

  override open(path: string, flags: number, options?: CallOptions): Promise<Handle> {
    if (isResponse(path)) return this.responses.open(path, flags, options);
    if (!opensForWriting(flags) || !ARRIVING.test(path)) return this.inner.open(path, flags, options);
    return this.#write(path, flags, options, () => this.inner.open(path, flags, options));
  }

  override create(path: string, flags: number, mode: number, options?: CreateOptions): Promise<Handle> {
    if (isResponse(path))
      return this.responses.made().then(() => this.inner.create(path, flags, mode, options));
    if (!ARRIVING.test(path)) return this.inner.create(path, flags, mode, options);
    const creating = (flags | constants.O_CREAT) & ~constants.O_TRUNC;
    return this.#write(path, creating, options, () => this.inner.create(path, flags, mode, options));
  }

  override async make(path: string, what: NewEntry): Promise<void> {
    if (isResponse(path)) await this.responses.made();
    return this.inner.make(path, what);
  }

  override async link(existing: string, path: string, options?: CallOptions): Promise<void> {
    const link = (): Promise<void> => this.inner.link(existing, path, options);
    // The second name would be a way to change a deposit.
    if (ARRIVING.test(existing)) await this.arrivals.requireChangeable(withoutAlias(existing));
    return ARRIVING.test(path) ? this.arrivals.link(withoutAlias(path), options, link) : link();
  }

  override remove(path: string, options?: CallOptions): Promise<void> {
    if (isResponse(path)) return this.responses.remove(path, options);
    if (!ARRIVING.test(path)) return this.inner.remove(path, options);
    return this.arrivals.requireChangeable(withoutAlias(path)).then(() => this.inner.remove(path, options));
  }

  override async rename(from: string, to: string, options?: RenameOptions): Promise<void> {
    if (isResponse(to)) await this.responses.made();
    // mv copies and removes instead.
    if (isResponse(from) && (await this.responses.isView(from)))
      throw new StoreError('EXDEV', `${from} is a view. Copy it instead.`);
    if (!ARRIVING.test(from) && !ARRIVING.test(to)) return this.inner.rename(from, to, options);
    const [source, target] = [withoutAlias(from), withoutAlias(to)];
    await this.arrivals.requireChangeable(source);
    await this.arrivals.requireChangeable(target);
    return this.arrivals.rename(source, target, options, () => this.inner.rename(from, to, options));
  }

  override setAttributes(path: string, changes: AttributeChanges, options?: CallOptions): Promise<void> {
    if (changes.size === undefined || !ARRIVING.test(path))
      return this.inner.setAttributes(path, changes, options);
    return withHandle(this.open(path, constants.O_WRONLY, options), (handle) =>
      handle.setAttributes(changes),
    );
  }

  override xattrs(path: string): Xattrs {
    return isResponse(path) ? noXattrs(path) : this.inner.xattrs(path);
  }

  override watch(listener: (change: Change) => void): () => void {
    return this.inner.watch((change) => {
      const { path, kind } = change;
      if (!isResponse(path)) return listener(change);
      // Nothing caches a name here, and to a watcher our temporary files are noise.
      if (!isOurTemporary(nameOf(path))) listener(change);
      if (path.endsWith('.json')) listener({ path: path.replace(/json$/, 'md'), kind });
    });
  }

  async #write(
    path: string,
    flags: number,
    options: CallOptions | undefined,
    open: () => Promise<Handle>,
  ): Promise<Handle> {
    await this.arrivals.requireChangeable(withoutAlias(path));
    return this.arrivals.write(withoutAlias(path), flags, options, open);
  }
}
