// Serving namespaces over HTTP. The server's code is loaded by the first `beadfs serve`.
import { StoreError } from '../../store/errors.js';
import { log } from '../../store/log.js';
import type { Area } from '../area.js';
import type { Where } from '../control/protocol.js';
import type { Daemon } from '../daemon.js';
import type { OpenNamespace } from '../namespace.js';
import type { Script } from '../table-editor.js';
import type { Consoles } from './console.js';
import type { Listening, RunningServer } from './serve-thread.js';
import type { Tokens } from './tokens.js';

export interface ServeStatus {
  serving?: { url: string };
}

export type ServeCalls = {
  serve(parameters: {
    where: Where;
    listening: Listening;
    unmounted: boolean;
    script?: Script;
  }): Promise<{ dir: string; url: string }>;
  stopServing(parameters: { where: Where }): Promise<{ dir: string; wasServed: boolean }>;
};

export function serveArea(daemon: Daemon, tokens: Tokens, consoles: Consoles): Area {
  const { registry } = daemon;
  const servers = new Map<OpenNamespace, Promise<RunningServer>>();
  const running = new Set<RunningServer>();

  async function start(namespace: OpenNamespace, listening: Listening): Promise<RunningServer> {
    const { startServer } = await import('./serve-thread.js');
    const server = await startServer(
      daemon.home,
      namespace,
      await tokens.authority.get(),
      listening,
      await consoles.hostFor(namespace),
    );
    running.add(server);
    void server.ended.then(() => {
      running.delete(server);
      servers.delete(namespace);
    });
    try {
      for (const { members } of daemon.namespaces())
        for (const { member } of members) checkSource(member.source);
    } catch (error) {
      await server.stop();
      throw error;
    }
    return server;
  }

  async function stop(namespace: OpenNamespace): Promise<boolean> {
    const server = await servers.get(namespace)?.catch(() => undefined);
    await server?.stop();
    servers.delete(namespace);
    return server !== undefined;
  }

  /** Each look at such a member would start another. */
  function checkSource(source: string): void {
    if ([...running].some((server) => server.answersAt(source)))
      throw new StoreError(
        'ELOOP',
        `${source} is this daemon's own server, so it cannot be a member. Use: beadfs bind`,
      );
  }

  const calls: ServeCalls = {
    async serve({ where, listening, unmounted, script }) {
      const { real, namespace: found } = await daemon.resolveWhere(where);
      const dir = where.dir === undefined ? (found?.dir ?? real) : real;
      const earlier = found?.dir === dir ? await servers.get(found) : undefined;
      if (earlier && JSON.stringify(earlier.listening) !== JSON.stringify(listening))
        throw new StoreError(
          'EBUSY',
          `${dir} is served at ${earlier.url}. Stop that first: beadfs serve --stop ${dir}`,
        );
      const { namespace, wasUp } = await registry.up(dir, {
        script,
        unmounted: unmounted || found !== undefined,
      });
      const starting = servers.get(namespace) ?? start(namespace, listening);
      servers.set(namespace, starting);
      try {
        return { dir, url: (await starting).url };
      } catch (error) {
        await stop(namespace);
        if (!wasUp) await registry.down(namespace, { force: true });
        throw error;
      }
    },

    async stopServing({ where }) {
      const namespace = await daemon.findNamespace(where);
      const wasServed = await stop(namespace);
      if (!namespace.mount) await registry.down(namespace, { force: false });
      return { dir: namespace.dir, wasServed };
    },
  };

  return {
    calls,
    checkSource,
    namespacesChanged() {
      for (const namespace of servers.keys())
        if (!daemon.namespaces().includes(namespace))
          stop(namespace).catch((error) => log('stopping a server', error));
    },
    async status(namespace): Promise<ServeStatus> {
      const server = await servers.get(namespace as OpenNamespace)?.catch(() => undefined);
      return { serving: server && { url: server.url } };
    },
    close: async () => void (await Promise.all([...running].map((server) => server.stop()))),
  };
}
