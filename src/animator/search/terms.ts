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

function withoutCaseOrAccents(text: string): string {
  return text
    .toLowerCase()
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '');
}

/** A text as the index takes it, which finds and stems the words itself. */
export function plainWords(text: string): string {
  return withoutCaseOrAccents(UNSPACED.test(text) ? tokenize(text).join(' ') : text);
}

/** Null for a stop word. */
function termOf(word: string): string | null {
  const plain = withoutCaseOrAccents(word);
  return STOP_WORDS.has(plain) ? null : stemmer(plain);
}

export function termsOf(text: string): string[] {
  return tokenize(text).flatMap((word) => termOf(word) ?? []);
}

/** The distinct terms of a question, each with a word that stands for it. */
export function wordsAskedIn(question: string): Map<string, string> {
  const words = new Map<string, string>();
  for (const word of tokenize(question.slice(0, QUESTION_CHARACTERS))) {
    const term = termOf(word);
    if (term !== null) words.set(term, word);
  }
  return words;
}

export function termsAskedIn(question: string): string[] {
  return [...wordsAskedIn(question).keys()];
}

export function termsOfHit({ path, heading, text }: Record<'path' | 'heading' | 'text', string>): string[] {
  return termsOf(`${path} ${heading} ${text}`);
}
