// Requests and uploads that are taken while the server is away, and delivered when it is back.
import { requestIdOf } from '../../bead/names-in-docks.js';
import { REQUEST_LIMIT_BYTES } from '../../bead/request.js';
import { join, nameOf, parentOf } from '../../store/paths.js';
import { covers } from '../../tokens/scope.js';
import { newId, offlineReply, pathIn, send, urlOf } from './network.js';
import type { Runtime } from './respond.js';
import { database, type Deposit, dropDeposit, keepCopy, outboxOf, type SignedIn } from './storage.js';

/** The server never has such an answer, so it is kept apart from copies of the server's. */
export function answeredHereKey(answer: string): string {
  return `here:${answer}`;
}

function answerPathOf(path: string): string | undefined {
  const [dock, id] = [nameOf(parentOf(path)), requestIdOf(nameOf(path))];
  if (id === undefined) return undefined;
  if (dock === 'request') return join(parentOf(parentOf(path)), `response/${id}.json`);
  return dock === 'uploads' || dock === 'inbox' ? `${path}.meta.json` : undefined;
}

/** A token that may only write reads its answer with the one that came with the 202. */
export async function keepReceipt({ scope }: SignedIn, response: Response): Promise<Response> {
  const [location, token] = [response.headers.get('Location'), response.headers.get('Bead-Token')];
  if (!location || !token) return response;
  const answer = pathIn(location);
  const stores = await database();
  await stores.delete('copies', answeredHereKey(answer));
  if (!covers(fromRoot(scope.paths), answer)) await stores.put('receipts', token, answer);
  return response;
}

function fromRoot(paths: readonly string[]): string[] {
  return paths.map((path) => path.slice(1));
}

/** Replies as a server whose animator is asleep would. Undefined for what is no deposit. */
export async function takeOffline(
  session: SignedIn,
  { method, url, headers }: Request,
  body: Blob,
  runtime: Runtime,
): Promise<Response | undefined> {
  const inBand = method === 'POST' && nameOf(pathIn(url)) === 'request';
  const path = inBand ? `${pathIn(url)}/${newId()}` : pathIn(url);
  const answer = (inBand || method === 'PUT') && answerPathOf(path);
  if (!answer) return undefined;
  if (!covers(fromRoot(session.scope.writePaths), path))
    return offlineReply(403, `Cannot write /${path}: it is outside the write scope.`);
  const isRequest = nameOf(parentOf(path)) === 'request';
  if (isRequest && body.size > REQUEST_LIMIT_BYTES)
    return offlineReply(413, 'A request holds at most 1 MiB. Put the file in uploads/ instead.');
  const stores = await database();
  const { namespace } = session;
  const condition = inBand ? '*' : headers.get('If-None-Match');
  if (condition && (await stores.getKey('outbox', [namespace, answer])))
    return offlineReply(412, `/${path} is waiting to be sent already. Use another name.`);

  const json = isRequest ? await runtime.answerOffline?.(path, body) : undefined;
  if (json === undefined) {
    await stores.put('outbox', { path, answer, body, condition, namespace, at: Date.now() });
    await runtime.deliverLater?.();
  } else {
    const copy = { body: await new Blob([json]).arrayBuffer(), type: 'application/json' };
    await keepCopy(session, answeredHereKey(answer), copy);
    if (inBand)
      return offlineReply(200, json, { 'Content-Type': copy.type, 'Content-Location': urlOf(answer) });
  }
  const Location = new URL(urlOf(answer), url).href;
  return offlineReply(202, `Accepted. The answer will be at ${Location}\n`, { Location });
}

/** Sends the outbox in order. False if some of it has to wait. What the server refuses is kept, with the reason. */
export async function deliver(session: SignedIn): Promise<boolean> {
  const sendAll = async (): Promise<boolean> => {
    for (const deposit of await outboxOf(session))
      if (!deposit.refusal && !(await deliverOne(session, deposit))) return false;
    return true;
  };
  // Over plain HTTP there are no locks. A deposit may then be sent twice, and its condition stops the second.
  return 'locks' in navigator ? navigator.locks.request('beadfs-outbox', sendAll) : sendAll();
}

async function deliverOne(session: SignedIn, deposit: Deposit): Promise<boolean> {
  const { path, body, condition } = deposit;
  const headers: HeadersInit = condition ? { 'If-None-Match': condition } : {};
  const response = await send(session, urlOf(path), { method: 'PUT', headers, body });
  if (!response || response.status === 401 || response.status === 429 || response.status >= 500) return false;
  const { ok, status } = await keepReceipt(session, response);
  if (ok || (status === 412 && (await isOnServer(session, deposit)))) await dropDeposit(deposit);
  else {
    const message = status === 412 ? `/${path} exists already. Use another name.` : await response.text();
    await (await database()).put('outbox', { ...deposit, refusal: { status, message } });
  }
  return true;
}

/** An earlier try may have arrived although its reply did not. */
async function isOnServer(session: SignedIn, { path, body }: Deposit): Promise<boolean> {
  const response = await send(session, urlOf(path), {});
  if (!response?.ok || Number(response.headers.get('Content-Length')) !== body.size) return false;
  return indexedDB.cmp(await response.arrayBuffer(), await body.arrayBuffer()) === 0;
}
