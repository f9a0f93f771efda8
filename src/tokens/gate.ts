import { isFolder, opensForWriting } from '../store/attributes.js';
import { StoreError } from '../store/errors.js';
import { publishFile, type PublishOptions } from '../store/files.js';
import { ForwardingStore } from '../store/forwarding.js';
import { join, toStorePath } from '../store/paths.js';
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
} from '../store/store.js';
import { covers, leadsTo, type Scope } from './scope.js';

export type Access = 'read' | 'write';

/** Says why a path inside the scope is refused all the same, or gives undefined. */
export type Exception = (path: string, access: Access) => string | undefined;

/**
 * The one gate that models, handlers and HTTP callers pass. What may not be read is not listed, has no attributes
 * and raises no change; the folders on the way to a granted path show only that way. A refusal is EACCES whether
 * or not the path exists. No store follows a symlink, so none leads out.
 */
export class Gate extends ForwardingStore {
  constructor(
    inner: Store,
    readonly scope: Scope,
    private readonly exception?: Exception,
  ) {
    super(inner);
  }

  allows(access: Access, path: string): boolean {
    return this.#refusal(access, path) === undefined;
  }

  /** Whether the path is listed, and its changes are reported. */
  shows(path: string): boolean {
    return covers(this.scope.paths, path) ? this.allows('read', path) : this.#isOnTheWay(path);
  }

  /** Throws EACCES, with the reason, unless `access` is allowed. */
  require(access: Access, path: string): void {
    const reason = this.#refusal(access, path);
    if (reason !== undefined) throw new StoreError('EACCES', `Cannot ${access} /${path}: ${reason}.`);
  }

  /** `publishFile`, whose temporary name need not be in the scope. */
  async publish(
    path: string,
    content: Parameters<typeof publishFile>[2],
    options?: PublishOptions,
  ): Promise<void> {
    this.require('write', path);
    return publishFile(this.inner, path, content, options);
  }

  override async stat(path: string): Promise<Attributes | undefined> {
    if (this.allows('read', path) || this.allows('write', path)) return this.inner.stat(path);
    const found = this.#isOnTheWay(path) ? await this.inner.stat(path) : undefined;
    return isFolder(found) ? found : undefined;
  }

  override async list(folder: string): Promise<string[]> {
    if (!this.#isOnTheWay(folder)) this.require('read', folder);
    return (await this.inner.list(folder)).filter((name) => this.shows(join(folder, name)));
  }

  override async open(path: string, flags: number, options?: CallOptions): Promise<Handle> {
    this.#requireFor(flags, path);
    return this.inner.open(path, flags, options);
  }

  override async create(path: string, flags: number, mode: number, options?: CreateOptions): Promise<Handle> {
    this.require('write', path);
    return this.inner.create(path, flags, mode, options);
  }

  override async make(path: string, what: NewEntry): Promise<void> {
    this.require('write', path);
    // The user's own programs would follow a link out of the scope.
    if (what.kind !== 'folder')
      throw new StoreError('EPERM', `Cannot make /${path}: only files and folders.`);
    return this.inner.make(path, what);
  }

  override async link(existing: string, path: string, options?: CallOptions): Promise<void> {
    this.#requireToMove(existing, path);
    return this.inner.link(existing, path, options);
  }

  override async readLink(path: string): Promise<string> {
    this.require('read', path);
    return this.inner.readLink(path);
  }

  override async remove(path: string, options?: CallOptions): Promise<void> {
    this.require('write', path);
    return this.inner.remove(path, options);
  }

  override async rename(from: string, to: string, options?: RenameOptions): Promise<void> {
    this.#requireToMove(from, to);
    return this.inner.rename(from, to, options);
  }

  override async setAttributes(
    path: string,
    changes: AttributeChanges,
    options?: CallOptions,
  ): Promise<void> {
    this.require('write', path);
    return this.inner.setAttributes(path, changes, options);
  }

  override xattrs(path: string): Xattrs {
    const allowed = (access: Access): Xattrs => {
      this.require(access, path);
      return this.inner.xattrs(path);
    };
    return {
      list: async () => allowed('read').list(),
      get: async (name) => allowed('read').get(name),
      set: async (name, value, flags) => allowed('write').set(name, value, flags),
      remove: async (name) => allowed('write').remove(name),
    };
  }

  override async locate(path: string): Promise<string[]> {
    throw new StoreError('EACCES', `Where /${path} really lives is not shown to callers.`);
  }

  override watch(listener: (change: Change) => void): () => void {
    return this.inner.watch((change) => void (this.shows(change.path) && listener(change)));
  }

  #refusal(access: Access, path: string): string | undefined {
    if (!isPlain(path)) return 'it is not a plain path';
    const granted = access === 'read' ? this.scope.paths : this.scope.writePaths;
    return covers(granted, path) ? this.exception?.(path, access) : `it is outside the ${access} scope`;
  }

  #isOnTheWay(folder: string): boolean {
    return leadsTo(this.scope.paths, folder) || leadsTo(this.scope.writePaths, folder);
  }

  #requireFor(flags: number, path: string): void {
    if (opensForWriting(flags)) this.require('write', path);
    if ((flags & ACCESS_MODE) !== WRITE_ONLY) this.require('read', path);
  }

  #requireToMove(from: string, to: string): void {
    this.require('write', from);
    this.require('write', to);
    // Otherwise moving a file would be a way to read it.
    if (covers(this.scope.paths, to) || leadsTo(this.scope.paths, to)) this.require('read', from);
  }
}

const ACCESS_MODE = 3;
const WRITE_ONLY = 1;

/** A dot segment would be resolved by the disk or a server, after the scope was checked. */
function isPlain(path: string): boolean {
  return toStorePath(path) === path && !path.includes('\0');
}
