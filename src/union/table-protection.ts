import { isFolder, opensForWriting } from '../store/attributes.js';
import { StoreError } from '../store/errors.js';
import { ForwardingHandle, ForwardingStore } from '../store/forwarding.js';
import { isWithin } from '../store/paths.js';
import type {
  AttributeChanges,
  Attributes,
  CallOptions,
  CreateOptions,
  Handle,
  NewEntry,
  RenameOptions,
  Store,
  Xattrs,
} from '../store/store.js';

export interface ProtectedFolder {
  /** Its path in the store. */
  path: string;
  /** Its real path or URL, without a final slash. */
  location: string;
}

/** A writable member that has read-only members inside it. */
export function protectFolders(store: Store, folders: readonly ProtectedFolder[]): Store {
  return new ProtectingStore(store, folders);
}

function refusal(location: string): StoreError {
  return new StoreError('EROFS', `${location} is mounted with -r. Mount it again without -r to change it.`);
}

class ProtectingStore extends ForwardingStore {
  readonly #folders: readonly ProtectedFolder[];

  constructor(inner: Store, folders: readonly ProtectedFolder[]) {
    super(inner);
    this.#folders = folders;
  }

  /** Goes by where the path really is, since dated folders and `inbox` give a file more than one path. */
  async #protector(path: string, { andBelow = false } = {}): Promise<ProtectedFolder | undefined> {
    const copies = (await this.inner.locate(path)).map((copy) => copy.replace(/\/$/, ''));
    const wholeFolder = andBelow && isFolder(await this.inner.stat(path));
    return this.#folders.find(({ location }) =>
      wholeFolder
        ? copies.some((copy) => isWithin(copy, location) || isWithin(location, copy))
        : isWithin(copies[0] ?? '', location),
    );
  }

  async #checkWritable(path: string, reach?: { andBelow: boolean }): Promise<void> {
    const protector = await this.#protector(path, reach);
    if (protector) throw refusal(protector.location);
  }

  override async stat(path: string): Promise<Attributes | undefined> {
    const attributes = await super.stat(path);
    const isProtected = this.#folders.some((folder) => isWithin(path, folder.path));
    return attributes && isProtected ? { ...attributes, perPath: true } : attributes;
  }
  override async open(path: string, flags: number, options?: CallOptions): Promise<Handle> {
    const protector = await this.#protector(path);
    if (!protector) return super.open(path, flags, options);
    if (opensForWriting(flags)) throw refusal(protector.location);
    return new ProtectedHandle(await super.open(path, flags, options), protector.location);
  }
  override async create(path: string, flags: number, mode: number, options?: CreateOptions): Promise<Handle> {
    await this.#checkWritable(path);
    return super.create(path, flags, mode, options);
  }
  override async make(path: string, what: NewEntry): Promise<void> {
    await this.#checkWritable(path);
    return super.make(path, what);
  }
  override async link(existing: string, path: string): Promise<void> {
    await Promise.all([this.#checkWritable(existing), this.#checkWritable(path)]);
    return super.link(existing, path);
  }
  override async remove(path: string, options?: CallOptions): Promise<void> {
    await this.#checkWritable(path, { andBelow: true });
    return super.remove(path, options);
  }
  override async rename(from: string, to: string, options?: RenameOptions): Promise<void> {
    await Promise.all([from, to].map((path) => this.#checkWritable(path, { andBelow: true })));
    return super.rename(from, to, options);
  }
  override async setAttributes(
    path: string,
    changes: AttributeChanges,
    options?: CallOptions,
  ): Promise<void> {
    await this.#checkWritable(path);
    return super.setAttributes(path, changes, options);
  }
  override xattrs(path: string): Xattrs {
    const xattrs = super.xattrs(path);
    return {
      list: () => xattrs.list(),
      get: (name) => xattrs.get(name),
      set: (name, value, flags) => this.#checkWritable(path).then(() => xattrs.set(name, value, flags)),
      remove: (name) => this.#checkWritable(path).then(() => xattrs.remove(name)),
    };
  }
}

/** fchmod and futimens work on a descriptor that is open for reading. */
class ProtectedHandle extends ForwardingHandle {
  readonly #location: string;

  constructor(inner: Handle, location: string) {
    super(inner);
    this.#location = location;
  }

  override async setAttributes(): Promise<void> {
    throw refusal(this.#location);
  }
}
