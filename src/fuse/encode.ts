// The bodies of replies. Each function writes one at `at` and returns where it ends.
import type { Attributes, Space } from '../store/store.js';
import type { Message } from './message.js';
import type { Entry } from './nodes.js';
import { INIT_FLAGS, INIT_FLAGS2, MAJOR, MAX_IO_BYTES, MINOR } from './protocol.js';

const NS_PER_SECOND = 1_000_000_000n;
const FOREVER_SECONDS = 2 ** 30;
const BLOCK_BYTES = 4096;
/** Programs take it as the size to read and write in, and each call is a round trip. */
const PREFERRED_IO_BYTES = 128 * 1024;
const ENTRY_BYTES = 128;
const DIRENT_HEADER_BYTES = 24;

function putTime(out: Message, secondsAt: number, nanosecondsAt: number, time: bigint): void {
  let seconds = time / NS_PER_SECOND;
  let nanoseconds = Number(time - seconds * NS_PER_SECOND);
  if (nanoseconds < 0) {
    seconds--;
    nanoseconds += 1e9;
  }
  out.setU64(secondsAt, Number(seconds));
  out.setU32(nanosecondsAt, nanoseconds);
}

function putTtl(out: Message, secondsAt: number, nanosecondsAt: number, ttl: number): void {
  const forever = ttl === Infinity;
  out.setU64(secondsAt, forever ? FOREVER_SECONDS : Math.floor(Math.max(ttl, 0) / 1000));
  out.setU32(nanosecondsAt, forever ? 0 : Math.floor((Math.max(ttl, 0) % 1000) * 1e6));
}

/** fuse_attr */
function putAttributes(out: Message, at: number, ino: number, attributes: Attributes): number {
  out.setU64(at, ino);
  out.setU64(at + 8, attributes.size);
  out.setU64(at + 16, attributes.blocks);
  putTime(out, at + 24, at + 48, attributes.atimeNs);
  putTime(out, at + 32, at + 52, attributes.mtimeNs);
  putTime(out, at + 40, at + 56, attributes.ctimeNs);
  out.setU32(at + 60, attributes.mode);
  out.setU32(at + 64, attributes.nlink);
  out.setU32(at + 68, attributes.uid);
  out.setU32(at + 72, attributes.gid);
  out.setU32(at + 76, attributes.rdev);
  out.setU32(at + 80, attributes.size > PREFERRED_IO_BYTES ? PREFERRED_IO_BYTES : BLOCK_BYTES);
  out.setU32(at + 84, 0);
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

/** The room that `putListed` takes for a name. */
export function listedBytes(name: string): number {
  // An escaped byte counts as three here, which only leaves room to spare.
  return ENTRY_BYTES + DIRENT_HEADER_BYTES + ((Buffer.byteLength(name) + 7) & ~7);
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
  out.view.setUint16(at + 16, 128, true);
  out.view.setUint16(at + 18, 96, true);
  out.setU32(at + 20, MAX_IO_BYTES);
  // Times are kept to the nanosecond.
  out.setU32(at + 24, 1);
  out.view.setUint16(at + 28, MAX_IO_BYTES / BLOCK_BYTES, true);
  out.setU32(at + 32, offer.flags2 & all(INIT_FLAGS2));
  // Files that pass through lie directly on a disk.
  out.setU32(at + 36, offer.flags2 & INIT_FLAGS2.PASSTHROUGH ? 1 : 0);
  return at + 64;
}
