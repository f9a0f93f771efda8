// Connections: kept alive, through the proxy that the environment names, trusting the system's authorities.
import { existsSync, readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import tls from 'node:tls';
import { getProxyForUrl } from 'proxy-from-env';
import { messageOf, StoreError } from '../../store/errors.js';
import { isLoopback } from '../login.js';

const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

let trusted: tls.SecureContext | undefined;

/** Node by itself ignores the system's bundle, where companies put their own authorities. */
function trustedAuthorities(): tls.SecureContext {
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  const read = (file: string | undefined): string[] => {
    try {
      return file ? [readFileSync(file, 'utf8')] : [];
    } catch (error) {
      throw new StoreError('EINVAL', `${messageOf(error)}. Correct SSL_CERT_FILE or NODE_EXTRA_CA_CERTS.`);
    }
  };
  if (trusted) return trusted;
  const system = read(SSL_CERT_FILE || SYSTEM_BUNDLES.find((file) => existsSync(file)));
  const ca = [...(system.length > 0 ? system : tls.rootCertificates), ...read(NODE_EXTRA_CA_CERTS)];
  return (trusted = tls.createSecureContext({ ca }));
}

/**
 * Node makes a buffer for each read from a socket, and its HTTP parser copies the body out of that at once. Reading
 * into one buffer instead takes a quarter off a long download.
 */
const SHARED_READS = {
  onread: {
    buffer: Buffer.allocUnsafeSlow(256 * 1024),
    callback(this: Socket, length: number, buffer: Buffer): void {
      this.emit('data', buffer.subarray(0, length));
    },
  },
};

export class Agents {
  readonly #byOrigin = new Map<string, Promise<http.Agent>>();

  for(url: URL): Promise<http.Agent> {
    let agent = this.#byOrigin.get(url.origin);
    if (!agent) this.#byOrigin.set(url.origin, (agent = makeAgent(url, SHARED_READS)));
    return agent;
  }

  /** A WebSocket keeps the buffers that it reads, and its connection leaves the agent. */
  forWebSocket(url: URL): Promise<http.Agent> {
    return makeAgent(url);
  }

  async close(): Promise<void> {
    for (const made of await Promise.allSettled(this.#byOrigin.values()))
      if (made.status === 'fulfilled') made.value.destroy();
  }
}

async function makeAgent(url: URL, whenDirect?: object): Promise<http.Agent> {
  // A login for loopback goes unencrypted, so it must not be handed to a proxy.
  const proxy = isLoopback(url) ? '' : getProxyForUrl(url.href);
  const secure = url.protocol === 'https:';
  const needsTls = secure || proxy.startsWith('https:');
  const options = {
    keepAlive: true,
    noDelay: true,
    ...(needsTls && { secureContext: trustedAuthorities() }),
  };
  if (!proxy) return new (secure ? https : http).Agent({ ...options, ...whenDirect });
  if (!/^https?:/.test(proxy))
    throw new StoreError(
      'EINVAL',
      `The proxy for ${url.origin} is not an http(s) one. Add the host to NO_PROXY.`,
    );
  const agent = secure
    ? new (await import('./tunnel-agent.js')).TunnelAgent(proxy, options)
    : new (await import('http-proxy-agent')).HttpProxyAgent(proxy, options);
  // These agents keep their options for the proxy; Node applies `options` to the connection to the server.
  return Object.assign(agent, { options });
}
