// File names are bytes. One that is not UTF-8 is held as a string in which each byte above 127 is a lone
// surrogate, U+DC80 to U+DCFF, which no real text contains.
import { isUtf8 } from 'node:buffer';

const ESCAPE = 0xdc00;

export function decodeName(bytes: Buffer, start = 0, end = bytes.length): string {
  const text = bytes.toString('utf8', start, end);
  if (!text.includes('\ufffd') || isUtf8(bytes.subarray(start, end))) return text;
  return bytes
    .toString('latin1', start, end)
    .replace(/[\x80-\xff]/g, (byte) => String.fromCharCode(ESCAPE + byte.charCodeAt(0)));
}

/** What to hand to the system for a name or path: itself, unless it holds escaped bytes. */
export function encodeName(name: string): string | Buffer {
  if (name.isWellFormed()) return name;
  const parts = name.split(/([\udc80-\udcff])/u);
  return Buffer.concat(
    parts.map((part, index) => (index % 2 ? Buffer.of(part.charCodeAt(0) - ESCAPE) : Buffer.from(part))),
  );
}

/** The same for a C function, which needs the terminator. */
export function toCString(name: string): string | Buffer {
  return name.isWellFormed() ? name : encodeName(`${name}\0`);
}
