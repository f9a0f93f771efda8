import { decodeName, encodeName } from '../store/names.js';

export const TWO_TO_32 = 2 ** 32;

/** Bytes going to or coming from the kernel. 64-bit fields are numbers: ids, sizes and offsets stay below 2^53. */
export class Message {
  readonly bytes: Buffer;
  /** The same bytes. Every field is aligned, and these cost no call before V8 has optimised the code. */
  readonly words: Uint32Array;
  readonly longs: BigInt64Array;

  constructor(length: number) {
    this.bytes = Buffer.allocUnsafeSlow(length);
    this.words = new Uint32Array(this.bytes.buffer, 0, length / 4);
    this.longs = new BigInt64Array(this.bytes.buffer, 0, length / 8);
  }

  u32(at: number): number {
    return this.words[at >> 2]!;
  }

  u64(at: number): number {
    const low = this.words[at >> 2]!;
    const high = this.words[(at >> 2) + 1]!;
    // Small numbers stay integers, which maps find faster.
    return high === 0 ? low : low + high * TWO_TO_32;
  }

  /** The name that starts at `at` and ends before a zero byte. */
  name(at: number): string {
    return decodeName(this.bytes, at, this.#endOfName(at));
  }

  /** Where the field after that name starts. */
  afterName(at: number): number {
    return this.#endOfName(at) + 1;
  }

  setU32(at: number, value: number): void {
    this.words[at >> 2] = value;
  }

  setU64(at: number, value: number): void {
    this.words[at >> 2] = value;
    this.words[(at >> 2) + 1] = value < 0 ? Math.floor(value / TWO_TO_32) : value / TWO_TO_32;
  }

  /** Returns the number of bytes, with no terminator. */
  setName(at: number, name: string): number {
    const encoded = encodeName(name);
    return typeof encoded === 'string' ? this.bytes.write(encoded, at) : encoded.copy(this.bytes, at);
  }

  zero(at: number, length: number): void {
    for (let index = at; index < at + length; index++) this.bytes[index] = 0;
  }

  #endOfName(at: number): number {
    let end = at;
    while (this.bytes[end]) end++;
    return end;
  }
}
