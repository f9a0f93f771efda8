import { constants } from 'node:fs';
import { pathError } from '../store/errors.js';
import { join } from '../store/paths.js';
import type { Handle } from '../store/store.js';
import { readWhenAnswered } from './answers.js';
import type { Guest } from './guest.js';
import { type Entry, entryOf } from './served.js';
import { takeTurn } from './turnstile.js';

/** Most notes fit in the first piece, and then a GET costs one message between the threads. */
const FIRST_BYTES = 64 * 1024;
const PIECE_BYTES = 1024 * 1024;
const NAMES_PER_TURN = 25;

export interface Opened {
  entry: Entry;
  /** The start of the content, or all of it when there is no handle. */
  head: Uint8Array;
  handle?: Handle;
}

/** Outside the scope the answer is EACCES, whether or not the path exists. */
export async function stat({ gate }: Guest, path: string): Promise<Entry | undefined> {
  const readable = gate.allows('read', path);
  const entry = entryOf(path, await gate.stat(path), readable);
  if (!entry && !gate.allows('write', path)) gate.require('read', path);
  return entry;
}

/** `watched` says that every change in the folder is sure to raise an event. */
export async function list({ gate }: Guest, folder: string): Promise<{ entries: Entry[]; watched: boolean }> {
  const entries: Entry[] = [];
  // A name that is not UTF-8 has no URL.
  const names = (await gate.list(folder)).filter((name) => name.isWellFormed());
  for (const [index, name] of names.entries()) {
    if (index % NAMES_PER_TURN === NAMES_PER_TURN - 1) await takeTurn();
    const path = join(folder, name);
    const entry = entryOf(path, await gate.stat(path), gate.allows('read', path));
    if (entry) entries.push(entry);
  }
  return { entries, watched: gate.namesTtl(folder) === Infinity };
}

/** The attributes and the content come from one handle, so they are of one version. */
export async function open(guest: Guest, path: string, waitMs?: number): Promise<Opened> {
  const { gate, options } = guest;
  const answer = await readWhenAnswered(guest, path, waitMs);
  if (answer) return answer;
  const found = await stat(guest, path);
  if (!found) {
    gate.require('read', path);
    throw pathError('ENOENT', path);
  }
  if (found.folder) return { entry: found, head: new Uint8Array() };

  const handle = await gate.open(path, constants.O_RDONLY, options);
  let keep = false;
  try {
    const entry = entryOf(path, await handle.stat(), true) ?? found;
    const head = await readPiece(handle, 0, Math.min(entry.size, FIRST_BYTES));
    keep = head.length < entry.size;
    return { entry, head, handle: keep ? handle : undefined };
  } finally {
    if (!keep) await handle.close();
  }
}

export async function readPiece(handle: Handle, position: number, length: number): Promise<Buffer> {
  // Not from the pool: a message to another thread copies all of a buffer's memory.
  const piece = Buffer.allocUnsafeSlow(Math.min(length, PIECE_BYTES));
  return piece.subarray(0, await handle.read(piece, position));
}
