import { PassThrough } from 'node:stream';
import { isFile } from '../store/attributes.js';
import { StoreError } from '../store/errors.js';
import { publishFile } from '../store/files.js';
import { join, parentOf } from '../store/paths.js';
import { receiptFor } from './answers.js';
import type { Guest } from './guest.js';
import { type Entry, entryOf, MAX_BODY_BYTES, type Receipt } from './served.js';

export interface Stored {
  entry: Entry;
  receipt?: Receipt;
}

/** The ETag that the file must still have when it is replaced, or null if it must not exist. */
export type Expected = string | null | undefined;

const committing = new Map<string, Promise<unknown>>();

/** Uploads to one path take turns from their check to their rename, so that of two with one condition only one wins. */
async function inTurn(path: string, commit: () => Promise<void>): Promise<void> {
  while (committing.has(path)) await committing.get(path);
  const done = commit().finally(() => committing.delete(path));
  committing.set(
    path,
    done.catch(() => undefined),
  );
  return done;
}

/** One PUT. Readers see the old file until all of the new one is on disk. */
export class Upload {
  readonly #body = new PassThrough().on('error', () => undefined);
  readonly #published: Promise<void>;
  readonly #limit: number;
  #length = 0;

  constructor(
    private readonly guest: Guest,
    private readonly path: string,
    private readonly expected: Expected,
  ) {
    guest.gate.require('write', path);
    this.#limit = guest.served.dockAt(parentOf(path))?.kind === 'request' ? MAX_BODY_BYTES : Infinity;
    this.#published = this.#publish();
    this.#published.catch(() => this.close());
  }

  async write(piece: Uint8Array): Promise<void> {
    if ((this.#length += piece.length) > this.#limit)
      throw new StoreError('EFBIG', 'A request holds at most 1 MiB. Put the file in uploads/ instead.');
    const failure = await new Promise((resolve) => {
      // A write that is waiting when the stream is destroyed is never called back.
      const onClose = (): void => resolve(true);
      this.#body.once('close', onClose).write(piece, (error) => {
        this.#body.off('close', onClose);
        resolve(error);
      });
    });
    if (failure) await this.#published;
  }

  async finish(): Promise<Stored> {
    const { guest, path } = this;
    const commit = async (): Promise<void> => {
      if (this.expected !== undefined && ((await this.#current())?.etag ?? null) !== this.expected)
        throw new StoreError('ESTALE', `/${path} changed during the upload. Read it again first.`);
      this.#body.end();
      await this.#published;
    };
    await inTurn(join(guest.served.dir, path), commit);
    const [entry, receipt] = [await this.#current(), await receiptFor(guest, path)];
    if (!entry)
      throw new StoreError('ECANCELED', `/${path} was stored, and removed at once by someone else.`);
    await guest.gate.syncFolder(parentOf(path));
    return { entry, receipt };
  }

  /** Leaves nothing behind of an upload that has not finished. */
  async close(): Promise<void> {
    this.#body.destroy();
    await this.#published.catch(() => undefined);
  }

  async #current(): Promise<Entry | undefined> {
    const { gate } = this.guest;
    return entryOf(this.path, await gate.stat(this.path), gate.allows('read', this.path));
  }

  async #publish(): Promise<void> {
    const options = { ...this.guest.options, durable: true, noReplace: this.expected === null };
    await replaceFile(this.guest, this.path, this.#body, options);
  }
}

/** An existing file is replaced where it lives, which needs no member with the create bit. */
export async function replaceFile(
  { gate, served }: Guest,
  path: string,
  content: AsyncIterable<Buffer>,
  options: Parameters<typeof publishFile>[3],
): Promise<void> {
  gate.require('write', path);
  const found = await gate.stat(path);
  if (found && !isFile(found)) throw new StoreError('EISDIR', `/${path} is not a file. Choose another name.`);
  const holder = found && (await served.holderOf(path));
  return holder
    ? publishFile(holder.store, holder.path, content, options)
    : gate.publish(path, content, options);
}
