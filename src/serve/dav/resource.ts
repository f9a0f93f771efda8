import { Readable } from 'node:stream';
import type { Lock, Properties, Resource, User } from 'nephele';
import { pathError, StoreError } from '../../store/errors.js';
import { nameOf } from '../../store/paths.js';
import { pathOf, urlPathOf } from '../http/urls.js';
import type { Entry } from '../served.js';
import type { Expected, Stored } from '../upload.js';
import type { StoreAdapter } from './adapter.js';
import { EntryProperties, mediaTypeOf } from './properties.js';

/** What a GET has open. */
export interface Content {
  head: Uint8Array;
  key?: number;
}

/** A path of the namespace. Without an entry, it is one that does not exist yet. */
export class StoreResource implements Resource {
  content?: Content;

  constructor(
    readonly adapter: StoreAdapter,
    readonly baseUrl: URL,
    readonly path: string,
    readonly folder: boolean,
    readonly entry?: Entry,
  ) {}

  async getLocks(): Promise<Lock[]> {
    const { locks } = this.adapter;
    return locks.at(this.path).map((held) => locks.lockOn(this, this.path, held));
  }
  async getLocksByUser({ username }: User): Promise<Lock[]> {
    const { locks } = this.adapter;
    return locks
      .at(this.path)
      .flatMap((held) => (held.user === username ? locks.lockOn(this, this.path, held) : []));
  }
  async createLockForUser({ username }: User): Promise<Lock> {
    return this.adapter.locks.lockOn(this, this.path, { user: username });
  }

  async getProperties(): Promise<Properties> {
    return new EntryProperties(this, this.#existing(), this.adapter.properties);
  }

  async getStream(range?: { start: number; end: number }): Promise<Readable> {
    return Readable.from(this.#pieces(range?.start ?? 0, range ? range.end + 1 : this.#existing().size), {
      objectMode: false,
    });
  }

  async *#pieces(start: number, end: number): AsyncGenerator<Uint8Array> {
    const { head, key } = this.content!;
    for (let position = start; position < end;) {
      const piece =
        position < head.length
          ? head.subarray(position, end)
          : await this.adapter.desk.call('read', key!, position, end - position);
      if (piece.length === 0)
        throw new StoreError('ESTALE', `/${this.path} was cut short while it was read.`);
      position += piece.length;
      yield piece;
    }
  }

  async setStream(input: Readable): Promise<void> {
    await this.store(input, undefined);
  }

  async store(input: Readable, expected: Expected): Promise<Stored> {
    const { desk } = this.adapter;
    const key = await desk.call('startUpload', this.path, expected);
    try {
      // The request must outlive a failure, to be answered.
      for await (const piece of input.iterator({ destroyOnReturn: false }))
        await desk.call('upload', key, piece as Buffer);
      return await desk.call('finishUpload', key);
    } finally {
      await desk.release(key);
    }
  }

  async create(): Promise<void> {
    if (this.folder) await this.adapter.desk.call('makeFolder', this.path);
    else await this.store(Readable.from([]), null);
  }

  /** These three take all that lies below a folder, in one call. */
  async delete(): Promise<void> {
    await this.adapter.desk.call('remove', this.path);
    this.adapter.locks.forgetWithin(this.path);
    await this.adapter.properties.follow(this.path);
  }
  async copy(destination: URL): Promise<void> {
    const to = pathOf(destination.pathname);
    await this.adapter.desk.call('copy', this.path, to, { deep: this.adapter.header('depth') !== '0' });
    await this.adapter.properties.follow(this.path, { to, keep: true });
  }
  async move(destination: URL): Promise<void> {
    const to = pathOf(destination.pathname);
    await this.adapter.desk.call('move', this.path, to, { replace: this.adapter.mayOverwrite });
    this.adapter.locks.forgetWithin(this.path);
    await this.adapter.properties.follow(this.path, { to });
  }

  async getLength(): Promise<number> {
    return this.#existing().size;
  }
  async getEtag(): Promise<string> {
    return this.#existing().etag;
  }
  async getMediaType(): Promise<string | null> {
    return mediaTypeOf(this.#existing());
  }
  async getCanonicalName(): Promise<string> {
    return nameOf(this.path);
  }
  async getCanonicalPath(): Promise<string> {
    return `/${this.path}`;
  }
  async getCanonicalUrl(): Promise<URL> {
    return new URL(urlPathOf(this.path, this), this.baseUrl);
  }
  async isCollection(): Promise<boolean> {
    return this.folder;
  }

  async getInternalMembers(): Promise<Resource[]> {
    const entries = await this.adapter.list(this.path);
    return entries.map(
      (entry) => new StoreResource(this.adapter, this.baseUrl, entry.path, entry.folder, entry),
    );
  }

  #existing(): Entry {
    if (!this.entry) throw pathError('ENOENT', this.path);
    return this.entry;
  }
}
