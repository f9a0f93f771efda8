// A member's files, as a Store. Reads come from a cache; changes are made to it at once and sent later.
import { constants } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { hasCode, pathError, StoreError } from '../store/errors.js';
import { withHandle } from '../store/files.js';
import { nameOf, parentOf } from '../store/paths.js';
import type * as store from '../store/store.js';
import { noXattrs } from '../store/virtual.js';
import { encodePath } from './dav/client.js';
import type { Parts } from './parts.js';
import type { Listings } from './tree/listings.js';
import { File, Folder, LONGEST_NAME_BYTES, newId, type Node, type Place } from './tree/nodes.js';
import { versionReadBy } from './tree/reads.js';
import { isLocalName } from './tree/scratch-names.js';
import type { Tree } from './tree/tree.js';
import { ignore } from './waiting.js';

export class RemoteFiles implements store.Store {
  readonly #tree: Tree;
  readonly #listings: Listings;

  constructor(protected readonly parts: Parts) {
    this.#tree = parts.tree;
    this.#listings = parts.listings;
  }

  async stat(path: string): Promise<store.Attributes | undefined> {
    const node = await this.#listings.find(path);
    if (node instanceof File && node.size === undefined)
      await this.parts.downloads.learnSize(node).catch(ignore);
    return node?.attributes(this.#listings.ttlOf(node));
  }

  async statMany(path: string, names: readonly string[]): Promise<(store.Attributes | undefined)[]> {
    const { node: folder, missing } = this.#tree.walk(path);
    if (missing !== undefined || folder instanceof File || !this.#listings.isFresh(folder)) return [];
    const children = this.#tree.childrenOf(folder);
    const ttl = this.#listings.ttl(folder);
    return names.map((name) => {
      const node = children.get(name);
      return node instanceof File && node.size === undefined ? undefined : node?.attributes(ttl);
    });
  }

  async list(path: string): Promise<string[]> {
    // A folder's own listing shows that it exists, so the folders above it need not be fresh.
    const { node, missing } = this.#tree.walk(path);
    const folder = missing === undefined && node instanceof Folder ? node : await this.#folder(path);
    this.parts.polling.used(folder);
    this.parts.prefetch.listing(folder);
    await this.#listings.freshen(folder);
    this.parts.prefetch.served();
    if (!this.#tree.root.contains(folder)) throw pathError('ENOENT', path);
    return [...this.#tree.childrenOf(folder).keys()];
  }

  async open(path: string, flags: number, options?: store.CallOptions): Promise<store.Handle> {
    const node = await this.existing(path, options);
    if (node instanceof Folder) throw pathError('EISDIR', path);
    if (node.linkTarget !== undefined) throw pathError('ELOOP', path);
    this.parts.polling.used(node.parent);
    return this.parts.opening.open(node, flags, options);
  }

  async create(
    path: string,
    flags: number,
    mode: number,
    options?: store.CreateOptions,
  ): Promise<store.Handle> {
    const place = await this.#placeFor(path, options);
    const file = this.#add(new File(newId()), place, mode);
    if (options?.sharedFolder && !place.folder.displaced.has(place.name))
      this.parts.uploader.markShared(file);
    try {
      const handle = await this.parts.opening.openEmptied(file, flags, options);
      this.#tree.report(file, 'created');
      return handle;
    } catch (error) {
      this.#tree.forget(file);
      throw error;
    }
  }

  async make(path: string, what: store.NewEntry): Promise<void> {
    const place = await this.#placeFor(path);
    let node: Node;
    if (what.kind === 'folder') {
      node = this.#add(Object.assign(new Folder(newId()), { listed: true }), place, what.mode);
      this.parts.uploader.settle(node);
    } else if (what.kind === 'symlink' && isLocalName(place.name)) {
      node = this.#add(Object.assign(new File(newId()), { linkTarget: what.target }), place, 0o777);
    } else throw cannotHold(path, what.kind === 'symlink' ? 'symlinks' : 'special files');
    this.#tree.report(node, 'created');
    this.#tree.records.commit();
  }

  async link(_existing: string, path: string): Promise<void> {
    throw cannotHold(path, 'hard links');
  }

  async readLink(path: string): Promise<string> {
    const node = await this.existing(path);
    if (node instanceof Folder || node.linkTarget === undefined) throw pathError('EINVAL', path);
    return node.linkTarget;
  }

  async remove(path: string, options?: store.CallOptions): Promise<void> {
    const node = await this.existing(path, options);
    if (node instanceof Folder) await this.#listings.freshen(node, options);
    this.#checkRemovable(node, path);
    this.#show(node, undefined, options);
    this.#tree.changes.report(path, 'removed');
    this.#tree.records.commit();
  }

  async rename(from: string, to: string, options?: store.RenameOptions): Promise<void> {
    const node = await this.existing(from, options);
    const place = await this.#placeFor(to, options);
    const listed = place.folder.children.get(place.name);
    if (listed instanceof Folder && listed !== node) await this.#listings.freshen(listed, options);
    const replaced = place.folder.children.get(place.name);
    if (!node.parent || !this.#tree.root.contains(place.folder))
      throw pathError(from ? 'ENOENT' : 'EBUSY', from);
    if (replaced && options?.noReplace) throw pathError('EEXIST', to);
    if (replaced === node) return;
    if (node instanceof Folder && node.contains(place.folder)) throw pathError('EINVAL', to);
    if (node instanceof File && node.linkTarget !== undefined && !isLocalName(place.name))
      throw cannotHold(to, 'symlinks');
    if (replaced) {
      if (replaced instanceof Folder !== node instanceof Folder)
        throw pathError(node instanceof Folder ? 'ENOTDIR' : 'EISDIR', to);
      this.#checkRemovable(replaced, to);
      node.pinned ||= replaced.pinned;
      this.#show(replaced, undefined, options);
      if (node instanceof File) this.parts.uploader.unmarkShared(node);
    }
    this.#show(node, place, options);
    this.#tree.changes.report(from, 'removed');
    this.#tree.changes.report(to, 'created');
    this.#tree.records.commit();
  }

  async setAttributes(
    path: string,
    changes: store.AttributeChanges,
    options?: store.CallOptions,
  ): Promise<void> {
    if (changes.size !== undefined) {
      const flags = constants.O_WRONLY | (changes.size === 0 ? constants.O_TRUNC : 0);
      return withHandle(this.open(path, flags, options), (handle) => handle.setAttributes(changes));
    }
    const node = await this.existing(path, options);
    node.setAttributes(changes);
    this.#tree.save(node);
    this.#tree.report(node, 'changed');
    this.#tree.records.commit();
  }

  xattrs(path: string): store.Xattrs {
    return noXattrs(path);
  }

  syncFolder(_folder: string): Promise<void> {
    return this.#tree.records.flush();
  }

  /** Every write goes to the local disk first, so that is the space that programs can run out of. */
  async space(): Promise<store.Space> {
    const { bsize, blocks, bfree, bavail, files, ffree } = await statfs(this.parts.stateDir);
    const bytes = { totalBytes: blocks * bsize, freeBytes: bfree * bsize, availableBytes: bavail * bsize };
    return { ...bytes, totalFiles: files, freeFiles: ffree };
  }

  async locate(path: string): Promise<string[]> {
    return [this.parts.server.client.source + encodePath(path.toWellFormed())];
  }

  watch(listener: (change: store.Change) => void): () => void {
    return this.#tree.changes.watch(listener);
  }

  namesTtl(path: string): number {
    const { node } = this.#tree.walk(path);
    return node instanceof Folder ? this.#listings.ttl(node) : this.#listings.ttlOf(node);
  }

  protected async existing(path: string, options?: store.CallOptions): Promise<Node> {
    const node = await this.#listings.find(path, options);
    if (!node) throw pathError('ENOENT', path);
    return node;
  }

  async #folder(path: string, options?: store.CallOptions): Promise<Folder> {
    const node = await this.existing(path, options);
    if (node instanceof File) throw pathError('ENOTDIR', path);
    return node;
  }

  /** Offline, any name may be taken: if the server turns out to have it, that is a conflict like any other. */
  async #placeFor(path: string, options?: store.CallOptions): Promise<Place> {
    const name = nameOf(path);
    if (path === '') throw pathError('EEXIST', path);
    if (!name.isWellFormed())
      throw new StoreError('EILSEQ', `${path}: a server takes only UTF-8 names. Rename it.`);
    if (Buffer.byteLength(name) > LONGEST_NAME_BYTES) throw pathError('ENAMETOOLONG', path);
    await this.#listings.find(path, options).catch((error: unknown) => {
      if (!this.parts.server.link.outage || hasCode(error, 'EINTR')) throw error;
    });
    const { node, missing } = this.#tree.walk(parentOf(path));
    const folder =
      missing === undefined && node instanceof Folder ? node : await this.#folder(parentOf(path), options);
    return { folder, name };
  }

  #add<Kind extends Node>(node: Kind, place: Place, mode: number): Kind {
    const { folder, name } = place;
    if (this.#tree.childrenOf(folder).has(name)) throw pathError('EEXIST', name);
    if (!this.#tree.root.contains(folder)) throw pathError('ENOENT', name);
    node.setAttributes({ mode, mtimeNs: 'now' });
    this.#tree.show(node, place);
    return node;
  }

  #checkRemovable(node: Node, path: string): void {
    if (!node.parent) throw pathError(node === this.#tree.root ? 'EBUSY' : 'ENOENT', path);
    if (node instanceof Folder && this.#tree.childrenOf(node).size > 0) throw pathError('ENOTEMPTY', path);
  }

  /** Renames or removes. */
  #show(node: Node, place: Place | undefined, options?: store.CallOptions): void {
    if (node instanceof File && node.slot) node.base ??= versionReadBy(node, options);
    this.#tree.show(node, place);
    if (node.slot) this.parts.uploader.settle(node);
    else this.parts.uploader.retry(node);
  }
}

function cannotHold(path: string, what: string): StoreError {
  return new StoreError(
    'EPERM',
    `${path}: a WebDAV server cannot hold ${what}. Use a copy, or a local member.`,
  );
}
