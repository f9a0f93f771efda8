import type { AsyncEntry } from '@napi-rs/keyring';
import { messageOf, StoreError } from '../store/errors.js';
import { type Format, readVersioned, writeVersioned } from '../store/versioned-file.js';
import { withFileLock } from './file-lock.js';

const FORMAT: Format<{ secrets: Record<string, string | null> }> = {
  version: 1,
  isValid: ({ secrets }) => typeof secrets === 'object' && secrets !== null,
  remedy: 'Remove it, then store your keys and logins again.',
};

export interface KeystoreOptions {
  file: string;
  /** False keeps every secret in the file. */
  useKeychain: boolean;
  /** Stands in for the OS keychain in tests. */
  openEntry?: (name: string) => Promise<AsyncEntry>;
}

async function openKeychainEntry(name: string): Promise<AsyncEntry> {
  const { AsyncEntry } = await import('@napi-rs/keyring');
  // Left to choose, the library falls back to the kernel's keyring, which a reboot empties.
  return new AsyncEntry('beadfs', name, { linux: { store: 'secret-service' } });
}

// gnome-keyring writes a keyring that has no password as unescaped text. One line break in a secret makes all of that
// keyring unreadable, other programs' secrets included, and a backslash changes the secret.
const ENCODED = 'base64:';

function encode(secret: string): string {
  return ENCODED + Buffer.from(secret).toString('base64');
}

function decode(held: string): string {
  return held.startsWith(ENCODED) ? Buffer.from(held.slice(ENCODED.length), 'base64').toString() : held;
}

/** The secret itself, or null for one that the keychain holds. */
type Secrets = Map<string, string | null>;

/**
 * Keys and tokens: in the OS keychain where there is one, else in a file that only the user can read.
 * The file names every secret, so asking for one that was never stored does not wake the keychain,
 * and a locked keychain is not mistaken for a missing secret.
 */
export class Keystore {
  readonly #file: string;
  readonly #openEntry: KeystoreOptions['openEntry'];
  #lastChange: Promise<unknown> = Promise.resolve();

  constructor({ file, useKeychain, openEntry = openKeychainEntry }: KeystoreOptions) {
    this.#file = file;
    this.#openEntry = useKeychain ? openEntry : undefined;
  }

  async get(name: string): Promise<string | undefined> {
    await this.#lastChange;
    const stored = (await this.#load()).get(name);
    if (stored !== null) return stored;
    const held = await this.#inKeychain(name, (entry) => entry.getPassword());
    return held ? decode(held) : undefined;
  }

  /** Resolves to where the secret went. */
  set(name: string, secret: string): Promise<'keychain' | 'file'> {
    return this.#change(async (secrets) => {
      const taken = await succeeds(this.#inKeychain(name, (entry) => entry.setPassword(encode(secret))));
      await this.#save(secrets.set(name, taken ? null : secret));
      return taken ? 'keychain' : 'file';
    });
  }

  /** Resolves to whether there was such a secret. */
  delete(name: string): Promise<boolean> {
    return this.#change(async (secrets) => {
      if (secrets.get(name) === null) await this.#inKeychain(name, (entry) => entry.deleteCredential());
      if (!secrets.delete(name)) return false;
      await this.#save(secrets);
      return true;
    });
  }

  /** Whether a keychain answers. Throws if it holds secrets and does not give them, as when it is locked. */
  async hasKeychain(): Promise<boolean> {
    for (const name of (await this.#load()).keys()) await this.get(name);
    return succeeds(this.#inKeychain('probe', (entry) => entry.getPassword()));
  }

  /** Each change rewrites the whole file, so they take turns, those of commands and of the daemon too. */
  #change<T>(apply: (secrets: Secrets) => Promise<T>): Promise<T> {
    const result = this.#lastChange.then(() =>
      withFileLock(`${this.#file}.lock`, async () => apply(await this.#load())),
    );
    this.#lastChange = result.catch(() => undefined);
    return result;
  }

  async #inKeychain<T>(name: string, use: (entry: AsyncEntry) => Promise<T>): Promise<T> {
    try {
      if (!this.#openEntry) throw new Error('this daemon does not use it');
      return await use(await this.#openEntry(name));
    } catch (error) {
      throw new StoreError(
        'EACCES',
        `The OS keychain holds "${name}" but cannot be reached (${messageOf(error)}). ` +
          'Unlock it. A key or a login can also be stored again.',
      );
    }
  }

  async #load(): Promise<Secrets> {
    return new Map(Object.entries((await readVersioned(this.#file, FORMAT))?.secrets ?? {}));
  }

  #save(secrets: Secrets): Promise<void> {
    return writeVersioned(this.#file, FORMAT, { secrets: Object.fromEntries(secrets) });
  }
}

function succeeds(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => true,
    () => false,
  );
}
