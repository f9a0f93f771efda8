import type { IncomingMessage } from 'node:http';
import { StoreError } from '../../store/errors.js';

export const EVENTS_PATH = '.beadfs/events';
export const A2A_PATH = '.beadfs/a2a';

/**
 * The store path for the path of a URL, as it was sent. Whatever two parsers could read differently is refused,
 * so that the path that is checked is the path that is used.
 */
export function pathOf(target: string): string {
  const [encoded = ''] = target.split('?', 1);
  const refuse = (problem: string): StoreError =>
    new StoreError('EINVAL', `The path ${problem}. Send it from the root, with each name percent-encoded.`);
  if (!/^\/(?!\/)/.test(encoded) || /[\\#]/.test(target)) throw refuse('is not plain');
  let names: string[];
  try {
    names = encoded.split('/').filter(Boolean).map(decodeURIComponent);
  } catch {
    throw refuse('is not UTF-8');
  }
  if (names.some((name) => /^\.\.?$|[/\0]/.test(name)))
    throw refuse('has a dot segment, an encoded slash or a NUL');
  return names.join('/');
}

export function urlPathOf(path: string, { folder = false } = {}): string {
  return `/${path.split('/').map(encodeURIComponent).join('/')}${folder && path !== '' ? '/' : ''}`;
}

/** The Host header has been checked. Behind a proxy that ends TLS, the scheme is the proxy's. */
export function originOf({ socket, headers }: IncomingMessage): string {
  const secure = 'encrypted' in socket || headers['x-forwarded-proto'] === 'https';
  return `${secure ? 'https' : 'http'}://${headers.host}`;
}

/** The store path in the Destination header of a COPY or MOVE. */
export function destinationOf({ headers }: IncomingMessage): string {
  if (!headers.destination) throw new StoreError('EINVAL', 'Say where to, in a Destination header.');
  const [, host, target] = /^(?:https?:\/\/([^/]*))?(.*)$/is.exec(String(headers.destination))!;
  if (host !== undefined && !isSameHost(host, headers.host ?? ''))
    throw new StoreError(
      'EHOSTUNREACH',
      'The Destination is on another server. Download and upload it instead.',
    );
  return pathOf(target ?? '');
}

export function isSameHost(one: string, other: string): boolean {
  const plain = (host: string): string => host.toLowerCase().replace(/:(80|443)$/, '');
  return plain(one) === plain(other);
}
