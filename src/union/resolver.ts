// Which member answers for a path. Every call of the union comes through here.
import { isFolder } from '../store/attributes.js';
import { PathMap } from '../store/path-map.js';
import { join, nameOf, parentOf } from '../store/paths.js';
import type { Attributes } from '../store/store.js';
import type { OwnFiles } from './own-files.js';
import { below, type Copy, copyAt, isOutage, type Place, rootOf, samePlace } from './places.js';
import { type PointNode, PointTree } from './point-tree.js';
import { BENEATH, type Points } from './points.js';
import type { VacatedNames } from './vacated.js';

export const REPOSITORY_MARKERS: ReadonlySet<string> = new Set(['.git', '.hg', '.svn', '.jj']);

/** The places that stand behind one path, before any member is asked. */
export interface Route {
  /** Every place, held or not, in search order. */
  readonly places: readonly Place[];
  /** Those worth asking. For a resolved folder: those that hold it, and remote ones that may. */
  readonly holders: readonly Place[];
  /** Where the create bit points. */
  readonly creator: Place | undefined;
  readonly node: PointNode | undefined;
  readonly builtIn: boolean;
}

export interface Folder extends Route {
  /** Other members' files may show in or below it, so it must not look like a repository. */
  readonly merged: boolean;
  readonly partlyRemote: boolean;
  readonly expires: number;
  /** The names that just one holder had at the last listing, and still has. It spares a miss in all the others. */
  listed?: Map<string, Place>;
  /** How often a holder has been asked in vain. */
  misses: number;
  /** Once misses have grown costly: every name that a holder has, and maybe more. */
  possible?: Set<string>;
}

export interface Name extends Route {
  readonly path: string;
  /** Undefined at the root. */
  readonly parent: Folder | undefined;
}

export const MOST_POSSIBLE_NAMES = 10_000;

const NOTHING: Route = { places: [], holders: [], creator: undefined, node: undefined, builtIn: false };

export class Resolver {
  tree = new PointTree(new Map());
  readonly #folders = new PathMap<Folder>();
  /** Counts changes of names, to tell when one fell between a question and its answer. */
  epoch = 0;

  constructor(
    private readonly vacated: VacatedNames,
    private readonly own: OwnFiles | undefined,
  ) {}

  /** Returns the paths that may look different now. */
  setPoints(points: Points): string[] {
    const earlier = this.tree;
    this.tree = new PointTree(points, earlier);
    this.forget('');
    return this.tree.differencesFrom(earlier);
  }

  /** To be called when something came or went at `path`. */
  forget(path: string): void {
    this.epoch++;
    this.#folders.deleteTree(path);
    const parent = this.#folders.get(parentOf(path));
    parent?.listed?.delete(nameOf(path));
    if (parent?.possible && parent.possible.add(nameOf(path)).size > MOST_POSSIBLE_NAMES)
      parent.possible = undefined;
  }

  knownFolder(path: string): Folder | undefined {
    const folder = this.#folders.get(path);
    return folder && (folder.expires === Infinity || folder.expires > performance.now()) ? folder : undefined;
  }

  namesTtl(path: string): number {
    const folder = this.knownFolder(path);
    const expires = folder?.expires ?? Infinity;
    let ttl = expires === Infinity ? Infinity : expires - performance.now();
    for (const place of folder?.holders ?? this.tree.placesAt(path))
      ttl = Math.min(ttl, place.store.namesTtl(place.path));
    return ttl;
  }

  /** `name`, when that needs no waiting. */
  knownName(path: string): Name | undefined {
    const parent = path === '' ? undefined : this.knownFolder(parentOf(path));
    return parent && this.nameIn(parent, path);
  }

  /** Undefined when the parent is no folder. */
  async name(path: string): Promise<Name | undefined> {
    const known = this.knownName(path);
    if (known) return known;
    if (path === '') return { ...throughPoint(NOTHING, this.tree.root), path, parent: undefined };
    const parent = await this.folder(parentOf(path));
    return parent && this.nameIn(parent, path);
  }

  nameIn(parent: Folder, path: string): Name {
    const name = nameOf(path);
    const node = parent.node?.children.get(name);
    const route = new Child(parent, path, name, node);
    return node ? { ...throughPoint(route, node), path, parent } : route;
  }

  /** The copy that shows. An outage counts as a miss as long as another member answers. */
  async visible(name: Name): Promise<Copy | undefined> {
    let outages = 0;
    let ttl = Infinity;
    const places = this.#searchOrder(name);
    for (const place of places) {
      let attributes: Attributes | undefined;
      try {
        attributes = await place.store.stat(place.path);
      } catch (error) {
        if (!isOutage(place, error) || (++outages === places.length && !name.node)) throw error;
      }
      if (attributes) return copyAt(place, ttl < attributes.ttl ? { ...attributes, ttl } : attributes);
      // The answer lasts only as long as the misses before it do.
      ttl = Math.min(ttl, place.store.namesTtl(parentOf(place.path)));
    }
    return undefined;
  }

  /** Undefined when `path` shows no folder. */
  async folder(path: string): Promise<Folder | undefined> {
    const known = this.knownFolder(path);
    if (known) return known;
    const epoch = this.epoch;
    const name = await this.name(path);
    const folder = name && (await this.#resolveFolder(name));
    if (folder && epoch === this.epoch) this.#folders.set(path, folder);
    return folder;
  }

  isOwn(place: Place): boolean {
    return this.own?.has(place.branch.member, place.path) === true;
  }

  /** The place that a vacated name is kept for. */
  keptFor(name: Name): Place | undefined {
    const vacancy = this.vacated.any ? this.vacated.get(name.path) : undefined;
    return vacancy && name.places.find((place) => samePlace(place, vacancy.place));
  }

  /** The place that shows the name if any does, when that is known without asking. */
  certainHolder(name: Name): Place | undefined {
    const places = this.#searchOrder(name);
    return places.length === 1 ? places[0] : undefined;
  }

  /** The place that has the name if any does, when it is known without asking that no other has a copy. */
  onlyHolder(name: Name): Place | undefined {
    if (!(name instanceof Child) || name.parent.partlyRemote || this.keptFor(name)) return undefined;
    return name.soleHolder() ?? (name.holders.length === 1 ? name.holders[0] : undefined);
  }

  #searchOrder(name: Name): readonly Place[] {
    const kept = this.keptFor(name);
    if (kept) return [kept];
    if (name instanceof Child && name.isAbsent) return [];
    const sole = name instanceof Child ? name.soleHolder() : undefined;
    if (sole) return [sole];
    const { holders } = name;
    const own = holders.length > 1 ? holders.filter((place) => this.isOwn(place)) : [];
    return own.length === 0 ? holders : [...own, ...holders.filter((place) => !own.includes(place))];
  }

  async #resolveFolder(name: Name): Promise<Folder | undefined> {
    const { node, builtIn } = name;
    const shown = await this.visible(name);
    if (!isFolder(shown?.attributes) && !standsAlone(name, shown)) return undefined;
    const holdsUserPoints = node?.holdsUserPoints === true;
    const shared = name.places.length > 1;
    let ttl = shown?.attributes.ttl ?? Infinity;
    let route: Route = name;
    let merged = shared || holdsUserPoints;

    if (shown && shared && !node?.point && (await isRepository(shown))) {
      route = {
        places: [shown],
        holders: [shown],
        creator: shown.branch.readOnly ? undefined : shown,
        node,
        builtIn,
      };
      merged = holdsUserPoints;
    }
    const kept = this.keptFor(name);
    const holders: Place[] = [];
    for (const place of kept ? [kept] : route.holders) {
      const isShown = shown !== undefined && samePlace(place, shown);
      if (isShown || place.branch.remote || isFolder(await place.store.stat(place.path))) holders.push(place);
      if (isShown || !place.branch.remote) ttl = Math.min(ttl, place.store.namesTtl(place.path));
    }
    const expires = Math.min(performance.now() + ttl, name.parent?.expires ?? Infinity);
    const partlyRemote = holders.some(({ branch }) => branch.remote);
    const { places, creator } = route;
    return {
      places,
      holders,
      creator,
      node,
      builtIn,
      merged,
      partlyRemote,
      expires,
      listed: undefined,
      misses: 0,
      possible: undefined,
    };
  }
}

/** Whether the table alone makes this path a folder, when members show none there. */
export function standsAlone({ node }: Name, shown: Copy | undefined): boolean {
  if (!node) return false;
  return node.point ? !shown && !node.point.optional : true;
}

async function isRepository(folder: Place): Promise<boolean> {
  try {
    for (const marker of REPOSITORY_MARKERS)
      if (await folder.store.stat(join(folder.path, marker))) return true;
  } catch (error) {
    if (!isOutage(folder, error)) throw error;
  }
  return false;
}

/** A name in a folder. Most lookups need little of it, so each part is worked out on demand. */
class Child implements Name {
  #holders: readonly Place[] | undefined;

  constructor(
    readonly parent: Folder,
    readonly path: string,
    private readonly name: string,
    readonly node: PointNode | undefined,
  ) {}

  get isAbsent(): boolean {
    return this.parent.possible?.has(this.name) === false;
  }

  soleHolder(): Place | undefined {
    const folder = this.parent.listed?.get(this.name);
    return folder && below(folder, this.name);
  }

  get holders(): readonly Place[] {
    const { holders, merged } = this.parent;
    const hidden = merged && REPOSITORY_MARKERS.has(this.name);
    return (this.#holders ??= hidden ? [] : holders.map((place) => below(place, this.name)));
  }
  get places(): readonly Place[] {
    return this.parent.places.map((place) => below(place, this.name));
  }
  get creator(): Place | undefined {
    return this.parent.creator && below(this.parent.creator, this.name);
  }
  get builtIn(): boolean {
    return this.parent.builtIn;
  }
}

function throughPoint(beneath: Route, node: PointNode): Route {
  const { builtIn, point } = node;
  node.unseen = false;
  const branches = point?.branches ?? [BENEATH];
  const expand = (inherited: readonly Place[]): Place[] =>
    branches
      .flatMap((branch) => (branch === BENEATH ? inherited : [rootOf(branch)]))
      .filter((place, index, all) => all.findIndex((other) => samePlace(place, other)) === index);
  const creating = branches.find((branch) => branch !== BENEATH && branch.create && !branch.readOnly);
  const inherited = branches.includes(BENEATH) ? beneath.creator : undefined;
  const creator = creating && creating !== BENEATH ? rootOf(creating) : inherited;
  return { places: expand(beneath.places), holders: expand(beneath.holders), creator, node, builtIn };
}
