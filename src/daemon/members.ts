import { join } from 'node:path';
import { BeadView } from '../bead/view.js';
import { isFolder } from '../store/attributes.js';
import { StoreError } from '../store/errors.js';
import { LocalStore } from '../store/local.js';
import { log } from '../store/log.js';
import { isUrl } from '../union/table.js';
import type { Area, Backing, Layer, Member, Source } from './area.js';
import { folderNameFor } from './folder-names.js';
import type { Home } from './home.js';

type Closable = Pick<Layer, 'close'>;

/** The open members, one per source. Calls that open or close must take turns. */
export class Members {
  readonly #open = new Map<string, { member: Member; layers: Closable[] }>();

  constructor(
    private readonly home: Home,
    private readonly areas: readonly Area[],
    private readonly onKindChange: (source: string) => void,
  ) {}

  all(): Member[] {
    return [...this.#open.values()].map(({ member }) => member);
  }

  /** A member that is open. */
  get(source: string): Member {
    return this.#open.get(source)!.member;
  }

  /** With `check`, a server must answer. */
  async open(source: string, { check }: { check: boolean }): Promise<void> {
    if (this.#open.has(source)) return;
    for (const area of this.areas) area.checkSource?.(source);
    const folder = join('members', folderNameFor(source));
    const origin: Source = {
      source,
      remote: isUrl(source),
      stateDir: join(this.home.state, folder),
      cacheDir: join(this.home.cache, folder),
    };
    const backing = origin.remote ? await this.#openRemote(origin, check) : openLocal(source);
    const layers: Closable[] = [backing];
    try {
      const view = await BeadView.open(backing.store, { source, remote: origin.remote });
      layers.push({ close: async () => view.close() });
      const wrapper = await this.areas
        .find((area) => 'wrapMember' in area)
        ?.wrapMember?.({ ...origin, backing, view });
      if (wrapper) layers.push(wrapper);
      const store = wrapper?.store ?? view;
      const isAwake = (): boolean => wrapper?.isAwake() ?? false;
      view.onKindChange(() => this.onKindChange(source));
      this.#open.set(source, { member: { ...origin, backing, view, store, isAwake }, layers });
    } catch (error) {
      await closeLayers(source, layers);
      throw error;
    }
  }

  async close({ source }: Member): Promise<void> {
    const layers = this.#open.get(source)?.layers ?? [];
    this.#open.delete(source);
    await closeLayers(source, layers);
  }

  #openRemote(origin: Source, check: boolean): Promise<Backing> {
    const area = this.areas.find((candidate) => 'openRemote' in candidate);
    if (!area?.openRemote) throw new StoreError('ENOTSUP', 'This beadfs cannot mount URLs. Give a folder.');
    return area.openRemote(origin, { check });
  }
}

function openLocal(source: string): Backing {
  const store = new LocalStore(source);
  return {
    store,
    status: async () => ({ online: await store.stat('').then(isFolder, () => false) }),
    close: async () => store.close(),
  };
}

async function closeLayers(source: string, layers: Closable[]): Promise<void> {
  for (const layer of layers.toReversed())
    await layer.close().catch((error) => log(`closing ${source}`, error));
}
