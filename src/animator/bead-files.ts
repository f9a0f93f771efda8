// Reading and writing the files of a bead.
import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatJson, type JsonObject, parseJsonObject, requireText } from '../bead/text.js';
import { isFile, isSymlink, msFromNs } from '../store/attributes.js';
import { hasCode, ignoring, StoreError } from '../store/errors.js';
import { makeFolders, publishFile, readFile, withHandle } from '../store/files.js';
import { parentOf } from '../store/paths.js';
import type { Attributes, Store } from '../store/store.js';

const { O_WRONLY, O_APPEND } = constants;
const SMALL_FILE_BYTES = 4 * 1024 * 1024;
const SAVING_MS = 1000;

export const whenMissing = ignoring('ENOENT', 'ENOTDIR');

/** Differs whenever a file's content does. */
export function stampOf({ ino, size, mtimeNs, ctimeNs }: Attributes): string {
  // A template would keep its parts alive, at three times the memory.
  return [ino, size, mtimeNs, ctimeNs].join(':');
}

export function sha256(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}

export async function namesIn(store: Store, folder: string): Promise<string[]> {
  return (await store.list(folder).catch(whenMissing)) ?? [];
}

export async function readBytes(store: Store, path: string): Promise<Buffer | undefined> {
  const attributes = await store.stat(path);
  // What it leads to would not have the protection of this name.
  if (isSymlink(attributes))
    throw new StoreError(
      'EINVAL',
      `${path} is a symlink, which beadfs does not follow. Put the file itself there.`,
    );
  if (!isFile(attributes)) return undefined;
  return readFile(store, path, SMALL_FILE_BYTES).catch(whenMissing);
}

export async function readText(store: Store, path: string): Promise<string | undefined> {
  const bytes = await readBytes(store, path);
  return bytes && requireText(bytes, path);
}

/** For a file that people edit. A save empties it for an instant, and empty it may allow what its text forbids. */
export async function readSaved(store: Store, path: string): Promise<string | undefined> {
  for (;;) {
    const text = await readText(store, path);
    const attributes = text === '' ? await store.stat(path) : undefined;
    if (!attributes || Math.abs(Date.now() - msFromNs(attributes.mtimeNs)) > SAVING_MS) return text;
    await sleep(SAVING_MS / 50);
  }
}

/** A missing or empty file reads as `{}`. */
export async function readJson(store: Store, path: string): Promise<JsonObject> {
  const text = await readSaved(store, path);
  return text?.trim() ? parseJsonObject(text, path) : {};
}

/** A sidecar or an ack ledger, which must be written whatever it holds. Text that is not JSON is kept under `unreadable`. */
export async function readLedger(store: Store, path: string): Promise<JsonObject> {
  return readJson(store, path).catch(async (error) => {
    if (!hasCode(error, 'EINVAL')) throw error;
    return { unreadable: (await readBytes(store, path).catch(ignoring('EINVAL')))?.toString() };
  });
}

export async function writeJson(store: Store, path: string, content: object): Promise<void> {
  await makeFolders(store, parentOf(path));
  await publishFile(store, path, formatJson(content));
}

export async function appendText(store: Store, path: string, text: string): Promise<void> {
  const opening = store.open(path, O_WRONLY | O_APPEND).catch(async (error) => {
    if (!hasCode(error, 'ENOENT')) throw error;
    await makeFolders(store, parentOf(path));
    return store.create(path, O_WRONLY | O_APPEND, 0o644);
  });
  await withHandle(opening, (handle) => handle.write(Buffer.from(text), 0));
}

/** Safe as part of a file name anywhere. */
export function slugOf(text: string): string {
  return (
    [...text.replace(/[^\p{L}\p{N}_]+/gu, '-')].slice(0, 48).join('').replace(/^-|-$/g, '') || 'untitled'
  );
}

/** The time, as part of a file name that sorts by it. */
export function timeInName(): string {
  return new Date().toISOString().replaceAll(':', '-');
}
