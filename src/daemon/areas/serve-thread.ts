// Joins one namespace to an HTTP server on a thread of its own.
import { isIPv6 } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { Desk, type DeskQuestion } from '../../serve/desk.js';
import type * as HttpServer from '../../serve/http/server.js';
import type { Dock, Served, ServeSettings } from '../../serve/served.js';
import { StoreError } from '../../store/errors.js';
import { log } from '../../store/log.js';
import { Thread } from '../../store/threads/thread.js';
import type { Authority } from '../../tokens/authority.js';
import { BENEATH } from '../../union/points.js';
import { isUrl, pointOf } from '../../union/table.js';
import type { Home } from '../home.js';
import { filesOfNamespace, type OpenNamespace } from '../namespace.js';

export type Listening = Omit<ServeSettings, 'propertiesFile'>;

export interface RunningServer {
  readonly listening: Listening;
  readonly url: string;
  readonly ended: Promise<void>;
  answersAt(source: string): boolean;
  stop(): Promise<void>;
}

const DOCK_KINDS: Partial<Record<string, Dock['kind']>> = {
  request: 'request',
  response: 'response',
  uploads: 'uploads',
  inbox: 'uploads',
};

export async function startServer(
  home: Home,
  namespace: OpenNamespace,
  authority: Authority,
  listening: Listening,
  console: Served['console'],
): Promise<RunningServer> {
  const desk = new Desk({ ...servedOf(namespace), console }, authority);
  // In production mode, Express and Nephele send no stack traces and no indented XML.
  const thread = new Thread<typeof HttpServer>(new URL('../../serve/http/server.js', import.meta.url), {
    env: { NODE_ENV: 'production' },
  });
  const stopping = new AbortController();
  const settings = { ...listening, propertiesFile: filesOfNamespace(home, namespace.dir).properties };

  let ended!: Promise<void>;
  const port = await new Promise<number>((onEvent, fail) => {
    const onQuestion = (question: DeskQuestion): Promise<unknown> =>
      desk.answer(question).catch((error: unknown) => {
        throw withoutSources(error, namespace);
      });
    ended = thread
      .call('serve', settings, { signal: stopping.signal, onEvent, onQuestion })
      .catch((error: Error) => {
        log(`serving ${namespace.dir}`, error);
        fail(error);
      })
      .then(() => {
        thread.stop();
        return desk.close();
      });
  });

  const { host, tls } = listening;
  return {
    listening,
    url: `${tls ? 'https' : 'http'}://${isIPv6(host) ? `[${host}]` : host}:${port}/`,
    ended,
    answersAt: (source) => isUrl(source) && leadsTo(new URL(source), port, listening),
    stop() {
      stopping.abort();
      return ended;
    },
  };
}

/** A store's message names the real file, and callers are not told where members are. */
function withoutSources(error: unknown, { members }: OpenNamespace): unknown {
  if (!(error instanceof StoreError)) return error;
  const longestFirst = members.toSorted(
    (one, other) => other.member.source.length - one.member.source.length,
  );
  const message = longestFirst.reduce(
    (text, { member, name }) =>
      text.replaceAll(member.source.replace(/\/$/, ''), () => `/${pointOf({ name })}`),
    error.message,
  );
  return new StoreError(error.code, message);
}

function leadsTo(url: URL, port: number, { host, allowedHosts }: Listening): boolean {
  const everywhere = host === '0.0.0.0' || host === '::';
  const addresses = Object.values(networkInterfaces()).flatMap((all = []) =>
    all.map(({ address }) => address),
  );
  const names = [host, 'localhost', ...allowedHosts, ...(everywhere ? [hostname(), ...addresses] : [])];
  const usualPort = url.protocol === 'https:' ? 443 : 80;
  return Number(url.port || usualPort) === port && names.includes(url.hostname.replace(/^\[|\]$/g, ''));
}

function servedOf(namespace: OpenNamespace): Omit<Served, 'console'> {
  return {
    dir: namespace.dir,
    store: namespace.store,
    dockAt(folder) {
      const { builtIn, branches: [branch] = [] } = namespace.points.get(folder) ?? {};
      if (!builtIn || !branch || branch === BENEATH) return undefined;
      const kind = DOCK_KINDS[branch.root];
      const owner = namespace.members.find(({ member }) => member.source === branch.member)?.member;
      // A plain folder has no dock for uploads, even if it has a folder of that name.
      if (!kind || !owner || (kind === 'uploads' && !owner.view.isBead)) return undefined;
      return { kind, awake: owner.isAwake() };
    },
    async holderOf(path) {
      const [holder] = await namespace.store.branchesAt(path);
      return holder && !holder.readOnly ? { store: holder.store, path: holder.root } : undefined;
    },
    watchEverywhere: () => namespace.fullWatch.start(),
  };
}
