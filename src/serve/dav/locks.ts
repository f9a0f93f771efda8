import type { Lock, Resource } from 'nephele';
import { StoreError } from '../../store/errors.js';
import { isWithin } from '../../store/paths.js';

const MAX_LOCKS = 10_000;
const MAX_OWNER_CHARACTERS = 2048;

type Terms = Omit<Lock, 'resource' | 'save' | 'delete'>;

/** `user` is the serial of the token that took it. */
export interface HeldLock {
  user: string;
  terms: Terms;
}

/** WebDAV locks. They bind HTTP callers only, and end with the server. */
export class Locks {
  readonly #byPath = new Map<string, Map<string, HeldLock>>();
  #count = 0;

  at(path: string): HeldLock[] {
    return [...(this.#byPath.get(path)?.values() ?? [])];
  }

  /** The locks that are in force at or below a path. */
  within(folder: string): HeldLock[] {
    const paths = [...this.#byPath.keys()].filter((path) => isWithin(path, folder));
    return paths.flatMap((path) => this.at(path)).filter(({ terms }) => !hasLapsed(terms));
  }

  forgetWithin(folder: string): void {
    this.#forget((path) => isWithin(path, folder));
  }

  /** The object that Nephele works with, for a lock that is held or, without `terms`, a new one. */
  lockOn(resource: Resource, path: string, { user, terms }: { user: string; terms?: Terms }): Lock {
    const lock: Lock = {
      ...(terms ?? {
        token: '',
        date: new Date(),
        timeout: 0,
        scope: 'exclusive',
        depth: '0',
        provisional: true,
        owner: {},
      }),
      resource,
      save: async () => {
        const { token, date, timeout, scope, depth, provisional } = lock;
        this.#save(path, {
          user,
          terms: { token, date, timeout, scope, depth, provisional, owner: lock.owner as unknown },
        });
      },
      delete: async () => this.#delete(path, lock.token),
    };
    return lock;
  }

  #save(path: string, held: HeldLock): void {
    if (this.#count >= MAX_LOCKS) this.#forget((_, terms) => hasLapsed(terms));
    if (this.#count >= MAX_LOCKS || JSON.stringify(held.terms.owner).length > MAX_OWNER_CHARACTERS)
      throw new StoreError(
        'ENOSPC',
        `The server holds at most ${MAX_LOCKS} locks, each with an owner of 2 KiB.`,
      );
    this.#delete(path, held.terms.token);
    this.#byPath.set(
      path,
      (this.#byPath.get(path) ?? new Map<string, HeldLock>()).set(held.terms.token, held),
    );
    this.#count++;
  }

  #delete(path: string, token: string): void {
    const locks = this.#byPath.get(path);
    if (locks?.delete(token)) this.#count--;
    if (locks?.size === 0) this.#byPath.delete(path);
  }

  #forget(chosen: (path: string, terms: Terms) => boolean): void {
    for (const [path, locks] of this.#byPath)
      for (const { terms } of locks.values()) if (chosen(path, terms)) this.#delete(path, terms.token);
  }
}

function hasLapsed({ date, timeout }: Terms): boolean {
  return date.getTime() + timeout <= Date.now();
}
