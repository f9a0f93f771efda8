// Remove and rename: the calls that may have to act on several members as one.
import { isFolder, permissionsOf } from '../store/attributes.js';
import { pathError, StoreError } from '../store/errors.js';
import { log } from '../store/log.js';
import { isWithin, nameOf } from '../store/paths.js';
import type { CallOptions, RenameOptions } from '../store/store.js';
import { type Placement, readOnlyError } from './placement.js';
import { type Copy, copiesAt, type Place, samePlace } from './places.js';
import { type Name, REPOSITORY_MARKERS, type Resolver } from './resolver.js';
import { moveAcross } from './transfer.js';

type Undo = () => Promise<void> | void;

export class Moves {
  constructor(
    private readonly resolver: Resolver,
    private readonly placement: Placement,
  ) {}

  async remove(name: Name, options?: CallOptions): Promise<void> {
    const only = this.resolver.onlyHolder(name);
    if (!only || only.branch.readOnly) return this.#removeCopies(name, options);
    // That member knows whether it has the name, and there is nothing to put back.
    const stay = this.placement.leaving(name, only);
    try {
      await only.store.remove(only.path, options);
    } catch (error) {
      stay();
      throw error;
    }
    await this.placement.left(name, only);
  }

  async #removeCopies(name: Name, options?: CallOptions): Promise<void> {
    const shown = await this.#movable(name);
    const copies = await this.#copiesOf(name, shown);
    if (copies.length > 1) await requireEmpty(name, copies);
    await allOrNone(async (onFailure) => {
      onFailure(this.placement.leaving(name, shown));
      for (const copy of copies) await removeCopy(copy, onFailure, options);
    });
    for (const copy of copies) await this.placement.left(name, copy);
  }

  /** Returns whether it was a save: onto a name that exists or was just vacated. */
  async rename(from: Name, to: Name, options?: RenameOptions): Promise<boolean> {
    const source = await this.#movable(from);
    const replaced = await this.resolver.visible(to);
    const folder = isFolder(source.attributes);
    if (replaced && options?.noReplace) throw pathError('EEXIST', to.path);
    if (replaced?.attributes.ino === source.attributes.ino) return true;
    if (to.node && (folder || isFolder(replaced?.attributes))) throw busyError(to.path);
    if (replaced && isFolder(replaced.attributes) !== folder)
      throw pathError(folder ? 'ENOTDIR' : 'EISDIR', to.path);
    const saved = replaced !== undefined || this.resolver.keptFor(to) !== undefined;
    if (folder) await this.#renameFolder(from, source, to, replaced, options);
    else await this.#renameFile(from, source, to, replaced, options);
    return saved;
  }

  /** The place for a second name of `source`, if its member has a part in that folder. */
  async inSameMember(source: Place, to: Name): Promise<Place | undefined> {
    const marker = to.parent?.merged && REPOSITORY_MARKERS.has(nameOf(to.path));
    const places = marker ? [await this.placement.destination(to)] : to.places;
    const creator = marker ? undefined : to.creator;
    const usable = (place: Place | undefined): boolean =>
      place?.store === source.store && !place.branch.readOnly;
    return places.find(({ branch }) => branch === source.branch) ?? [creator, ...places].find(usable);
  }

  async #renameFile(
    from: Name,
    source: Copy,
    to: Name,
    replaced: Copy | undefined,
    options?: RenameOptions,
  ): Promise<void> {
    if (source.branch.readOnly) throw readOnlyError(from.path);
    const writable = replaced && !replaced.branch.readOnly ? replaced : undefined;
    // Over a protected file, the new content becomes the create member's copy of it.
    const target = replaced
      ? (writable ?? to.creator)
      : (this.resolver.keptFor(to) ??
        (await this.inSameMember(source, to)) ??
        (await this.placement.destination(to)));
    if (!target || target.branch.readOnly) throw readOnlyError(to.path);
    if (!writable) await this.placement.makeParents(to, target);
    // A hidden copy in the create member must not be replaced.
    const guarded = writable || !replaced ? options : { caller: options?.caller, noReplace: true };
    await allOrNone(async (onFailure) => {
      onFailure(this.placement.leaving(from, source));
      if (source.store === target.store) await source.store.rename(source.path, target.path, guarded);
      else await moveAcross(source, target, guarded);
    });
    if (!writable) this.placement.arrived(to, target);
    await this.placement.left(from, source);
  }

  async #renameFolder(
    from: Name,
    source: Copy,
    to: Name,
    replaced: Copy | undefined,
    options?: RenameOptions,
  ): Promise<void> {
    if (isWithin(to.path, from.path)) throw pathError('EINVAL', to.path);
    const steps: { copy: Copy; target: Place }[] = [];
    for (const copy of await this.#copiesOf(from, source)) {
      const target = await this.inSameMember(copy, to);
      // mv answers EXDEV by copying.
      if (!target || steps.some((step) => samePlace(step.target, target))) throw pathError('EXDEV', to.path);
      steps.push({ copy, target });
    }
    const inTheWay = replaced ? await this.#copiesOf(to, replaced) : [];
    await requireEmpty(to, inTheWay);
    // Without this, a folder of that name that is vacated but not gone would merge with the one that arrives.
    if (!replaced && (await copiesAt(to.holders)).some(({ attributes }) => isFolder(attributes))) {
      throw pathError('ENOTEMPTY', to.path);
    }
    await allOrNone(async (onFailure) => {
      onFailure(this.placement.leaving(from, source));
      const replacedInPlace = (copy: Copy): boolean =>
        steps.length === 1 && samePlace(copy, steps[0]!.target);
      for (const copy of inTheWay) if (!replacedInPlace(copy)) await removeCopy(copy, onFailure, options);
      for (const { copy, target } of steps) {
        await this.placement.makeParents(to, target);
        await copy.store.rename(copy.path, target.path, options);
        onFailure(() => copy.store.rename(target.path, copy.path));
      }
    });
    for (const { copy, target } of steps) {
      this.placement.folderMoved(from, copy, to, target);
      if (samePlace(copy, source)) this.placement.arrived(to, target);
      await this.placement.left(from, copy);
    }
  }

  async #movable(name: Name): Promise<Copy> {
    const shown = await this.resolver.visible(name);
    if (name.node && (shown || !name.node.point?.optional)) throw busyError(name.path);
    if (!shown) throw pathError('ENOENT', name.path);
    return shown;
  }

  /** What has to move for the name to: the visible file, or every member's part of a merged folder. */
  async #copiesOf(name: Name, shown: Copy): Promise<Copy[]> {
    const folder =
      isFolder(shown.attributes) && name.holders.length > 1 && (await this.resolver.folder(name.path));
    const copies = folder
      ? (await copiesAt(folder.holders)).filter((copy) => isFolder(copy.attributes))
      : [shown];
    if (copies.some(({ branch }) => branch.readOnly)) throw readOnlyError(name.path);
    return copies;
  }
}

async function removeCopy(copy: Copy, onFailure: (undo: Undo) => void, options?: CallOptions): Promise<void> {
  await copy.store.remove(copy.path, options);
  // Only empty folders are removed ahead of another step.
  onFailure(() => copy.store.make(copy.path, { kind: 'folder', mode: permissionsOf(copy.attributes) }));
}

async function requireEmpty(name: Name, folders: readonly Place[]): Promise<void> {
  const listings = await Promise.all(folders.map(({ store, path }) => store.list(path)));
  if (listings.some((names) => names.length > 0)) throw pathError('ENOTEMPTY', name.path);
}

async function allOrNone(steps: (onFailure: (undo: Undo) => void) => Promise<void>): Promise<void> {
  const undos: Undo[] = [];
  try {
    await steps((undo) => undos.unshift(undo));
  } catch (error) {
    for (const undo of undos)
      await Promise.resolve(undo()).catch((cause) => log('cannot undo a step', cause));
    throw error;
  }
}

function busyError(path: string): StoreError {
  return new StoreError('EBUSY', `/${path} is a mount point, or holds one. Use beadfs unmount.`);
}
