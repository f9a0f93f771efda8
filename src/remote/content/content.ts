// One version of a file on the server, read through the cache. What is missing streams in ahead of the reader.
import { hasCode, StoreError } from '../../store/errors.js';
import type { CallOptions } from '../../store/store.js';
import type { Reply } from '../dav/reply.js';
import { READ_TRIES } from '../dav/retry.js';
import type { Version } from '../dav/versions.js';
import { interruptible, Pulse } from '../waiting.js';
import { CHUNK_BYTES, chunkCount, chunkLength, type Chunks, type Stored } from './chunks.js';

const MOST_CHUNKS_AHEAD = 12;
/** A stream that is this close behind a read gets there sooner than a new request would. */
const WORTH_WAITING_CHUNKS = 3;
const MOST_STREAMS = 4;
/** Chunks of one stream that may be on their way to the disk. */
const MOST_WRITES = 4;
/** A stream fills the same buffers again and again, or collecting them would take as long as the download. */
const RING_CHUNKS = MOST_CHUNKS_AHEAD + 4;

/** Requests this version from a position on; ESTALE if the server has another. */
export type RequestFrom = (position: number) => Promise<Reply>;

/** One reply, cut into chunks as it comes. It stays only a little ahead of what has been asked for. */
class Stream {
  ended = false;
  error?: unknown;
  readonly progress = new Pulse();
  readonly #demand = new Pulse();
  readonly #ring: Buffer[] = [];
  /** How much of the chunk at `index` has come. */
  #filled = 0;
  readonly #first: number;
  #wanted: number;
  #reply?: Reply;

  constructor(
    private readonly stored: Stored,
    private readonly chunks: Chunks,
    public index: number,
    replying: Promise<Reply>,
  ) {
    this.#first = this.#wanted = index;
    this.#run(replying)
      .catch((error: unknown) => (this.error = this.ended ? undefined : error))
      .finally(() => this.stop());
  }

  /** A chunk that it still holds, if `needed` bytes of it have come. It is good until the next await. */
  peek(index: number, needed: number): Buffer | undefined {
    const hasCome = index < this.index || (index === this.index && this.#filled >= needed);
    const isHeld = index >= this.#first && index > this.index - RING_CHUNKS;
    return hasCome && isHeld
      ? this.#ring[index % RING_CHUNKS]?.subarray(0, chunkLength(this.stored, index))
      : undefined;
  }

  want(index: number): void {
    this.#wanted = Math.max(this.#wanted, index);
    this.#demand.fire();
  }

  stop(): void {
    this.ended = true;
    if (this.index < chunkCount(this.stored)) this.#reply?.cancel();
    this.#demand.fire();
    this.progress.fire();
  }

  async #run(replying: Promise<Reply>): Promise<void> {
    const { stored, chunks } = this;
    const reply = (this.#reply = await replying);
    const start = Number(/\d+/.exec(reply.header('content-range') ?? '')?.[0] ?? 0);
    // A server that ignores ranges starts from the beginning.
    let skip = this.index * CHUNK_BYTES - (reply.status === 206 ? start : 0);
    const writes: Promise<void>[] = [];
    if (this.ended || skip < 0) return;
    for await (const piece of reply.body()) {
      let at = Math.min(skip, piece.length);
      skip -= at;
      while (at < piece.length && this.index < chunkCount(stored)) {
        const length = chunkLength(stored, this.index);
        const chunk = (this.#ring[this.index % RING_CHUNKS] ??= Buffer.allocUnsafeSlow(length));
        const count = piece.copy(chunk, this.#filled, at, Math.min(piece.length, at + length - this.#filled));
        at += count;
        this.#filled += count;
        if (this.#filled < length) break;
        if (writes.length === MOST_WRITES) await writes.shift();
        writes.push(chunks.write(stored, this.index++, chunk.subarray(0, length)));
        this.#filled = 0;
        this.progress.fire();
        if (this.#wanted < this.index && chunks.has(stored, this.index)) return;
        while (!this.ended && this.#isFarEnoughAhead()) await this.#demand.next();
        if (this.ended) return;
      }
      this.progress.fire();
    }
  }

  /** The further a reader has come, the likelier it is to go on. */
  #isFarEnoughAhead(): boolean {
    const lead = Math.min(2 * (this.#wanted - this.#first) + 2, MOST_CHUNKS_AHEAD);
    return this.index < chunkCount(this.stored) && this.index > this.#wanted + lead;
  }
}

export class Content implements Stored {
  #streams: Stream[] = [];
  readonly contentId: number;
  readonly version: Version;

  /** `whole` is all of a small file, held so that the cache cannot take it from under a reader. */
  constructor(
    { contentId, version }: Stored,
    private readonly chunks: Chunks,
    private readonly request: RequestFrom,
    readonly whole?: Buffer,
  ) {
    this.contentId = contentId;
    this.version = version;
  }

  /** Takes over a reply that starts at the beginning. */
  streamFrom(reply: Reply): this {
    this.#streams.push(new Stream(this, this.chunks, 0, Promise.resolve(reply)));
    return this;
  }

  async read(into: Buffer, position: number, options?: CallOptions): Promise<number> {
    if (this.whole) return position < this.whole.length ? this.whole.copy(into, 0, position) : 0;
    const end = Math.min(position + into.length, this.version.size ?? 0);
    for (let at = position; at < end;) {
      const index = Math.floor(at / CHUNK_BYTES);
      const start = index * CHUNK_BYTES;
      const needed = Math.min(end - start, CHUNK_BYTES);
      const copy = (chunk: Buffer): number => chunk.copy(into, at - position, at - start, needed);
      at += await this.#withChunk(index, needed, copy, options);
    }
    return Math.max(end - position, 0);
  }

  /** A whole chunk, which is the caller's to keep. */
  chunk(index: number): Promise<Buffer> {
    return this.#withChunk(index, chunkLength(this, index), (chunk) => Buffer.from(chunk));
  }

  /** Calls `use` once at least `needed` bytes of a chunk have come. */
  async #withChunk<T>(
    index: number,
    needed: number,
    use: (chunk: Buffer) => T,
    options?: CallOptions,
  ): Promise<T> {
    if (this.whole) return use(this.whole);
    for (let tries = 0; ;) {
      let chunk: Buffer | undefined;
      for (const stream of this.#streams) {
        if (index <= stream.index && stream.index <= index + RING_CHUNKS) stream.want(index);
        chunk ??= stream.peek(index, needed);
      }
      let stream = this.#streams.find(
        (one) => !one.ended && one.index <= index && index <= one.index + WORTH_WAITING_CHUNKS,
      );
      if (!stream || this.chunks.has(this, index)) chunk ??= this.chunks.get(this, index);
      if (chunk) return use(chunk);
      if (!stream && ++tries > READ_TRIES)
        throw new StoreError(
          'EIO',
          'The server keeps sending less of the file than it has. Try again later.',
        );
      stream ??= this.#startStream(index);
      stream.want(index);
      while (!stream.ended && stream.index <= index && !stream.peek(index, needed))
        await interruptible(stream.progress.next(), options);
      // A connection that was cut is worth another request, which fails at once if the member is offline.
      const isCut = hasCode(stream.error, 'EHOSTUNREACH') && tries < READ_TRIES - 1;
      if (stream.error instanceof Error && !stream.peek(index, needed) && !isCut) throw stream.error;
    }
  }

  close(): void {
    for (const stream of this.#streams) stream.stop();
  }

  #startStream(index: number): Stream {
    const isSpare = ({ ended, progress }: Stream): boolean => ended || !progress.awaited;
    const spare = this.#streams.length >= MOST_STREAMS ? this.#streams.find(isSpare) : undefined;
    spare?.stop();
    this.#streams = this.#streams.filter((other) => other !== spare);
    const stream = new Stream(this, this.chunks, index, this.request(index * CHUNK_BYTES));
    this.#streams.push(stream);
    return stream;
  }
}
