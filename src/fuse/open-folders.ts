// Open folders: listings that the kernel can cache and resume.
import { constants } from 'node:fs';
import { isFolder, virtualAttributes } from '../store/attributes.js';
import { StoreError } from '../store/errors.js';
import { join } from '../store/paths.js';
import type { Attributes, Store } from '../store/store.js';
import { listedBytes, type Opened } from './encode.js';
import type { Entry, FolderNode, NodeTable } from './nodes.js';
import { FOpen } from './protocol.js';
import { DOTS, firstAfter, type Named, type Snapshot, takeSnapshot } from './snapshot.js';
import { WalkAhead } from './walk-ahead.js';

/** Any but 0, which some programs take for an empty slot. */
const UNKNOWN_INO = 0xffffffff;

export interface Listed {
  name: string;
  offset: number;
  entry: Entry;
}

type Found = Attributes | null | undefined;

interface Reader {
  readonly node: FolderNode;
  snapshot?: Snapshot;
}

export class OpenFolders {
  readonly #readers = new Map<number, Reader>();
  readonly #ahead: WalkAhead;
  #nextHandle = 1;

  constructor(
    private readonly store: Store,
    private readonly nodes: NodeTable,
  ) {
    this.#ahead = new WalkAhead(store);
  }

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
    if (offset === 0 || !reader.snapshot) {
      reader.snapshot = this.#ahead.take(node) ?? (await takeSnapshot(this.store, node));
      if (offset === 0) node.listedUntil = reader.snapshot.until;
    }
    const { snapshot } = reader;
    const { names } = snapshot;
    const listed: Listed[] = [];
    const subfolders: FolderNode[] = [];
    // An empty reply means the end, so names that have gone since the snapshot must not fill one.
    for (let from = firstAfter(names, offset); listed.length === 0 && from < names.length;) {
      const batch = fitting(names, from, room);
      if (batch.length === 0) break;
      from += batch.length;
      const { changes } = node;
      const found = await this.#attributesOf(node, batch, snapshot.changes === changes);
      for (let index = 0; index < batch.length; index++) {
        const { name, offset } = batch[index]!;
        const attributes = found[index];
        if (attributes === null) continue;
        const known = attributes && offset > DOTS.length && !attributes.generated;
        const entry = known
          ? this.nodes.found(node, name, attributes, changes === node.changes ? attributes.ttl : 0)
          : { id: 0, ino: attributes?.ino ?? UNKNOWN_INO, attributes, ttl: 0 };
        listed.push({ name, offset, entry });
        if (known && isFolder(attributes)) subfolders.push(this.nodes.folder(entry.id));
      }
    }
    if (snapshot.nameChanges !== node.nameChanges) node.listedUntil = 0;
    if (listed.length > 0) this.#ahead.expect(subfolders);
    return listed;
  }

  /** Null for a name that has gone. Undefined for one that fails: whoever asks about it will get the error. */
  async #attributesOf(node: FolderNode, batch: readonly Named[], unchanged: boolean): Promise<Found[]> {
    const found = batch.map(({ name, offset, attributes }): Found => {
      if (offset <= DOTS.length) return dotAttributes(node, name);
      return unchanged ? attributes : undefined;
    });
    const wanted: number[] = [];
    for (let index = 0; index < batch.length; index++) if (!found[index]) wanted.push(index);
    if (wanted.length === 0) return found;
    const names = wanted.map((index) => batch[index]!.name);
    const many = await this.store.statMany?.(node.path, names);
    for (let nth = 0; nth < wanted.length; nth++) {
      found[wanted[nth]!] =
        many?.[nth] ?? (await this.store.stat(join(node.path, names[nth]!)).then(orNull, () => undefined));
    }
    return found;
  }
}

function orNull(attributes: Attributes | undefined): Found {
  return attributes ?? null;
}

function fitting(names: readonly Named[], from: number, room: number): readonly Named[] {
  let to = from;
  while (to < names.length && (room -= listedBytes(names[to]!.name)) >= 0) to++;
  return names.slice(from, to);
}

function dotAttributes(node: FolderNode, name: string): Attributes {
  const folder = name === '.' ? node : (node.parent ?? node);
  return folder.told ?? virtualAttributes({ ino: UNKNOWN_INO, mode: constants.S_IFDIR });
}
