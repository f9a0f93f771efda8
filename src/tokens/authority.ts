import { randomBytes, timingSafeEqual } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { StoreError } from '../store/errors.js';
import { attenuate, parseScope, showScope } from './attenuation.js';
import { type Grant, type Minted, tokenRefusal } from './grant.js';
import { hashOf } from './hash.js';
import type { Keystore } from './keystore.js';
import type { Ledger, TokenRecord } from './ledger.js';
import { common, type Scope } from './scope.js';
import { type AnswerClaim, type Claims, Signer } from './signer.js';

const TOKEN_VERSION = 1;
const SERIAL_LENGTH = 12;
export const HOUR_MS = 3_600_000;
const MINTS_PER_HOUR = 100;
/** The rate alone would let one chain fill the ledger. */
const MAX_TOKENS_PER_CHAIN = 1000;
const ANSWER_LIFETIME_MS = 7 * 24 * HOUR_MS;

export interface Wish {
  scope: Scope;
  lifetimeMs: number;
  /** The source of the bead that is to hold it. */
  holder?: string;
}

type Draft = Omit<TokenRecord, 'hash'>;

/** Mints, checks and revokes the tokens of one daemon. */
export class Authority {
  readonly #turn = pLimit(1);
  readonly #verified = new LRUCache<string, Claims>({ max: 2000 });
  readonly #scopes = new WeakMap<Claims, Scope>();
  readonly #listeners = new Set<() => void>();

  private constructor(
    readonly ledger: Ledger,
    private readonly signer: Signer,
    private readonly now: () => number,
  ) {}

  static async open(
    ledger: Ledger,
    keystore: Pick<Keystore, 'get' | 'set'>,
    now = Date.now,
  ): Promise<Authority> {
    return new Authority(ledger, await Signer.open(keystore), now);
  }

  /** What a token or its id grants now. */
  async verify(secret: string): Promise<Grant> {
    const { serial, claims } = await this.identify(secret);
    if (claims && claims.exp * 1000 <= this.now()) throw tokenRefusal('has expired');
    if (this.ledger.revoked.has(serial)) throw tokenRefusal('was revoked');
    const standing = this.standing(claims?.answer?.under ?? serial);
    if (!claims) return standing;
    const own = { serial, hash: hashOf(secret), expiresAt: Math.min(claims.exp * 1000, standing.expiresAt) };
    const scope = this.#scopes.get(claims) ?? parseScope(claims.scope);
    this.#scopes.set(claims, scope);
    return claims.answer
      ? { ...standing, ...own, scope, answer: claims.answer, renewAt: undefined }
      : { ...standing, ...own, scope: common(scope, standing.scope) };
  }

  /** Whose token or id this is, whether or not it still stands. Only a token has claims. */
  async identify(secret: string): Promise<{ serial: string; claims?: Claims }> {
    if (!secret.includes('.')) {
      const serial = secret.slice(0, SERIAL_LENGTH);
      const [given, expected] = [Buffer.from(secret), Buffer.from(this.signer.idOf(serial))];
      if (given.length === expected.length && timingSafeEqual(given, expected)) return { serial };
    }
    const claims = this.#verified.get(secret) ?? (await this.signer.claimsOf(secret));
    if (!claims) throw tokenRefusal('is damaged, or is not from this server');
    if (claims.ver !== TOKEN_VERSION) throw tokenRefusal('is from a newer beadfs');
    this.#verified.set(secret, claims);
    return { serial: claims.jti, claims };
  }

  /** What the token with this serial grants now. A renewal may have narrowed one above it. */
  standing(serial: string): Grant {
    const chain = this.ledger.chainOf(serial);
    if (!chain)
      throw tokenRefusal(
        this.ledger.revoked.has(serial) ? 'was revoked' : 'has expired, or one above it has',
      );
    const { namespace, hash, depth, lifetimeMs, renewUntil = 0 } = chain[0]!;
    const expiresAt = Math.min(...chain.map((link) => link.expiresAt));
    if (expiresAt <= this.now()) throw tokenRefusal('has expired');
    const scope = chain.map((link) => link.scope).reduce(common);
    const renewAt = renewUntil > expiresAt ? expiresAt - lifetimeMs / 2 : undefined;
    return { serial, root: chain.at(-1)!.serial, namespace, hash, depth, scope, expiresAt, renewAt };
  }

  /** Starts a chain. With `renewForMs`, its holder can renew it, while it stands, for so long. */
  issue(namespace: string, { renewForMs, ...wish }: Wish & { renewForMs?: number }): Promise<Minted> {
    return this.#change(() => {
      const expiresAt = this.#after(wish.lifetimeMs);
      const renewUntil = renewForMs && this.#after(renewForMs);
      return this.#record(
        { ...wish, serial: newSerial(), namespace, depth: 1, expiresAt, renewUntil, mints: [] },
        null,
      );
    });
  }

  /** A token below `parent`. With `reuse`, the serial of one that `parent` minted, that one is renewed instead. */
  mint(parent: Grant, wish: Wish, reuse?: string): Promise<Minted> {
    return this.#change(() => {
      if (parent.answer)
        throw new StoreError('EACCES', 'A token for one answer cannot mint. Use the one that asked.');
      const current = this.standing(parent.serial);
      const powers = attenuate(parent, wish.scope, Math.min(this.#after(wish.lifetimeMs), current.expiresAt));
      const earlier = reuse === undefined ? undefined : this.childOf(parent, reuse);
      if (!earlier && this.ledger.treeOf(parent.root).length >= MAX_TOKENS_PER_CHAIN)
        throw new StoreError(
          'EAGAIN',
          `At most ${MAX_TOKENS_PER_CHAIN} tokens stand below one. Wait for some to expire.`,
        );
      this.#countMint(parent.serial);
      const { serial = newSerial(), mints = [] } = earlier ?? {};
      const draft = { ...wish, ...powers, serial, mints, parent: parent.serial, namespace: parent.namespace };
      return this.#record(draft, parent.hash);
    });
  }

  childOf(parent: Grant, serial: string): TokenRecord {
    const child = this.ledger.tokens.get(serial);
    if (child?.parent === parent.serial && child.holder === undefined) return child;
    throw new StoreError(
      'EACCES',
      'reuseId names no standing token that this one minted. Mint a new one without it.',
    );
  }

  /** Gives a token that was issued as renewable its lifetime again. */
  renew({ serial }: Grant): Promise<Minted> {
    return this.#change(() => {
      const record = this.ledger.tokens.get(serial);
      if (record?.renewUntil === undefined)
        throw new StoreError(
          'EACCES',
          'This token cannot renew itself. Have the one above it do so, with reuseId.',
        );
      this.#countMint(serial);
      const expiresAt = Math.max(
        record.expiresAt,
        Math.min(this.#after(record.lifetimeMs), record.renewUntil),
      );
      return this.#record({ ...record, expiresAt }, null);
    });
  }

  /** Gives a bead's token, and those above it, their lifetimes again. */
  prolong(serial: string): Promise<void> {
    return this.#change(async () => {
      let above: TokenRecord | undefined;
      for (const link of this.ledger.chainOf(serial)?.reverse() ?? []) {
        const expiresAt = Math.min(this.#after(link.lifetimeMs), above?.expiresAt ?? Infinity);
        await this.#record({ ...link, expiresAt }, above?.hash ?? null);
        above = this.ledger.tokens.get(link.serial);
      }
    });
  }

  /** A token to read one answer. It needs no record, so it counts against no limit. */
  forAnswer(asker: Grant, path: string, deposit: Omit<AnswerClaim, 'under'>): Promise<string> {
    const expiresAt = Math.min(this.#after(ANSWER_LIFETIME_MS), asker.expiresAt);
    const scope = { paths: [path], writePaths: [] };
    const claims = this.#claims(
      { serial: newSerial(), namespace: asker.namespace, scope, expiresAt },
      asker.hash,
    );
    return this.signer.sign({ ...claims, answer: { ...deposit, under: asker.serial } });
  }

  /** Ends a token and all below it; resolves to how many that was. `expiresAt` is for a token that has no record. */
  revoke(serial: string, expiresAt?: number): Promise<number> {
    return this.#change(async () => {
      const ended = this.ledger
        .treeOf(serial)
        .map(({ serial, expiresAt, holder }) => ({ serial, expiresAt, holder }));
      if (ended.length === 0 && expiresAt && !this.ledger.revoked.has(serial))
        ended.push({ serial, expiresAt, holder: undefined });
      for (const revocation of ended) {
        this.ledger.tokens.delete(revocation.serial);
        this.ledger.revoked.set(revocation.serial, revocation);
      }
      return ended.length;
    });
  }

  /** Calls `listener` whenever what a token grants may have changed; returns the way to stop. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** A change holds at once, and is on disk before it is acknowledged. */
  #change<T>(apply: () => Promise<T>): Promise<T> {
    return this.#turn(async () => {
      this.ledger.forgetExpired(this.now());
      const result = await apply();
      for (const listener of [...this.#listeners]) listener();
      await this.ledger.save();
      return result;
    });
  }

  #after(milliseconds: number): number {
    return Math.ceil((this.now() + milliseconds) / 1000) * 1000;
  }

  #countMint(serial: string): void {
    const { mints } = this.ledger.tokens.get(serial)!;
    while (mints[0]! <= this.now() - HOUR_MS) mints.shift();
    if (mints.length >= MINTS_PER_HOUR)
      throw new StoreError('EAGAIN', `A token mints at most ${MINTS_PER_HOUR} an hour. Try again later.`);
    mints.push(this.now());
  }

  async #record(draft: Draft, parentHash: string | null): Promise<Minted> {
    const { serial, holder, expiresAt } = draft;
    const token = await this.signer.sign(this.#claims(draft, parentHash));
    this.ledger.tokens.set(serial, { ...draft, hash: hashOf(token) });
    for (const revocation of this.ledger.revoked.values())
      if (holder !== undefined && revocation.holder === holder) this.ledger.revoked.delete(revocation.serial);
    return { token, id: this.signer.idOf(serial), expiresAt: new Date(expiresAt).toISOString() };
  }

  #claims(draft: Pick<Draft, 'serial' | 'namespace' | 'scope' | 'expiresAt'>, parent: string | null): Claims {
    return {
      ver: TOKEN_VERSION,
      jti: draft.serial,
      aud: hashOf(draft.namespace),
      iat: Math.floor(this.now() / 1000),
      exp: draft.expiresAt / 1000,
      scope: showScope(draft.scope),
      parent,
    };
  }
}

function newSerial(): string {
  return randomBytes(SERIAL_LENGTH / 2).toString('hex');
}
