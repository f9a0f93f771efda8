// Content that the server does not have yet, as files in the member's state folder.
import fs from 'node:fs';
import { copyFile, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { throwAsStoreError } from '../../store/disk.js';
import { log } from '../../store/log.js';
import { syncPath } from '../tree/journal.js';
import { type File, newId } from '../tree/nodes.js';
import type { NodeRecord } from '../tree/node-record.js';
import { ignore } from '../waiting.js';
import { CHUNK_BYTES } from './chunks.js';

const fdatasync = promisify(fs.fdatasync);

/** Reads and writes only reach the page cache, so they are made at once. */
export class Blob {
  /** It has been through fsync, so whatever replaces it must be too. */
  durable = false;
  #fd?: number;
  #syncing = 0;

  constructor(
    readonly id: number,
    readonly path: string,
    public size: number,
  ) {}

  read(into: Buffer, position: number): number {
    return this.#use((fd) => fs.readSync(fd, into, 0, into.length, position));
  }

  write(data: Buffer, position: number): void {
    // A short write means a full disk, which the next one reports.
    for (let done = 0; done < data.length;) {
      done += this.#use((fd) => fs.writeSync(fd, data, done, data.length - done, position + done));
      this.size = Math.max(this.size, position + done);
    }
  }

  truncate(size: number): void {
    this.#use((fd) => fs.ftruncateSync(fd, size));
    this.size = size;
  }

  async copyFrom(source: Blob): Promise<void> {
    if (source.size <= CHUNK_BYTES) return this.write(source.bytes(), 0);
    await copyFile(source.path, this.path, fs.constants.COPYFILE_FICLONE).catch(throwAsStoreError);
    this.size = source.size;
  }

  /** All of a small one. */
  bytes(): Buffer {
    return fs.readFileSync(this.path);
  }

  pieces(): AsyncIterable<Buffer> {
    return fs.createReadStream(this.path, { highWaterMark: CHUNK_BYTES });
  }

  async sync(): Promise<void> {
    this.#syncing++;
    await this.#use(fdatasync)
      .catch(throwAsStoreError)
      .finally(() => this.#syncing--);
    this.durable = true;
  }

  /** Lets go of the descriptor until the next use. */
  close(): void {
    if (this.#syncing > 0) return void setTimeout(() => this.close(), 10);
    if (this.#fd !== undefined) fs.closeSync(this.#fd);
    this.#fd = undefined;
  }

  remove(): void {
    this.close();
    // Freeing many blocks takes a while; waking a thread takes longer than freeing a few.
    if (this.size > CHUNK_BYTES) unlink(this.path).catch(ignore);
    else
      try {
        fs.unlinkSync(this.path);
      } catch {
        // The next start removes what no record names.
      }
  }

  /** Makes the file, which stays empty. */
  create(): this {
    return this.#use(() => this, 'wx+');
  }

  #use<T>(call: (fd: number) => T, flags = 'r+'): T {
    try {
      return call((this.#fd ??= fs.openSync(this.path, flags, 0o600)));
    } catch (error) {
      return throwAsStoreError(error);
    }
  }
}

export class Blobs {
  /** What was there at the start and no record has named yet. */
  readonly #unclaimed: Set<string>;

  constructor(private readonly folder: string) {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.#unclaimed = new Set(fs.readdirSync(folder));
  }

  create(): Blob {
    const id = newId();
    return new Blob(id, join(this.folder, String(id)), 0).create();
  }

  /** Gives a file the content that its record names, as far as it survived. */
  recover(file: File, { sealed, draft, draftState, name }: NodeRecord): void {
    for (const [recorded, isClosed] of [[sealed, true] as const, [draft, draftState === 'closed'] as const]) {
      if (!recorded) continue;
      const [id, size] = recorded;
      const path = join(this.folder, String(id));
      if (!this.#unclaimed.delete(String(id))) {
        log(`The unsent content of ${name} is missing from ${this.folder}`);
        continue;
      }
      const blob = new Blob(id, path, fs.statSync(path).size);
      // After a power cut, a file that was never synced can be shorter than its record says.
      if (isClosed && blob.size === size) {
        if (file.sealed) this.#unclaimed.add(String(file.sealed.id));
        file.sealed = blob;
      } else {
        file.draft = blob;
        file.draftState = 'interrupted';
      }
    }
  }

  removeUnclaimed(): void {
    for (const name of this.#unclaimed) unlink(join(this.folder, name)).catch(ignore);
    this.#unclaimed.clear();
  }

  /** Makes the blobs' names survive a power cut. */
  sync(): Promise<void> {
    return syncPath(this.folder);
  }
}
