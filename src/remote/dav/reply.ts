import type { Readable } from 'node:stream';
import type { Response } from 'node-fetch';
import { messageOf, StoreError } from '../../store/errors.js';
import { ignore } from '../waiting.js';
import type { Exchange, Link } from './link.js';

const LONGEST_SKIPPED_BODY = 64 * 1024;

/** A response whose body has yet to be read, under the link's deadlines. Read it, `skip` it or `cancel` it. */
export class Reply {
  readonly status: number;
  readonly #stream: Readable;

  constructor(
    private readonly response: Response,
    readonly url: URL,
    private readonly exchange: Exchange,
    private readonly link: Link,
  ) {
    this.status = response.status;
    // An error that comes before anyone reads is met when they do.
    this.#stream = (response.body as Readable).on('error', ignore);
    link.progressed(exchange);
    exchange.waitingSince = undefined;
  }

  header(name: string): string | undefined {
    return this.response.headers.get(name) ?? undefined;
  }

  /** A header that holds a date, in milliseconds. */
  time(name: string): number | undefined {
    return Date.parse(this.header(name) ?? '') || undefined;
  }

  get isHtml(): boolean {
    return /^text\/html/i.test(this.header('content-type') ?? '');
  }

  async *body(): AsyncGenerator<Buffer, void> {
    const { exchange, link } = this;
    try {
      exchange.waitingSince = performance.now();
      for await (const piece of this.#stream) {
        link.progressed(exchange);
        exchange.waitingSince = undefined;
        yield piece as Buffer;
        exchange.waitingSince = performance.now();
      }
    } catch (error) {
      throw networkError(error, exchange, this.url);
    } finally {
      if (this.#stream.readableEnded) link.end(exchange);
      else this.cancel();
    }
  }

  /** The whole body; EFBIG past `limit`. */
  async bytes(limit: number): Promise<Buffer> {
    const pieces = [];
    let length = 0;
    for await (const piece of this.body()) {
      if ((length += piece.length) > limit)
        throw new StoreError('EFBIG', `${this.url.href} is longer than it should be.`);
      pieces.push(piece);
    }
    return Buffer.concat(pieces);
  }

  /** Reads past a short body, which keeps the connection for the next request. */
  async skip(): Promise<void> {
    let length = 0;
    for await (const piece of this.body()) if ((length += piece.length) > LONGEST_SKIPPED_BODY) break;
  }

  cancel(): void {
    this.exchange.controller.abort();
    this.link.end(this.exchange);
  }
}

/** The connection failed, and nobody knows how much of the request the server acted on. */
export class NetworkError extends StoreError {
  constructor(message: string) {
    super('EHOSTUNREACH', message);
  }
}

export function networkError(error: unknown, exchange: Exchange, url: URL): StoreError {
  const cause: unknown = exchange.controller.signal.reason ?? error;
  if (cause instanceof StoreError) return cause;
  const { code } = error as { code?: string };
  const reason = messageOf(error).replace(/^request to .* failed, reason: /, '') || code;
  const advice = /CERT|SIGNATURE/.test(code ?? '')
    ? 'If you trust its authority, name that certificate in NODE_EXTRA_CA_CERTS before the daemon starts.'
    : 'Check the address, the server and the network.';
  return new NetworkError(`Cannot reach ${url.origin} (${reason}). ${advice}`);
}
