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
  // Nephele takes the XML parser's errors, which end in their position, for failures of its own.
  const cause = /\nLine: \d+/.test(message)
    ? new StoreError('EINVAL', `The XML is not well-formed: ${message}`)
    : error;
  refuse(response, status === 500 ? refusalFor(cause) : { status, message, headers: {} });
};
