import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { messageOf, StoreError } from '../../store/errors.js';
import { ignore, Pulse } from '../waiting.js';
import type { Exchange, Link } from './link.js';

const LONGEST_SKIPPED_BODY = 64 * 1024;
/** The connection is paused while this much waits to be read. */
const MOST_UNREAD_BYTES = 1024 * 1024;

/** A response whose body has yet to be read, under the link's deadlines. Read it, `skip` it or `cancel` it. */
export class Reply {
  readonly status: number;
  readonly #stream: Readable;
  readonly #arrival = new Pulse();
  #unread: Buffer[] = [];
  #unreadBytes = 0;
  #ended = false;
  #error?: StoreError;

  constructor(
    private readonly message: IncomingMessage,
    readonly url: URL,
    private readonly exchange: Exchange,
    private readonly link: Link,
  ) {
    this.status = message.statusCode ?? 0;
    link.progressed(exchange);
    // We ask for no compression, and some proxies compress all the same.
    const isGzip = this.header('content-encoding') === 'gzip';
    this.#stream = isGzip ? pipeline(message, createGunzip(), ignore) : message;
    // Plain events, since a stream's own iterator costs more than the rest of a small request.
    this.#stream.on('data', (piece: Buffer) => this.#receive(piece));
    this.#stream.on('end', () => this.#end());
    this.#stream.on('error', (error) => this.#end(networkError(error, exchange, url)));
  }

  header(name: string): string | undefined {
    return this.message.headers[name] as string | undefined;
  }

  /** A header that holds a date, in milliseconds. */
  time(name: string): number | undefined {
    return Date.parse(this.header(name) ?? '') || undefined;
  }

  get isHtml(): boolean {
    return /^text\/html/i.test(this.header('content-type') ?? '');
  }

  /** What has come since the last call, or undefined at the end. */
  async read(): Promise<Buffer[] | undefined> {
    while (this.#unread.length === 0 && !this.#ended) await this.#arrival.next();
    const pieces = this.#unread;
    if (pieces.length === 0) return this.#error && Promise.reject(this.#error);
    if (this.#unreadBytes >= MOST_UNREAD_BYTES) {
      this.exchange.waitingSince = performance.now();
      this.#stream.resume();
    }
    this.#unread = [];
    this.#unreadBytes = 0;
    return pieces;
  }

  async *body(): AsyncGenerator<Buffer, void> {
    try {
      for (let pieces; (pieces = await this.read());) yield* pieces;
    } finally {
      this.cancel();
    }
  }

  /** The whole body; EFBIG past `limit`. */
  async bytes(limit: number): Promise<Buffer> {
    const all: Buffer[] = [];
    for (let pieces, length = 0; (pieces = await this.read()); all.push(...pieces)) {
      for (const piece of pieces) length += piece.length;
      if (length <= limit) continue;
      this.cancel();
      throw new StoreError('EFBIG', `${this.url.href} is longer than it should be.`);
    }
    return Buffer.concat(all);
  }

  /** Reads past a short body, which keeps the connection for the next request. The status has said all that counts. */
  async skip(): Promise<void> {
    await this.bytes(LONGEST_SKIPPED_BODY).catch(ignore);
  }

  cancel(): void {
    if (!this.#ended) this.exchange.abort(new StoreError('ECANCELED', 'The download was stopped.'));
  }

  #receive(piece: Buffer): void {
    this.link.progressed(this.exchange);
    this.#unread.push(piece);
    if ((this.#unreadBytes += piece.length) >= MOST_UNREAD_BYTES) {
      this.exchange.waitingSince = undefined;
      this.#stream.pause();
    }
    this.#arrival.fire();
  }

  #end(error?: StoreError): void {
    this.#ended = true;
    // Without a length, a body that we cut off ends just like a whole one.
    this.#error ??= error ?? this.exchange.abortedBy;
    this.link.end(this.exchange);
    this.#arrival.fire();
  }
}

/** The connection failed, and nobody knows how much of the request the server acted on. */
export class NetworkError extends StoreError {
  constructor(message: string) {
    super('EHOSTUNREACH', message);
  }
}

export function networkError(error: unknown, exchange: Exchange, url: URL): StoreError {
  const cause = exchange.abortedBy ?? error;
  if (cause instanceof StoreError) return cause;
  const { code = '' } = error as { code?: string };
  const advice = /CERT|SIGNATURE/.test(code)
    ? 'If you trust its authority, name that certificate in NODE_EXTRA_CA_CERTS before the daemon starts.'
    : 'Check the address, the server and the network.';
  return new NetworkError(`Cannot reach ${url.origin} (${messageOf(error) || code}). ${advice}`);
}
