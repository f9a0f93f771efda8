// Runs on the search thread, which holds the indexes by number.
import { textOf } from '../../bead/text.js';
import type { ThreadCall } from '../../store/threads/messages.js';
import { PassageIndex } from './passage-index.js';
import { type Passage, passagesOf } from './passages.js';
import { termsAskedIn } from './terms.js';

const MAX_TERMS = 64;

export interface Hit extends Passage {
  path: string;
  /** BM25, so it compares hits of one query only. */
  score: number;
}

export interface Query {
  text: string;
  within: string;
  limit: number;
}

/** A file without `bytes` is gone. */
export interface FileContent {
  path: string;
  bytes?: Uint8Array;
}

const indexes = new Map<number, PassageIndex>();

export function update({ number, files }: { number: number; files: FileContent[] }): void {
  const index = indexOf(number);
  for (const { path, bytes } of files) index.set(path, bytes);
}

/** It asks its caller for the files that it will quote, and ranks them by what they hold now. */
export async function query(
  { number, text, within, limit }: Query & { number: number },
  call: ThreadCall,
): Promise<{ hits: Hit[]; isFull: boolean; isWasteful: boolean }> {
  const index = indexOf(number);
  const terms = termsAskedIn(text).slice(0, MAX_TERMS);
  const read = new Map<string, Passage[]>();
  for (let best = index.best(terms, within, limit); ;) {
    const unread = new Set(best.map(({ path }) => path).filter((path) => !read.has(path)));
    if (unread.size === 0) {
      const hits = best.map(({ path, nth, score }) => ({ path, ...read.get(path)![nth]!, score }));
      return { hits, isFull: index.refused.size > 0, isWasteful: index.isWasteful };
    }
    let differed = false;
    for (const { path, bytes } of (await call.ask([...unread])) as FileContent[]) {
      if (index.set(path, bytes)) differed = true;
      read.set(path, passagesOf((bytes && textOf(bytes)) ?? ''));
    }
    if (differed) best = index.best(terms, within, limit);
  }
}

export function drop(number: number): void {
  indexes.delete(number);
}

function indexOf(number: number): PassageIndex {
  if (!indexes.has(number)) indexes.set(number, new PassageIndex());
  return indexes.get(number)!;
}
