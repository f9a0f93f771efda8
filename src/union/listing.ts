import { hasCode } from '../store/errors.js';
import { join } from '../store/paths.js';
import type { Attributes } from '../store/store.js';
import { isOutage, type Place } from './places.js';
import { branchesOf, type PointNode } from './point-tree.js';
import {
  type Folder,
  MOST_POSSIBLE_NAMES,
  REPOSITORY_MARKERS,
  type Resolver,
  standsAlone,
} from './resolver.js';
import type { VacatedNames } from './vacated.js';

/** For how many names to remember their holder, at about 50 bytes each. */
const NAMES_REMEMBERED = 200_000;

const MANY_HOLDERS = 8;
const MISSES_PER_LISTING = 2000;

/** Merges the listings of a folder's holders. */
export class Listing {
  /** Oldest first, each with the count of its names. */
  readonly #remembered = new Map<Folder, number>();
  #rememberedNames = 0;

  constructor(
    private readonly resolver: Resolver,
    private readonly vacated: VacatedNames,
  ) {}

  async of(path: string, folder: Folder): Promise<string[]> {
    const epoch = this.resolver.epoch;
    const listings = await listEach(folder);
    const [only] = listings;
    let names = only?.names ?? [];
    if (folder.holders.length > 1) {
      const listed = new Map<string, Place>();
      const repeated = folder.merged ? [...REPOSITORY_MARKERS] : [];
      for (const { place, names } of listings) {
        for (const name of names) {
          if (listed.has(name)) repeated.push(name);
          else listed.set(name, place);
        }
      }
      names = [...listed.keys()];
      for (const name of repeated) listed.delete(name);
      // From the first holder that may change unreported, nothing is sure.
      const unsure = folder.holders.findIndex(({ store, path }) => store.namesTtl(path) !== Infinity);
      const doubted = unsure < 0 ? [] : folder.holders.slice(unsure);
      if (doubted.length > 0)
        for (const [name, place] of listed) if (doubted.includes(place)) listed.delete(name);
      if (epoch === this.resolver.epoch) this.#remember(folder, listed);
    }
    if (!folder.merged && !folder.node) return names;

    const points = folder.node?.children;
    const shown: string[] = [];
    for (const name of names) {
      if (points?.has(name) || (folder.merged && REPOSITORY_MARKERS.has(name))) continue;
      const vacant = this.vacated.any && this.vacated.get(join(path, name));
      if (!vacant || (await this.#exists(folder, join(path, name)))) shown.push(name);
    }
    for (const [name, node] of points ?? []) {
      if (node.point?.unlisted && !isReal(name, node, listings)) continue;
      if (await this.#exists(folder, join(path, name))) shown.push(name);
    }
    return shown;
  }

  /** Asks each holder once, for the names that are known to be its alone. */
  async statMany(
    path: string,
    folder: Folder,
    names: readonly string[],
  ): Promise<(Attributes | undefined)[]> {
    const only = folder.holders.length === 1 ? folder.holders[0] : undefined;
    const indices = new Map<Place, number[]>();
    names.forEach((name, index) => {
      const place = only ?? folder.listed?.get(name);
      if (!place || place.branch.readOnly || folder.node?.children.has(name) || REPOSITORY_MARKERS.has(name))
        return;
      if (this.vacated.any && this.vacated.get(join(path, name))) return;
      if (!indices.get(place)?.push(index)) indices.set(place, [index]);
    });
    const found = new Array<Attributes | undefined>(names.length);
    for (const [place, its] of indices) {
      const answers = await place.store.statMany?.(
        place.path,
        its.map((index) => names[index]!),
      );
      answers?.forEach((attributes, nth) => (found[its[nth]!] = attributes));
    }
    return found;
  }

  /** To be called when no holder had a name. Where there are many, one listing soon costs less than asking each. */
  missed(folder: Folder): Promise<void> | undefined {
    const { holders, misses } = folder;
    if (holders.length < MANY_HOLDERS || folder.partlyRemote || misses >= MISSES_PER_LISTING)
      return undefined;
    folder.misses += holders.length;
    return folder.misses < MISSES_PER_LISTING ? undefined : this.#learnNames(folder);
  }

  async #learnNames(folder: Folder): Promise<void> {
    const epoch = this.resolver.epoch;
    const names = (await listEach(folder).catch(() => undefined))?.flatMap(({ names }) => names);
    if (epoch !== this.resolver.epoch) return void (folder.misses = 0);
    const watched = folder.holders.every(({ store, path }) => store.namesTtl(path) === Infinity);
    if (names && watched && names.length <= MOST_POSSIBLE_NAMES) folder.possible = new Set(names);
  }

  async #exists(folder: Folder, path: string): Promise<boolean> {
    const name = this.resolver.nameIn(folder, path);
    return standsAlone(name, undefined) || (await this.resolver.visible(name)) !== undefined;
  }

  #remember(folder: Folder, listed: Map<string, Place>): void {
    folder.listed = listed;
    this.#rememberedNames += listed.size - (this.#remembered.get(folder) ?? 0);
    this.#remembered.delete(folder);
    this.#remembered.set(folder, listed.size);
    for (const [oldest, count] of this.#remembered) {
      if (this.#rememberedNames <= NAMES_REMEMBERED) break;
      oldest.listed = undefined;
      this.#remembered.delete(oldest);
      this.#rememberedNames -= count;
    }
  }
}

interface MemberListing {
  place: Place;
  names: string[];
}

/** Whether a point only stands in for a name that its own member has there anyway. */
function isReal(name: string, node: PointNode, listings: readonly MemberListing[]): boolean {
  const stores = branchesOf(node.point).map(({ store }) => store);
  return listings.some(({ place, names }) => stores.includes(place.store) && names.includes(name));
}

async function listEach(folder: Folder): Promise<MemberListing[]> {
  const outages: unknown[] = [];
  const listings = await Promise.all(
    folder.holders.map(async (place) => {
      try {
        return [{ place, names: await place.store.list(place.path) }];
      } catch (error) {
        if (isOutage(place, error)) outages.push(error);
        else if (!hasCode(error, 'ENOENT', 'ENOTDIR')) throw error;
        return [];
      }
    }),
  );
  const answers = listings.flat();
  // An outage must not look like an empty folder.
  if (answers.length === 0 && outages.length > 0) throw outages[0];
  return answers;
}
