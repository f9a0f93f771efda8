// Numbers the terms of texts. Indexing is mostly looking words up, so this makes no string for a word that it has seen.
import { termOf, tokenize } from './terms.js';

const STOP_WORD = -1;
const UNKNOWN = 0;
const ASCII = 128;
const IN_A_WORD = Uint8Array.from({ length: ASCII }, (_, code) => tokenize(String.fromCharCode(code)).length);

export class Vocabulary {
  /** By a word as it is written, since stemming is slow. */
  readonly #words = new NumbersByText();
  readonly #terms = new NumbersByText();

  get words(): number {
    return this.#words.size;
  }

  /** Terms are numbered from 1, in the order in which they were met. */
  numberOf(term: string): number | undefined {
    return this.#terms.get(term, 0, term.length) || undefined;
  }

  /** Visits the numbers of what `termsOf` would give. */
  forEachTerm(text: string, visit: (term: number) => void): void {
    for (let start = 0; start < text.length; start++) {
      let end = start;
      let isAscii = true;
      for (; end < text.length; end++) {
        const code = text.charCodeAt(end);
        if (code >= ASCII) isAscii = false;
        else if (!IN_A_WORD[code]) break;
      }
      if (!isAscii)
        for (const word of tokenize(text.slice(start, end))) this.#meet(word, 0, word.length, visit);
      else if (end > start) this.#meet(text, start, end, visit);
      start = end;
    }
  }

  #meet(text: string, start: number, end: number, visit: (term: number) => void): void {
    const term = this.#words.get(text, start, end) || this.#learn(text.slice(start, end));
    if (term !== STOP_WORD) visit(term);
  }

  #learn(word: string): number {
    const term = termOf(word);
    const number =
      term === null ? STOP_WORD : (this.numberOf(term) ?? this.#terms.add(term, this.#terms.size + 1));
    return this.#words.add(word, number);
  }
}

/** A slot holds two hashes and a number. */
const SLOT = 3;

/** A hash table that knows a text by 64 bits of hash alone. Among millions of words, no two are likely to share them. */
class NumbersByText {
  size = 0;
  #slots = new Int32Array(1024 * SLOT);
  #mask = 1023;
  /** Of the text that was last looked for. */
  readonly #hashes = new Int32Array(2);

  get(text: string, start: number, end: number): number {
    return this.#slots[this.#find(text, start, end) + 2]!;
  }

  /** The text must be new, and its number not 0. */
  add(text: string, number: number): number {
    if (++this.size > this.#mask * 0.6) this.#grow();
    const at = this.#find(text, 0, text.length);
    this.#put(at, this.#hashes[0]!, this.#hashes[1]!, number);
    return number;
  }

  #find(text: string, start: number, end: number): number {
    let first = 0x1234567;
    let second = 0x7654321;
    for (let at = start; at < end; at++) {
      const code = text.charCodeAt(at);
      first = Math.imul(first ^ code, 0x9e3779b1);
      first ^= first >>> 15;
      second = Math.imul(second ^ code, 0x85ebca77);
      second ^= second >>> 13;
    }
    this.#hashes[0] = first;
    this.#hashes[1] = second;
    return this.#slotFor(first, second);
  }

  /** Where the slot with these hashes is, or the empty one where they belong. */
  #slotFor(first: number, second: number): number {
    const slots = this.#slots;
    for (let slot = first & this.#mask; ; slot = (slot + 1) & this.#mask) {
      const at = slot * SLOT;
      if (slots[at + 2] === UNKNOWN || (slots[at] === first && slots[at + 1] === second)) return at;
    }
  }

  #put(at: number, first: number, second: number, number: number): void {
    this.#slots[at] = first;
    this.#slots[at + 1] = second;
    this.#slots[at + 2] = number;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Int32Array(old.length * 2);
    this.#mask = this.#mask * 2 + 1;
    for (let at = 0; at < old.length; at += SLOT) {
      if (old[at + 2] !== UNKNOWN)
        this.#put(this.#slotFor(old[at]!, old[at + 1]!), old[at]!, old[at + 1]!, old[at + 2]!);
    }
  }
}
