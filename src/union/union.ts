import { constants } from 'node:fs';
import { isFolder, opensForWriting, virtualAttributes } from '../store/attributes.js';
import { ChangeFeed } from '../store/changes.js';
import { ignoring, pathError } from '../store/errors.js';
import { log } from '../store/log.js';
import { nameOf, parentOf } from '../store/paths.js';
import type {
  AttributeChanges,
  Attributes,
  CallOptions,
  Change,
  CreateOptions,
  Handle,
  NewEntry,
  RenameOptions,
  Space,
  Store,
  Xattrs,
} from '../store/store.js';
import { NO_SPACE } from '../store/virtual.js';
import { Listing } from './listing.js';
import { changesAccess, dateOtherParts, mergedAttributes } from './merged-attributes.js';
import { Moves } from './moves.js';
import type { OwnFiles } from './own-files.js';
import { Placement, readOnlyError } from './placement.js';
import { type Copy, copiesAt, isOutage, type Place, samePlace } from './places.js';
import type { Branch, Points } from './points.js';
import { type Name, REPOSITORY_MARKERS, Resolver, standsAlone } from './resolver.js';
import { type Router, Routing } from './routing.js';
import { copyAcross } from './transfer.js';
import { VacatedNames } from './vacated.js';

export interface Explanation {
  /** The visible copy and then the hidden ones or, for a new name, where it would land. */
  copies: string[];
  exists: boolean;
  /** It shows because this namespace created it. */
  own: boolean;
  /** Why the router put it there, or would. */
  reason?: string;
}

/** Several stores as one, by the rules of docs/semantics.md. */
export class Union implements Store {
  /** Whether to report changes also below unlisted points that nobody has been to, which doubles the work. */
  reportsUnseen = false;
  readonly #changes = new ChangeFeed();
  readonly #vacated = new VacatedNames((path) => this.#onVacancyEnd(path));
  readonly #resolver: Resolver;
  readonly #placement: Placement;
  readonly #moves: Moves;
  readonly #listing: Listing;
  readonly #routing: Routing;
  readonly #copyingUp = new Map<string, Promise<void>>();
  #stopWatching: (() => void)[] = [];

  constructor({ own, router }: { own?: OwnFiles; router?: Router } = {}) {
    this.#resolver = new Resolver(this.#vacated, own);
    this.#placement = new Placement(this.#resolver, this.#vacated, own);
    this.#moves = new Moves(this.#resolver, this.#placement);
    this.#routing = new Routing(router, this.#resolver, this.#placement);
    this.#listing = new Listing(this.#resolver, this.#vacated);
  }

  setPoints(points: Points): void {
    const differing = this.#resolver.setPoints(points);
    const { tree } = this.#resolver;
    const report = (path: string, kind: Change['kind']): void => this.#report(path, kind);
    for (const stop of this.#stopWatching) stop();
    this.#stopWatching = tree
      .stores()
      .map((store) => store.watch((change) => tree.translate(store, change, this.reportsUnseen, report)));
    for (const path of differing) this.#changes.report(path, 'reset');
  }

  close(): void {
    for (const stop of this.#stopWatching) stop();
    this.#vacated.close();
  }

  async stat(path: string): Promise<Attributes | undefined> {
    const name = this.#resolver.knownName(path) ?? (await this.#resolver.name(path));
    if (!name) return undefined;
    const shown = await this.#resolver.visible(name);
    if (shown && isFolder(shown.attributes)) return await mergedAttributes(name, shown);
    const learning = shown ? undefined : name.parent && this.#listing.missed(name.parent);
    if (learning) await learning;
    if (name.node && standsAlone(name, shown)) {
      const ttl = name.holders.reduce(
        (least, { store, path }) => Math.min(least, store.namesTtl(path)),
        Infinity,
      );
      return virtualAttributes({ ino: name.node.ino, mode: constants.S_IFDIR | 0o755, ttl });
    }
    return shown?.branch.readOnly ? { ...shown.attributes, perPath: true } : shown?.attributes;
  }

  async statMany(path: string, names: readonly string[]): Promise<(Attributes | undefined)[]> {
    const folder = this.#resolver.knownFolder(path);
    return folder ? this.#listing.statMany(path, folder, names) : [];
  }

  async list(path: string): Promise<string[]> {
    const folder = await this.#resolver.folder(path);
    if (!folder) throw pathError((await this.stat(path)) ? 'ENOTDIR' : 'ENOENT', path);
    return this.#listing.of(path, folder);
  }

  open(path: string, flags: number, options?: CallOptions): Promise<Handle> {
    const name = opensForWriting(flags) ? undefined : this.#nameNow(path);
    const place = name && this.#resolver.certainHolder(name);
    return place ? place.store.open(place.path, flags, options) : this.#findAndOpen(path, flags, options);
  }

  async #findAndOpen(path: string, flags: number, options?: CallOptions): Promise<Handle> {
    const name = this.#nameNow(path) ?? (await this.#name(path));
    if (opensForWriting(flags)) this.#routing.pin(path);
    const place = await (opensForWriting(flags) ? this.#writable(name, options) : this.#shown(name));
    return place.store.open(place.path, flags, options);
  }

  async create(path: string, flags: number, mode: number, options?: CreateOptions): Promise<Handle> {
    const name = this.#nameNow(path) ?? (await this.#name(path));
    const ready = this.#placement.readyPlace(name);
    if (!ready) return this.#placeAndCreate(name, flags, mode, options);
    const handle = await ready.store.create(ready.path, flags, mode, options);
    this.#placement.arrived(name, ready);
    return handle;
  }

  async #placeAndCreate(name: Name, flags: number, mode: number, options?: CreateOptions): Promise<Handle> {
    const { path } = name;
    const { caller, reportLater } = options ?? {};
    const create = ({ store, path }: Place): Promise<Handle> => {
      const sharedFolder = options?.sharedFolder || name.holders.some((holder) => holder.store !== store);
      return store.create(path, flags, mode, { caller, sharedFolder, reportLater });
    };
    const choice = await this.#routing.choose(name);
    const handle = await this.#add(
      path,
      create,
      async () => choice?.place ?? this.#placement.destination(name),
    );
    return choice ? this.#routing.created(path, choice, handle) : handle;
  }

  make(path: string, what: NewEntry): Promise<void> {
    return this.#add(path, (place) => place.store.make(place.path, what));
  }

  async link(existing: string, path: string, options?: CallOptions): Promise<void> {
    const source = await this.#shown(await this.#name(existing));
    // The second name would be a way to write the protected file.
    if (source.branch.readOnly) throw readOnlyError(existing);
    const link = (place: Place): Promise<void> => source.store.link(source.path, place.path, options);
    await this.#add(path, link, async (name) => {
      const place = await this.#moves.inSameMember(source, name);
      if (!place) throw pathError('EXDEV', path);
      return place;
    });
  }

  async readLink(path: string): Promise<string> {
    const shown = await this.#shown(await this.#name(path));
    return shown.store.readLink(shown.path);
  }

  async remove(path: string, options?: CallOptions): Promise<void> {
    await this.#moves.remove(this.#nameNow(path) ?? (await this.#name(path)), options);
    this.#routing.forget(path);
  }

  async rename(from: string, to: string, options?: RenameOptions): Promise<void> {
    const saved = await this.#moves.rename(await this.#name(from), await this.#name(to), options);
    await this.#routing.renamed(from, to, saved);
  }

  async setAttributes(path: string, changes: AttributeChanges, options?: CallOptions): Promise<void> {
    const name = this.#nameNow(path) ?? (await this.#name(path));
    const shown = await this.#resolver.visible(name);
    const merged = shown && isFolder(shown.attributes) && name.holders.length > 1;
    if (!merged || !shown.branch.readOnly || changesAccess(shown.attributes, changes)) {
      const place = shown && !shown.branch.readOnly ? shown : await this.#writable(name, options);
      await place.store.setAttributes(place.path, changes, options);
    }
    if (merged && changes.mtimeNs !== undefined) await dateOtherParts(name, shown, changes.mtimeNs);
  }

  xattrs(path: string): Xattrs {
    const toRead = async (): Promise<Xattrs | undefined> => {
      const name = await this.#name(path);
      const shown = name.node ? await this.#resolver.visible(name) : await this.#shown(name);
      return shown?.store.xattrs(shown.path);
    };
    const toWrite = async (): Promise<Xattrs> => {
      const place = await this.#writable(await this.#name(path));
      return place.store.xattrs(place.path);
    };
    return {
      list: async () => (await toRead())?.list() ?? [],
      get: async (name) => (await toRead())?.get(name),
      set: async (name, value, flags) => (await toWrite()).set(name, value, flags),
      remove: async (name) => (await toWrite()).remove(name),
    };
  }

  async syncFolder(path: string): Promise<void> {
    const writable =
      (await this.#resolver.folder(path))?.holders.filter(({ branch }) => !branch.readOnly) ?? [];
    const absent = ignoring('ENOENT', 'ENOTDIR', 'EHOSTUNREACH');
    await Promise.all(writable.map(({ store, path }) => store.syncFolder(path).catch(absent)));
  }

  async space(): Promise<Space> {
    const { creator, places } = await this.#name('');
    return (await (creator ?? places[0])?.store.space().catch(ignoring('ENOENT'))) ?? NO_SPACE;
  }

  async locate(path: string): Promise<string[]> {
    return (await this.explain(path)).copies;
  }

  async explain(path: string): Promise<Explanation> {
    await this.#routing.moving(path);
    const name = await this.#resolver.name(path);
    if (!name) {
      const above = await this.explain(parentOf(path));
      if (above.exists) throw pathError('ENOTDIR', parentOf(path));
      return { ...above, copies: above.copies.map((folder) => `${folder}/${nameOf(path)}`) };
    }
    const shown = await this.#resolver.visible(name);
    const choice = shown ? undefined : await this.#routing.choose(name);
    const places = shown
      ? [shown, ...(await otherCopies(name, shown))]
      : [choice?.place ?? (await this.#placement.destination(name))];
    const copies = await Promise.all(places.map(({ store, path }) => store.locate(path)));
    return {
      copies: copies.flat(),
      exists: shown !== undefined,
      own: !!shown && this.#resolver.isOwn(shown),
      reason: shown ? this.#routing.reasonFor(path) : choice?.reason,
    };
  }

  /** Who holds a path now, in order, each with its path in that member as `root`. */
  async branchesAt(path: string): Promise<Branch[]> {
    const name = await this.#name(path);
    const folder = await this.#resolver.folder(path);
    const holders = folder ? await copiesAt(folder.holders) : [await this.#shown(name)];
    const places = holders.length === 0 && name.creator ? [name.creator] : holders;
    return places.map(({ branch, path: root }) => ({ ...branch, root }));
  }

  watch(listener: (change: Change) => void): () => void {
    return this.#changes.watch(listener);
  }

  namesTtl(path: string): number {
    return this.#resolver.namesTtl(path);
  }

  /** `#name`, when there is nothing to wait for. */
  #nameNow(path: string): Name | undefined {
    return this.#routing.moving(path) ? undefined : this.#resolver.knownName(path);
  }

  async #name(path: string): Promise<Name> {
    await this.#routing.moving(path);
    const name = await this.#resolver.name(path);
    if (!name) throw pathError((await this.stat(parentOf(path))) ? 'ENOTDIR' : 'ENOENT', parentOf(path));
    return name;
  }

  async #shown(name: Name): Promise<Copy> {
    const shown = await this.#resolver.visible(name);
    if (!shown) throw pathError(standsAlone(name, shown) ? 'EISDIR' : 'ENOENT', name.path);
    return shown;
  }

  /** Makes a new name, at the place that `choose` gives. */
  async #add<T>(
    path: string,
    make: (place: Place, name: Name) => Promise<T>,
    choose = (name: Name): Promise<Place> => this.#placement.destination(name),
  ): Promise<T> {
    const name = this.#nameNow(path) ?? (await this.#name(path));
    if (standsAlone(name, undefined) || (await this.#resolver.visible(name))) throw pathError('EEXIST', path);
    const place = await choose(name);
    await this.#placement.makeParents(name, place);
    const made = await make(place, name);
    this.#placement.arrived(name, place);
    return made;
  }

  /** Where a change to this name goes: where it lives or, for a protected file, to a copy in the create member. */
  async #writable(name: Name, options?: CallOptions): Promise<Place> {
    const shown = await this.#resolver.visible(name);
    if (shown && !shown.branch.readOnly) return shown;
    if (!shown && !standsAlone(name, shown)) throw pathError('ENOENT', name.path);
    const { creator, path } = name;
    if (!creator || isFolder(shown?.attributes)) throw readOnlyError(path);
    // A second writer shares the first one's copy.
    const copying = this.#copyingUp.get(path) ?? this.#copyUp(name, shown, creator, options);
    this.#copyingUp.set(path, copying);
    await copying.finally(() => this.#copyingUp.delete(path));
    return creator;
  }

  async #copyUp(name: Name, shown: Copy | undefined, creator: Place, options?: CallOptions): Promise<void> {
    await this.#placement.makeParents(name, creator);
    if (!shown) return creator.store.make(creator.path, { kind: 'folder', mode: 0o755 });
    // The create member may have a hidden copy, which is not ours to replace.
    if (await creator.store.stat(creator.path)) throw readOnlyError(name.path);
    await copyAcross(shown, creator, { caller: options?.caller, noReplace: true });
    this.#placement.arrived(name, creator);
  }

  #report(path: string, kind: Change['kind']): void {
    if (kind === 'changed' || kind === 'written') return this.#changes.report(path, kind);
    // A marker that comes or goes changes who holds the folder around it.
    const folder = REPOSITORY_MARKERS.has(nameOf(path)) ? parentOf(path) : undefined;
    this.#resolver.forget(folder ?? path);
    this.#changes.report(path, this.#placement.isScaffolding(path) ? 'changed' : kind);
    if (folder !== undefined) this.#changes.report(folder, 'reset');
  }

  /** A hidden copy may show now. */
  #onVacancyEnd(path: string): void {
    this.#resolver.forget(path);
    this.stat(path).then(
      (shown) => shown && this.#changes.report(path, 'created'),
      (error) => log(`cannot look up /${path}`, error),
    );
  }
}

async function otherCopies(name: Name, shown: Copy): Promise<Copy[]> {
  const copies: Copy[] = [];
  for (const place of name.holders.filter((other) => !samePlace(other, shown))) {
    try {
      copies.push(...(await copiesAt([place])));
    } catch (error) {
      if (!isOutage(place, error)) throw error;
    }
  }
  return copies;
}
