// The main thread's side of the server. The HTTP thread reaches files only by the calls below, each with a token.
import { StoreError } from '../store/errors.js';
import type { Handle } from '../store/store.js';
import type { Authority } from '../tokens/authority.js';
import { type Grant, tokenRefusal } from '../tokens/grant.js';
import { answerTo, ask, beadAround, requireOwnDeposit, withdraw } from './answers.js';
import { consoleCalls } from './console/calls.js';
import { Guest } from './guest.js';
import { createToken } from './minting.js';
import { list, open, type Opened, readPiece, stat } from './reading.js';
import type { Served } from './served.js';
import { Subscription } from './subscription.js';
import { copy, makeFolder, move, remove } from './trees.js';
import { takeTurn } from './turnstile.js';
import { type Expected, Upload } from './upload.js';

interface Closable {
  close(): Promise<void>;
}

/** What stays open between calls, by number. */
export class Held {
  readonly #open = new Map<number, Closable>();
  #made = 0;

  add(thing: Closable): number {
    this.#open.set(++this.#made, thing);
    return this.#made;
  }

  get<T extends Closable>(key: number): T {
    const thing = this.#open.get(key);
    if (!thing) throw new StoreError('ECANCELED', 'The server is stopping.');
    return thing as T;
  }

  async release(key: number): Promise<void> {
    const thing = this.#open.get(key);
    this.#open.delete(key);
    await thing?.close();
  }

  async releaseAll(): Promise<void> {
    await Promise.allSettled([...this.#open.keys()].map((key) => this.release(key)));
  }
}

function callsOn(held: Held) {
  return {
    grant: ({ grant }: Guest): Grant => grant,
    requireWrite: ({ gate }: Guest, path: string): void => gate.require('write', path),
    stat,
    list,
    async open(
      guest: Guest,
      path: string,
      waitMs?: number,
    ): Promise<Omit<Opened, 'handle'> & { key?: number }> {
      const { handle, ...opened } = await open(guest, path, waitMs);
      return { ...opened, key: handle && held.add(handle) };
    },
    read: (_: Guest, key: number, position: number, length: number): Promise<Uint8Array> =>
      readPiece(held.get<Handle>(key), position, length),
    startUpload: (guest: Guest, path: string, expected: Expected) =>
      held.add(new Upload(guest, path, expected)),
    upload: (_: Guest, key: number, piece: Uint8Array) => held.get<Upload>(key).write(piece),
    finishUpload: (_: Guest, key: number) => held.get<Upload>(key).finish(),
    subscribe: async (guest: Guest) => held.add(await Subscription.open(guest)),
    nextChanges: (guest: Guest, key: number) => held.get<Subscription>(key).next(guest),
    makeFolder,
    remove,
    copy,
    move,
    beadAround,
    ask,
    answerTo,
    withdraw,
    createToken,
    ...consoleCalls(held),
  };
}

export type DeskCalls = ReturnType<typeof callsOn>;

/** Releasing needs no token, since the one that opened the thing may have been revoked. */
export type DeskQuestion = { secret: string; call: keyof DeskCalls; args: unknown[] } | { release: number };

/** These wait, and what they waited for is given only to a token that still stands. */
const WAITING_CALLS: readonly (keyof DeskCalls)[] = ['open', 'ask', 'answerTo', 'nextOfAnswer'];

export class Desk {
  readonly #held = new Held();
  readonly #calls = callsOn(this.#held);

  constructor(
    private readonly served: Served,
    private readonly authority: Authority,
  ) {}

  async answer(question: DeskQuestion): Promise<unknown> {
    if ('release' in question) return this.#held.release(question.release);
    const { secret, call, args } = question;
    await takeTurn();
    const calls = this.#calls as Record<keyof DeskCalls, (guest: Guest, ...args: unknown[]) => unknown>;
    const result = await calls[call](await this.#admit(secret), ...args);
    if (!WAITING_CALLS.includes(call)) return result;
    await this.#admit(secret).catch(async (error: unknown) => {
      await this.#held.release((result as { key?: number } | undefined)?.key ?? 0);
      throw error;
    });
    return result;
  }

  close(): Promise<void> {
    return this.#held.releaseAll();
  }

  async #admit(secret: string): Promise<Guest> {
    const grant = await this.authority.verify(secret);
    if (grant.namespace !== this.served.dir) throw tokenRefusal('is for another namespace');
    const guest = new Guest(this.served, this.authority, grant);
    await requireOwnDeposit(guest);
    return guest;
  }
}
