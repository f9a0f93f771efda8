// All that the console remembers. A browser ends a service worker without warning, so nothing is kept in memory.
import { type DBSchema, type IDBPDatabase, openDB } from 'idb';
import type { Session } from '../../serve/console/protocol.js';

const VERSION = 1;
const MAX_COPIES_BYTES = 100 * 1024 * 1024;
/** What a token has read or asked goes when the token does. The outbox stays, since nobody else has it. */
const TOKENS_STORES = ['session', 'copies', 'receipts', 'turns'] as const;

export interface SignedIn extends Session {
  token: string;
}

export interface Copy {
  body: ArrayBuffer;
  type: string;
}

/** A request or upload that the server has not taken yet. */
export interface Deposit {
  path: string;
  /** Where its answer will be. */
  answer: string;
  body: Blob;
  /** Its If-None-Match. */
  condition: string | null;
  namespace: string;
  at: number;
  refusal?: { status: number; message: string };
}

/** A question asked on the page. */
export interface Turn {
  id: string;
  bead: string;
  chat: string;
  text: string;
  at: number;
}

interface Schema extends DBSchema {
  session: { key: 'current'; value: SignedIn };
  copies: { key: string; value: Copy & { at: number; size: number }; indexes: { age: [number, number] } };
  /** The token that reads an answer, by the answer's path. */
  receipts: { key: string; value: string };
  outbox: { key: [namespace: string, answer: string]; value: Deposit };
  turns: { key: string; value: Turn; indexes: { bead: string } };
}

let connection: Promise<IDBPDatabase<Schema>> | undefined;

/** Opening a database of a newer version fails, and leaves it as it is. */
export function database(): Promise<IDBPDatabase<Schema>> {
  return (connection ??= openDB<Schema>('beadfs', VERSION, {
    upgrade(made) {
      made.createObjectStore('session');
      made.createObjectStore('copies').createIndex('age', ['at', 'size']);
      made.createObjectStore('receipts');
      made.createObjectStore('outbox', { keyPath: ['namespace', 'answer'] });
      made.createObjectStore('turns', { keyPath: 'id' }).createIndex('bead', 'bead');
    },
    blocking: () => void connection?.then((open) => open.close()),
    terminated: () => (connection = undefined),
  }));
}

export async function currentSession(): Promise<SignedIn | undefined> {
  const session = await (await database()).get('session', 'current');
  if (!session || session.expiresAt > Date.now()) return session;
  await endSession(session);
  return undefined;
}

export async function startSession(session: SignedIn): Promise<void> {
  const earlier = await currentSession();
  if (earlier && earlier.serial !== session.serial) await endSession(earlier);
  await (await database()).put('session', session, 'current');
}

/** Does nothing if another token has signed in meanwhile. */
export async function endSession({ serial }: Session): Promise<void> {
  const change = (await database()).transaction(TOKENS_STORES, 'readwrite');
  if ((await change.objectStore('session').get('current'))?.serial === serial)
    await Promise.all(TOKENS_STORES.map((name) => change.objectStore(name).clear()));
  await change.done;
}

/** A reply that arrives after its token has gone is not kept. */
export async function keepCopy({ serial }: Session, key: string, copy: Copy): Promise<void> {
  const change = (await database()).transaction(['session', 'copies'], 'readwrite', {
    durability: 'relaxed',
  });
  if ((await change.objectStore('session').get('current'))?.serial === serial)
    await change.objectStore('copies').put({ ...copy, at: Date.now(), size: copy.body.byteLength }, key);
  await change.done;
}

export async function copyOf(key: string): Promise<Copy | undefined> {
  return (await database()).get('copies', key);
}

/** Drops the copies that were read longest ago, down to the limit. */
export async function trimCopies(): Promise<void> {
  const { store } = (await database()).transaction('copies', 'readwrite');
  let bytes = 0;
  for (let at = await store.index('age').openKeyCursor(null, 'prev'); at; at = await at.continue())
    if ((bytes += at.key[1]) > MAX_COPIES_BYTES) await store.delete(at.primaryKey);
}

/** Oldest first. */
export async function outboxOf({ namespace }: Session): Promise<Deposit[]> {
  const all = await (await database()).getAll('outbox', IDBKeyRange.bound([namespace], [namespace, []]));
  return all.sort((one, other) => one.at - other.at);
}

export async function dropDeposit({ namespace, answer }: Deposit): Promise<void> {
  await (await database()).delete('outbox', [namespace, answer]);
}
