// The tree on disk. Each commit holds every change so far, so what a crash leaves is a state that once was.
import { join } from 'node:path';
import { type Database, type Key, open, type RootDatabase } from 'lmdb';
import { messageOf, StoreError } from '../../store/errors.js';
import { log } from '../../store/log.js';
import type { Blobs } from '../content/blob.js';
import type { Version } from '../dav/versions.js';
import {
  type Attempt,
  type DraftState,
  File,
  Folder,
  type Node,
  type Place,
  type Remembered,
} from './nodes.js';
import { resetReads } from './reads.js';

const VERSION = 1;
/** What only saves a request later can wait; what is promised to a program is committed before it is promised. */
const LAZY_COMMIT_MS = 100;
/** The most records that one turn of the event loop writes when nobody is waiting for them. */
const LAZY_SLICE = 400;

type PlaceRecord = [folder: number, name: string];
type BlobRecord = [id: number, size: number];

export interface NodeRecord {
  id: number;
  parent?: number;
  name: string;
  slot?: PlaceRecord;
  version: Version;
  remembered?: Remembered;
  changedMs?: number;
  attempt?: Omit<Attempt, 'place'> & { place: PlaceRecord };
  pinned?: boolean;
  conflict?: boolean;
  /** Only a folder has this. */
  listed?: boolean;
  contentId?: number;
  base?: Version;
  sealed?: BlobRecord;
  draft?: BlobRecord;
  draftState?: DraftState;
  doubtful?: boolean;
  read?: [Version, contentId: number];
  linkTarget?: string;
}

export class Records {
  readonly #environment: RootDatabase;
  /** Folders, and files that need attention, by id: all are read at the start. */
  readonly #eager: Database<NodeRecord, number>;
  /** Other files, by folder and id: they are read when their folder is first used. */
  readonly #lazy: Database<NodeRecord, [number, number]>;
  /** Where each node's record is: in the lazy table under this folder, or else in the eager one. */
  readonly #storedIn = new WeakMap<Node, number | 'eager'>();
  readonly #changed = new Set<Node>();
  #timer?: NodeJS.Timeout;
  #committed: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(
    private readonly folder: string,
    private readonly blobs: Blobs,
  ) {
    this.#environment = open({ path: join(folder, 'tree.lmdb'), maxDbs: 3 });
    const about = this.#environment.openDB<number, string>({ name: 'about' });
    const version = about.get('version') ?? VERSION;
    if (version > VERSION) {
      void this.#environment.close();
      throw new StoreError('ENOTSUP', `${folder} was written by a newer beadfs. Upgrade beadfs to use it.`);
    }
    void about.put('version', VERSION);
    const options = { sharedStructuresKey: Symbol.for('structures') };
    this.#eager = this.#environment.openDB({ name: 'eager', ...options });
    this.#lazy = this.#environment.openDB({ name: 'lazy', ...options });
  }

  eagerNodes(): Map<Node, NodeRecord> {
    return this.#nodesIn(this.#eager, {}, 'eager');
  }

  filesIn({ id }: Folder): Map<Node, NodeRecord> {
    return this.#nodesIn(this.#lazy, { start: [id], end: [id + 1] }, id);
  }

  save(node: Node): void {
    if (this.#closed) return;
    this.#changed.add(node);
    this.#timer ??= setTimeout(() => this.#commitLazily(), LAZY_COMMIT_MS);
  }

  /** Once this resolves, all that was saved survives the daemon. */
  async commit(): Promise<void> {
    this.#write(this.#changed);
    try {
      await this.#committed;
    } catch (error) {
      throw new StoreError(
        'EIO',
        `Cannot write the journal in ${this.folder}: ${messageOf(error)}. Is the disk full?`,
      );
    }
  }

  /** Once this resolves, it survives a power cut. */
  async flush(): Promise<void> {
    await this.commit();
    await this.#environment.flushed;
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.commit();
    await this.#environment.close();
  }

  #commitLazily(): void {
    this.#timer = undefined;
    // Files that only a listing brought can go in slices: nothing else depends on them.
    const plain = (node: Node): boolean =>
      node instanceof File && !this.#storedIn.has(node) && !node.isUnsent;
    let room = LAZY_SLICE;
    const now: Node[] = [];
    for (const node of this.#changed) if (!plain(node) || room-- > 0) now.push(node);
    this.#write(now);
    this.#committed.catch((error: unknown) => log(`Cannot write the journal in ${this.folder}`, error));
    if (this.#changed.size > 0) this.#timer = setTimeout(() => this.#commitLazily(), 5);
  }

  /** LMDB makes one transaction of all the writes of one turn of the event loop. */
  #write(nodes: Iterable<Node>): void {
    for (const node of nodes) {
      this.#changed.delete(node);
      const was = this.#storedIn.get(node);
      const place = tableOf(node);
      if (was !== undefined && was !== place)
        this.#committed = was === 'eager' ? this.#eager.remove(node.id) : this.#lazy.remove([was, node.id]);
      if (place === undefined) {
        this.#storedIn.delete(node);
        continue;
      }
      const record = toRecord(node);
      this.#committed =
        place === 'eager' ? this.#eager.put(node.id, record) : this.#lazy.put([place, node.id], record);
      this.#storedIn.set(node, place);
    }
  }

  #nodesIn(table: Database<NodeRecord, Key>, range: object, place: number | 'eager'): Map<Node, NodeRecord> {
    const nodes = new Map<Node, NodeRecord>();
    for (const { value } of table.getRange(range)) {
      const node = fromRecord(value, this.blobs);
      this.#storedIn.set(node, place);
      nodes.set(node, value);
    }
    return nodes;
  }
}

function tableOf(node: Node): number | 'eager' | undefined {
  const isRoot = node instanceof Folder && node.isRoot;
  if (!node.parent && !node.slot && !node.attempt && !isRoot) return undefined;
  return node instanceof Folder || node.isUnsent || node.conflict || node.pinned ? 'eager' : node.parent?.id;
}

function toRecord(node: Node): NodeRecord {
  const { id, name, version, remembered, changedMs, pinned, conflict, slot, attempt } = node;
  const toPlace = ({ folder, name }: Place): PlaceRecord => [folder.id, name];
  const record: NodeRecord = {
    id,
    parent: node.parent?.id,
    name,
    version,
    remembered,
    changedMs,
    pinned,
    conflict,
  };
  record.slot = slot && toPlace(slot);
  if (attempt) record.attempt = { ...attempt, place: toPlace(attempt.place) };
  if (node instanceof Folder) return Object.assign(record, { listed: node.listed });
  const { contentId, base, draftState, doubtful, linkTarget, sealed, draft } = node;
  const read = node.reads?.at(-1);
  Object.assign(record, { contentId, doubtful, read: read && [read.version, read.contentId] });
  if (!node.isUnsent) return record;
  const blobs = { sealed: sealed && [sealed.id, sealed.size], draft: draft && [draft.id, draft.size] };
  return Object.assign(record, { base, draftState, linkTarget }, blobs);
}

/** All but its places, which need the other nodes. */
function fromRecord(record: NodeRecord, blobs: Blobs): Node {
  const { id, version, remembered, changedMs, pinned = false, conflict = false, listed } = record;
  const common = { version, remembered, changedMs, pinned, conflict };
  if (listed !== undefined) return Object.assign(new Folder(id), common, { listed, loaded: false });
  const { contentId, base, doubtful, linkTarget } = record;
  const file: File = Object.assign(new File(id), common, { contentId, base, doubtful, linkTarget });
  if (record.read) resetReads(file, ...record.read);
  blobs.recover(file, record);
  return file;
}
