import { crc32 } from 'node:zlib';
import { textOf } from '../../bead/text.js';
import { isWithin } from '../../store/paths.js';
import { type Passage, passagesOf } from './passages.js';
import { Postings } from './postings.js';
import { Vocabulary } from './vocabulary.js';

/** BM25+: how soon repeats stop counting, how much length counts against a passage, and what any match is worth. */
const [SATURATION, LENGTH_PENALTY, FLOOR] = [1.2, 0.7, 0.5];
/** What a word of the path or the heading counts for, where one of the text counts for 1. */
const TITLE_WEIGHT = 2;
/** Files of hashes or serial numbers have a new word every few bytes, and each costs a hundred. */
const MAX_WORDS = 2_000_000;
/** Replaced passages are worth clearing out only once there are so many. */
const TOLERATED_WASTE = 50_000;

interface IndexedFile {
  readonly path: string;
  readonly checksum: number;
  /** Its passages are numbered from `first` up to `end`. */
  readonly first: number;
  readonly end: number;
}

export interface Match {
  path: string;
  /** Which of the file's passages it is. */
  nth: number;
  score: number;
}

/** Ranks the passages of many files. It keeps none of their text. */
export class PassageIndex {
  /** The files that were left out because it held `MAX_WORDS`. */
  readonly refused = new Set<string>();
  readonly #postings = new Postings();
  readonly #vocabulary = new Vocabulary();
  readonly #files = new Map<string, IndexedFile>();
  /** By passage. That of a file which was replaced or removed has no file, and its postings are passed over. */
  readonly #fileOf: (IndexedFile | undefined)[] = [];
  readonly #lengthOf: number[] = [];
  readonly #live = { passages: 0, length: 0 };

  /** Whether most of it is about text that is gone. */
  get isWasteful(): boolean {
    return this.#fileOf.length > 2 * this.#live.passages + TOLERATED_WASTE;
  }

  /** Without `bytes`, the file is gone. Gives whether that differs from what the index held. */
  set(path: string, bytes: Uint8Array | undefined): boolean {
    const content = bytes && { bytes, checksum: crc32(bytes) };
    const known = this.#files.get(path);
    this.refused.delete(path);
    if (known?.checksum === content?.checksum) return false;
    if (known) this.#remove(known);
    if (content && this.#vocabulary.words >= MAX_WORDS) this.refused.add(path);
    else if (content) this.#addFile(path, content.checksum, passagesOf(textOf(content.bytes) ?? ''));
    return true;
  }

  /** The passages that best match the distinct terms `asked`, best first. */
  best(asked: readonly string[], within: string, limit: number): Match[] {
    const scores = this.#scoresFor(asked);
    const best: Match[] = [];
    for (let passage = 0; passage < scores.length; passage++) {
      const score = scores[passage]!;
      if (score === 0 || score < (best[limit - 1]?.score ?? 0)) continue;
      const { path, first } = this.#fileOf[passage]!;
      if (!isWithin(path, within)) continue;
      // Equals go by path, so that the order does not depend on which was indexed first.
      const above = best.findLastIndex(
        (other) => other.score > score || (other.score === score && other.path <= path),
      );
      best.splice(above + 1, 0, { path, nth: passage - first, score });
      if (best.length > limit) best.pop();
    }
    return best;
  }

  #scoresFor(asked: readonly string[]): Float64Array {
    const scores = new Float64Array(this.#fileOf.length);
    const termsMatched = new Uint8Array(scores.length);
    const { passages, length } = this.#live;
    for (const term of asked.flatMap((each) => this.#vocabulary.numberOf(each) ?? [])) {
      let having = 0;
      this.#postings.forEach(term, (passage) => void (this.#fileOf[passage] && having++));
      const rarity = Math.log(1 + (passages - having + 0.5) / (having + 0.5));
      this.#postings.forEach(term, (passage, count) => {
        if (!this.#fileOf[passage]) return;
        const relativeLength = (this.#lengthOf[passage]! * passages) / length;
        const damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * relativeLength);
        scores[passage]! += rarity * (FLOOR + (count * (SATURATION + 1)) / (count + damping));
        termsMatched[passage]!++;
      });
    }
    // A passage with several of the terms beats one that repeats a single one.
    for (let passage = 0; passage < scores.length; passage++) scores[passage]! *= termsMatched[passage]!;
    return scores;
  }

  #addFile(path: string, checksum: number, passages: Passage[]): void {
    const first = this.#fileOf.length;
    const file = { path, checksum, first, end: first + passages.length };
    this.#files.set(path, file);
    for (const { heading, text } of passages) this.#addPassage(file, `${path} ${heading}`, text);
  }

  #addPassage(file: IndexedFile, title: string, text: string): void {
    const postings = this.#postings;
    let weight = TITLE_WEIGHT;
    const count = (term: number): void => postings.count(term, weight);
    this.#vocabulary.forEachTerm(title, count);
    weight = 1;
    this.#vocabulary.forEachTerm(text, count);
    const length = postings.closePassage(this.#fileOf.length);
    this.#fileOf.push(file);
    this.#lengthOf.push(length);
    this.#live.passages++;
    this.#live.length += length;
  }

  #remove({ path, first, end }: IndexedFile): void {
    this.#files.delete(path);
    this.#fileOf.fill(undefined, first, end);
    this.#live.passages -= end - first;
    for (const length of this.#lengthOf.slice(first, end)) this.#live.length -= length;
  }
}
