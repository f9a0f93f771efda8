// Requests to one member's server: the login, redirects, retries, and what each status means.
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { StoreError } from '../../store/errors.js';
import { authorizationFor, type Credentials, type Login } from '../login.js';
import { Agents } from './agents.js';
import { hasStatus, loginError, StatusError, statusError } from './errors.js';
import type { Exchange, Link } from './link.js';
import { NetworkError, networkError, Reply } from './reply.js';
import { delayAfter, isUnavailable, READ_TRIES, retryAfterMs } from './retry.js';
import type { Outgoing } from './transport.js';

const MOST_REDIRECTS = 5;
const READ_PATIENCE_MS = 60_000;
/** Some servers move and remove a folder file by file before they answer. */
const WRITE_PATIENCE_MS = 600_000;
const READS = ['GET', 'HEAD', 'PROPFIND'];

/** A body that can be sent more than once. */
export type Payload = Buffer | { size?: number; open(): AsyncIterable<Buffer> };

export interface Request {
  method: string;
  /** A store path, with a slash added for a folder. */
  path: string;
  /** A function, since headers that name other paths must follow a redirect too. */
  headers?: (urlOf: (path: string) => string) => Record<string, string>;
  body?: Payload;
  signal?: AbortSignal;
  /** The path is from the server's root, not the member's. */
  fromOrigin?: boolean;
  /** Goes out while offline, to find out whether we still are. */
  probe?: boolean;
}

export function encodePath(path: string): string {
  return path.split('/').map(encodeURIComponent).join('/');
}

/** Loaded by the first request, so that `up` does not wait for it. */
let transport: Promise<typeof import('./transport.js')> | undefined;

export class DavClient {
  readonly agents = new Agents();
  /** Sees every successful reply. */
  onReply?: (reply: Reply) => void;
  readonly #origin: string;
  /** The source, or where it has permanently moved within its origin. */
  #base: string;
  #login?: Promise<Login | undefined>;

  constructor(
    readonly source: string,
    private readonly credentials: Credentials,
    private readonly link: Link,
  ) {
    this.#base = source;
    this.#origin = new URL(source).origin;
  }

  urlOf(path: string): string {
    return this.#base + encodePath(path);
  }

  /** The next request asks for the login again. */
  forgetLogin(): void {
    this.#login = undefined;
  }

  async authorization(url: URL): Promise<string | undefined> {
    if (url.origin !== this.#origin) return undefined;
    this.#login ??= this.credentials().catch((error: unknown) => {
      this.forgetLogin();
      throw error;
    });
    return authorizationFor(url, await this.#login);
  }

  /** Resolves to a reply with a 2xx status. Only reads are tried again here: a write may have taken effect. */
  async send(request: Request): Promise<Reply> {
    for (let tries = 1; ; tries++) {
      if (!request.probe) this.link.checkOnline();
      await this.link.unpaused();
      try {
        const reply = await this.#judge(request, await this.#follow(request), tries);
        this.link.succeeded();
        this.onReply?.(reply);
        return reply;
      } catch (error) {
        const refused = hasStatus(error, 401);
        const unavailable = error instanceof StatusError && isUnavailable(error.status);
        if (request.signal?.aborted || !(refused || unavailable || error instanceof NetworkError))
          throw error;
        if (refused) this.forgetLogin();
        // A connection that was kept alive may have been closed just as we used it, so one more try is free.
        const mostTries = unavailable ? READ_TRIES : 2;
        if (READS.includes(request.method) && tries < mostTries && !this.link.outage) {
          if (hasStatus(error, 502, 504)) await sleep(delayAfter(tries));
          continue;
        }
        // The trouble may be this path's alone.
        if (!request.probe && !this.link.outage) await this.link.test();
        throw request.probe ? error : (this.link.outage ?? error);
      }
    }
  }

  async #judge({ method }: Request, reply: Reply, tries: number): Promise<Reply> {
    const { status, url } = reply;
    // Only a GET has reason to answer with a page. Whether that one is content is for its caller to find out.
    const isPage = status === 200 && reply.isHtml && method !== 'GET' && method !== 'HEAD';
    if (status < 300 && !isPage) return reply;
    await reply.skip();
    if (isPage)
      throw loginError(this.source, 'answered with a web page: it wants a login, or is no WebDAV folder');
    if (status === 401) {
      const sent = await this.authorization(url);
      throw loginError(this.source, sent ? 'refused the stored login (401)' : 'needs a login (401)');
    }
    const error = statusError(status, method, url.href);
    const asked = retryAfterMs(reply.header('retry-after'), reply.time('date'));
    if (asked > 0 || status === 429 || status === 503) this.link.backOff(asked || delayAfter(tries), error);
    throw error;
  }

  async #follow(request: Request): Promise<Reply> {
    const relative = encodePath(request.path);
    let base = request.fromOrigin ? `${this.#origin}/` : this.#base;
    let url = new URL(base + relative);
    for (let redirects = 0; ; redirects++) {
      const reply = await this.#transmit(request, url, base);
      const location = reply.header('location');
      if (![301, 302, 303, 307, 308].includes(reply.status) || !location) return reply;
      await reply.skip();
      if (redirects === MOST_REDIRECTS)
        throw new StoreError('ELOOP', `${this.source} redirects in a circle. Check the address.`);
      url = this.#allowedRedirect(request, reply, location);
      if (url.origin !== this.#origin || !url.href.endsWith(relative)) continue;
      const moved = url.href.slice(0, url.href.length - relative.length);
      if (!moved.endsWith('/')) continue;
      base = moved;
      // A redirect of the root alone looks just like one to a login page.
      if (relative !== '' && !request.fromOrigin && (reply.status === 301 || reply.status === 308))
        this.#base = base;
    }
  }

  #allowedRedirect({ method }: Request, { status, url: from }: Reply, location: string): URL {
    if (!URL.canParse(location, from.href))
      throw new StoreError('EIO', `${this.source} redirects to something that is no URL. Check the server.`);
    const url = new URL(location, from);
    url.username = url.password = '';
    // Content often comes from a storage host. Nothing else leaves the origin, and the login never does. Asking
    // for https keeps a server from pointing us at the plain services of our own machine and network.
    const mayHoldContent =
      url.protocol === 'https:' || (url.protocol === from.protocol && url.hostname === from.hostname);
    if (method === 'GET' ? mayHoldContent : url.origin === this.#origin && status !== 303) return url;
    const elsewhere = url.origin + url.pathname;
    throw loginError(
      this.source,
      `redirects to ${elsewhere}: mount that if the folder has moved, or else log in`,
    );
  }

  async #transmit(request: Request, url: URL, base: string): Promise<Reply> {
    const { method, body, signal } = request;
    const { transmit } = await (transport ??= import('./transport.js'));
    const agent = await this.agents.for(url);
    const authorization = await this.authorization(url);
    const size = Buffer.isBuffer(body) ? body.length : body?.size;
    const headers = {
      'user-agent': 'beadfs',
      'accept-encoding': 'identity',
      ...(authorization && { authorization }),
      ...(size !== undefined && { 'content-length': String(size) }),
      ...request.headers?.((path) => base + encodePath(path)),
    };
    signal?.throwIfAborted();
    const patience = READS.includes(method) ? READ_PATIENCE_MS : WRITE_PATIENCE_MS;
    const exchange = this.link.begin(method === 'GET' ? undefined : patience);
    const abort = (): void => exchange.abort(new StoreError('ECANCELED', 'The upload was stopped.'));
    signal?.addEventListener('abort', abort);
    const data = !body || Buffer.isBuffer(body) ? body : this.#watched(body.open(), exchange);
    try {
      const onStart: Outgoing['onStart'] = (end) => (exchange.endRequest = end);
      const response = await transmit({ method, url: url.href, headers, data, agent, onStart });
      return new Reply(response, url, exchange, this.link);
    } catch (error) {
      this.link.end(exchange);
      throw networkError(error, exchange, url);
    } finally {
      signal?.removeEventListener('abort', abort);
    }
  }

  /** A server that takes in an upload is alive, however long it says nothing. */
  #watched(pieces: AsyncIterable<Buffer>, exchange: Exchange): Readable {
    const { link } = this;
    async function* counted(): AsyncGenerator<Buffer> {
      for await (const piece of pieces) {
        yield piece;
        link.progressed(exchange);
      }
    }
    return Readable.from(counted(), { objectMode: false });
  }
}
