import { constants } from 'node:fs';
import type { Attributes } from './store.js';

const { S_IFMT, S_IFDIR, S_IFREG, S_IFLNK, O_WRONLY, O_RDWR, O_TRUNC } = constants;

export const NS_PER_SECOND = 1_000_000_000n;

type HasMode = Pick<Attributes, 'mode'> | undefined;

export function isFolder(attributes: HasMode): boolean {
  return attributes !== undefined && (attributes.mode & S_IFMT) === S_IFDIR;
}

export function isFile(attributes: HasMode): boolean {
  return attributes !== undefined && (attributes.mode & S_IFMT) === S_IFREG;
}

export function isSymlink(attributes: HasMode): boolean {
  return attributes !== undefined && (attributes.mode & S_IFMT) === S_IFLNK;
}

export function permissionsOf(attributes: Pick<Attributes, 'mode'>): number {
  return attributes.mode & 0o7777;
}

/** Whether an open with these flags can change the file. */
export function opensForWriting(flags: number): boolean {
  return (flags & (O_WRONLY | O_RDWR | O_TRUNC)) !== 0;
}

export function nsFromMs(milliseconds: number): bigint {
  return BigInt(Math.round(milliseconds * 1000)) * 1000n;
}

export function msFromNs(nanoseconds: bigint): number {
  return Number(nanoseconds / 1000n) / 1000;
}

const startedNs = nsFromMs(Date.now());
const uid = process.getuid?.() ?? 0;
const gid = process.getgid?.() ?? 0;

/** Attributes for what is on no local disk: the user's own, dated from `mtimeNs` or the process's start, uncached. */
export function virtualAttributes(known: Pick<Attributes, 'ino' | 'mode'> & Partial<Attributes>): Attributes {
  const { size = 0, mtimeNs = startedNs } = known;
  return {
    birthNs: 0n,
    nlink: 1,
    uid,
    gid,
    rdev: 0,
    size,
    blocks: Math.ceil(size / 512),
    atimeNs: mtimeNs,
    mtimeNs,
    ctimeNs: mtimeNs,
    ttl: 0,
    ...known,
  };
}
