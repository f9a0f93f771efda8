// A folder's names at one moment, in the order in which the kernel gets them.
import type { Attributes, Store } from '../store/store.js';
import type { FolderNode } from './nodes.js';

export interface Named {
  readonly name: string;
  readonly offset: number;
  /** Read ahead of time; good while the folder's `changes` is the snapshot's. */
  attributes?: Attributes;
}

export const DOTS: readonly Named[] = [
  { name: '.', offset: 1 },
  { name: '..', offset: 2 },
];

export interface Snapshot {
  /** By offset. */
  readonly names: readonly Named[];
  readonly changes: number;
  readonly nameChanges: number;
  /** Until when it holds if no change is reported. */
  readonly until: number;
}

export async function takeSnapshot(store: Store, folder: FolderNode): Promise<Snapshot> {
  const { changes, nameChanges, path } = folder;
  const names = (await store.list(path)).map((name): Named => ({
    name,
    offset: offsetOf(name),
    attributes: undefined,
  }));
  names.sort((a, b) => a.offset - b.offset);
  return { names: DOTS.concat(names), changes, nameChanges, until: performance.now() + store.namesTtl(path) };
}

/**
 * A name's place in a listing is a 52-bit hash of it, as on ext4. So an offset means the same in every listing of
 * the folder, and a reader neither skips nor repeats a name while others come and go.
 */
function offsetOf(name: string): number {
  let low = 0x811c9dc5;
  let high = 0x9e3779b9;
  for (let index = 0; index < name.length; index++) {
    const code = name.charCodeAt(index);
    low = Math.imul(low ^ code, 0x01000193);
    high = Math.imul((high ^ code) + (low >>> 15), 0x85ebca6b);
  }
  return (high >>> 12) * 2 ** 32 + (low >>> 0) + DOTS.length + 1;
}

export function firstAfter(names: readonly Named[], offset: number): number {
  let [from, to] = [0, names.length];
  while (from < to) {
    const middle = (from + to) >>> 1;
    if (names[middle]!.offset <= offset) from = middle + 1;
    else to = middle;
  }
  return from;
}
