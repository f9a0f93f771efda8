import { decodeName, encodeName } from '../store/names.js';

const TWO_TO_32 = 2 ** 32;

/** Bytes going to or coming from the kernel. 64-bit fields are numbers: ids, sizes and offsets stay below 2^53. */
export class Message {
  readonly bytes: Buffer;
  readonly view: DataView;

  constructor(length: number) {
    this.bytes = Buffer.allocUnsafeSlow(length);
    this.view = new DataView(this.bytes.buffer, 0, length);
  }

  u32(at: number): number {
    return this.view.getUint32(at, true);
  }

  u64(at: number): number {
    return this.view.getUint32(at, true) + this.view.getUint32(at + 4, true) * TWO_TO_32;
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
    this.view.setUint32(at, value, true);
  }

  setU64(at: number, value: number): void {
    this.view.setUint32(at, value >>> 0, true);
    this.view.setUint32(at + 4, Math.floor(value / TWO_TO_32), true);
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
