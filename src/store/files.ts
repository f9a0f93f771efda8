// Whole-file and whole-path operations, for any store.
import { randomBytes } from 'node:crypto';
import { constants } from 'node:fs';
import { isFile, isFolder, permissionsOf } from './attributes.js';
import { ignoring, pathError, StoreError } from './errors.js';
import { join, parentOf } from './paths.js';
import type { CallOptions, Handle, Store } from './store.js';

const CHUNK_BYTES = 1024 * 1024;
const TEMPORARY_PREFIX = '.beadfs-tmp-';

/** Runs `use` on a handle and closes it. */
export async function withHandle<T>(
  opening: Promise<Handle>,
  use: (handle: Handle) => Promise<T>,
): Promise<T> {
  const handle = await opening;
  try {
    return await use(handle);
  } finally {
    await handle.close();
  }
}

/** A handle's content from `start` to its end. Each chunk is the caller's to keep. */
export async function* chunksOf(handle: Handle, start = 0, options?: CallOptions): AsyncGenerator<Buffer> {
  const { size, generated } = await handle.stat();
  // One byte more than expected, so that a short read shows the end without a second call.
  let length = generated ? 16 * 1024 : Math.min(Math.max(size - start, 0) + 1, CHUNK_BYTES);
  for (let position = start; ;) {
    const chunk = Buffer.allocUnsafe(length);
    const count = await handle.read(chunk, position, options);
    if (count > 0) yield chunk.subarray(0, count);
    if (generated ? count === 0 : count < length) return;
    if (count === length) length = CHUNK_BYTES;
    position += count;
  }
}

/** A whole file; EFBIG when it is longer than `limit` bytes. */
export function readFile(
  store: Store,
  path: string,
  limit = Infinity,
  options?: CallOptions,
): Promise<Buffer> {
  return withHandle(store.open(path, constants.O_RDONLY, options), async (handle) => {
    const chunks: Buffer[] = [];
    let length = 0;
    for await (const chunk of chunksOf(handle, 0, options)) {
      length += chunk.length;
      if (length > limit)
        throw new StoreError('EFBIG', `${path} is larger than the limit of ${limit} bytes.`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks, length);
  });
}

/** A name beside `path` for content that is not whole yet. */
export function temporaryBeside(path: string): string {
  return join(parentOf(path), TEMPORARY_PREFIX + randomBytes(6).toString('hex'));
}

export function isOurTemporary(name: string): boolean {
  return name.startsWith(TEMPORARY_PREFIX);
}

export interface PublishOptions extends CallOptions {
  /** Whether the content must be on disk before it takes the name. */
  readonly durable?: boolean;
  readonly noReplace?: boolean;
}

/** Writes a file so that readers see all of it or none. A file that it replaces keeps its permissions. */
export async function publishFile(
  store: Store,
  path: string,
  content: Buffer | string | AsyncIterable<Buffer>,
  options?: PublishOptions,
): Promise<void> {
  const temporary = temporaryBeside(path);
  const replaced = await store.stat(path);
  const mode = replaced && isFile(replaced) ? permissionsOf(replaced) & 0o777 : 0o644;
  const chunks = typeof content === 'string' || Buffer.isBuffer(content) ? [Buffer.from(content)] : content;
  try {
    await withHandle(store.create(temporary, constants.O_WRONLY, mode, options), async (handle) => {
      let position = 0;
      for await (const chunk of chunks) {
        await handle.write(chunk, position, options);
        position += chunk.length;
      }
      if (options?.durable) await handle.sync();
    });
    await store.rename(temporary, path, options);
  } catch (error) {
    // The first error is the one that explains the failure.
    await store.remove(temporary).catch(() => undefined);
    throw error;
  }
}

/** Makes a folder and the parents that it lacks, but never the store's root. */
export async function makeFolders(store: Store, folder: string): Promise<void> {
  const found = await store.stat(folder);
  if (isFolder(found)) return;
  if (found || folder === '') throw pathError(found ? 'ENOTDIR' : 'ENOENT', folder);
  await makeFolders(store, parentOf(folder));
  await store.make(folder, { kind: 'folder', mode: 0o755 }).catch(ignoring('EEXIST'));
}
