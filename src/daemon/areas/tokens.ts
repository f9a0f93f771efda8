// The daemon's tokens: the calls behind `beadfs token`, and the tokens that beads hold.
import { join } from 'node:path';
import { Lazy } from '../../animator/lazy.js';
import { StoreError } from '../../store/errors.js';
import { parseScope, showScope } from '../../tokens/attenuation.js';
import type { Authority } from '../../tokens/authority.js';
import { BeadTokens, type Holder } from '../../tokens/bead-tokens.js';
import type { Minted } from '../../tokens/grant.js';
import { Ledger, type TokenRecord } from '../../tokens/ledger.js';
import type { Scope } from '../../tokens/scope.js';
import { memberOf, pointOf, unusedName, usualName } from '../../union/table.js';
import type { Area, MountedMember, Namespace } from '../area.js';
import type { Where } from '../control/protocol.js';
import type { Daemon } from '../daemon.js';
import { memberNamed } from '../namespace.js';
import { liesIn } from '../real-path.js';

/** Nothing in it is secret. Times are ISO 8601. */
export interface TokenFacts {
  serial: string;
  /** Absent while it stands. */
  refusal?: string;
  namespace?: string;
  scope?: Scope;
  expiresAt?: string;
  renewUntil?: string;
  depth?: number;
  /** The serial of the token above it. */
  parent?: string;
  /** The source of the bead that holds it. */
  holder?: string;
}

export type TokenCalls = {
  mintToken(parameters: {
    where: Where;
    read: string[];
    write: string[];
    lifetimeMs: number;
    renewForMs?: number;
  }): Promise<Minted>;
  /** Gives the serial of the bead's token. */
  equipBead(parameters: { where: Where; name: string }): Promise<string>;
  /** Without `where`, those of every namespace. */
  listTokens(parameters: { where?: Where }): Promise<TokenFacts[]>;
  /** `token` is a token, its id or its serial. */
  inspectToken(parameters: { token: string }): Promise<TokenFacts>;
  revokeToken(parameters: { token: string }): Promise<number>;
};

export class Tokens implements Area {
  readonly #ledger = new Lazy(() => Ledger.open(join(this.daemon.home.state, 'tokens.json')));
  readonly authority: Lazy<Authority> = new Lazy(async () => {
    const { Authority } = await import('../../tokens/authority.js');
    return Authority.open(await this.#ledger.get(), this.daemon.keystore);
  });
  readonly ofBeads = new BeadTokens({
    ledger: () => this.#ledger.get(),
    authority: () => this.authority.get(),
    holderOf: (source) => this.#holderOf(source),
    adopt: (dir, folder) => this.#adopt(dir, folder),
  });

  constructor(private readonly daemon: Daemon) {}

  readonly calls: TokenCalls = {
    mintToken: async ({ where, read, write, ...lifetimes }) => {
      const dir = await this.#dirOf(where);
      // In `--read /notes ~/ctx` the last word is meant as DIR, and must not grant everything.
      if (where.dir === undefined && [...read, ...write].some((path) => join(path, '/') === `${dir}/`))
        throw new StoreError(
          'EINVAL',
          `Put ${dir} before --read and --write, or write / to grant all of it.`,
        );
      // A shell completes paths from the system's root, so those that lead into the namespace are taken too.
      const inside = (path: string): string =>
        liesIn(path, dir) && dir.lastIndexOf('/') > 0 ? `/${path.slice(dir.length)}` : path;
      const scope = parseScope({ paths: read.map(inside), writePaths: write.map(inside) });
      return (await this.authority.get()).issue(dir, { scope, ...lifetimes });
    },

    equipBead: async ({ where, name }) => {
      const namespace = await this.daemon.findNamespace(where);
      return this.ofBeads.equip(holderIn(namespace, memberNamed(namespace, name)));
    },

    listTokens: async ({ where }) => {
      const dir = where && (await this.#dirOf(where));
      const isListed = ({ namespace, expiresAt, holder }: TokenRecord): boolean =>
        (dir ?? namespace) === namespace && (expiresAt > Date.now() || holder !== undefined);
      return [...(await this.#ledger.get()).tokens.values()].filter(isListed).map(factsOf);
    },

    inspectToken: async ({ token }) => {
      const authority = await this.authority.get();
      const { serial, claims } = await this.#identify(token);
      const record = authority.ledger.tokens.get(serial);
      const facts = { serial, parent: claims?.answer?.under, ...(record && factsOf(record)) };
      try {
        const { scope, expiresAt, namespace } =
          token === serial ? authority.standing(serial) : await authority.verify(token);
        return { ...facts, namespace, scope: showScope(scope), expiresAt: new Date(expiresAt).toISOString() };
      } catch (error) {
        if (!(error instanceof StoreError)) throw error;
        return { ...facts, refusal: error.message };
      }
    },

    revokeToken: async ({ token }) => {
      const { serial, claims } = await this.#identify(token);
      return (await this.authority.get()).revoke(serial, claims?.answer && claims.exp * 1000);
    },
  };

  async #identify(token: string): ReturnType<Authority['identify']> {
    const { tokens, revoked } = await this.#ledger.get();
    return tokens.has(token) || revoked.has(token)
      ? { serial: token }
      : (await this.authority.get()).identify(token);
  }

  /** A namespace that is down can have tokens too. */
  async #dirOf(where: Where): Promise<string> {
    const { real, namespace } = await this.daemon.resolveWhere(where);
    if (!namespace && this.daemon.registry.savedAbove(real)[0] === real) return real;
    return (await this.daemon.findNamespace(where)).dir;
  }

  #holderOf(source: string): Holder {
    for (const namespace of this.daemon.namespaces()) {
      const mounted = namespace.members.find(({ member, readOnly }) => member.source === source && !readOnly);
      if (mounted) return holderIn(namespace, mounted);
    }
    throw new StoreError('EROFS', 'A bead that is mounted with -r cannot start a child. Mount it without.');
  }

  async #adopt(dir: string, source: string): Promise<string> {
    const namespace = await this.daemon.findNamespace({ dir, fallback: dir });
    const known = memberOf(namespace.table, source);
    if (known) return known.name;
    const name = unusedName(namespace.table.members, usualName(source));
    await this.daemon.registry.edit(namespace, {
      edits: [{ verb: 'mount', source, point: pointOf({ name }), flags: {} }],
    });
    return name;
  }
}

function holderIn({ dir }: Namespace, { member, name }: MountedMember): Holder {
  return {
    source: member.source,
    remote: member.remote,
    store: member.store,
    namespace: dir,
    path: pointOf({ name }),
  };
}

function factsOf({
  serial,
  namespace,
  scope,
  expiresAt,
  renewUntil,
  depth,
  parent,
  holder,
}: TokenRecord): TokenFacts {
  const times = {
    expiresAt: new Date(expiresAt).toISOString(),
    renewUntil: renewUntil ? new Date(renewUntil).toISOString() : undefined,
  };
  return { serial, namespace, scope: showScope(scope), ...times, depth, parent, holder };
}
