// Compares an adapter with its base model on questions that it was not trained on.
import { meanOf } from '../local/confidence.js';
import { tokenize } from '../search/terms.js';

export interface Scores {
  /** Held-out questions. */
  questions: number;
  /** Mean word F1 with the recorded answers, from 0 to 1. */
  base: number;
  adapter: number;
  /** The gain is more than twice its standard error, so it is unlikely to be chance. */
  better: boolean;
}

/** The harmonic mean of the shares of each text's words that the other has, as in SQuAD. */
export function wordF1(answer: string, recorded: string): number {
  const [said, unmatched] = [tokenize(answer.toLowerCase()), tokenize(recorded.toLowerCase())];
  const total = said.length + unmatched.length;
  const shared = said.filter((word) => {
    const at = unmatched.indexOf(word);
    return at >= 0 && unmatched.splice(at, 1);
  });
  return total === 0 ? 0 : (2 * shared.length) / total;
}

/** The two lists are of the same questions, in the same order. */
export function compare(base: readonly number[], adapter: readonly number[]): Scores {
  const gains = adapter.map((score, at) => score - base[at]!);
  const gain = meanOf(gains);
  const standardError = Math.sqrt(meanOf(gains.map((each) => (each - gain) ** 2)) / (gains.length - 1));
  const rounded = (scores: readonly number[]): number => Math.round(meanOf(scores) * 1000) / 1000;
  return {
    questions: gains.length,
    base: rounded(base),
    adapter: rounded(adapter),
    better: gain > 2 * standardError,
  };
}
