import { crc32 } from 'node:zlib';
import sqlite, { type Statement } from 'node-sqlite3-wasm';
import { textOf } from '../../bead/text.js';
import { isWithin } from '../../store/paths.js';
import { passagesOf } from './passages.js';
import { plainWords } from './terms.js';

/** Files of hashes or serial numbers make an index larger than themselves. */
const MAX_INDEX_BYTES = 512 * 1024 * 1024;
/** How many times more matches to look through, when those so far do not settle which are the best. */
const WIDENING = 50;

/** One transaction stays open, so that FTS5 writes its index in few large pieces. */
const SCHEMA = `
  PRAGMA journal_mode = OFF;
  CREATE VIRTUAL TABLE passage USING fts5(
    title, text, content = '', contentless_delete = 1, tokenize = "porter unicode61 categories 'L* N* M*'");
  INSERT INTO passage(passage, rank) VALUES ('automerge', 64), ('crisismerge', 128), ('hashsize', 8000000);
  BEGIN`;

/** A word of the title counts double. */
const RANKED = 'SELECT rowid, -bm25(passage, 2, 1) AS score FROM passage(?) ORDER BY score DESC LIMIT ?';

interface IndexedFile {
  readonly path: string;
  readonly checksum: number;
  /** Its passages are numbered from `first` up to `end`. */
  readonly first: number;
  readonly end: number;
}

export interface Match {
  path: string;
  /** Which of the file's passages it is. */
  nth: number;
  score: number;
}

/** Ranks the passages of many files with SQLite's FTS5, in memory. It keeps none of their text. */
export class PassageIndex {
  /** The files that were left out because it was full. */
  readonly refused = new Set<string>();
  readonly #database = new sqlite.Database();
  readonly #insert: Statement;
  readonly #delete: Statement;
  readonly #files = new Map<string, IndexedFile>();
  readonly #fileOf = new Map<number, IndexedFile>();
  #nextPassage = 1;

  constructor(private readonly maxBytes = MAX_INDEX_BYTES) {
    this.#database.exec(SCHEMA);
    this.#insert = this.#database.prepare('INSERT INTO passage(rowid, title, text) VALUES (?, ?, ?)');
    this.#delete = this.#database.prepare('DELETE FROM passage WHERE rowid = ?');
  }

  /** A file without `bytes` is gone. Gives whether any differs from what the index held. */
  update(files: readonly { path: string; bytes?: Uint8Array }[]): boolean {
    const hasRoom = this.#bytesUsed() < this.maxBytes;
    let differed = false;
    for (const { path, bytes } of files) {
      const content = bytes && { bytes, checksum: crc32(bytes) };
      const known = this.#files.get(path);
      this.refused.delete(path);
      if (known?.checksum === content?.checksum) continue;
      differed = true;
      if (known) this.#remove(known);
      if (content && hasRoom) this.#add(path, content.checksum, textOf(content.bytes) ?? '');
      else if (content) this.refused.add(path);
    }
    return differed;
  }

  /** The passages that best match any of `words`, best first. */
  best(words: readonly string[], within: string, limit: number): Match[] {
    if (words.length === 0) return [];
    const query = words.map((word) => `"${plainWords(word).replaceAll('"', '""')}"`).join(' OR ');
    for (let wanted = limit * WIDENING; ; wanted *= WIDENING) {
      const rows = this.#database.all(RANKED, [query, wanted]) as { rowid: number; score: number }[];
      const matches = rows.flatMap(({ rowid, score }) => {
        const { path, first } = this.#fileOf.get(rowid)!;
        return isWithin(path, within) ? [{ path, nth: rowid - first, score }] : [];
      });
      const isSettled = rows.length < wanted || (matches[limit - 1]?.score ?? 0) > rows.at(-1)!.score;
      if (isSettled) return matches.sort(bestFirst).slice(0, limit);
    }
  }

  close(): void {
    this.#insert.finalize();
    this.#delete.finalize();
    this.#database.close();
  }

  #bytesUsed(): number {
    const pragma = (name: string): number => this.#database.get(`PRAGMA ${name}`)![name] as number;
    return (pragma('page_count') - pragma('freelist_count')) * pragma('page_size');
  }

  #add(path: string, checksum: number, content: string): void {
    const passages = passagesOf(content);
    const file = { path, checksum, first: this.#nextPassage, end: this.#nextPassage + passages.length };
    this.#files.set(path, file);
    for (const { heading, text } of passages) {
      this.#fileOf.set(this.#nextPassage, file);
      this.#insert.run([this.#nextPassage++, plainWords(`${path} ${heading}`), plainWords(text)]);
    }
  }

  #remove({ path, first, end }: IndexedFile): void {
    this.#files.delete(path);
    for (let passage = first; passage < end; passage++) {
      this.#fileOf.delete(passage);
      this.#delete.run(passage);
    }
  }
}

/** Equals go by path, so that the order does not depend on which was indexed first. */
function bestFirst(one: Match, other: Match): number {
  if (one.score !== other.score) return other.score - one.score;
  return one.path === other.path ? one.nth - other.nth : one.path < other.path ? -1 : 1;
}
