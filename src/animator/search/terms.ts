// The words of a text, as search compares them.
import { createRequire } from 'node:module';
import { stemmer } from 'stemmer';
import type Stopword from 'stopword';

/** The library's list has these too, but a note can be about a well, a way, a still or a make of tractor. */
const CONTENT_WORDS = ['well', 'way', 'still', 'make', 'take', 'never'];
const STOP_WORDS = new Set([
  ...(createRequire(import.meta.url)('stopword') as typeof Stopword).eng.filter(
    (word) => !CONTENT_WORDS.includes(word),
  ),
  ...['why', 'when', 'does', 'tell', 'know', 'please', 's', 't'],
]);
/** A whole document may be the question. */
const QUESTION_CHARACTERS = 4000;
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

/** Null for a stop word. */
export function termOf(word: string): string | null {
  const plain = word
    .toLowerCase()
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '');
  return STOP_WORDS.has(plain) ? null : stemmer(plain);
}

export function termsOf(text: string): string[] {
  return tokenize(text).flatMap((word) => termOf(word) ?? []);
}

export function termsAskedIn(question: string): string[] {
  return [...new Set(termsOf(question.slice(0, QUESTION_CHARACTERS)))];
}

export function termsOfHit({ path, heading, text }: Record<'path' | 'heading' | 'text', string>): string[] {
  return termsOf(`${path} ${heading} ${text}`);
}
