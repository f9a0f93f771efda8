// Tokens that beads hold. They stay in the daemon, and decide whether a bead's work may write.
import pLimit from 'p-limit';
import { StoreError } from '../store/errors.js';
import { makeFolders, publishFile } from '../store/files.js';
import { join } from '../store/paths.js';
import type { Store } from '../store/store.js';
import type { Authority } from './authority.js';
import type { Ledger, TokenRecord } from './ledger.js';

const CHILDREN_FOLDER = 'beads';
const LIFETIME_MS = 3_600_000;
const MAX_CHILDREN = 16;

export interface Minter {
  /** False once the bead's token, or one above it, is revoked. Renews the token when that is due. */
  mayWrite(source: string): Promise<boolean>;
  /** Starts a bead inside this one, with a token below this one's. `path` is its folder in the parent. */
  hatch(
    source: string,
    child: { name: string; instructions: string },
  ): Promise<{ name: string; path: string }>;
}

/** A member, as one namespace has it. */
export interface Holder {
  source: string;
  remote: boolean;
  store: Store;
  namespace: string;
  /** Where the namespace shows it by itself. */
  path: string;
}

export interface BeadTokenParts {
  ledger(): Promise<Ledger>;
  /** Loads the signing key, which a bead without a token never needs. */
  authority(): Promise<Authority>;
  holderOf(source: string): Holder;
  /** Makes a folder a member of a namespace, and gives its name there. */
  adopt(namespace: string, folder: string): Promise<string>;
}

export class BeadTokens implements Minter {
  readonly #turn = pLimit(1);

  constructor(private readonly parts: BeadTokenParts) {}

  async mayWrite(source: string): Promise<boolean> {
    const ledger = await this.parts.ledger();
    const held = heldBy(ledger, source);
    if (held && held.expiresAt - Date.now() < LIFETIME_MS / 2)
      await (await this.parts.authority()).prolong(held.serial);
    return ![...ledger.revoked.values()].some(({ holder }) => holder === source);
  }

  /** Gives a bead a token for its own folder, unless it has one, so that it writes again after a revocation. */
  async equip({ source, namespace, path }: Holder): Promise<string> {
    const authority = await this.parts.authority();
    if (!heldBy(authority.ledger, source)) await authority.issue(namespace, wishFor(source, path));
    return heldBy(authority.ledger, source)!.serial;
  }

  hatch(
    source: string,
    { name, instructions }: { name: string; instructions: string },
  ): ReturnType<Minter['hatch']> {
    return this.#turn(async () => {
      const parent = this.parts.holderOf(source);
      if (parent.remote)
        throw new StoreError('EPERM', 'Only a local bead can start a child. Copy it to a folder.');
      if (!/^[\p{L}\p{N}][\p{L}\p{N}_-]{0,63}$/u.test(name))
        throw new StoreError(
          'EINVAL',
          "A child's name is up to 64 letters, digits and dashes. Choose another.",
        );
      const path = join(CHILDREN_FOLDER, name);
      const child = join(source, path);
      if (!(await this.mayWrite(source)) || !(await this.mayWrite(child)))
        throw new StoreError(
          'EACCES',
          'The token was revoked. Give a new one with: beadfs token mint --bead NAME',
        );
      if (!heldBy(await this.parts.ledger(), child)) await this.#mintFor(parent, path);

      await makeFolders(parent.store, path);
      const prompt = join(path, 'agent.md');
      if (!(await parent.store.stat(prompt)))
        await publishFile(parent.store, prompt, instructions, { noReplace: true });
      return { name: await this.parts.adopt(parent.namespace, child), path };
    });
  }

  async #mintFor(parent: Holder, path: string): Promise<void> {
    if (await parent.store.stat(path))
      throw new StoreError('EEXIST', `${path} exists already. Choose another name.`);
    const authority = await this.parts.authority();
    const grant = authority.standing(await this.equip(parent));
    if (authority.ledger.treeOf(grant.root).filter(({ holder }) => holder).length > MAX_CHILDREN)
      throw new StoreError(
        'ENOSPC',
        `A bead has at most ${MAX_CHILDREN} descendants. Revoke the token of one.`,
      );
    await authority.mint(grant, wishFor(join(parent.source, path), join(grant.scope.writePaths[0]!, path)));
  }
}

function heldBy(ledger: Ledger, source: string): TokenRecord | undefined {
  return [...ledger.tokens.values()].find(({ holder }) => holder === source);
}

function wishFor(holder: string, path: string): Parameters<Authority['mint']>[1] {
  return { holder, scope: { paths: [path], writePaths: [path] }, lifetimeMs: LIFETIME_MS };
}
