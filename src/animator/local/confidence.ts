// How far to trust a local model's answer. Its own probabilities tell little by themselves: a small model is as
// fluent when it invents. So the answer's words must also stand in the notes, beside the words of the question.
// In the daemon this module runs on a thread of its own.
import type { Hit } from '../search/search.js';
import { termsOf } from '../search/terms.js';
import type { Generated } from './runtime.js';

const QUESTION_CHARACTERS = 4000;
/** The end of a sentence, a list item, a table row or a paragraph. */
const BREAK = /(?<=[.!?])\s+|(?<=[。！？])|\n(?=[-*|\d\n])/;

interface Evidence {
  question: string;
  passages: readonly Hit[];
}

interface Sentence {
  terms: Set<string>;
  /** The share of the question's words that it and its heading have. */
  relevance: number;
}

/** From 0 to 1. */
export function confidenceOf({ question, passages, answer }: Evidence & { answer: Generated }): number {
  if (answer.stop !== 'end') return 0;
  const asked = askedIn(question);
  const sentences = sentencesOf(passages, asked);
  // Repeating the question, or naming a source, claims nothing.
  const given = new Set([...asked, ...passages.flatMap(({ path }) => termsOf(`notes ${path}`))]);
  const claimed = [...new Set(termsOf(answer.text))].filter((term) => !given.has(term));
  const support = meanOf(claimed.map((term) => bestOf(sentences.filter(({ terms }) => terms.has(term)))));
  const fluency = Math.exp(meanOf(answer.probabilities.map(Math.log)));
  return Math.round(support * fluency * 100) / 100;
}

/** The most that any answer from these passages could score. */
export function ceilingOf({ question, passages }: Evidence): number {
  return bestOf(sentencesOf(passages, askedIn(question)));
}

export function meanOf(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / (values.length || 1);
}

function askedIn(question: string): string[] {
  return [...new Set(termsOf(question.slice(0, QUESTION_CHARACTERS)))];
}

function sentencesOf(passages: readonly Hit[], asked: string[]): Sentence[] {
  return passages.flatMap(({ heading, text }) => {
    const above = termsOf(heading);
    return text.split(BREAK).map((sentence) => {
      const terms = new Set(termsOf(sentence));
      return {
        terms,
        relevance: meanOf(asked.map((term) => Number(terms.has(term) || above.includes(term)))),
      };
    });
  });
}

function bestOf(sentences: Sentence[]): number {
  return Math.max(0, ...sentences.map(({ relevance }) => relevance));
}
