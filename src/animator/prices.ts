import type { Tokens } from './providers/provider.js';
import type { Settings } from './settings-schema.js';

/** USD per million tokens. */
export type Price = Tokens;
type Listed = Pick<Price, 'input' | 'output'> & Partial<Price>;

const LISTED: Record<string, Listed> = {
  'claude-fable-5-1': { input: 10, output: 50 },
  'claude-opus-5-5': { input: 4, output: 20 },
  'claude-opus-5': { input: 5, output: 25 },
  'claude-opus-4-8': { input: 5, output: 25 },
  'claude-opus-4-7': { input: 5, output: 25 },
  'claude-opus-4-6': { input: 5, output: 25 },
  'claude-sonnet-5-5': { input: 2, output: 10 },
  'claude-sonnet-4-6': { input: 3, output: 15 },
  'claude-haiku-4-5': { input: 1, output: 5 },
  'gemini-3.5-flash': { input: 1.5, output: 9 },
  'gemini-3.1-flash-lite': { input: 0.25, output: 1.5 },
  'gemini-2.5-flash': { input: 0.3, output: 2.5 },
  'gemini-2.5-flash-lite': { input: 0.1, output: 0.4 },
  // These two cost more past 200,000 tokens of prompt. The dearer rate is listed, so that a budget holds.
  'gemini-3.1-pro-preview': { input: 4, output: 18 },
  'gemini-2.5-pro': { input: 2.5, output: 15 },
};

/** Dearer than any listed model, so that a budget holds for one that we have not heard of. */
const UNKNOWN: Listed = { input: 15, output: 75 };

export function priceOf(model: string, { prices }: Settings): Price {
  const all = new Map(Object.entries({ ...LISTED, ...prices }));
  const { input, output, cacheWrite, cacheRead } =
    all.get(model) ?? all.get(model.replace(/-\d{8}$/, '')) ?? UNKNOWN;
  return { input, output, cacheWrite: cacheWrite ?? input * 1.25, cacheRead: cacheRead ?? input * 0.1 };
}

export function costOf(tokens: Tokens, price: Price): number {
  const kinds = ['input', 'cacheWrite', 'cacheRead', 'output'] as const;
  return kinds.reduce((sum, kind) => sum + tokens[kind] * price[kind], 0) / 1e6;
}

/** What a call costs if none of its input is found in the cache. */
export function greatestCostOf(inputTokens: number, outputTokens: number, price: Price): number {
  return (
    (inputTokens * Math.max(price.input, price.cacheWrite, price.cacheRead) + outputTokens * price.output) /
    1e6
  );
}

export function roundUsd(usd: number): number {
  return Math.round(usd * 1e8) / 1e8;
}
