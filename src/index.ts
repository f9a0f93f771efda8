// beadfs as a library, for Node programs. It goes through the user's daemon, so the same rules, keys and budgets hold.
import { createReadStream } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import type { Answer } from './bead/response.js';
import { where } from './cli/arguments.js';
import { daemonClient } from './cli/client.js';
import { putQuestion } from './cli/question.js';
import type { NamespaceCalls } from './daemon/calls.js';
import { LocalStore } from './store/local.js';
import type { Store } from './store/store.js';

export type { Answer } from './bead/response.js';
export { StoreError } from './store/errors.js';
export { makeFolders, publishFile, readFile } from './store/files.js';
export type { Attributes, Change, Handle, Store } from './store/store.js';

export interface AskOptions {
  /** The member to ask, by its name. By default, the one that answers at the root. */
  bead?: string;
  /** Starts or continues this conversation. */
  chat?: string;
  /** The lowest rung that may answer. */
  rung?: 0 | 1 | 2 | 3;
  /** Gets the answer's text view piece by piece, as it streams. */
  onText?: (text: string) => void;
  /** Cancels the request, and so the spending. */
  signal?: AbortSignal;
}

export interface Namespace {
  readonly dir: string;
  readonly store: Store;
  /** Resolves to the response, whatever its `status`. */
  ask(text: string, options?: AskOptions): Promise<Answer & { id: string }>;
  /** Lets go of the store. The namespace stays up. */
  close(): void;
}

/** Opens a namespace, bringing it up as `beadfs up` does. */
export async function openNamespace(directory?: string): Promise<Namespace> {
  const { dir } = await daemonClient<NamespaceCalls>()('up', { where: where(directory) }, { start: true });
  const store = new LocalStore(dir);
  return { dir, store, ask: (text, options = {}) => ask(dir, text, options), close: () => store.close() };
}

async function ask(dir: string, text: string, options: AskOptions): ReturnType<Namespace['ask']> {
  const { bead, chat, rung, onText, signal } = options;
  signal?.throwIfAborted();
  const { request, response } = await putQuestion({ text, dir, bead, chat, rung });
  // A read that waits cannot be aborted, but it ends when its request goes.
  const cancel = (): void => void rm(request, { force: true }).catch(() => undefined);
  if (signal?.aborted) cancel();
  signal?.addEventListener('abort', cancel);
  try {
    if (onText) for await (const piece of createReadStream(response, 'utf8')) onText(piece as string);
    return JSON.parse(await readFile(`${response}.json`, 'utf8')) as Answer & { id: string };
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  } finally {
    signal?.removeEventListener('abort', cancel);
  }
}
