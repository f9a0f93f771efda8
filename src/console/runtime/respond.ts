// The browser's runtime: the server's protocol, with the token added, and kept up while the server is away.
import { SESSION_PATH } from '../../serve/console/protocol.js';
import { offlineReply, pathIn, send, urlOf } from './network.js';
import { answeredHereKey, deliver, keepReceipt, takeOffline } from './outbox.js';
import { type Copy, copyOf, currentSession, database, keepCopy, type SignedIn } from './storage.js';

const MAX_COPY_BYTES = 4 * 1024 * 1024;
/** A network that swallows packets fails only after minutes. Past this, a copy is served if there is one. */
const PATIENCE_MS = 8000;

export interface Runtime {
  /** Keeps the runtime alive for work that outlasts the reply. */
  waitUntil(work: Promise<unknown>): void;
  /** Asks for `deliver` to be run once the network is back, even if no page is open then. */
  deliverLater?: () => Promise<void>;
  /** The JSON of the answer, if a request can be answered without the server. */
  answerOffline?: (requestPath: string, body: Blob) => Promise<string | undefined>;
}

export async function respond(request: Request, runtime: Runtime): Promise<Response> {
  const session = await currentSession();
  if (!session) return new Response('This browser has no token, or it has expired.', { status: 401 });
  const { method, headers, url } = request;
  if (method === 'GET') return read(session, request, runtime);
  const body = method === 'HEAD' ? undefined : await request.blob();
  const response = await send(session, url, { method, headers, body });
  if (response) return keepReceipt(session, response);
  return (body && (await takeOffline(session, request, body, runtime))) ?? unreachable();
}

async function read(
  session: SignedIn,
  { url, headers, signal }: Request,
  runtime: Runtime,
): Promise<Response> {
  const path = pathIn(url);
  const key = urlOf(path) + new URL(url).search;
  const stores = await database();
  const unsent = await stores.get('outbox', [session.namespace, path]);
  if (unsent?.refusal) return offlineReply(unsent.refusal.status, unsent.refusal.message);
  if (unsent) return offlineReply(202, 'It is sent when the server is back.', { 'Retry-After': '1' });
  const answered = await copyOf(answeredHereKey(path));
  if (answered) return replyWith(answered);

  const receipt = await stores.get('receipts', path);
  const asking = send(session, url, { headers, signal }, receipt);
  const late = new Promise<void>((resolve) => setTimeout(resolve, PATIENCE_MS));
  const prompt = await Promise.race([asking, late]);
  const copy = prompt ? undefined : await copyOf(key);
  if (copy) return replyWith(copy);
  const response = await asking;
  if (!response) return unreachable();

  if (response.status === 200 && path === SESSION_PATH) runtime.waitUntil(deliver(session));
  if (
    response.status === 200 &&
    Number(response.headers.get('Content-Length') ?? Infinity) <= MAX_COPY_BYTES
  ) {
    const type = response.headers.get('Content-Type') ?? '';
    // A full disk must not keep anyone from reading.
    await keepCopy(session, key, { body: await response.clone().arrayBuffer(), type }).catch(console.warn);
  } else if (response.status < 429) await stores.delete('copies', key);
  return response;
}

function unreachable(): Response {
  return offlineReply(
    503,
    'The server cannot be reached, and this browser has no copy. Try again when it is back.',
  );
}

function replyWith({ body, type }: Copy): Response {
  return offlineReply(200, body, { 'Content-Type': type, 'Content-Length': String(body.byteLength) });
}
