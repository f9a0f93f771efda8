import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { REQUEST_LIMIT_BYTES } from '../../bead/request.js';
import { withHandle } from '../../store/files.js';
import type { Attributes, Store } from '../../store/store.js';
import { stampOf, whenMissing } from '../bead-files.js';

/** Remembers what was learnt from files for as long as they stay the same. */
export class FileFacts<Facts> {
  readonly #known = new Map<string, { stamp: string; facts: Promise<Facts> }>();

  constructor(private readonly learn: (path: string) => Promise<Facts>) {}

  get(path: string, attributes: Attributes): Promise<Facts> {
    const stamp = stampOf(attributes);
    const known = this.#known.get(path);
    if (known?.stamp === stamp) return known.facts;
    const facts = this.learn(path);
    this.#known.set(path, { stamp, facts });
    facts.catch(() => this.forget(path));
    return facts;
  }

  /** Two writes within one tick of the disk's clock leave the same stamp, so changes are told too. */
  forget(path: string): void {
    this.#known.delete(path);
  }
}

export interface Digest {
  /** Of a file past the limit on requests, only of `head` and `size`: hashing gigabytes would hold up the step. */
  sha256: string;
  size: number;
  /** All of a file within the limit; of a longer one, one byte more than the limit. */
  head: Buffer;
}

/** Undefined when the file is gone. */
export function digestOf(store: Store, path: string): Promise<Digest | undefined> {
  return withHandle(store.open(path, constants.O_RDONLY), async (handle) => {
    const { size } = await handle.stat();
    const room = Buffer.allocUnsafe(Math.min(size, REQUEST_LIMIT_BYTES + 1));
    const head = room.subarray(0, await handle.read(room, 0));
    const hash = createHash('sha256').update(head);
    if (size > REQUEST_LIMIT_BYTES) hash.update(String(size));
    return { sha256: hash.digest('hex'), size, head };
  }).catch(whenMissing);
}

export function hashesIn(store: Store): FileFacts<string | undefined> {
  return new FileFacts(async (path) => (await digestOf(store, path))?.sha256);
}
