// Runs on the search thread, which holds the indexes by number.
import { textOf } from '../../bead/text.js';
import type { ThreadCall } from '../../store/threads/messages.js';
import { PassageIndex } from './passage-index.js';
import { type Passage, passagesOf } from './passages.js';
import { wordsAskedIn } from './terms.js';

const MAX_WORDS = 64;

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
  indexOf(number).update(files);
}

/** It asks its caller for the files that it will quote, and ranks them by what they hold now. */
export async function query(
  { number, text, within, limit }: Query & { number: number },
  call: ThreadCall,
): Promise<{ hits: Hit[]; isFull: boolean }> {
  const index = indexOf(number);
  const words = [...wordsAskedIn(text).values()].slice(0, MAX_WORDS);
  const read = new Map<string, Passage[]>();
  for (let best = index.best(words, within, limit); ;) {
    const unread = new Set(best.map(({ path }) => path).filter((path) => !read.has(path)));
    if (unread.size === 0) {
      const hits = best.map(({ path, nth, score }) => ({ path, ...read.get(path)![nth]!, score }));
      return { hits, isFull: index.refused.size > 0 };
    }
    const files = (await call.ask([...unread])) as FileContent[];
    for (const { path, bytes } of files) read.set(path, passagesOf((bytes && textOf(bytes)) ?? ''));
    if (index.update(files)) best = index.best(words, within, limit);
  }
}

export function drop(number: number): void {
  indexes.get(number)?.close();
  indexes.delete(number);
}

function indexOf(number: number): PassageIndex {
  if (!indexes.has(number)) indexes.set(number, new PassageIndex());
  return indexes.get(number)!;
}
