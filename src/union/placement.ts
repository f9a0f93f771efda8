// Where new names land, and what the union remembers of names that come and go.
import { isFolder, permissionsOf } from '../store/attributes.js';
import { hasCode, ignoring, pathError, StoreError } from '../store/errors.js';
import { isWithin, nameOf, parentOf } from '../store/paths.js';
import type { Store } from '../store/store.js';
import type { OwnFiles } from './own-files.js';
import { below, copiesAt, isOutage, type Place, samePlace } from './places.js';
import { type Folder, type Name, REPOSITORY_MARKERS, type Resolver } from './resolver.js';
import type { VacatedNames } from './vacated.js';

export class Placement {
  /** Folders that a member gained only to hold a new name. */
  readonly #scaffolding = new WeakMap<Store, Set<string>>();
  /** The names for which some are being made or removed. */
  readonly #scaffoldingFor = new Set<Name>();

  constructor(
    private readonly resolver: Resolver,
    private readonly vacated: VacatedNames,
    private readonly own: OwnFiles | undefined,
  ) {}

  /** The common case, with nothing to ask or prepare: only the create member has the folder, so it tells if the name is taken. */
  readyPlace(name: Name): Place | undefined {
    const { parent, holders } = name;
    const only = holders.length === 1 && !name.node ? holders[0]! : undefined;
    if (!only || only.branch.remote || only.branch !== parent?.creator?.branch) return undefined;
    return this.resolver.keptFor(name) ? undefined : only;
  }

  /** Where a name that does not exist would be made. */
  async destination(name: Name): Promise<Place> {
    const { parent, path, creator } = name;
    if (parent?.merged && REPOSITORY_MARKERS.has(nameOf(path))) return this.#newRepository(parent, path);
    const kept = this.resolver.keptFor(name);
    const place = kept && !kept.branch.readOnly ? kept : creator;
    if (place) return place;
    const atPoint = !parent || parent.node?.point !== undefined || name.node?.point !== undefined;
    const writable = (atPoint ? [] : parent.holders).filter(({ branch }) => !branch.readOnly);
    const first = await firstFolderOf(writable);
    if (first) return below(first, nameOf(path));
    if (name.places.length > 0 && name.places.every(({ branch }) => branch.readOnly))
      throw readOnlyError(path);
    throw new StoreError(
      'EACCES',
      `No member takes new files at /${parentOf(path)}. Mount one there with -c.`,
    );
  }

  /** Makes the folders that `place` lacks above it, as private as the ones that the union shows. */
  async makeParents(name: Name, place: Place): Promise<void> {
    const folder = parentOf(place.path);
    const held = name.parent?.holders.some(
      (h) => !h.branch.remote && samePlace(h, { ...place, path: folder }),
    );
    if (!held) await this.#scaffold(name, () => this.#makeFolder(place.store, folder, parentOf(name.path)));
  }

  /** To be called once `place` has gained the name. */
  arrived(name: Name, place: Place): void {
    const vacancy = this.vacated.any ? this.vacated.get(name.path) : undefined;
    const returned = vacancy && samePlace(vacancy.place, place);
    if (vacancy) this.vacated.delete(name.path);
    if (!name.builtIn && (!returned || vacancy.wasOwn)) this.own?.add(place.branch.member, place.path);
  }

  /** To be called before `place` loses the name, so that nobody glimpses a hidden copy. Returns the way to undo it. */
  leaving(name: Name, place: Place): () => void {
    // Where the create member is the only one, nothing can show instead and the name comes back there anyway.
    const alone = name.parent?.places.length === 1 && name.parent.creator !== undefined;
    if (!alone) this.vacated.add(name.path, place, this.resolver.isOwn(place));
    return () => this.vacated.delete(name.path);
  }

  /** To be called once `place` has lost the name. */
  left(name: Name, place: Place): Promise<void> | undefined {
    this.own?.remove(place.branch.member, place.path);
    const scaffolding = this.#scaffolding.get(place.store);
    scaffolding?.delete(place.path);
    return scaffolding?.has(parentOf(place.path)) ? this.#dismantle(name, place, scaffolding) : undefined;
  }

  async #dismantle(name: Name, place: Place, scaffolding: Set<string>): Promise<void> {
    if (!name.parent) return;
    let folder = parentOf(place.path);
    // The folder must not vanish from the union along with its scaffolding.
    const others = name.parent.holders.filter((other) => !samePlace(other, { ...place, path: folder }));
    if (!(await firstFolderOf(others))) return;
    await this.#scaffold(name, async () => {
      try {
        for (; scaffolding.has(folder); folder = parentOf(folder)) {
          await place.store.remove(folder);
          scaffolding.delete(folder);
        }
      } catch (error) {
        if (!hasCode(error, 'ENOTEMPTY')) scaffolding.delete(folder);
      }
    });
  }

  /** Whether a folder that comes or goes at this path just now is scaffolding, and so changes no name. */
  isScaffolding(path: string): boolean {
    for (const name of this.#scaffoldingFor) if (name.path !== path && isWithin(name.path, path)) return true;
    return false;
  }

  async #scaffold(name: Name, change: () => Promise<void>): Promise<void> {
    this.#scaffoldingFor.add(name);
    await change().finally(() => this.#scaffoldingFor.delete(name));
  }

  /** Takes what is remembered of the names below a folder along with it. */
  folderMoved(from: Name, source: Place, to: Name, target: Place): void {
    this.own?.move(source.branch.member, source.path, target.path);
    this.vacated.moveBelow(from.path, source, to.path, target);
    this.resolver.forget(to.path);
  }

  /** A folder that one member alone holds may become its repository. */
  async #newRepository(parent: Folder, path: string): Promise<Place> {
    const holders = (await copiesAt(parent.holders)).filter(({ attributes }) => isFolder(attributes));
    const [only] = holders;
    if (!only || holders.length > 1 || parent.node) {
      const cause = `/${parentOf(path)} shows several members, so it cannot hold ${nameOf(path)}.`;
      throw new StoreError('EPERM', `${cause} Work under .beadfs/beads/<name>/ instead.`);
    }
    if (only.branch.readOnly) throw readOnlyError(path);
    return below(only, nameOf(path));
  }

  async #makeFolder(store: Store, folder: string, shownAt: string): Promise<void> {
    const found = await store.stat(folder);
    // If the member's root is gone, the call that follows says so best.
    if (isFolder(found) || folder === '') return;
    if (found) throw pathError('ENOTDIR', folder);
    await this.#makeFolder(store, parentOf(folder), parentOf(shownAt));
    const name = await this.resolver.name(shownAt);
    const shown = name && (await this.resolver.visible(name));
    const mode = shown && isFolder(shown.attributes) ? permissionsOf(shown.attributes) | 0o700 : 0o755;
    await store.make(folder, { kind: 'folder', mode }).catch(ignoring('EEXIST'));
    this.#scaffolding.set(store, (this.#scaffolding.get(store) ?? new Set<string>()).add(folder));
  }
}

async function firstFolderOf(places: readonly Place[]): Promise<Place | undefined> {
  for (const place of places) {
    try {
      if (isFolder(await place.store.stat(place.path))) return place;
    } catch (error) {
      if (!isOutage(place, error)) throw error;
    }
  }
  return undefined;
}

export function readOnlyError(path: string): StoreError {
  return new StoreError('EROFS', `/${path} belongs to a member that is mounted with -r.`);
}
