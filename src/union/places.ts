import { hasCode } from '../store/errors.js';
import { join } from '../store/paths.js';
import type { Attributes, Store } from '../store/store.js';
import type { Branch } from './points.js';

/** A path of the union as one of its members sees it. Nothing need be there. */
export interface Place {
  readonly branch: Branch;
  readonly store: Store;
  readonly path: string;
}

/** A place with what is there. */
export interface Copy extends Place {
  readonly attributes: Attributes;
}

export function rootOf(branch: Branch): Place {
  return { branch, store: branch.store, path: branch.root };
}

export function below({ branch, store, path }: Place, name: string): Place {
  return { branch, store, path: join(path, name) };
}

export function copyAt({ branch, store, path }: Place, attributes: Attributes): Copy {
  return { branch, store, path, attributes };
}

export function samePlace(a: Pick<Place, 'store' | 'path'>, b: Pick<Place, 'store' | 'path'>): boolean {
  return a.store === b.store && a.path === b.path;
}

/** A server that is down or refuses us must not take the other members of a folder with it. */
export function isOutage(place: Place, error: unknown): boolean {
  return place.branch.remote && hasCode(error, 'EHOSTUNREACH', 'EACCES');
}

/** What is at each place, in order. It fails if any member cannot say. */
export async function copiesAt(places: readonly Place[]): Promise<Copy[]> {
  const found = await Promise.all(places.map(({ store, path }) => store.stat(path)));
  return places.flatMap((place, index) => (found[index] ? [copyAt(place, found[index])] : []));
}
