// The words of a text, as search compares them.
import { createRequire } from 'node:module';
import { stemmer } from 'stemmer';
import type Stopword from 'stopword';

const STOP_WORDS = new Set([
  ...(createRequire(import.meta.url)('stopword') as typeof Stopword).eng,
  ...['why', 'when', 'does', 'tell', 'know', 'please', 's', 't'],
]);
/** Scripts that put no spaces between words. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/u;
const segmenter = new Intl.Segmenter(undefined, { granularity: 'word' });

export function tokenize(text: string): string[] {
  const words = text.match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
  if (!UNSPACED.test(text)) return words;
  return words.flatMap((word) =>
    UNSPACED.test(word) ? [...segmenter.segment(word)].map(({ segment }) => segment) : word,
  );
}

/** Most words of a text have been seen before, and stemming is most of the cost of indexing. */
const terms = new Map<string, string | null>();
const TERMS_REMEMBERED = 200_000;

export function termOf(word: string): string | null {
  let term = terms.get(word);
  if (term !== undefined) return term;
  if (terms.size === TERMS_REMEMBERED) terms.clear();
  terms.set(word, (term = stemOf(word)));
  return term;
}

function stemOf(word: string): string | null {
  const plain = word
    .toLowerCase()
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '');
  return STOP_WORDS.has(plain) ? null : stemmer(plain);
}

export function termsOf(text: string): string[] {
  return tokenize(text).flatMap((word) => termOf(word) ?? []);
}
