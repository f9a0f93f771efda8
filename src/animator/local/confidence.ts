// How far to trust a local model's answer. Its own probabilities tell little by themselves: a small model is as
// fluent when it invents. So the answer's words must also stand in the notes, beside the words of the question.
// In the daemon this module runs on a thread of its own.
import type { Hit } from '../search/search.js';
import { termsAskedIn, termsOf, termsOfHit } from '../search/terms.js';
import type { Generated } from './runtime.js';

/** The end of a sentence, a list item, a table row or a paragraph. */
const BREAK = /(?<=[.!?])\s+|(?<=[。！？])|\n(?=[-*|\d\n])/;
/** An answer with a probability of 0.9 reaches the default threshold. */
const RECALL_POWER = 5;

interface Evidence {
  question: string;
  passages: readonly Hit[];
  /** Of an adapter: the terms with which it was taught to phrase its answers. */
  stockTerms?: readonly string[];
}

interface Sentence {
  terms: Set<string>;
  /** The share of the question's words that it and its heading have. */
  relevance: number;
}

/** From 0 to 1. */
export function confidenceOf(evidence: Evidence & { answer: Generated }): number {
  if (evidence.answer.stop !== 'end') return 0;
  return Math.round(Math.max(supportOf(evidence), recallOf(evidence)) * 100) / 100;
}

/** The most that any answer from these passages could score. */
export function ceilingOf({ question, passages, stockTerms }: Evidence): number {
  return stockTerms && passages.length > 0 ? 1 : bestOf(sentencesOf(passages, termsAskedIn(question)));
}

function supportOf({ question, passages, answer }: Evidence & { answer: Generated }): number {
  const asked = termsAskedIn(question);
  const sentences = sentencesOf(passages, asked);
  // Repeating the question, or naming a source, claims nothing.
  const given = new Set([...asked, ...passages.flatMap(({ path }) => termsOf(`notes ${path}`))]);
  const claimed = [...new Set(termsOf(answer.text))].filter((term) => !given.has(term));
  const support = meanOf(claimed.map((term) => bestOf(sentences.filter(({ terms }) => terms.has(term)))));
  return support * Math.exp(meanOf(answer.probabilities.map(Math.log)));
}

/**
 * An adapter has learnt which note answers which wording, so the question's words need not stand in the notes. It
 * has also learnt never to decline. So it must be all but certain, and add only stock terms to one passage's.
 */
function recallOf({ passages, stockTerms, answer }: Evidence & { answer: Generated }): number {
  if (!stockTerms || answer.probabilities.length === 0) return 0;
  const claimed = termsOf(answer.text).filter((term) => !stockTerms.includes(term));
  const isStated = passages.some((passage) => {
    const terms = new Set(termsOfHit(passage));
    return claimed.length > 0 && claimed.every((term) => terms.has(term));
  });
  return isStated ? answer.probabilities.reduce((product, each) => product * each) ** RECALL_POWER : 0;
}

export function meanOf(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / (values.length || 1);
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
