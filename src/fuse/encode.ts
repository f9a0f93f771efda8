// The bodies of replies. Each function writes one at `at` and returns where it ends.
import { NS_PER_SECOND } from '../store/attributes.js';
import type { Attributes, Space } from '../store/store.js';
import { type Message, TWO_TO_32 } from './message.js';
import type { Entry } from './nodes.js';
import type { Listed } from './open-folders.js';
import { INIT_FLAGS, INIT_FLAGS2, MAJOR, MAX_IO_BYTES, MINOR } from './protocol.js';

const FOREVER_SECONDS = 2 ** 30;
const BLOCK_BYTES = 4096;
/** Programs take it as the size to read and write in, and each call is a round trip. */
const PREFERRED_IO_BYTES = 128 * 1024;
const ENTRY_BYTES = 128;
const DIRENT_HEADER_BYTES = 24;

/** The remainder of a time, on its way from a big integer to a field of 32 bits. */
const remainder = new BigInt64Array(1);
const nanoseconds = new Int32Array(remainder.buffer);

function putTime({ words, longs }: Message, secondsAt: number, nanosecondsAt: number, time: bigint): void {
  remainder[0] = time % NS_PER_SECOND;
  const before1970 = nanoseconds[0]! < 0;
  longs[secondsAt >> 3] = (before1970 ? time - NS_PER_SECOND : time) / NS_PER_SECOND;
  words[nanosecondsAt >> 2] = before1970 ? nanoseconds[0]! + 1e9 : nanoseconds[0]!;
}

function putTtl({ words }: Message, secondsAt: number, nanosecondsAt: number, ttl: number): void {
  const timed = ttl > 0 && ttl < FOREVER_SECONDS;
  words[secondsAt >> 2] = timed ? ttl / 1000 : ttl > 0 ? FOREVER_SECONDS : 0;
  words[(secondsAt >> 2) + 1] = 0;
  words[nanosecondsAt >> 2] = timed ? (ttl % 1000) * 1e6 : 0;
}

/** fuse_attr. It is written for every name in a listing, so its fields are set directly. */
function putAttributes(out: Message, at: number, ino: number, attributes: Attributes): number {
  const { words } = out;
  const { size, blocks } = attributes;
  const word = at >> 2;
  words[word] = ino;
  words[word + 1] = ino / TWO_TO_32;
  words[word + 2] = size;
  words[word + 3] = size / TWO_TO_32;
  words[word + 4] = blocks;
  words[word + 5] = blocks / TWO_TO_32;
  putTime(out, at + 24, at + 48, attributes.atimeNs);
  putTime(out, at + 32, at + 52, attributes.mtimeNs);
  putTime(out, at + 40, at + 56, attributes.ctimeNs);
  words[word + 15] = attributes.mode;
  words[word + 16] = attributes.nlink;
  words[word + 17] = attributes.uid;
  words[word + 18] = attributes.gid;
  words[word + 19] = attributes.rdev;
  words[word + 20] = size > PREFERRED_IO_BYTES ? PREFERRED_IO_BYTES : BLOCK_BYTES;
  words[word + 21] = 0;
  return at + 88;
}

/** fuse_attr_out */
export function putAttributesReply(
  out: Message,
  at: number,
  { ino, attributes, ttl }: Required<Entry>,
): number {
  putTtl(out, at, at + 8, ttl);
  out.setU32(at + 12, 0);
  return putAttributes(out, at + 16, ino, attributes);
}

/** fuse_entry_out. With id 0 it says that the name is missing or, in a listing, nothing at all. */
export function putEntry(out: Message, at: number, { id, ino, attributes, ttl }: Entry): number {
  if (id !== 0 && attributes) putAttributes(out, at + 40, ino, attributes);
  else out.zero(at + 40, ENTRY_BYTES - 40);
  out.setU64(at, id);
  out.setU64(at + 8, 0);
  putTtl(out, at + 16, at + 32, ttl);
  putTtl(out, at + 24, at + 36, ttl);
  return at + ENTRY_BYTES;
}

/** The most room that `putListed` takes for a name. */
export function listedBytes(name: string): number {
  return ENTRY_BYTES + DIRENT_HEADER_BYTES + ((name.length * 3 + 7) & ~7);
}

/** fuse_direntplus. A listing goes on after this name from `offset`. */
export function putListed(out: Message, at: number, name: string, offset: number, entry: Entry): number {
  const dirent = putEntry(out, at, entry);
  const nameAt = dirent + DIRENT_HEADER_BYTES;
  const length = out.setName(nameAt, name);
  const padding = -length & 7;
  out.setU64(dirent, entry.ino);
  out.setU64(dirent + 8, offset);
  out.setU32(dirent + 16, length);
  out.setU32(dirent + 20, (entry.attributes?.mode ?? 0) >> 12);
  out.zero(nameAt + length, padding);
  return nameAt + length + padding;
}

export function putListing(out: Message, at: number, listing: readonly Listed[]): number {
  for (let index = 0; index < listing.length; index++) {
    const { name, offset, entry } = listing[index]!;
    at = putListed(out, at, name, offset, entry);
  }
  return at;
}

export interface Opened {
  handle: number;
  flags: number;
  backingId?: number;
}

/** fuse_open_out */
export function putOpened(out: Message, at: number, { handle, flags, backingId = 0 }: Opened): number {
  out.setU64(at, handle);
  out.setU32(at + 8, flags);
  out.setU32(at + 12, backingId);
  return at + 16;
}

/** fuse_write_out and fuse_getxattr_out */
export function putSize(out: Message, at: number, size: number): number {
  out.setU64(at, size);
  return at + 8;
}

/** fuse_statfs_out */
export function putSpace(out: Message, at: number, space: Space): number {
  out.zero(at, 80);
  out.setU64(at, Math.floor(space.totalBytes / BLOCK_BYTES));
  out.setU64(at + 8, Math.floor(space.freeBytes / BLOCK_BYTES));
  out.setU64(at + 16, Math.floor(space.availableBytes / BLOCK_BYTES));
  out.setU64(at + 24, space.totalFiles);
  out.setU64(at + 32, space.freeFiles);
  out.setU32(at + 40, BLOCK_BYTES);
  out.setU32(at + 44, 255);
  out.setU32(at + 48, BLOCK_BYTES);
  return at + 80;
}

export interface Offer {
  readahead: number;
  flags: number;
  flags2: number;
}

/** fuse_init_out */
export function putInit(out: Message, at: number, offer: Offer): number {
  const all = (flags: Record<string, number>): number => Object.values(flags).reduce((a, b) => a | b);
  out.zero(at, 64);
  out.setU32(at, MAJOR);
  out.setU32(at + 4, MINOR);
  out.setU32(at + 8, offer.readahead);
  out.setU32(at + 12, offer.flags & all(INIT_FLAGS));
  // Background requests: the most at once, and where the kernel starts to hold back.
  out.bytes.writeUInt16LE(128, at + 16);
  out.bytes.writeUInt16LE(96, at + 18);
  out.setU32(at + 20, MAX_IO_BYTES);
  // Times are kept to the nanosecond.
  out.setU32(at + 24, 1);
  out.bytes.writeUInt16LE(MAX_IO_BYTES / BLOCK_BYTES, at + 28);
  out.setU32(at + 32, offer.flags2 & all(INIT_FLAGS2));
  // Files that pass through lie directly on a disk.
  out.setU32(at + 36, offer.flags2 & INIT_FLAGS2.PASSTHROUGH ? 1 : 0);
  return at + 64;
}
