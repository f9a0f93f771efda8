// Keeps the tree within 5 s of the server, by asking when someone looks.
import { hasCode, pathError, StoreError } from '../../store/errors.js';
import { isOurTemporary } from '../../store/files.js';
import { pacer } from '../../store/pacing.js';
import { join } from '../../store/paths.js';
import type { CallOptions } from '../../store/store.js';
import { GUARD_NAME } from '../dav/guards.js';
import type { Listing } from '../dav/hrefs.js';
import type { Resource } from '../dav/multistatus.js';
import type { DavServer } from '../dav/server.js';
import { combined, sameVersion } from '../dav/versions.js';
import { ignore, interruptible } from '../waiting.js';
import { File, Folder, LONGEST_NAME_BYTES, type Node } from './nodes.js';
import type { Tree } from './tree.js';

/** Under the promised 5 s by the time that an answer takes to reach a program. */
export const FRESH_MS = 4800;
/** A listing that took seconds to come must still be usable when it does. */
const SHORTEST_USE_MS = 2000;
/** A listing in use is renewed this long before it lapses, so that nobody waits for it. */
const RENEW_MS = 1000;
/** How long what is cached stands in for a listing that the server failed to give. */
const STAND_IN_MS = 1000;
/** In a folder this large, one name is asked for by itself. */
const LARGE_FOLDER = 1000;
/** More names than this at a time are the start of many, which the listing serves better. */
const MOST_LOOKS = 8;

export class Listings {
  /** Hears of each folder for which a caller has to wait. */
  onMiss?: (folder: Folder) => void;
  /** While a server pushes its changes: since when, and when it last showed that it still does. */
  feed?: { since: number; heardAt: number };
  /** Until when single names are fresh, in folders whose listing is not. */
  readonly #looked = new WeakMap<Folder, Map<string, number>>();

  constructor(
    private readonly tree: Tree,
    private readonly server: DavServer,
  ) {}

  /** For how much longer what is known of a folder's children may be believed. */
  ttl(folder: Folder): number {
    if (!folder.onServer || this.server.link.outage) return STAND_IN_MS;
    return Math.max(this.#freshUntil(folder) - performance.now(), 0);
  }

  /** The same for a node's attributes. */
  ttlOf(node: Node): number {
    return this.ttl(node.parent ?? this.tree.root);
  }

  isFresh(folder: Folder): boolean {
    return !folder.onServer || this.#freshUntil(folder) > performance.now();
  }

  /** Whether changes to the folder come without asking. */
  isWatched(folder: Folder): boolean {
    return this.feed !== undefined && folder.watchedAt > this.feed.since;
  }

  /** The next look asks the server. */
  expire(folder: Folder): void {
    folder.freshUntil = folder.watchedAt = -Infinity;
  }

  /** The node at a path, by a fresh listing of the deepest folder that is known on the way. */
  async find(path: string, options?: CallOptions): Promise<Node | undefined> {
    for (let asked: Folder | undefined; ;) {
      const { node, missing } = this.tree.walk(path);
      const folder = missing !== undefined && node instanceof Folder ? node : node.parent;
      const isOwn = node instanceof File && node.hasOwnContent;
      if (!folder || folder === asked || isOwn || this.#isFreshInUse(folder))
        return missing === undefined ? node : undefined;
      asked = folder;
      await this.#freshenName(folder, missing ?? node.name, options);
    }
  }

  /** Makes a folder's children fresh or, while the server cannot tell, leaves them as they are cached. */
  async freshen(folder: Folder, options?: CallOptions): Promise<void> {
    if (this.#isFreshInUse(folder)) return;
    const listing = this.refresh(folder);
    this.onMiss?.(folder);
    await this.#orCached(folder, listing, options);
  }

  /** Lists a folder, or joins the listing that is under way. */
  refresh(folder: Folder): Promise<void> {
    return (folder.listing ??= this.#list(folder).finally(() => (folder.listing = undefined)));
  }

  /** Lists a folder by a request that starts after this call. */
  async refreshNow(folder: Folder): Promise<void> {
    await folder.listing?.catch(ignore);
    await this.refresh(folder);
  }

  async refreshName(folder: Folder, name: string): Promise<void> {
    if (!folder.onServer || !name.isWellFormed()) return;
    const startedAt = performance.now();
    const found = await this.tree.atServerPath(folder, (path) => this.server.look(join(path, name)));
    const child = this.tree.childrenOf(folder).get(name);
    // One 404 is not enough to drop a name: some servers replace a file by removing it first.
    if (!found && child?.inPlace) return this.refreshNow(folder);
    // Nor may a listing that is older than this answer undo it.
    if (!this.#merge(folder, name, found, startedAt)) return;
    folder.changedAt.set(name, startedAt);
    // The first listing of a folder reports nothing, but this name was asked about.
    if (!folder.listed && !child) this.tree.changes.report(join(folder.path, name), 'created');
  }

  /** Asks the server now about a folder's children or one other name; for an unknown folder, about the way to it. */
  async refreshPath(path: string): Promise<void> {
    for (;;) {
      const { node, missing } = this.tree.walk(path);
      if (node instanceof File) return node.parent && this.refreshName(node.parent, node.name);
      if (missing === undefined) return this.refreshNow(node);
      await this.refreshName(node, missing);
      if (!(node.children.get(missing) instanceof Folder)) return;
    }
  }

  async #freshenName(folder: Folder, name: string, options?: CallOptions): Promise<void> {
    if (folder.children.size <= LARGE_FOLDER) return this.freshen(folder, options);
    const now = performance.now();
    const looked = new Map([...(this.#looked.get(folder) ?? [])].filter(([, until]) => until > now));
    if (looked.has(name)) return;
    if (looked.size >= MOST_LOOKS) return this.freshen(folder, options);
    await this.#orCached(folder, this.refreshName(folder, name), options);
    this.#looked.set(folder, looked.set(name, now + FRESH_MS));
  }

  #freshUntil(folder: Folder): number {
    return this.feed && this.isWatched(folder) ? this.feed.heardAt + FRESH_MS : folder.freshUntil;
  }

  #isFreshInUse(folder: Folder): boolean {
    if (!this.isFresh(folder)) return false;
    const isLapsing = folder.onServer && this.#freshUntil(folder) - performance.now() < RENEW_MS;
    if (isLapsing && !folder.listing && !this.server.link.outage) this.refresh(folder).catch(ignore);
    return true;
  }

  async #orCached(folder: Folder, asking: Promise<void>, options?: CallOptions): Promise<void> {
    try {
      await (this.server.link.outage ? asking : interruptible(asking, options));
    } catch (error) {
      const isOutage = this.server.link.outage !== undefined || hasCode(error, 'EHOSTUNREACH');
      if (!folder.listed || hasCode(error, 'EINTR') || !(isOutage || hasServerFailed(error))) throw error;
    }
  }

  async #list(folder: Folder): Promise<void> {
    if (!folder.onServer) return;
    const startedAt = (folder.askedAt = performance.now());
    let listing: Listing;
    try {
      listing = await this.tree.atServerPath(folder, (path) => this.#listAt(path, folder));
    } catch (error) {
      if (!hasCode(error, 'ENOENT')) throw error;
      return this.#checkGone(folder);
    }
    const pace = pacer();
    const children = this.tree.childrenOf(folder);
    // In name order, which is how most programs go through a folder, and so how it is fetched ahead.
    const names = [...listing.children.keys()].sort();
    for (const name of children.keys()) if (!listing.children.has(name)) names.push(name);
    let changed = false;
    folder.watchedAt = listing.watched ? startedAt : -Infinity;
    for (const name of names) {
      const pause = pace();
      if (pause) await pause;
      if (!folder.onServer) return;
      changed = this.#merge(folder, name, listing.children.get(name), startedAt) || changed;
    }
    for (const [name, at] of folder.changedAt) if (at < startedAt - FRESH_MS) folder.changedAt.delete(name);
    if (changed && folder.listed && folder.remembered) folder.remembered.mtimeNs = undefined;
    if (changed || !folder.listed) this.tree.save(folder);
    if (listing.self) folder.version = listing.self.version;
    folder.listed = true;
    folder.freshUntil = Math.max(startedAt + FRESH_MS, performance.now() + SHORTEST_USE_MS);
  }

  /**
   * Names that we know of and that a listing may have missed are asked for one by one: dot files where the server
   * lists none, and any while a daemon is replacing files there, since a MOVE can leave the name empty for an instant.
   */
  async #listAt(path: string, folder: Folder): Promise<Listing> {
    const listing = await this.server.list(path);
    const isGuarded = listing.children.has(GUARD_NAME);
    if (this.server.quirks.listsDotFiles && !isGuarded) return listing;
    const known = [...this.tree.childrenOf(folder).values()];
    const missing = known.filter(({ name, inPlace }) => inPlace && !listing.children.has(name));
    const unlisted = isGuarded
      ? missing.slice(0, this.server.link.width)
      : missing.filter(({ name }) => name.startsWith('.'));
    const lookFor = async ({ name }: Node): Promise<void> => {
      const found = await this.server.look(join(path, name));
      if (found) listing.children.set(name, found);
    };
    await Promise.all(unlisted.map(lookFor));
    return listing;
  }

  /** Only its parent's listing can say that a folder is gone; a bare 404 may be a server that is not ready. */
  async #checkGone(folder: Folder): Promise<void> {
    const { slot } = folder;
    if (!slot) {
      if (!folder.isRoot) return;
      await this.server.link.test();
      throw this.server.link.outage ?? pathError('EIO', this.server.client.source);
    }
    await this.refreshNow(slot.folder);
    if (folder.slot !== slot) return;
    // It was renamed here, and the uploader will find out what became of it.
    if (!folder.inPlace) throw pathError('EHOSTUNREACH', folder.path);
    throw new StoreError(
      'EIO',
      `The server lists ${folder.path} but will not open it. Check its permissions there.`,
    );
  }

  /** Takes in what the server had at one name at `seenAt`. Returns whether anything changed. */
  #merge(folder: Folder, name: string, seen: Resource | undefined, seenAt: number): boolean {
    const isOutdated = (folder.changedAt.get(name) ?? -Infinity) > seenAt;
    const node = folder.children.get(name);
    // What is being changed here meets the server's version when it is sent.
    const isChanging = node && (node.isUnsent || (node instanceof File && node.opened?.hasWriters));
    if (isOutdated || isChanging || folder.displaced.has(name) || folder.arriving.has(name)) {
      // What we pass over now will not be pushed again.
      folder.watchedAt = -Infinity;
      return false;
    }
    if (node && seen && seen.folder === node instanceof Folder) return this.#update(node, seen);
    if (node) this.tree.lose(node);
    if (
      !seen ||
      folder.children.has(name) ||
      isOurTemporary(name) ||
      Buffer.byteLength(name) > LONGEST_NAME_BYTES
    )
      return node !== undefined;
    const found = this.tree.discover({ folder, name }, seen.folder, seen.version);
    if (folder.listed) this.tree.report(found, 'created');
    return true;
  }

  #update(node: Node, { version }: Resource): boolean {
    if (node instanceof Folder) {
      node.version = version;
    } else if (!sameVersion(node.version, version)) {
      this.tree.replaceVersion(node, version);
      return true;
    } else if (node.version.sentMs !== undefined) {
      node.version = combined(node.version, version);
      this.tree.save(node);
    }
    return false;
  }
}

function hasServerFailed(error: unknown): boolean {
  return ((error as { status?: number }).status ?? 0) >= 500;
}
