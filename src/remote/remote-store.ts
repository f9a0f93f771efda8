// A folder on a WebDAV server, as a Store. Reads come from a cache; changes are made to it at once and sent later.
import { constants, mkdirSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { join as joinDisk } from 'node:path';
import { hasCode, pathError, StoreError } from '../store/errors.js';
import { isOurTemporary, withHandle } from '../store/files.js';
import { nameOf, parentOf } from '../store/paths.js';
import type * as store from '../store/store.js';
import { noXattrs } from '../store/virtual.js';
import { Blobs } from './content/blob.js';
import { Cache, chunksFolder } from './content/cache.js';
import { Chunks } from './content/chunks.js';
import { Downloads } from './content/downloads.js';
import { rememberAttributes } from './content/open-file.js';
import { Opening } from './content/opening.js';
import { encodePath } from './dav/client.js';
import { DavServer } from './dav/server.js';
import type { Credentials } from './login.js';
import { Peer } from './peer.js';
import { type PinOptions, type PinProgress, Pins } from './pins.js';
import { Polling } from './polling.js';
import { Prefetch } from './prefetch.js';
import { Listings } from './tree/listings.js';
import { File, Folder, LONGEST_NAME_BYTES, newId, type Node, type Place } from './tree/nodes.js';
import { versionReadBy } from './tree/reads.js';
import { Records } from './tree/records.js';
import { isLocalName } from './tree/scratch-names.js';
import { Tree } from './tree/tree.js';
import { Backlog, type SyncOptions } from './upload/backlog.js';
import { Steps } from './upload/steps.js';
import { Uploader } from './upload/uploader.js';
import { ignore } from './waiting.js';

export interface RemoteOptions {
  /** Ends with a slash. */
  url: string;
  /** For what can be fetched again. */
  cacheDir: string;
  /** For the journal, listings and pinned files. */
  stateDir: string;
  credentials?: Credentials;
  /** Stores the secret that replaces the login's, when a beadfs server has renewed it. */
  storeSecret?: (secret: string) => Promise<void>;
  /** Members that are given the same cache share its limit. */
  cache?: Cache;
}

export class RemoteStore implements store.Store {
  readonly backlog: Backlog;
  readonly #tree: Tree;
  readonly #server: DavServer;
  readonly #listings: Listings;
  readonly #downloads: Downloads;
  readonly #opening: Opening;
  readonly #uploader: Uploader;
  readonly #prefetch: Prefetch;
  readonly #polling: Polling;
  readonly #pins: Pins;
  readonly #peer: Peer;

  /** Never waits for the network. */
  static async open(options: RemoteOptions): Promise<RemoteStore> {
    return new RemoteStore(options);
  }

  private constructor(private readonly options: RemoteOptions) {
    const { url, cacheDir, stateDir, credentials = async () => undefined, cache = new Cache() } = options;
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    const blobs = new Blobs(joinDisk(stateDir, 'unsent'));
    const chunks = new Chunks(cache, chunksFolder(cacheDir), joinDisk(stateDir, 'pinned'));
    const tree = (this.#tree = new Tree(new Records(stateDir, blobs), blobs, chunks));
    const server = (this.#server = new DavServer(url, credentials, () => this.#onLinkChange()));
    const listings = (this.#listings = new Listings(tree, server));
    const downloads = (this.#downloads = new Downloads(tree, server, listings));
    const pins = (this.#pins = new Pins(tree, listings, downloads));
    const steps = new Steps(tree, server, listings, downloads, (file) => pins.update(file));
    const uploader = (this.#uploader = new Uploader(tree, server.link, listings, steps));
    this.#prefetch = new Prefetch(tree, server.link, listings, downloads);
    this.#polling = new Polling(tree, server.link, listings);
    this.#peer = new Peer(tree, server, listings, options.storeSecret);
    this.backlog = new Backlog(tree, server.link, listings, uploader);
    const ttlOf = (node: Node): number => this.#ttlOf(node);
    const onSealed = (file: File): void => uploader.sealed(file);
    this.#opening = new Opening({ tree, downloads, ttlOf, onSealed }, listings, this.#prefetch);
    pins.resume();
  }

  async stat(path: string): Promise<store.Attributes | undefined> {
    const node = await this.#listings.find(path);
    if (node instanceof File && node.size === undefined) await this.#downloads.learnSize(node).catch(ignore);
    return node?.attributes(this.#ttlOf(node));
  }

  async list(path: string): Promise<string[]> {
    // A folder's own listing shows that it exists, so the folders above it need not be fresh.
    const { node, missing } = this.#tree.walk(path);
    const folder = missing === undefined && node instanceof Folder ? node : await this.#folder(path);
    this.#polling.used(folder);
    this.#prefetch.listing(folder);
    await this.#listings.freshen(folder);
    this.#prefetch.served();
    if (!this.#tree.root.contains(folder)) throw pathError('ENOENT', path);
    return [...this.#tree.childrenOf(folder).keys()];
  }

  async open(path: string, flags: number, options?: store.CallOptions): Promise<store.Handle> {
    const node = await this.#existing(path, options);
    if (node instanceof Folder) throw pathError('EISDIR', path);
    if (node.linkTarget !== undefined) throw pathError('ELOOP', path);
    this.#polling.used(node.parent);
    return this.#opening.open(node, flags, options);
  }

  async create(
    path: string,
    flags: number,
    mode: number,
    options?: store.CreateOptions,
  ): Promise<store.Handle> {
    const place = await this.#placeFor(path, options);
    const file = this.#add(new File(newId()), place, mode);
    if (options?.sharedFolder && !place.folder.displaced.has(place.name)) this.#uploader.markShared(file);
    try {
      const handle = await this.#opening.openEmptied(file, flags, options);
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
      this.#uploader.settle(node);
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
    const node = await this.#existing(path);
    if (node instanceof Folder || node.linkTarget === undefined) throw pathError('EINVAL', path);
    return node.linkTarget;
  }

  async remove(path: string, options?: store.CallOptions): Promise<void> {
    const node = await this.#existing(path, options);
    if (node instanceof Folder) await this.#listings.freshen(node, options);
    this.#checkRemovable(node, path);
    this.#show(node, undefined, options);
    this.#tree.changes.report(path, 'removed');
    this.#tree.records.commit();
  }

  async rename(from: string, to: string, options?: store.RenameOptions): Promise<void> {
    const node = await this.#existing(from, options);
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
      if (node instanceof File) this.#uploader.unmarkShared(node);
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
    const node = await this.#existing(path, options);
    rememberAttributes(node, changes);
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
    const { bsize, blocks, bfree, bavail, files, ffree } = await statfs(this.options.stateDir);
    const bytes = { totalBytes: blocks * bsize, freeBytes: bfree * bsize, availableBytes: bavail * bsize };
    return { ...bytes, totalFiles: files, freeFiles: ffree };
  }

  async locate(path: string): Promise<string[]> {
    return [this.options.url + encodePath(path.toWellFormed())];
  }

  watch(listener: (change: store.Change) => void): () => void {
    return this.#tree.changes.watch(listener);
  }

  namesTtl(path: string): number {
    const { node } = this.#tree.walk(path);
    return node instanceof Folder ? this.#listings.ttl(node) : this.#ttlOf(node);
  }

  get online(): boolean {
    return !this.#server.link.outage;
  }

  /** Why it is offline. */
  get problem(): string | undefined {
    return this.#server.link.outage?.message;
  }

  /** The paths of conflict copies that have not been removed or renamed yet. */
  get conflicts(): string[] {
    return [...this.#tree.conflicts].map(({ path }) => path);
  }

  get pinned(): string[] {
    return [...this.#tree.pins].map(({ path }) => path);
  }

  /** Throws, with the cause and the next step, unless the server lists the source. */
  check(): Promise<void> {
    return this.#server.link.whileWaking(async () => {
      await this.#server.checkRoot();
      await this.#listings.refresh(this.#tree.root);
    });
  }

  /** Finds out whether the server is there, unless it has just shown that. */
  probe(): Promise<void> {
    return this.#server.link.testIfQuiet();
  }

  /** Waits until the server holds every closed write. Resolves to a line for each change that it does not hold. */
  async sync(options?: SyncOptions): Promise<string[]> {
    await this.backlog.sync(options);
    return this.backlog
      .list()
      .map(({ path, reason }) => `${this.options.url}${path}: ${reason ?? 'It is not sent yet.'}`);
  }

  /** Goes on with the login that is stored now. */
  async loginChanged(): Promise<void> {
    this.#server.client.forgetLogin();
    this.#peer.reset();
    await this.#server.link.testAnew();
    this.#uploader.retryFailed();
  }

  async pin(path: string, options?: PinOptions): Promise<PinProgress> {
    return this.#pins.pin(await this.#existing(path), options);
  }

  async unpin(path: string): Promise<void> {
    const node = await this.#existing(path);
    if (node.parent?.isPinned)
      throw new StoreError('EINVAL', `${path} is pinned with a folder above it. Unpin that.`);
    await this.#pins.unpin(node);
    this.#tree.records.commit();
  }

  /** Asks the server now about a folder's children, or about one other name. `watch` reports what differs. */
  refresh(path: string): Promise<void> {
    return this.#listings.refreshPath(path);
  }

  /** Puts a folder first among those that are polled while the member is idle. Returns the way to stop. */
  follow(folder: string): () => void {
    return this.#polling.follow(folder);
  }

  /** Polls one name quickly, for someone who is waiting for it. Returns the way to stop. */
  followClosely(path: string): () => void {
    return this.#polling.followClosely(path);
  }

  /** Past the cache and the journal, for leases. Of all who call `makeFolder` at once, exactly one gets true. */
  readonly direct = {
    makeFolder: (path: string): Promise<boolean> => this.#server.claim(path),
    list: async (folder: string): Promise<string[]> =>
      [...(await this.#server.list(folder)).children.keys()].filter((name) => !isOurTemporary(name)),
    remove: (path: string): Promise<void> => this.#server.unclaim(path),
  };

  async close(): Promise<void> {
    this.#polling.close();
    this.#peer.close();
    await Promise.all([this.#server.close(), this.#uploader.close()]);
    await Promise.all([this.#tree.records.close(), this.#tree.chunks.flush()]);
  }

  #onLinkChange(): void {
    this.#uploader.wake();
    if (!this.online) return;
    this.#uploader.retryFailed();
    this.#pins.resume();
    // Those above us took what they could not reach for absent.
    this.#tree.changes.report('', 'reset');
  }

  #ttlOf(node: Node): number {
    return this.#listings.ttl(node.parent ?? this.#tree.root);
  }

  async #existing(path: string, options?: store.CallOptions): Promise<Node> {
    const node = await this.#listings.find(path, options);
    if (!node) throw pathError('ENOENT', path);
    return node;
  }

  async #folder(path: string, options?: store.CallOptions): Promise<Folder> {
    const node = await this.#existing(path, options);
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
      if (this.online || hasCode(error, 'EINTR')) throw error;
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
    rememberAttributes(node, { mode, mtimeNs: 'now' });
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
    if (node.slot) this.#uploader.settle(node);
    else this.#uploader.retry(node);
  }
}

function cannotHold(path: string, what: string): StoreError {
  return new StoreError(
    'EPERM',
    `${path}: a WebDAV server cannot hold ${what}. Use a copy, or a local member.`,
  );
}
