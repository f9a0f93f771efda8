// The main thread's side of the console's routes.
import { constants } from 'node:fs';
import { parseResponseName } from '../../bead/names-in-docks.js';
import { StoreError } from '../../store/errors.js';
import { nameOf, parentOf } from '../../store/paths.js';
import type { Handle } from '../../store/store.js';
import { showScope } from '../../tokens/attenuation.js';
import type { Grant } from '../../tokens/grant.js';
import { hashOf } from '../../tokens/hash.js';
import type { Held } from '../desk.js';
import type { Guest } from '../guest.js';
import type { Reports, Session } from './protocol.js';

const PIECE_BYTES = 64 * 1024;

/** What only the daemon knows of a namespace. */
export interface ConsoleHost {
  reports: { [Name in keyof Reports]: () => Promise<Reports[Name]> };
  /** Swaps a one-time link for a token. `held` is the one that the browser has already, if any. */
  redeem(link: Grant, held: string): Promise<string>;
}

export interface ConsoleCalls {
  session(guest: Guest): Session;
  report(guest: Guest, name: keyof Reports): Promise<object>;
  redeem(guest: Guest, held: string): Promise<string>;
  followAnswer(guest: Guest, path: string): Promise<number>;
  nextOfAnswer(guest: Guest, key: number): Promise<Uint8Array>;
}

export function consoleCalls(held: Held): ConsoleCalls {
  return {
    session: ({ grant: { serial, namespace, scope, expiresAt } }) => ({
      serial,
      namespace: hashOf(namespace),
      scope: showScope(scope),
      expiresAt,
    }),
    report({ gate, served }, name) {
      gate.require('read', '');
      return served.console.reports[name]();
    },
    redeem: ({ served, grant }, token) => served.console.redeem(grant, token),
    async followAnswer({ gate, served, options }, path) {
      gate.require('read', path);
      if (
        served.dockAt(parentOf(path))?.kind !== 'response' ||
        parseResponseName(nameOf(path))?.json !== false
      )
        throw new StoreError('EINVAL', 'Only the text of an answer can be followed. Ask for response/ID.md.');
      return held.add(new FollowedAnswer(path, await gate.open(path, constants.O_RDONLY, options)));
    },
    nextOfAnswer: (guest, key) => held.get<FollowedAnswer>(key).next(guest),
  };
}

/** The text view of an answer, read as it is written. */
class FollowedAnswer {
  readonly #closing = new AbortController();
  #position = 0;

  constructor(
    private readonly path: string,
    private readonly handle: Handle,
  ) {}

  /** Waits for more. Empty at the end. */
  async next({ gate }: Guest): Promise<Uint8Array> {
    // A renewal may have narrowed the token since the answer was opened.
    gate.require('read', this.path);
    const piece = Buffer.allocUnsafe(PIECE_BYTES);
    const length = await this.handle.read(piece, this.#position, { signal: this.#closing.signal });
    this.#position += length;
    // A message to another thread copies all of a buffer's memory.
    return new Uint8Array(piece.subarray(0, length));
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.handle.close();
  }
}
