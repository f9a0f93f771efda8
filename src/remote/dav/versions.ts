// Telling versions of a file apart by whatever a server says of them.
import { createHash, hash } from 'node:crypto';
import type { Reply } from './reply.js';

/** Servers date files in whole seconds, and their replies a little earlier or later. */
const CLOCK_SLACK_MS = 2000;

export interface Version {
  /** Without the quotes, the weak mark and the suffix that compression adds, all of which come and go. */
  etag?: string;
  size?: number;
  modifiedMs?: number;
  /** Of the content, for a small file that we have read or written. It settles what the other fields cannot. */
  digest?: string;
  /** The server's time when it took our upload, until a listing says what it calls that version. */
  sentMs?: number;
}

export function bareEtag(etag: string | undefined): string | undefined {
  if (!etag) return undefined;
  const start = etag.startsWith('W/') ? 2 : 0;
  const bare = etag[start] === '"' && etag.endsWith('"') ? etag.slice(start + 1, -1) : etag.slice(start);
  return bare.replace(/-(gzip|br|zstd)$/, '') || undefined;
}

export function toSize(text: string | undefined): number | undefined {
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : undefined;
}

/** The version that a reply to GET or HEAD carries. */
export function versionOf(reply: Reply): Version {
  const length =
    reply.status === 206 ? reply.header('content-range')?.split('/')[1] : reply.header('content-length');
  const compressed = (reply.header('content-encoding') ?? 'identity') !== 'identity';
  return {
    etag: bareEtag(reply.header('etag')),
    size: compressed ? undefined : toSize(length),
    modifiedMs: reply.time('last-modified'),
  };
}

/** Whether nothing tells `seen` from `known`. */
export function sameVersion(known: Version, seen: Version): boolean {
  if (differ(known.size, seen.size)) return false;
  if (known.digest && seen.digest) return known.digest === seen.digest;
  if (known.sentMs !== undefined) return (seen.modifiedMs ?? 0) <= known.sentMs + CLOCK_SLACK_MS;
  if (known.etag && seen.etag) return known.etag === seen.etag;
  return !differ(known.modifiedMs, seen.modifiedMs);
}

export function differ<T>(one: T | undefined, other: T | undefined): boolean {
  return one !== undefined && other !== undefined && one !== other;
}

/** All that two accounts of one version say. */
export function combined(known: Version, seen: Version): Version {
  return {
    etag: seen.etag ?? known.etag,
    size: seen.size ?? known.size,
    modifiedMs: seen.modifiedMs ?? known.modifiedMs,
    digest: seen.digest ?? known.digest,
  };
}

/** Whether the file could be written again and look the same, since its clock has not moved on yet. */
export function isRacy({ modifiedMs }: Version, serverNowMs = Date.now()): boolean {
  return modifiedMs === undefined || Math.abs(serverNowMs - modifiedMs) <= CLOCK_SLACK_MS;
}

export function digestOf(bytes: Buffer): string {
  return hash('sha256', bytes, 'base64');
}

export async function digestOfPieces(pieces: AsyncIterable<Buffer>): Promise<string> {
  const digest = createHash('sha256');
  for await (const piece of pieces) digest.update(piece);
  return digest.digest('base64');
}
