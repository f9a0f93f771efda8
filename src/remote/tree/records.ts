// The tree on disk: changes go to the journal, and from there, later, to a database. Each line of the journal holds
// every change since the last, so what a crash leaves is a state that once was.
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { open, type RootDatabase } from 'lmdb';
import { StoreError } from '../../store/errors.js';
import { log } from '../../store/log.js';
import type { Blobs } from '../content/blob.js';
import { Journal } from './journal.js';
import { fromRecord, type NodeRecord, toRecord } from './node-record.js';
import { File, Folder, type Node } from './nodes.js';

const VERSION = 1;
/** What only saves a request later can wait for a calmer moment. */
const CHECKPOINT_MS = 2000;
/** The most records that one turn of the event loop handles in a checkpoint. */
const SLICE = 200;
/** The shelf of folders and of files that need attention. Any other file is on the shelf of its folder's id. */
const EAGER = -1;

type Key = [shelf: number, id: number];
/** Without a record, a removal. */
type Entry = [Key, record?: string];

export class Records {
  readonly #database: RootDatabase<string, Key | string>;
  readonly #journal: Journal;
  readonly #shelves = new WeakMap<Node, number>();
  /** Not in the journal yet. */
  readonly #changed = new Set<Node>();
  /** In the journal, and not in the database yet. */
  #entries: Entry[] = [];
  #timer?: NodeJS.Timeout;
  #checkpointing?: Promise<void>;
  #closed = false;

  constructor(
    private readonly folder: string,
    private readonly blobs: Blobs,
  ) {
    const database = (this.#database = open({ path: join(folder, 'tree.lmdb'), encoding: 'string' }));
    const version = database.get('version');
    if (Number(version) > VERSION) {
      void database.close();
      throw new StoreError('ENOTSUP', `${folder} was written by a newer beadfs. Upgrade beadfs to use it.`);
    }
    this.#journal = new Journal(join(folder, 'journal'));
    const entries = [...this.#journal.lines()].flatMap(parseLine);
    if (version && entries.length === 0) return;
    database.transactionSync(() => {
      database.putSync('version', String(VERSION));
      for (const entry of entries) this.#store(entry);
    });
  }

  /** Folders, and files that are unsent, pinned or in conflict. */
  eagerNodes(): Map<Node, NodeRecord> {
    return this.#nodesOn(EAGER);
  }

  /** The other files of a folder, which are read when it is first used. */
  filesIn({ id }: Folder): Map<Node, NodeRecord> {
    return this.#nodesOn(id);
  }

  save(node: Node): void {
    if (this.#closed) return;
    this.#changed.add(node);
    this.#timer ??= setTimeout(() => {
      this.#checkpointing = this.#checkpoint()
        .catch((error: unknown) => log(`Cannot write to ${this.folder}`, error))
        .finally(() => {
          this.#timer = undefined;
          for (const left of this.#changed) return this.save(left);
        });
    }, CHECKPOINT_MS);
  }

  /** From here on, all that was saved survives the daemon. */
  commit(): void {
    this.#append([...this.#changed]);
  }

  /** Once this resolves, it survives a power cut. */
  async flush(): Promise<void> {
    this.commit();
    await this.#journal.sync();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.#checkpointing;
    await this.#checkpoint().finally(() => this.#database.close());
  }

  #append(nodes: Node[]): void {
    const entries: Entry[] = [];
    const shelves = nodes.map((node) => {
      const [was, shelf] = [this.#shelves.get(node), shelfOf(node)];
      if (was !== undefined && was !== shelf) entries.push([[was, node.id]]);
      if (shelf !== undefined) entries.push([[shelf, node.id], JSON.stringify(toRecord(node))]);
      return shelf;
    });
    // JSON holds no raw tab.
    const line = entries.map(([[shelf, id], record = '']) => `${shelf}\t${id}\t${record}`).join('\t');
    if (line) this.#journal.append(line);
    for (const entry of entries) this.#entries.push(entry);
    for (const [index, node] of nodes.entries()) {
      const shelf = shelves[index];
      if (shelf === undefined) this.#shelves.delete(node);
      else this.#shelves.set(node, shelf);
      this.#changed.delete(node);
    }
  }

  async #checkpoint(): Promise<void> {
    // Files that only a listing brought can go first and in slices: nothing else depends on them.
    const isPlain = (node: Node): boolean =>
      node instanceof File && !node.isUnsent && !this.#shelves.has(node);
    for (let plain; (plain = [...this.#changed].filter(isPlain)).length > SLICE;) {
      for (let start = 0; start < plain.length; start += SLICE) {
        this.#append(plain.slice(start, start + SLICE).filter(isPlain));
        await nextTurn();
      }
    }
    this.commit();
    const entries = this.#entries.slice();
    const dropJournal = this.#journal.endFile();
    // The database must never be ahead of the journal that will be played over it.
    if (entries.length > 0) await this.#journal.sync();
    const stored = [];
    for (let start = 0; start < entries.length; start += SLICE) {
      stored.push(
        this.#database.batch(() =>
          entries.slice(start, start + SLICE).forEach((entry) => this.#store(entry)),
        ),
      );
      await nextTurn();
    }
    await Promise.all(stored);
    await this.#database.flushed;
    this.#entries = this.#entries.slice(entries.length);
    await dropJournal();
  }

  #store([key, record]: Entry): void {
    void (record ? this.#database.put(key, record) : this.#database.remove(key));
  }

  #nodesOn(shelf: number): Map<Node, NodeRecord> {
    const nodes = new Map<Node, NodeRecord>();
    for (const { value } of this.#database.getRange({
      start: [shelf, 0],
      end: [shelf, Number.MAX_SAFE_INTEGER],
    })) {
      const record = JSON.parse(value) as NodeRecord;
      const node = fromRecord(record, this.blobs);
      this.#shelves.set(node, shelf);
      nodes.set(node, record);
    }
    return nodes;
  }
}

function parseLine(line: string): Entry[] {
  const entries: Entry[] = [];
  for (const [, shelf, id, record] of line.matchAll(/(-?\d+)\t(\d+)\t([^\t]*)/g))
    entries.push([[Number(shelf), Number(id)], record]);
  return entries;
}

function shelfOf(node: Node): number | undefined {
  const isRoot = node instanceof Folder && node.isRoot;
  if (!node.parent && !node.slot && !node.attempt && !isRoot) return undefined;
  return node instanceof Folder || node.isUnsent || node.conflict || node.pinned ? EAGER : node.parent?.id;
}
