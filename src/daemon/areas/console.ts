// One-time links to the console.
import { isDeepStrictEqual } from 'node:util';
import type { ConsoleHost } from '../../serve/console/calls.js';
import { ignoring, StoreError } from '../../store/errors.js';
import { join } from '../../store/paths.js';
import { type Grant, TOKEN_REFUSED } from '../../tokens/grant.js';
import type { Scope } from '../../tokens/scope.js';
import { pointOf } from '../../union/table.js';
import type { Area } from '../area.js';
import type { Where } from '../control/protocol.js';
import type { Daemon } from '../daemon.js';
import type { OpenNamespace } from '../namespace.js';
import type { Tokens } from './tokens.js';

const LINK_MS = 5 * 60_000;
const DEPOSIT_DOCKS = ['request', 'uploads'];

export type ConsoleCalls = {
  /** Gives the link's secret: a token that grants nothing, and can be swapped once for one that lives `lifetimeMs`. */
  consoleLink(parameters: { where: Where; lifetimeMs: number }): Promise<string>;
};

export class Consoles implements Area {
  /** The lifetime that each unused link stands for, by its serial. */
  readonly #unused = new Map<string, number>();

  constructor(
    private readonly daemon: Daemon,
    private readonly tokens: Tokens,
  ) {}

  readonly calls: ConsoleCalls = {
    consoleLink: async ({ where, lifetimeMs }) => {
      const { dir } = await this.daemon.findNamespace(where);
      const authority = await this.tokens.authority.get();
      const { id } = await authority.issue(dir, {
        scope: { paths: [], writePaths: [] },
        lifetimeMs: LINK_MS,
      });
      this.#unused.set((await authority.identify(id)).serial, lifetimeMs);
      return id;
    },
  };

  async hostFor(namespace: OpenNamespace): Promise<ConsoleHost> {
    const { reportsOf } = await import('./console-reports.js');
    return {
      reports: reportsOf(this.daemon, namespace),
      redeem: (link, held) => this.#redeem(namespace, link, held),
    };
  }

  async #redeem(namespace: OpenNamespace, { serial }: Grant, held: string): Promise<string> {
    const lifetimeMs = this.#unused.get(serial);
    if (lifetimeMs === undefined)
      throw new StoreError(TOKEN_REFUSED, 'That is no unused link. Get one with: beadfs console');
    this.#unused.delete(serial);
    const authority = await this.tokens.authority.get();
    await authority.revoke(serial);
    const scope = scopeOf(namespace);

    // A chat belongs to its token, so a browser keeps one that is about as good as a new one.
    const grant = await authority.verify(held).catch(ignoring(TOKEN_REFUSED));
    const isAlike =
      grant?.namespace === namespace.dir &&
      isDeepStrictEqual(grant.scope, scope) &&
      authority.ledger.tokens.get(grant.serial)?.lifetimeMs === lifetimeMs;
    if (isAlike && grant.expiresAt - Date.now() > lifetimeMs / 2) return held;
    return (await authority.issue(namespace.dir, { scope, lifetimeMs })).id;
  }
}

/** It reads everything, and writes only questions and deposits. */
function scopeOf({ table, members }: OpenNamespace): Scope {
  const beads = new Set(['', ...table.points.keys(), ...members.map(pointOf)]);
  return {
    paths: [''],
    writePaths: [...beads].flatMap((bead) => DEPOSIT_DOCKS.map((dock) => join(bead, dock))),
  };
}
