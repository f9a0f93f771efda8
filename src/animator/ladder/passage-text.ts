import type { Hit } from '../search/search.js';

/** Passages for a person or a model to read, each under its file's name. */
export function quotePassages(hits: readonly Hit[]): string {
  return hits.map(({ path, text }) => `${path}:\n${text.replace(/^/gm, '> ')}`).join('\n\n');
}

/** So that a miss is not taken to mean that no note has it. */
export function withSearchLimit(text: string, { searchedInPart }: { searchedInPart: boolean }): string {
  const limit =
    'Not every note was searched: the limits are 250,000 names, an index of 512 MiB and 512 MiB of text ' +
    '(64 MiB from servers). Use rg for the rest.';
  return searchedInPart ? `${text}\n\n${limit}` : text;
}

/** Without the hits that share only a common word or two with the query. */
export function closeToBest(hits: readonly Hit[]): Hit[] {
  return hits.filter(({ score }) => score >= hits[0]!.score / 2);
}

export function sourcesOf(hits: readonly Hit[]): string[] {
  return [...new Set(hits.map(({ path }) => path))];
}
