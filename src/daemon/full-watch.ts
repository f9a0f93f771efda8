import { isFolder } from '../store/attributes.js';
import { pacer } from '../store/pacing.js';
import { join } from '../store/paths.js';
import type { Store } from '../store/store.js';
import type { Union } from '../union/union.js';
import type { Namespace } from './area.js';

/**
 * A local store reports changes only in folders that have been looked at. While someone wants every change,
 * this looks at each folder of the local members, now and as it appears.
 */
export class FullWatch {
  readonly #followed = new Map<Store, { stop: () => void; walked: Promise<void> }>();
  readonly #pace = pacer();
  #users = 0;

  constructor(private readonly namespace: Pick<Namespace, 'members'> & { readonly store: Union }) {}

  /** Resolves, once every later change is sure to be reported, to the way to stop. */
  async start(): Promise<() => void> {
    this.#users++;
    await this.update();
    return () => {
      this.#users--;
      void this.update();
    };
  }

  /** For when the members have changed. */
  async update(): Promise<void> {
    this.namespace.store.reportsUnseen = this.#users > 0;
    const locals = this.#users > 0 ? this.namespace.members.filter(({ member }) => !member.remote) : [];
    const wanted = locals.map(({ member }) => member.backing.store);
    for (const [store, { stop }] of this.#followed)
      if (!wanted.includes(store) && this.#followed.delete(store)) stop();
    for (const store of wanted.filter((candidate) => !this.#followed.has(candidate))) {
      const stop = store.watch(({ path, kind }) => {
        if (kind === 'created' || kind === 'reset') void this.#lookAt(store, path);
      });
      this.#followed.set(store, { stop, walked: this.#lookAt(store, '') });
    }
    await Promise.all([...this.#followed.values()].map(({ walked }) => walked));
  }

  /** What cannot be read has no changes to report. */
  async #lookAt(store: Store, path: string): Promise<void> {
    if (!isFolder(await store.stat(path).catch(() => undefined))) return;
    for (const name of await store.list(path).catch(() => [])) {
      await this.#pace();
      if (this.#followed.has(store)) await this.#lookAt(store, join(path, name));
    }
  }
}
