import {
  LONGEST_NAME_BYTES,
  parseResponseName,
  requestIdOf,
  requestNamesOf,
} from '../../bead/names-in-docks.js';
import { parseRequest } from '../../bead/request.js';
import { type Answer, viewOf } from '../../bead/response.js';
import { isJsonObject, type JsonObject, parseJsonObject } from '../../bead/text.js';
import { isFile, msFromNs } from '../../store/attributes.js';
import { StoreError } from '../../store/errors.js';
import { readFile } from '../../store/files.js';
import { newInode } from '../../store/inodes.js';
import { nameOf, parentOf } from '../../store/paths.js';
import type { Attributes, Store } from '../../store/store.js';
import { namesIn, whenMissing, writeJson } from '../bead-files.js';
import type { Completion, Dock, Found, Letter, Task } from './dock.js';
import { digestOf, FileFacts, hashesIn } from './file-facts.js';

/** A response that does not parse is taken to be half written for this long, and then for what its writer meant. */
const HALF_WRITTEN_MS = 2000;
const RESPONSE_LIMIT_BYTES = 64 * 1024 * 1024;
const RECENT_PAIRS = 256;
const KEPT_MS = 7 * 24 * 3600_000;

/** A response file as it was read. */
export interface Reply {
  bytes: Buffer;
  view: Buffer;
  /** Undefined when it is not JSON. */
  fields?: JsonObject;
  /** Of the request that it answers. */
  sha256?: string;
}

interface ReplyFacts extends Pick<Reply, 'sha256'> {
  parses: boolean;
  deferred: boolean;
  view: Pick<Attributes, 'ino' | 'size'>;
}

export interface Pair {
  request?: Task;
  /** Present only when it answers the request as that is now, or there is no request. */
  response?: { attributes: Attributes; facts: ReplyFacts };
  unsettled?: boolean;
}

export function responsePath(id: string): string {
  return `response/${id}.json`;
}

function canBeAnswered(id: string): boolean {
  return Buffer.byteLength(nameOf(responsePath(id))) <= LONGEST_NAME_BYTES;
}

/** `request/` and `response/`. */
export class RequestDock implements Dock {
  readonly name = 'requests';
  readonly folders = ['request', 'response'];
  readonly inPlainFolders = true;
  readonly #hashes: FileFacts<string | undefined>;
  /** One round of a ping asks about its pair a dozen times. This is used only where every change is reported. */
  readonly #pairs = new Map<string, Promise<Pair>>();
  readonly #replies = new FileFacts((path) => this.#learnReply(path));

  constructor(private readonly store: Store) {
    this.#hashes = hashesIn(store);
  }

  async keys(): Promise<string[]> {
    return [...new Set((await namesIn(this.store, 'request')).flatMap((name) => requestIdOf(name) ?? []))];
  }

  /** Going by names alone, so some may answer an earlier text. */
  async idsWithResponses(): Promise<string[]> {
    const names = (await namesIn(this.store, 'response')).map(parseResponseName);
    return names.flatMap((name) => (name?.json ? [name.id] : []));
  }

  polled(): string[] {
    return ['request'];
  }

  changed(path: string): string | undefined {
    this.#hashes.forget(path);
    this.#replies.forget(path);
    const response = parentOf(path) === 'response' ? parseResponseName(nameOf(path)) : undefined;
    const id = response?.json ? response.id : this.arrivalAt(path);
    if (id !== undefined) this.#pairs.delete(id);
    else if (this.folders.includes(path)) this.#pairs.clear();
    return id;
  }

  arrivalAt(path: string): string | undefined {
    return parentOf(path) === 'request' ? requestIdOf(nameOf(path)) : undefined;
  }

  async requireChangeable(id: string): Promise<void> {
    if (!canBeAnswered(id) && !(await this.#newestRequest(id)))
      throw new StoreError('ENAMETOOLONG', 'That name leaves no room for a response. Use a shorter one.');
  }

  pair(id: string): Promise<Pair> {
    const known = this.#pairs.get(id);
    if (known) return known;
    const pair = this.#lookAt(id);
    if (this.folders.some((folder) => this.store.namesTtl(folder) !== Infinity)) return pair;
    if (this.#pairs.size >= RECENT_PAIRS) this.#pairs.clear();
    this.#pairs.set(id, pair);
    const forget = (): boolean => this.#pairs.delete(id);
    pair.then(({ unsettled }) => unsettled && forget(), forget);
    return pair;
  }

  async find(id: string): Promise<Found> {
    const { request, response, unsettled } = await this.pair(id);
    if (!request || !response) return { task: request, pending: request !== undefined, unsettled };
    const answeredAt = msFromNs(response.attributes.mtimeNs);
    if (response.facts.deferred) return { task: request, deferredAt: answeredAt };
    return { task: request, expired: Date.now() - answeredAt > KEPT_MS };
  }

  async read(_id: string, task: Task): Promise<Letter | undefined> {
    const digest = await digestOf(this.store, task.path);
    return digest?.sha256 === task.sha256 ? { request: parseRequest(task.path, digest.head) } : undefined;
  }

  settle(id: string, task: Task, answer: Answer, { tick, ...times }: Completion): Promise<void> {
    const request = { name: nameOf(task.path), sha256: task.sha256 };
    return writeJson(this.store, responsePath(id), { id, ...answer, tick, request, ...times });
  }

  async reopen(id: string): Promise<void> {
    await this.#remove(responsePath(id));
  }

  readReply(id: string): Promise<Reply | undefined> {
    return this.#readReply(responsePath(id));
  }

  rewritten(id: string): Promise<void> {
    return this.reopen(id);
  }

  async renamed(from: string, to: string, path: string, wasAnswered: boolean): Promise<void> {
    if (!wasAnswered) return this.reopen(to);
    const fields = (await this.readReply(from))?.fields;
    if (!fields) return this.store.rename(responsePath(from), responsePath(to));
    const request = { ...(isJsonObject(fields.request) && fields.request), name: nameOf(path) };
    await writeJson(this.store, responsePath(to), { ...fields, id: to, request });
    if (from !== to) await this.reopen(from);
  }

  /** The request goes first: without its response it would be pending. */
  async removePair(id: string): Promise<void> {
    for (const name of requestNamesOf(id)) await this.#remove(`request/${name}`);
    await this.reopen(id);
  }

  /** Whether a pair is old, and nothing would be lost with it: it is a ping, or its transcript is in the bead. */
  async isSpent(id: string): Promise<boolean> {
    const { task, expired } = await this.find(id);
    if (!task || !expired) return false;
    const { status, transcript } = (await this.readReply(id))?.fields ?? {};
    if (status !== 'done') return false;
    if (typeof transcript === 'string' && /^chats\/[^/]+\.md$/.test(transcript))
      return isFile(await this.store.stat(transcript));
    return (await this.read(id, task).catch(() => undefined))?.request.op === 'ping';
  }

  async #lookAt(id: string): Promise<Pair> {
    if (!canBeAnswered(id)) return {};
    const request = await this.#newestRequest(id);
    const attributes = await this.store.stat(responsePath(id));
    const isReply = attributes && isFile(attributes) && attributes.size <= RESPONSE_LIMIT_BYTES;
    const facts = isReply && (await this.#replies.get(responsePath(id), attributes));
    if (!facts) return { request };
    if (request && !facts.parses) {
      if (Math.abs(Date.now() - msFromNs(attributes.mtimeNs)) < HALF_WRITTEN_MS)
        return { request, unsettled: true };
      if (attributes.size === 0) return { request };
    }
    // One that records no hash answers the text that we first saw it with.
    facts.sha256 ??= request?.sha256;
    return !request || facts.sha256 === request.sha256
      ? { request, response: { attributes, facts } }
      : { request };
  }

  async #remove(path: string): Promise<void> {
    if (isFile(await this.store.stat(path))) await this.store.remove(path).catch(whenMissing);
  }

  async #newestRequest(id: string): Promise<Task | undefined> {
    let newest: { path: string; attributes: Attributes } | undefined;
    for (const name of requestNamesOf(id)) {
      const path = `request/${name}`;
      const attributes = await this.store.stat(path);
      if (!attributes || !isFile(attributes) || attributes.size === 0) continue;
      if (!newest || attributes.mtimeNs >= newest.attributes.mtimeNs) newest = { path, attributes };
    }
    const sha256 = newest && (await this.#hashes.get(newest.path, newest.attributes));
    return newest && sha256 ? { path: newest.path, sha256 } : undefined;
  }

  async #readReply(path: string): Promise<Reply | undefined> {
    const bytes = await readFile(this.store, path, RESPONSE_LIMIT_BYTES).catch(whenMissing);
    if (!bytes) return undefined;
    try {
      const fields = parseJsonObject(new TextDecoder().decode(bytes), path);
      const recorded = isJsonObject(fields.request) ? fields.request.sha256 : undefined;
      const sha256 = typeof recorded === 'string' ? recorded.toLowerCase() : undefined;
      return { bytes, view: Buffer.from(viewOf(fields)), fields, sha256 };
    } catch {
      return { bytes, view: bytes };
    }
  }

  async #learnReply(path: string): Promise<ReplyFacts | undefined> {
    const reply = await this.#readReply(path);
    if (!reply) return undefined;
    const { sha256, fields } = reply;
    const view = { ino: newInode(), size: reply.view.length };
    return { sha256, parses: fields !== undefined, deferred: fields?.status === 'deferred', view };
  }
}
