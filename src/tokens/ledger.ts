import { type Format, readVersioned, writeVersioned } from '../store/versioned-file.js';
import type { Powers } from './attenuation.js';

/** What the daemon remembers of a token. Nothing in it is secret. */
export interface TokenRecord extends Powers {
  readonly serial: string;
  /** The serial of the token above it. */
  readonly parent?: string;
  readonly namespace: string;
  /** Of the latest token with this serial. */
  readonly hash: string;
  readonly lifetimeMs: number;
  /** Until when its holder may renew it. */
  readonly renewUntil?: number;
  /** The source of the bead that holds it. */
  readonly holder?: string;
  /** When it minted or renewed others, during the last hour. */
  readonly mints: number[];
}

/** A token that was revoked, remembered for as long as someone may present it. */
export interface Revocation {
  readonly serial: string;
  readonly expiresAt: number;
  readonly holder?: string;
}

interface Saved {
  tokens: TokenRecord[];
  revoked: Revocation[];
}

const FORMAT: Format<Saved> = {
  version: 1,
  isValid: ({ tokens, revoked }) =>
    [...tokens!, ...revoked!].every(({ serial }) => typeof serial === 'string'),
  remedy: 'Remove it, which ends every token, and mint new ones.',
};

/** The tokens that stand and those that were revoked. A token with no record is refused, so losing this is safe. */
export class Ledger {
  readonly tokens: Map<string, TokenRecord>;
  readonly revoked: Map<string, Revocation>;

  private constructor(
    private readonly file: string,
    saved: Saved,
  ) {
    this.tokens = new Map(saved.tokens.map((record) => [record.serial, record]));
    this.revoked = new Map(saved.revoked.map((record) => [record.serial, record]));
  }

  static async open(file: string): Promise<Ledger> {
    return new Ledger(file, (await readVersioned(file, FORMAT)) ?? { tokens: [], revoked: [] });
  }

  /** A token and those above it, nearest first. Undefined if any is missing. */
  chainOf(serial: string): TokenRecord[] | undefined {
    const record = this.tokens.get(serial);
    const above = record?.parent === undefined ? [] : this.chainOf(record.parent);
    return record && above && [record, ...above];
  }

  /** A token and all below it. */
  treeOf(serial: string): TokenRecord[] {
    return [...this.tokens.values()].filter((record) =>
      this.chainOf(record.serial)?.some((link) => link.serial === serial),
    );
  }

  /** A bead's token outlives its expiry, since the bead renews it whenever it next works. */
  forgetExpired(now: number): void {
    for (const records of [this.tokens, this.revoked])
      for (const { serial, expiresAt, holder } of records.values())
        if (expiresAt <= now && holder === undefined) records.delete(serial);
  }

  save(): Promise<void> {
    return writeVersioned(this.file, FORMAT, {
      tokens: [...this.tokens.values()],
      revoked: [...this.revoked.values()],
    });
  }
}
