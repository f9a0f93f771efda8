// `keywords.json`: what a bead is about, and so which new notes are for it.
import { stemmer } from 'stemmer';
import { messageOf, StoreError } from '../store/errors.js';
import { readFile } from '../store/files.js';
import { isWithin, nameOf } from '../store/paths.js';
import type { Store } from '../store/store.js';
import type { Place } from '../union/places.js';
import type { Choice } from '../union/routing.js';
import { BEAD_MARKERS } from './layout.js';
import { isJsonObject, parseJson, requireText } from './text.js';

const FILE = 'keywords.json';
const MAX_FILE_BYTES = 64 * 1024;
const ROUTED_KINDS = ['notes', 'artifacts'];
/** A word in the name says more than one in the text. */
const NAME_WEIGHT = 3;

/** From a word or phrase to its weight. The file is a list of words, or an object of weights. */
export function parseKeywords(text: string): Map<string, number> {
  const value = text.trim() === '' ? [] : parseJson(text, FILE);
  const declared = isJsonObject(value) && typeof value.keywords === 'object' ? value.keywords : value;
  if (Array.isArray(declared) && declared.every((word) => typeof word === 'string')) {
    return new Map(declared.map((word) => [word.trim().toLowerCase(), 1]));
  }
  if (!isJsonObject(declared)) throw wrong('must be a list of words, or an object of weights');
  return new Map(
    Object.entries(declared).map(([word, weight]) => {
      if (typeof weight !== 'number')
        throw wrong(`gives ${JSON.stringify(word)} a weight that is not a number`);
      return [word.trim().toLowerCase(), weight];
    }),
  );
}

/** The router of a union: the bead whose keywords best match a new note. Of equals, the first. */
export async function routeByKeywords(places: readonly Place[], text: string): Promise<Choice | undefined> {
  const notes = places.filter(({ path }) =>
    ROUTED_KINDS.some((kind) => path !== kind && isWithin(path, kind)),
  );
  if (notes.length === 0) return undefined;
  const [inName, inText] = [stemsOf(nameOf(notes[0]!.path).replace(/\.[^.]*$/, '')), stemsOf(text)];
  const problems: string[] = [];
  let best: { place: Place; score: number; matched: string[] } | undefined;
  let anyKeywords = false;
  for (const place of notes) {
    const keywords = await keywordsOf(place.store).catch((error: unknown) => {
      problems.push(`${place.branch.member} was passed over: ${messageOf(error)}`);
      return undefined;
    });
    let score = 0;
    const matched: string[] = [];
    for (const [keyword, weight] of keywords ?? []) {
      anyKeywords = true;
      const phrase = stemsOf(keyword);
      const strength =
        NAME_WEIGHT * Math.min(count(phrase, inName), 1) + Math.log2(1 + count(phrase, inText));
      if (strength > 0) matched.push(keyword);
      score += weight * strength;
    }
    if (score > (best?.score ?? 0)) best = { place, score, matched };
  }
  if (!anyKeywords && problems.length === 0) return undefined;
  const verdict = best
    ? `Routed by the keywords of ${best.place.branch.member}: ${best.matched.join(', ')}.`
    : "No bead's keywords match, so it goes to the first member that has its folder.";
  return { place: best?.place, reason: [verdict, ...problems].join(' ') };
}

/** Undefined for a plain folder, and for a bead without the file. */
async function keywordsOf(store: Store): Promise<Map<string, number> | undefined> {
  if (!(await store.stat(FILE))) return undefined;
  const markers = await Promise.all(BEAD_MARKERS.map((marker) => store.stat(marker)));
  if (!markers.some(Boolean)) return undefined;
  return parseKeywords(requireText(await readFile(store, FILE, MAX_FILE_BYTES), FILE));
}

/** Each stem between spaces of its own, so that a phrase is found as a substring, by whole words. */
function stemsOf(text: string): string {
  const words =
    text
      .normalize('NFKC')
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return words.map((word) => ` ${stemmer(word)} `).join('');
}

function count(phrase: string, stems: string): number {
  return phrase === '' ? 0 : stems.split(phrase).length - 1;
}

function wrong(problem: string): StoreError {
  return new StoreError('EINVAL', `${FILE} ${problem}. Correct it.`);
}
