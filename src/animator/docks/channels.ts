import { parseFields, requestFrom } from '../../bead/request.js';
import type { Answer } from '../../bead/response.js';
import { isJsonObject, type JsonObject } from '../../bead/text.js';
import { isFile } from '../../store/attributes.js';
import { StoreError } from '../../store/errors.js';
import type { Store } from '../../store/store.js';
import { namesIn, readJson, readLedger, slugOf, writeJson } from '../bead-files.js';
import { type Completion, deferredAtOf, type Dock, type Found, type Letter, type Task } from './dock.js';
import { type Digest, digestOf } from './file-facts.js';

type Payload = JsonObject & { seq: number };

/** `channels/<peer>/`. A payload whose `seq` is above the `ack` is one turn, and only the latest payload counts. */
export class ChannelDock implements Dock {
  readonly name = 'channels';
  readonly folders = ['channels'];
  readonly inPlainFolders = false;
  #peers: string[] = [];

  constructor(private readonly store: Store) {}

  async keys(): Promise<string[]> {
    return (this.#peers = (await namesIn(this.store, 'channels')).filter((name) => !name.startsWith('.')));
  }

  polled(): string[] {
    return ['channels', ...this.#peers.map((peer) => `channels/${peer}`)];
  }

  changed(path: string): string | undefined {
    return /^channels\/([^./][^/]*)(\/(payload|state|acequia)\.json)?$/.exec(path)?.[1];
  }

  arrivalAt(path: string): string | undefined {
    return path.endsWith('/payload.json') && path.split('/').length === 3 ? this.changed(path) : undefined;
  }

  async find(peer: string): Promise<Found> {
    const path = `channels/${peer}/payload.json`;
    const digest = isFile(await this.store.stat(path)) ? await digestOf(this.store, path) : undefined;
    if (!digest?.size) return {};
    const task = { path, sha256: digest.sha256 };
    const { ack, reply } = await this.#stateOf(peer);
    const last = isJsonObject(reply) ? reply : {};
    const isLast = last.sha256 === digest.sha256;
    const seq = seqOf(path, digest);
    const isNew =
      seq === undefined ? !isLast : seq > Number(ack ?? -Infinity) || Number.isNaN(Number(ack ?? 0));
    if (!isNew && !(isLast && last.status === 'pending'))
      return { task, deferredAt: isLast ? deferredAtOf(last) : undefined };
    return { task, pending: (await this.#policyOf(peer)).accept !== false };
  }

  async read(peer: string, { path, sha256 }: Task): Promise<Letter | undefined> {
    const digest = await digestOf(this.store, path);
    if (digest?.sha256 !== sha256) return undefined;
    const payload = payloadOf(path, digest);
    const { maxRung } = await this.#policyOf(peer);
    const defaults = {
      chat: `channel-${slugOf(peer).replace(/^_+/, '')}`,
      ...(payload.method === undefined && { op: 'channel' }),
    };
    return {
      request: requestFrom(path, { ...defaults, ...payload, peer }),
      from: peer,
      maxRung: typeof maxRung === 'number' ? maxRung : undefined,
    };
  }

  async settle(peer: string, { path, sha256 }: Task, answer: Answer, completion: Completion): Promise<void> {
    const digest = await digestOf(this.store, path);
    const seq = digest?.sha256 === sha256 ? seqOf(path, digest) : undefined;
    await this.#amend(peer, {
      ...(seq !== undefined && { ack: seq }),
      reply: { seq, ...answer, sha256, ...completion },
    });
  }

  async reopen(peer: string): Promise<void> {
    const { reply } = await this.#stateOf(peer);
    if (isJsonObject(reply)) await this.#amend(peer, { reply: { ...reply, status: 'pending' } });
  }

  #stateOf(peer: string): Promise<JsonObject> {
    return readLedger(this.store, `channels/${peer}/state.json`);
  }

  /** A policy that cannot be read stops the channel: it may be one that forbids. */
  #policyOf(peer: string): Promise<JsonObject> {
    return readJson(this.store, `channels/${peer}/acequia.json`);
  }

  async #amend(peer: string, fields: object): Promise<void> {
    await writeJson(this.store, `channels/${peer}/state.json`, { ...(await this.#stateOf(peer)), ...fields });
  }
}

function payloadOf(path: string, { head }: Digest): Payload {
  const payload = parseFields(path, head);
  if (Number.isSafeInteger(payload.seq)) return payload as Payload;
  throw new StoreError(
    'EINVAL',
    `${path} has no "seq". Give it a whole number that grows with each payload.`,
  );
}

function seqOf(path: string, digest: Digest): number | undefined {
  try {
    return payloadOf(path, digest).seq;
  } catch {
    // The step reads it again, and answers with the reason.
    return undefined;
  }
}
