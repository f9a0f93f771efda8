// The one cache that all remote members share: pieces of files on disk, the most recent in memory too.
import { readFileSync, writeFile } from 'node:fs';
import { readdir, stat, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { LRUCache } from 'lru-cache';
import { StoreError } from '../../store/errors.js';
import { ignore } from '../waiting.js';

const DEFAULT_CACHE_BYTES = 2 * 1024 ** 3;
const MEMORY_BYTES = 24 * 1024 ** 2;
const BLOCK_BYTES = 4096;
/** Small pieces come in bursts that a program is waiting on, so they go to the disk afterwards. */
const SMALL_PIECE_BYTES = 256 * 1024;
const WRITE_AFTER_MS = 1500;
const MOST_UNWRITTEN_BYTES = 8 * 1024 ** 2;
const PRIVATE = { mode: 0o600 };

/** The bytes that a setting such as `500M` or `10 GiB` stands for. */
export function cacheLimit(setting: string | undefined): number {
  if (!setting?.trim()) return DEFAULT_CACHE_BYTES;
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) *([KMGT])(?:i?B)?$/i.exec(setting.trim()) ?? [];
  if (!amount)
    throw new StoreError(
      'EINVAL',
      `BEADFS_CACHE_SIZE, or cacheSize in settings.json, is "${setting}". Write a size with a unit, such as 500M or 10G.`,
    );
  return Math.floor(Number(amount) * 1024 ** (1 + 'KMGT'.indexOf(unit.toUpperCase())));
}

export function chunksFolder(cacheDir: string): string {
  return join(cacheDir, 'chunks');
}

/** A piece, unless it is missing or a crash cut it short. */
export function readPiece(path: string, length: number): Buffer | undefined {
  try {
    const piece = readFileSync(path);
    return piece.length === length ? piece : undefined;
  } catch {
    return undefined;
  }
}

/** The `writeFile` of fs/promises goes to the pool for each 512 KiB, and makes a handle besides. */
export function writePiece(path: string, piece: Buffer): Promise<void> {
  return promisify(writeFile)(path, piece, PRIVATE);
}

export class Cache {
  readonly #memory = new LRUCache<string, Buffer>({
    maxSize: MEMORY_BYTES,
    sizeCalculation: (piece) => piece.length + 256,
  });
  /** The length of each piece on disk. */
  readonly #disk: LRUCache<string, number>;
  readonly #unwritten = new Map<string, Buffer>();
  #unwrittenBytes = 0;
  #writeTimer?: NodeJS.Timeout;
  readonly #adopted = new Map<string, Promise<void>>();

  constructor(readonly limitBytes = DEFAULT_CACHE_BYTES) {
    this.#disk = new LRUCache({
      maxSize: Math.max(limitBytes, 1),
      sizeCalculation: (length) => Math.ceil((length || 1) / BLOCK_BYTES) * BLOCK_BYTES,
      dispose: (_length, path, reason) => reason === 'evict' && void unlink(path).catch(ignore),
    });
  }

  /** Counts what an earlier run left in a folder. Those pieces can be read meanwhile. */
  adopt(folder: string): Promise<void> {
    let adopting = this.#adopted.get(folder);
    if (!adopting) this.#adopted.set(folder, (adopting = this.#count(folder)));
    return adopting;
  }

  has(path: string): boolean {
    return this.#disk.has(path) || this.#memory.has(path) || this.#unwritten.has(path);
  }

  get(path: string, length: number): Buffer | undefined {
    let piece = this.#memory.get(path) ?? this.#unwritten.get(path);
    if (!piece && (piece = readPiece(path, length))) this.#memory.set(path, piece);
    if (piece) this.#disk.get(path);
    return piece;
  }

  async set(path: string, piece: Buffer): Promise<void> {
    this.#memory.set(path, piece);
    this.#takeUnwritten(path);
    if (piece.length > SMALL_PIECE_BYTES || this.#unwrittenBytes > MOST_UNWRITTEN_BYTES)
      return this.write(path, piece);
    this.#unwritten.set(path, piece);
    this.#unwrittenBytes += piece.length;
    this.#writeTimer ??= setTimeout(() => void this.flush(), WRITE_AFTER_MS).unref();
  }

  /** Writes what is only in memory so far. */
  async flush(): Promise<void> {
    clearTimeout(this.#writeTimer);
    this.#writeTimer = undefined;
    for (const [path, piece] of [...this.#unwritten]) {
      if (!this.#unwritten.has(path)) continue;
      await this.write(path, piece);
      this.#takeUnwritten(path);
    }
  }

  delete(path: string): void {
    this.#memory.delete(path);
    this.#takeUnwritten(path);
    if (this.#disk.delete(path)) unlink(path).catch(ignore);
  }

  #takeUnwritten(path: string): void {
    this.#unwrittenBytes -= this.#unwritten.get(path)?.length ?? 0;
    this.#unwritten.delete(path);
  }

  /** Straight to the disk. One that is full only makes the cache smaller. */
  async write(path: string, piece: Buffer): Promise<void> {
    if (piece.length > this.limitBytes) return;
    try {
      await writePiece(path, piece);
      this.#disk.set(path, piece.length);
    } catch {
      await unlink(path).catch(ignore);
    }
  }

  async #count(folder: string): Promise<void> {
    const found: { path: string; size: number; atimeMs: number }[] = [];
    for (const name of (await readdir(folder).catch(ignore)) ?? []) {
      const path = join(folder, name);
      const stats = await stat(path).catch(ignore);
      if (stats) found.push({ path, size: stats.size, atimeMs: stats.atimeMs });
    }
    for (const { path, size } of found.sort((a, b) => a.atimeMs - b.atimeMs)) {
      if (size > this.limitBytes) await unlink(path).catch(ignore);
      else if (!this.#disk.has(path)) this.#disk.set(path, size);
    }
  }
}
