import type { IncomingMessage, RequestListener } from 'node:http';
import { createServer, type Options } from 'nephele';
import { StoreError } from '../../store/errors.js';
import { refusalFor, refuse } from '../http/replies.js';
import type { Visit } from '../http/visit.js';
import { StoreAdapter } from './adapter.js';
import { DeadProperties } from './dead-properties.js';
import { Locks } from './locks.js';
import { RULES } from './rules.js';

export const DAV_METHODS = [
  'GET',
  'HEAD',
  'PUT',
  'DELETE',
  'COPY',
  'MOVE',
  'MKCOL',
  'PROPFIND',
  'PROPPATCH',
  'LOCK',
  'UNLOCK',
];

const XML_METHODS = ['PROPFIND', 'PROPPATCH', 'LOCK'];
const MAX_ETAGS_IN_IF = 4;

/** WebDAV class 1 and 2, on Nephele, for requests that have been let in. */
export class WebDav {
  readonly #adapters = new WeakMap<IncomingMessage, StoreAdapter>();
  readonly #locks = new Locks();
  readonly #app: RequestListener;

  private constructor(private readonly properties: DeadProperties) {
    const adapterOf = (request: IncomingMessage): StoreAdapter => this.#adapters.get(request)!;
    const authenticator = {
      authenticate: async (request: IncomingMessage) => ({ username: adapterOf(request).visit.grant.serial }),
      cleanAuthentication: async () => undefined,
    };
    const app = createServer(
      { adapter: async (request) => adapterOf(request), authenticator, plugins: [RULES] },
      { errorHandler },
    );
    this.#app = app.disable('x-powered-by');
  }

  static async open(propertiesFile: string): Promise<WebDav> {
    return new WebDav(await DeadProperties.open(propertiesFile));
  }

  handle(visit: Visit): void {
    // Nephele's pattern for this header takes exponential time in the number of quotes.
    if (String(visit.request.headers.if).split('"').length > 2 * MAX_ETAGS_IN_IF + 1)
      throw new StoreError('EINVAL', `An If header names at most ${MAX_ETAGS_IN_IF} ETags. Send fewer.`);
    this.#adapters.set(visit.request, new StoreAdapter(visit, this.#locks, this.properties));
    this.#app(visit.request, visit.response);
  }
}

const errorHandler: Options['errorHandler'] = async (status, message, request, response, error) => {
  if (request.socket.destroyed) return;
  if (status === 304) {
    const { etag } = error as { etag?: string };
    return void response.writeHead(304, { ETag: `"${etag}"` }).end();
  }
  if (status !== 500) return refuse(response, { status, message, headers: {} });
  // Nephele reports XML that it cannot read, or that has another shape than it expects, as a failure of its own.
  const badXml = XML_METHODS.includes(request.method) && !(error instanceof StoreError) && hasBody(request);
  const cause = badXml
    ? new StoreError(
        'EINVAL',
        `The XML body was not understood (${message}). Send what RFC 4918 gives for ${request.method}.`,
      )
    : error;
  refuse(response, refusalFor(cause));
};

function hasBody({ headers }: IncomingMessage): boolean {
  return 'transfer-encoding' in headers || Number(headers['content-length']) > 0;
}
