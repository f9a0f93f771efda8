// What every request passes first, WebSockets included: its Host, its Origin, its token and its rate.
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { hasCode, StoreError } from '../../store/errors.js';
import { TOKEN_REFUSED } from '../../tokens/grant.js';
import type { ServeSettings } from '../served.js';
import { RateLimit } from './rate.js';
import { isSameHost, pathOf } from './urls.js';
import { type Admitted, type AskDesk, DeskClient } from './visit.js';

const BAD_TOKENS_PER_SECOND = 50;

export class Door {
  readonly #names: Set<string>;
  readonly #rate: RateLimit;
  readonly #failures = new RateLimit(BAD_TOKENS_PER_SECOND);

  constructor(
    settings: ServeSettings,
    private readonly ask: AskDesk,
  ) {
    const names = ['localhost', hostname(), settings.host, ...settings.allowedHosts];
    this.#names = new Set(names.map(withoutPort));
    this.#rate = new RateLimit(settings.requestsPerSecond);
  }

  async admit(request: IncomingMessage): Promise<Admitted> {
    this.checkAddress(request);
    const path = pathOf(request.url ?? '');
    const desk = new DeskClient(this.ask, secretOf(request));
    const grant = await desk.call('grant').catch(async (error: unknown) => {
      if (hasCode(error, TOKEN_REFUSED)) await this.#failures.take(request.socket.remoteAddress ?? '');
      throw error;
    });
    // By chain, or minting more tokens would buy a higher rate.
    await this.#rate.take(grant.root);
    return { request, path, desk, grant };
  }

  /** A web page can make a browser send its saved password here, or point a name of its own at this address. */
  checkAddress({ headers: { host = '', origin } }: IncomingMessage): void {
    const name = withoutPort(host);
    if ((!this.#names.has(name) && !isIP(name)) || !URL.canParse(`http://${host}`))
      throw new StoreError(
        'EACCES',
        'This server does not go by that Host. Its owner can add it with --allow-host.',
      );
    if (origin !== undefined && !isSameHost(origin.replace(/^https?:\/\//, ''), host))
      throw new StoreError(
        'EACCES',
        'Pages of another Origin may not call this server. Call it from a program.',
      );
  }
}

function withoutPort(host: string): string {
  return host
    .toLowerCase()
    .replace(/:\d+$/, '')
    .replace(/^\[(.*)\]$/, '$1');
}

function secretOf({ headers }: IncomingMessage): string {
  const [, scheme, value = ''] = /^(bearer|basic) +(\S+)$/i.exec(headers.authorization ?? '') ?? [];
  if (!scheme)
    throw new StoreError(
      TOKEN_REFUSED,
      'Send a token, as Authorization: Bearer or as the password of any user name.',
    );
  if (scheme.toLowerCase() === 'bearer') return value;
  const pair = Buffer.from(value, 'base64').toString();
  return pair.slice(pair.indexOf(':') + 1);
}
