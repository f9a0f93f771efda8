import { createHmac, createPrivateKey, createPublicKey, generateKeyPair, type KeyObject } from 'node:crypto';
import { promisify } from 'node:util';
import { compactVerify, SignJWT } from 'jose';
import { hashOf } from './hash.js';
import type { Keystore } from './keystore.js';
import type { Scope } from './scope.js';

const KEY_NAME = 'tokens:signing-key';
const ALGORITHM = 'PS256';

export interface Claims {
  /** The version of this format. */
  ver: number;
  /** The token's serial, which is no secret and stays the same when it is renewed. */
  jti: string;
  /** The namespace's directory, hashed so that the token tells nothing of this machine. */
  aud: string;
  iat: number;
  exp: number;
  scope: Scope;
  /** The hash of the token above it. */
  parent: string | null;
  /** Only in a token for one answer. */
  answer?: AnswerClaim;
}

/** Ties a token for one answer to the very deposit that it was given for. */
export interface AnswerClaim {
  /** The serial of the depositor's token. */
  under: string;
  deposit: string;
  version: string;
}

/** The daemon's key, made on first use. */
export class Signer {
  readonly #privateKey: KeyObject;
  readonly #publicKey: KeyObject;
  readonly #idKey: string;

  private constructor(pem: string) {
    this.#privateKey = createPrivateKey(pem);
    this.#publicKey = createPublicKey(this.#privateKey);
    this.#idKey = hashOf(pem);
  }

  static async open(keystore: Pick<Keystore, 'get' | 'set'>): Promise<Signer> {
    const known = await keystore.get(KEY_NAME);
    if (known) return new Signer(known);
    const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
    const pem = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
    await keystore.set(KEY_NAME, pem);
    return new Signer(pem);
  }

  sign(claims: Claims): Promise<string> {
    return new SignJWT({ ...claims })
      .setProtectedHeader({ alg: ALGORITHM, typ: 'JWT' })
      .sign(this.#privateKey);
  }

  /** Undefined unless this key signed exactly this text. */
  async claimsOf(token: string): Promise<Claims | undefined> {
    const signature = token.slice(token.lastIndexOf('.') + 1);
    // Base64 has spare bits, so several texts decode to one signature.
    if (Buffer.from(signature, 'base64url').toString('base64url') !== signature) return undefined;
    const verified = await compactVerify(token, this.#publicKey, { algorithms: [ALGORITHM] }).catch(
      () => undefined,
    );
    return verified && (JSON.parse(Buffer.from(verified.payload).toString()) as Claims);
  }

  /** The short secret that stands for a token. It is derived, so the ledger holds no secret. */
  idOf(serial: string): string {
    return serial + createHmac('sha256', this.#idKey).update(serial).digest('hex').slice(0, 32);
  }
}
