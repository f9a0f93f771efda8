// Logins for servers. The command line loads this file, so it imports nothing heavy.
import { StoreError } from '../store/errors.js';
import type { Keystore } from '../tokens/keystore.js';

const VERSION = 1;

export interface Login {
  /** With a user, `secret` is a password; without, a bearer token. */
  user?: string;
  secret: string;
  /** The user accepts that it crosses the network unencrypted. */
  allowHttp?: boolean;
}

/** Gives the login for a member's origin. It is asked again whenever the server refuses the last one. */
export type Credentials = () => Promise<Login | undefined>;

function keyOf(url: string): string {
  return `login:${new URL(url).origin}`;
}

export async function loadLogin(keystore: Keystore, url: string): Promise<Login | undefined> {
  const stored = await keystore.get(keyOf(url));
  if (stored === undefined) return undefined;
  const { version, ...login } = JSON.parse(stored) as Login & { version: number };
  if (version > VERSION)
    throw new StoreError('EACCES', `A newer beadfs stored the login for ${url}. Upgrade, or log in again.`);
  return login;
}

export function saveLogin(keystore: Keystore, url: string, login: Login): Promise<'keychain' | 'file'> {
  return keystore.set(keyOf(url), JSON.stringify({ version: VERSION, ...login }));
}

/** Does nothing after a logout. */
export async function renewLogin(keystore: Keystore, url: string, secret: string): Promise<void> {
  const login = await loadLogin(keystore, url);
  if (login) await saveLogin(keystore, url, { ...login, secret });
}

export function deleteLogin(keystore: Keystore, url: string): Promise<boolean> {
  return keystore.delete(keyOf(url));
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

export function checkSafeToSend(url: URL, allowHttp?: boolean): void {
  if (url.protocol === 'https:' || isLoopback(url) || allowHttp) return;
  throw new StoreError(
    'EACCES',
    `${url.origin} is plain http, so anyone on the way could read the login. ` +
      `Use https, or accept that with: beadfs login --allow-http ${url.origin}`,
  );
}

/** The Authorization header that may go to `url`. */
export function authorizationFor(url: URL, login: Login | undefined): string | undefined {
  if (!login) return undefined;
  checkSafeToSend(url, login.allowHttp);
  if (login.user === undefined) return `Bearer ${login.secret}`;
  return `Basic ${Buffer.from(`${login.user}:${login.secret}`).toString('base64')}`;
}
