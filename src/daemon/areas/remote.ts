// Members on WebDAV servers: opening them, and the calls login, sync, pin and uploads.
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Cache } from '../../remote/content/cache.js';
import { loadLogin, renewLogin } from '../../remote/login.js';
import type { PinProgress } from '../../remote/pins.js';
import type { RemoteStore } from '../../remote/remote-store.js';
import type { SyncProgress, Unsent } from '../../remote/upload/backlog.js';
import { hasCode, ignoring, StoreError } from '../../store/errors.js';
import { log } from '../../store/log.js';
import type { Area, Backing, Host, Namespace, Source } from '../area.js';
import type { CallContext, Where } from '../control/protocol.js';
import type { Home } from '../home.js';
import { readSettings } from '../settings.js';
import { copiesOf, partsAt, type Remote, type RemotePart, shownAt } from './remote-paths.js';

/** A status waits no longer than this to learn that a server has gone. */
const PROBE_WAIT_MS = 300;
const DRAIN_REPORT_MS = 2000;

/** Paths are absolute, in the namespace. */
export interface RemoteStatus {
  members: { name: string; problem?: string }[];
  uploads: { pending: number; failed: number; failures: Unsent[] };
  conflicts: string[];
  pinned: string[];
}

/** A path in a namespace or, without one, all of the namespace that `where` means. */
export interface Scope {
  path?: string;
  where: Where;
}

export type RemoteCalls = {
  loginChanged(parameters: { url: string }): Promise<void>;
  sync(parameters: Scope, context: CallContext): Promise<Unsent[]>;
  uploads(parameters: Scope): Promise<Unsent[]>;
  retryUploads(parameters: Scope, context: CallContext): Promise<{ count: number; left: Unsent[] }>;
  discardUploads(parameters: Scope): Promise<string[]>;
  unsentContents(parameters: Scope): Promise<{ path: string; file: string }[]>;
  pin(parameters: { path: string }, context: CallContext): Promise<PinProgress>;
  unpin(parameters: { path: string }): Promise<void>;
};

export function remoteArea(host: Host): Area {
  const stores = new Map<string, RemoteStore>();
  let cache: Promise<Cache> | undefined;

  async function openRemote(
    { source, cacheDir, stateDir }: Source,
    { check }: { check: boolean },
  ): Promise<Backing> {
    const { RemoteStore } = await import('../../remote/remote-store.js');
    const store = await RemoteStore.open({
      url: source,
      cacheDir,
      stateDir,
      credentials: () => loadLogin(host.keystore, source),
      storeSecret: (secret) => renewLogin(host.keystore, source, secret),
      cache: await (cache ??= openCache(host.home, dirname(cacheDir))),
    });
    try {
      if (check) await store.check();
    } catch (error) {
      await store.close();
      throw error;
    }
    stores.set(source, store);
    return {
      store,
      async status() {
        await Promise.race([store.probe(), new Promise((resolve) => setTimeout(resolve, PROBE_WAIT_MS))]);
        return { online: store.online, problem: store.problem };
      },
      drain: (context) => drain(store, source, context),
      close() {
        stores.delete(source);
        return store.close();
      },
    };
  }

  function remotesOf(namespace: Namespace): Remote[] {
    return namespace.members.flatMap(({ member: { source }, name }) => {
      const store = stores.get(source);
      return store ? [{ source, name, store, namespace }] : [];
    });
  }

  async function partsIn({ path, where }: Scope): Promise<RemotePart[]> {
    const found =
      path === undefined
        ? { namespace: await host.findNamespace(where), path: '' }
        : await host.findPath(path);
    return remotesOf(found.namespace).flatMap((remote) => partsAt(remote, found.path));
  }

  /** Everything on a server that shows at a path or below it. */
  async function forEachShown(typed: string, use: (part: RemotePart) => Promise<unknown>): Promise<void> {
    const { namespace, path } = await host.findPath(typed);
    if (!(await namespace.store.stat(path)))
      throw new StoreError('ENOENT', `${typed} does not exist. Check the path.`);
    let found = false;
    for (const part of copiesOf(remotesOf(namespace), path, await namespace.store.locate(path))) {
      try {
        await use(part);
        found = true;
      } catch (error) {
        if (!hasCode(error, 'ENOENT')) throw error;
      }
    }
    if (!found)
      throw new StoreError('EINVAL', `Nothing at ${typed} is on a server, so it is always available.`);
  }

  const calls: RemoteCalls = {
    async loginChanged({ url }) {
      const affected = [...stores].filter(([source]) => new URL(source).origin === new URL(url).origin);
      await Promise.all(affected.map(([, store]) => store.loginChanged()));
    },

    sync: async (scope, context) => sync(await partsIn(scope), context),

    uploads: async (scope) =>
      (await partsIn(scope)).flatMap((part) => shownIn(part, part.store.backlog.list(part.path))),

    async retryUploads(scope, context) {
      const parts = await partsIn(scope);
      const count = parts.reduce((sum, { store, path }) => sum + store.backlog.retry(path), 0);
      return { count, left: await sync(parts, context) };
    },

    async discardUploads(scope) {
      const discarded = [];
      for (const part of await partsIn(scope))
        discarded.push(...(await part.store.backlog.discard(part.path)).map((path) => shownAt(part, path)));
      return discarded;
    },

    async unsentContents(scope) {
      const parts = await partsIn(scope);
      return parts.flatMap(({ store, name, path }) =>
        store.backlog.contents(path).map((content) => ({ ...content, path: join(name, content.path) })),
      );
    },

    async pin({ path }, context) {
      let done: PinProgress = { files: 0, bytes: 0, totalFiles: 0, totalBytes: 0 };
      const onProgress = (more: PinProgress): void => context.progress(sum([done, more]));
      await forEachShown(path, async (part) => {
        done = sum([done, await part.store.pin(part.path, { signal: context.signal, onProgress })]);
      });
      return done;
    },

    unpin: ({ path }) => forEachShown(path, (part) => part.store.unpin(part.path)),
  };

  async function status(namespace: Namespace): Promise<Omit<RemoteStatus, 'members'>> {
    const remotes = remotesOf(namespace);
    const unsent = remotes.flatMap((remote) => shownIn(remote, remote.store.backlog.list()));
    const failures = unsent.filter(({ failed }) => failed);
    return {
      uploads: { pending: unsent.length - failures.length, failed: failures.length, failures },
      conflicts: remotes.flatMap((remote) => remote.store.conflicts.map((path) => shownAt(remote, path))),
      pinned: remotes.flatMap((remote) => remote.store.pinned.map((path) => shownAt(remote, path))),
    };
  }

  return { calls, openRemote, status };
}

/** Its limit covers members that are not mounted now, too. */
async function openCache(home: Home, membersFolder: string): Promise<Cache> {
  const { Cache, cacheLimit, chunksFolder } = await import('../../remote/content/cache.js');
  // A mistake in a setting must not keep a saved namespace from coming up.
  const limit = await readSettings(home)
    .then(({ cacheSize }) => cacheLimit(process.env.BEADFS_CACHE_SIZE ?? cacheSize))
    .catch((error: unknown) => void log('The cache has its default size:', error));
  const cache = new Cache(limit);
  for (const name of (await readdir(membersFolder).catch(ignoring('ENOENT'))) ?? [])
    void cache.adopt(chunksFolder(join(membersFolder, name)));
  return cache;
}

function shownIn(remote: Remote, unsent: Unsent[]): Unsent[] {
  return unsent.map((change) => ({ ...change, path: shownAt(remote, change.path) }));
}

function sum<Counts extends object>(all: Counts[]): Counts {
  const total: Record<string, number> = {};
  for (const counts of all)
    for (const [key, count] of Object.entries(counts)) total[key] = (total[key] ?? 0) + (count as number);
  return total as Counts;
}

async function sync(parts: RemotePart[], context: CallContext): Promise<Unsent[]> {
  const left = new Map<RemoteStore, SyncProgress>();
  const results = parts.map(async (part) => {
    const onProgress = (progress: SyncProgress): void =>
      context.progress(sum([...left.set(part.store, progress).values()]));
    await part.store.backlog.sync({ signal: context.signal, onProgress });
    left.delete(part.store);
    return shownIn(part, part.store.backlog.list(part.path));
  });
  return (await Promise.all(results)).flat();
}

function drain(store: RemoteStore, source: string, context: CallContext): Promise<string[]> {
  let reportedAt = performance.now() - DRAIN_REPORT_MS * 0.75;
  const onProgress = ({ changes, bytes }: SyncProgress): void => {
    if (performance.now() - reportedAt < DRAIN_REPORT_MS) return;
    reportedAt = performance.now();
    context.progress(`Sending to ${source}: ${changes} left, ${(bytes / 1e6).toFixed(1)} MB`);
  };
  return store.sync({ signal: context.signal, onProgress });
}
