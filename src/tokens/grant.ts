import { type ErrorCode, StoreError } from '../store/errors.js';
import type { Powers } from './attenuation.js';
import type { AnswerClaim } from './signer.js';

/** The code of a token that is not, or no longer, good. */
export const TOKEN_REFUSED: ErrorCode = 'EIDRM';

/** What a token is worth at this moment, given every token above it. */
export interface Grant extends Powers {
  readonly serial: string;
  /** The serial of the first token of its chain. */
  readonly root: string;
  readonly namespace: string;
  /** The hash of the token, which those below it name as their parent. */
  readonly hash: string;
  /** When it is time to renew it, if that would give it a longer life. */
  readonly renewAt?: number;
  readonly answer?: AnswerClaim;
}

export interface Minted {
  token: string;
  /** A short secret that works in the token's place. */
  id: string;
  /** ISO 8601. */
  expiresAt: string;
}

export function tokenRefusal(cause: string): StoreError {
  return new StoreError(
    TOKEN_REFUSED,
    `The token ${cause}. Get a new one from whoever gave it, or with: beadfs token mint`,
  );
}
