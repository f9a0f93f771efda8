// For each term, the passages that have it. A posting takes about two bytes here, and some fifty in a Map.

const PAGE_BITS = 20;
const IN_PAGE = 2 ** PAGE_BITS - 1;
const BLOCK_BYTES = 32;
/** Where, in a block, the address of the next one is. */
const LINK = BLOCK_BYTES - 4;
const MORE = 128;

/** A term's record: the addresses of its postings, the last passage among them, and its count in the open passage. */
const [START, END, LAST, COUNT, RECORD] = [0, 1, 2, 3, 4];

/**
 * A term's postings are a chain of blocks. A posting is the distance from the passage before, doubled, plus 1 if a
 * count follows; without one the count is 1. Numbers take seven bits a byte.
 */
export class Postings {
  readonly #pages: DataView[] = [];
  /** No block has the address 0, which marks a term without postings. */
  #used = BLOCK_BYTES;
  #records = new Int32Array(1024 * RECORD);
  /** The terms of the open passage. */
  #counted: number[] = [];

  /** Counts a term towards the open passage. */
  count(term: number, weight: number): void {
    const record = term * RECORD;
    while (record >= this.#records.length) this.#grow();
    if (this.#records[record + COUNT] === 0) this.#counted.push(term);
    this.#records[record + COUNT]! += weight;
  }

  /** Files what was counted under a number above all before it. Gives how many distinct terms that was. */
  closePassage(passage: number): number {
    const records = this.#records;
    const terms = this.#counted;
    this.#counted = [];
    for (const term of terms) {
      const record = term * RECORD;
      const count = records[record + COUNT]!;
      let end = records[record + END]! || (records[record + START] = this.#newBlock());
      end = this.#write(end, (passage - records[record + LAST]!) * 2 + (count > 1 ? 1 : 0));
      records[record + END] = count > 1 ? this.#write(end, count) : end;
      records[record + LAST] = passage;
      records[record + COUNT] = 0;
    }
    return terms.length;
  }

  forEach(term: number, visit: (passage: number, count: number) => void): void {
    const end = this.#records[term * RECORD + END];
    let at = this.#records[term * RECORD + START]!;
    const read = (): number => {
      for (let number = 0, shift = 0; ; shift += 7) {
        if (at % BLOCK_BYTES === LINK) at = this.#pageAt(at).getInt32(at & IN_PAGE);
        const byte = this.#pageAt(at).getUint8(at++ & IN_PAGE);
        number |= (byte % MORE) << shift;
        if (byte < MORE) return number;
      }
    };
    for (let passage = 0; at !== end;) {
      const step = read();
      visit((passage += step >> 1), step & 1 ? read() : 1);
    }
  }

  /** Gives the address after the number. */
  #write(at: number, number: number): number {
    for (; number >= MORE; number >>= 7) at = this.#writeByte(at, (number % MORE) + MORE);
    return this.#writeByte(at, number);
  }

  #writeByte(end: number, byte: number): number {
    const at = end % BLOCK_BYTES === LINK ? this.#newBlock() : end;
    if (at !== end) this.#pageAt(end).setInt32(end & IN_PAGE, at);
    this.#pageAt(at).setUint8(at & IN_PAGE, byte);
    return at + 1;
  }

  #newBlock(): number {
    const block = this.#used;
    this.#pages[block >> PAGE_BITS] ??= new DataView(new ArrayBuffer(IN_PAGE + 1));
    this.#used += BLOCK_BYTES;
    return block;
  }

  #pageAt(address: number): DataView {
    return this.#pages[address >> PAGE_BITS]!;
  }

  #grow(): void {
    const old = this.#records;
    this.#records = new Int32Array(old.length * 2);
    this.#records.set(old);
  }
}
