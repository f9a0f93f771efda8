// The two lanes to a bead: a deposit with a receipt, and a question that waits for its answer.
import { constants } from 'node:fs';
import { isScratchName, requestIdOf, requestNamesOf, SIDECAR } from '../bead/names-in-docks.js';
import { hasCode, pathError, StoreError } from '../store/errors.js';
import { chunksOf, withHandle } from '../store/files.js';
import { join, nameOf, parentOf } from '../store/paths.js';
import type { Store } from '../store/store.js';
import { hashOf } from '../tokens/hash.js';
import type { Guest } from './guest.js';
import { type Entry, entryOf, type Receipt, type Served } from './served.js';

/** Less than the 30 s after which many clients and proxies give up. */
const USUAL_WAIT_MS = 20_000;
const AWAKE_CHECK_MS = 100;

interface Whole {
  entry: Entry;
  head: Buffer;
}

/** Where the answer to a file at this path will be, if such a file is a deposit. */
export function answerPathOf(served: Served, path: string): string | undefined {
  const [folder, name] = [parentOf(path), nameOf(path)];
  const kind = served.dockAt(folder)?.kind;
  if (isScratchName(name)) return undefined;
  if (kind === 'request') return join(parentOf(folder), `response/${requestIdOf(name)}.json`);
  return kind === 'uploads' && !name.endsWith(SIDECAR) ? path + SIDECAR : undefined;
}

export async function receiptFor(
  { served, authority, grant }: Guest,
  deposit: string,
): Promise<Receipt | undefined> {
  const answer = answerPathOf(served, deposit);
  const version = answer && (await versionOf(served, deposit));
  return version
    ? { answer, token: await authority.forAnswer(grant, answer, { deposit, version }) }
    : undefined;
}

/** A token for one answer must not read the answer to someone else's later request with the same id. */
export async function requireOwnDeposit({ served, grant: { answer } }: Guest): Promise<void> {
  if (answer && (await versionOf(served, answer.deposit)) !== answer.version)
    throw new StoreError(
      'ECANCELED',
      'The deposit that this token is for was removed or replaced. Send it again.',
    );
}

/** Undefined for a file that is empty, gone, or overtaken by another name with its id. */
async function versionOf(served: Served, deposit: string): Promise<string | undefined> {
  const [folder, name] = [parentOf(deposit), nameOf(deposit)];
  const own = await served.store.stat(deposit);
  if (!own?.size) return undefined;
  const rivals = served.dockAt(folder)?.kind === 'request' ? requestNamesOf(requestIdOf(name)!) : [];
  for (const rival of rivals.filter((other) => other !== name)) {
    const found = await served.store.stat(join(folder, rival));
    if (found && found.mtimeNs >= own.mtimeNs) return undefined;
  }
  return `${own.size}-${own.mtimeNs}-${own.birthNs}`;
}

/** Undefined when the path is no answer. EINPROGRESS when it does not come in time. */
export async function readWhenAnswered(
  guest: Guest,
  path: string,
  waitMs?: number,
): Promise<Whole | undefined> {
  const { served, gate } = guest;
  const dock = served.dockAt(parentOf(path));
  if (!dock || dock.kind === 'request') return undefined;
  gate.require('read', path);
  if (dock.kind === 'response' && (await gate.stat(path))?.generated)
    return patiently(served, path, waitMs, (signal) => readResponse(gate, path, signal));
  const deposit = path.endsWith(SIDECAR) && path.slice(0, -SIDECAR.length);
  if (dock.kind === 'uploads' && deposit && (await served.store.stat(deposit)))
    await patiently(served, path, waitMs, (signal) => untilExists(gate, path, signal));
  return undefined;
}

/** Unless the caller has said how long it will wait, the wait also ends when nobody here is going to answer. */
async function patiently<T>(
  served: Served,
  answer: string,
  waitMs: number | undefined,
  wait: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const patience = new AbortController();
  const timeout = setTimeout(() => patience.abort(), waitMs ?? USUAL_WAIT_MS);
  // An animator learns that another holds the lease only when it has work to do.
  const lookout = setInterval(() => {
    if (waitMs === undefined && !served.dockAt(parentOf(answer))?.awake) patience.abort();
  }, AWAKE_CHECK_MS);
  try {
    return await wait(patience.signal);
  } finally {
    clearTimeout(timeout);
    clearInterval(lookout);
  }
}

function notYet(): StoreError {
  return new StoreError('EINPROGRESS', 'There is no answer yet. Ask for it again later.');
}

function readResponse(store: Store, path: string, signal: AbortSignal): Promise<Whole> {
  return withHandle(store.open(path, constants.O_RDONLY, { signal }), async (handle) => {
    const chunks: Buffer[] = [];
    for await (const chunk of chunksOf(handle, 0, { signal })) chunks.push(chunk);
    const head = Buffer.concat(chunks);
    return { entry: entryOf(path, { ...(await handle.stat()), size: head.length }, true)!, head };
  }).catch((error: unknown) => {
    throw hasCode(error, 'EINTR', 'ETIMEDOUT') ? notYet() : error;
  });
}

async function untilExists(store: Store, path: string, signal: AbortSignal): Promise<void> {
  let wake = (): void => undefined;
  const stopWatching = store.watch(() => wake());
  signal.addEventListener('abort', () => wake());
  try {
    for (;;) {
      const woken = new Promise<void>((resolve) => (wake = resolve));
      if (await store.stat(path)) return;
      if (signal.aborted) throw notYet();
      await woken;
    }
  } finally {
    stopWatching();
  }
}

/** A question that only the token which asked it can name, by a key of its own choosing. */
export interface Question {
  /** The folder whose docks it goes to. */
  bead: string;
  key: string;
}

function pathsOf(
  { served, gate, grant }: Guest,
  { bead, key }: Question,
): { request: string; answer: string } {
  const id = `http-${hashOf(`${grant.serial} ${key}`, 'hex').slice(0, 24)}`;
  const request = join(bead, `request/${id}`);
  gate.require('write', request);
  const answer = answerPathOf(served, request);
  if (!answer) throw pathError('ENOENT', parentOf(request));
  return { request, answer };
}

/** Deposits a request and waits. Gives the answer's JSON, or else a receipt. */
export async function ask(
  guest: Guest,
  question: Question,
  body: string | Uint8Array,
  waitMs?: number,
): Promise<{ json: string; answer: string } | Receipt> {
  const { request, answer } = pathsOf(guest, question);
  await guest.gate.publish(request, Buffer.from(body), { ...guest.options, durable: true });
  const json = await answerTo(guest, question, waitMs);
  if (json !== undefined) return { json, answer };
  const receipt = await receiptFor(guest, request);
  if (!receipt)
    throw new StoreError('ECANCELED', 'The request was removed before it was answered. Send it again.');
  return receipt;
}

/** Undefined while it is pending. The asker may read it whatever its scope. */
export async function answerTo(
  guest: Guest,
  question: Question,
  waitMs?: number,
): Promise<string | undefined> {
  const { served } = guest;
  const { answer } = pathsOf(guest, question);
  try {
    const { head } = await patiently(served, answer, waitMs, (signal) =>
      readResponse(served.store, answer, signal),
    );
    return head.toString();
  } catch (error) {
    if (hasCode(error, 'EINPROGRESS')) return undefined;
    throw error;
  }
}

/** Removing a response takes its request along. */
export function withdraw(guest: Guest, question: Question): Promise<void> {
  return guest.served.store.remove(pathsOf(guest, question).answer, guest.options);
}

/** The nearest folder at or above a path that has docks. */
export function beadAround({ served }: Guest, path: string): string | undefined {
  for (let folder = path; ; folder = parentOf(folder)) {
    if (served.dockAt(join(folder, 'request'))) return folder;
    if (folder === '') return undefined;
  }
}
