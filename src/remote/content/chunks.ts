// Where one member keeps the server's content: in the shared cache or, for what is pinned, apart from it.
import { mkdirSync, readdirSync } from 'node:fs';
import { unlink } from 'node:fs/promises';
import { throwAsStoreError } from '../../store/disk.js';
import type { Version } from '../dav/versions.js';
import { ignore } from '../waiting.js';
import { type Cache, readPiece, writePiece } from './cache.js';

/** A file up to this size is small: it is fetched, compared and sent in one piece. */
export const CHUNK_BYTES = 1024 * 1024;

/** One version of one file. */
export interface Stored {
  readonly contentId: number;
  readonly version: Version;
}

export function chunkCount({ version }: Stored): number {
  return Math.ceil((version.size ?? 0) / CHUNK_BYTES);
}

export function chunkLength({ version }: Stored, index: number): number {
  return Math.min(CHUNK_BYTES, (version.size ?? 0) - index * CHUNK_BYTES);
}

export function isSmall({ size }: { size?: number }): boolean {
  return size !== undefined && size <= CHUNK_BYTES;
}

function nameOf({ contentId }: Stored, index: number): string {
  return `${contentId}.${index}`;
}

export class Chunks {
  readonly #pinned: Set<string>;

  constructor(
    private readonly cache: Cache,
    private readonly cacheFolder: string,
    private readonly pinnedFolder: string,
  ) {
    for (const folder of [cacheFolder, pinnedFolder]) mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.#pinned = new Set(readdirSync(pinnedFolder));
    void cache.adopt(cacheFolder);
  }

  /** Whether `get` is likely to find it, at no cost. */
  has(stored: Stored, index: number): boolean {
    const name = nameOf(stored, index);
    return this.#pinned.has(name) || this.cache.has(`${this.cacheFolder}/${name}`);
  }

  hasAll(stored: Stored): boolean {
    return (
      stored.version.size !== undefined && this.#names(stored).every((_, index) => this.has(stored, index))
    );
  }

  isPinned(stored: Stored): boolean {
    return stored.version.size !== undefined && this.#names(stored).every((name) => this.#pinned.has(name));
  }

  get(stored: Stored, index: number): Buffer | undefined {
    const name = nameOf(stored, index);
    const length = chunkLength(stored, index);
    if (!this.#pinned.has(name)) return this.cache.get(`${this.cacheFolder}/${name}`, length);
    const chunk = readPiece(`${this.pinnedFolder}/${name}`, length);
    if (!chunk) this.#pinned.delete(name);
    return chunk;
  }

  set(stored: Stored, index: number, chunk: Buffer): Promise<void> {
    return this.cache.set(`${this.cacheFolder}/${nameOf(stored, index)}`, chunk);
  }

  flush(): Promise<void> {
    return this.cache.flush();
  }

  /** Like `set`, for a buffer that the caller uses again once this resolves. */
  write(stored: Stored, index: number, chunk: Buffer): Promise<void> {
    return this.cache.write(`${this.cacheFolder}/${nameOf(stored, index)}`, chunk);
  }

  async pin(stored: Stored, index: number, chunk: Buffer): Promise<void> {
    const name = nameOf(stored, index);
    if (this.#pinned.has(name)) return;
    await writePiece(`${this.pinnedFolder}/${name}`, chunk).catch(throwAsStoreError);
    this.#pinned.add(name);
    this.cache.delete(`${this.cacheFolder}/${name}`);
  }

  /** Hands pinned content back to the cache. */
  async unpin(stored: Stored): Promise<void> {
    for (const [index, name] of this.#names(stored).entries()) {
      const chunk = this.#pinned.has(name) && this.get(stored, index);
      if (chunk) await this.set(stored, index, chunk);
      this.#dropPinned(name);
    }
  }

  drop(stored: Stored): void {
    for (const name of this.#names(stored)) {
      this.cache.delete(`${this.cacheFolder}/${name}`);
      this.#dropPinned(name);
    }
  }

  #dropPinned(name: string): void {
    if (this.#pinned.delete(name)) unlink(`${this.pinnedFolder}/${name}`).catch(ignore);
  }

  #names(stored: Stored): string[] {
    return Array.from({ length: chunkCount(stored) }, (_, index) => nameOf(stored, index));
  }
}
