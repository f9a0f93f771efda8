// Open folders: listings that the kernel can cache and resume.
import { constants } from 'node:fs';
import { virtualAttributes } from '../store/attributes.js';
import { StoreError } from '../store/errors.js';
import { join } from '../store/paths.js';
import type { Attributes, Store } from '../store/store.js';
import { listedBytes, type Opened } from './encode.js';
import type { Entry, FolderNode, NodeTable } from './nodes.js';
import { FOpen } from './protocol.js';

/** Any but 0, which some programs take for an empty slot. */
const UNKNOWN_INO = 0xffffffff;
const DOTS = [
  { name: '.', offset: 1 },
  { name: '..', offset: 2 },
];

export interface Listed {
  name: string;
  offset: number;
  entry: Entry;
}

interface Snapshot {
  /** By offset. */
  names: { name: string; offset: number }[];
  nameChanges: number;
}

interface Reader {
  readonly node: FolderNode;
  snapshot?: Snapshot;
}

export class OpenFolders {
  readonly #readers = new Map<number, Reader>();
  #nextHandle = 1;

  constructor(
    private readonly store: Store,
    private readonly nodes: NodeTable,
  ) {}

  get size(): number {
    return this.#readers.size;
  }

  open(node: FolderNode): Opened {
    node.readers++;
    this.#readers.set(this.#nextHandle, { node });
    const fresh = node.listedUntil > performance.now();
    return { handle: this.#nextHandle++, flags: FOpen.CACHE_DIR | (fresh ? FOpen.KEEP_CACHE : 0) };
  }

  release(id: number): void {
    const reader = this.#readers.get(id);
    if (reader && this.#readers.delete(id)) reader.node.readers--;
  }

  /** The names after `offset` that fit in `room` bytes. Each counts as looked up. */
  async read(id: number, offset: number, room: number): Promise<Listed[]> {
    const reader = this.#readers.get(id);
    if (!reader) throw new StoreError('EBADF', 'No such open folder.');
    const { node } = reader;
    if (offset === 0 || !reader.snapshot) reader.snapshot = await this.#snapshot(node, offset === 0);
    const { names, nameChanges } = reader.snapshot;
    const { changes } = node;
    const listed: Listed[] = [];
    // An empty reply means the end, so names that have gone since the snapshot must not fill one.
    for (let from = firstAfter(names, offset); listed.length === 0 && from < names.length;) {
      const batch = fitting(names, from, room);
      if (batch.length === 0) break;
      from += batch.length;
      const found = await this.#attributesOf(node, batch);
      const lasting = changes === node.changes;
      batch.forEach(({ name, offset }, index) => {
        const attributes = found[index];
        if (attributes === null) return;
        const entry =
          attributes && offset > DOTS.length && !attributes.generated
            ? this.nodes.found(node, name, attributes, lasting ? attributes.ttl : 0)
            : { id: 0, ino: attributes?.ino ?? UNKNOWN_INO, attributes, ttl: 0 };
        listed.push({ name, offset, entry });
      });
    }
    if (nameChanges !== node.nameChanges) node.listedUntil = 0;
    return listed;
  }

  /** Null for a name that has gone. Undefined for one that fails: whoever asks about it will get the error. */
  async #attributesOf(
    node: FolderNode,
    batch: Snapshot['names'],
  ): Promise<(Attributes | null | undefined)[]> {
    const dots = batch
      .filter(({ offset }) => offset <= DOTS.length)
      .map(({ name }) => dotAttributes(node, name));
    const names = batch.slice(dots.length).map(({ name }) => name);
    const found: (Attributes | null | undefined)[] = (await this.store.statMany?.(node.path, names)) ?? [];
    for (let index = 0; index < names.length; index++) {
      found[index] ??= await this.store.stat(join(node.path, names[index]!)).then(
        (attributes) => attributes ?? null,
        () => undefined,
      );
    }
    return [...dots, ...found];
  }

  async #snapshot(node: FolderNode, whole: boolean): Promise<Snapshot> {
    const { nameChanges, path } = node;
    const names = (await this.store.list(path)).map((name) => ({ name, offset: offsetOf(name) }));
    if (whole) node.listedUntil = performance.now() + this.store.namesTtl(path);
    return { names: [...DOTS, ...names.sort((a, b) => a.offset - b.offset)], nameChanges };
  }
}

function fitting(names: Snapshot['names'], from: number, room: number): Snapshot['names'] {
  let to = from;
  while (to < names.length && (room -= listedBytes(names[to]!.name)) >= 0) to++;
  return names.slice(from, to);
}

function dotAttributes(node: FolderNode, name: string): Attributes {
  const folder = name === '.' ? node : (node.parent ?? node);
  return folder.told ?? virtualAttributes({ ino: UNKNOWN_INO, mode: constants.S_IFDIR });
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

function firstAfter(names: Snapshot['names'], offset: number): number {
  let [from, to] = [0, names.length];
  while (from < to) {
    const middle = (from + to) >>> 1;
    if (names[middle]!.offset <= offset) from = middle + 1;
    else to = middle;
  }
  return from;
}
