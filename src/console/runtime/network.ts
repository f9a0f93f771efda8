import { endSession, type SignedIn } from './storage.js';

/** On a reply that did not come from the server. */
export const OFFLINE_HEADER = 'Bead-Offline';
const GATEWAY_FAILURES = [502, 503, 504];

export function urlOf(path: string): string {
  return `/${path.split('/').map(encodeURIComponent).join('/')}`;
}

export function pathIn(url: string): string {
  return new URL(url).pathname.split('/').filter(Boolean).map(decodeURIComponent).join('/');
}

/** Ids sort by time. `crypto.randomUUID` is missing over plain HTTP. */
export function newId(): string {
  const [random] = crypto.getRandomValues(new Uint32Array(1));
  return `${Date.now().toString(36)}-${random!.toString(36)}`;
}

export function sendAs(token: string, url: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers);
  headers.set('Authorization', `Bearer ${token}`);
  // With credentials, a 401 would open the browser's own password box.
  return fetch(url, { ...init, headers, credentials: 'omit', cache: 'no-store', redirect: 'error' });
}

/** Undefined when the server cannot be reached. `token` stands in for the session's. */
export async function send(
  session: SignedIn,
  url: string,
  init: RequestInit,
  token = session.token,
): Promise<Response | undefined> {
  const response = await sendAs(token, url, init).catch(() => undefined);
  if (response?.status === 401 && token === session.token) await endSession(session);
  // A proxy that answers for a server that is down does not add beadfs's headers.
  const isProxy =
    response && GATEWAY_FAILURES.includes(response.status) && !response.headers.has('Bead-Events');
  return isProxy ? undefined : response;
}

export function offlineReply(status: number, body: BodyInit, headers?: Record<string, string>): Response {
  return new Response(body, { status, headers: { ...headers, [OFFLINE_HEADER]: 'true' } });
}
