// Runs on the search thread: the indexes, and how text is cut up for them.

import MiniSearch from 'minisearch';

import { textOf } from '../../bead/text.js';
import { isWithin } from '../../store/paths.js';
import { termOf, tokenize } from './terms.js';

const PASSAGE_CHARACTERS = 900;

export interface Passage {
  path: string;
  /** The Markdown heading that it stands under. */
  heading: string;
  text: string;
}

export interface Hit extends Passage {
  /** BM25, so it compares hits of one query only. */
  score: number;
  /** The share of the query's words that it has, from 0 to 1. */
  coverage: number;
}

interface Index {
  engine: MiniSearch<Passage & { id: number }>;
  idsByPath: Map<string, number[]>;
}

const indexes = new Map<number, Index>();
let passagesSeen = 0;

/** A file without `bytes` is gone. */
export function update({
  index,
  files,
}: {
  index: number;
  files: { path: string; bytes?: Uint8Array }[];
}): void {
  const { engine, idsByPath } = indexOf(index);
  for (const { path, bytes } of files) {
    engine.discardAll(idsByPath.get(path) ?? []);
    const passages = passagesOf(path, (bytes && textOf(bytes)) ?? '').map((passage) => ({
      ...passage,
      id: ++passagesSeen,
    }));
    engine.addAll(passages);
    idsByPath.set(
      path,
      passages.map(({ id }) => id),
    );
  }
}

export function query({
  index,
  text,
  within,
  limit,
}: {
  index: number;
  text: string;
  within: string;
  limit: number;
}): Hit[] {
  // A whole document may be the query.
  const words = [...new Map(tokenize(text.slice(0, 4000)).map((word) => [termOf(word), word]))]
    .filter(([term]) => term)
    .slice(0, 64);
  const found = indexOf(index).engine.search(words.map(([, word]) => word).join(' '), {
    boost: { heading: 1.5, path: 1.5 },
    filter: ({ path }) => isWithin(path as string, within),
  });
  return found.slice(0, limit).map((result) => {
    const { path, heading, text } = result as unknown as Passage;
    return { path, heading, text, score: result.score, coverage: result.queryTerms.length / words.length };
  });
}

export function drop(index: number): void {
  indexes.delete(index);
}

function indexOf(number: number): Index {
  const fields = ['path', 'heading', 'text'];
  const index = indexes.get(number) ?? {
    engine: new MiniSearch({ fields, storeFields: fields, tokenize, processTerm: termOf }),
    idsByPath: new Map(),
  };
  indexes.set(number, index);
  return index;
}

/** Whole paragraphs, joined up to a size that a person or a small model reads at a glance, and never across a heading. */
function passagesOf(path: string, text: string): Passage[] {
  const passages: Passage[] = [];
  let heading = '';
  let open: Passage | undefined;
  for (const paragraph of text.split(/\n\s*\n|\n(?=#{1,6} )/)) {
    const title = /^#{1,6} +(.*)/.exec(paragraph.trimStart());
    if (title) heading = title[1]!.trim().slice(0, 200);
    // A heading with nothing under it stays with what follows.
    if (title && open && /^[^#\n]/m.test(open.text)) open = undefined;
    for (const piece of paragraph.trim().match(PIECES) ?? []) {
      if (open && open.text.length + piece.length <= PASSAGE_CHARACTERS + 200)
        Object.assign(open, { heading, text: `${open.text}\n\n${piece.trim()}` });
      else passages.push((open = { path, heading, text: piece.trim() }));
    }
  }
  return passages;
}

const PIECES = new RegExp(`[^]{1,${PASSAGE_CHARACTERS}}(?=\\s|$)|[^]{1,${PASSAGE_CHARACTERS}}`, 'gu');
