// What a beadfs server offers beyond WebDAV: it pushes changes over a WebSocket, and renews its tokens.
import type { WebSocket } from 'ws';
import { StoreError } from '../store/errors.js';
import { log } from '../store/log.js';
import { isWithin, nameOf, parentOf, relativeTo } from '../store/paths.js';
import type { Change } from '../store/store.js';
import { IDLE_GAP_MS } from './dav/link.js';
import type { Reply } from './dav/reply.js';
import { delayAfter } from './dav/retry.js';
import type { DavServer } from './dav/server.js';
import type { Listings } from './tree/listings.js';
import { Folder } from './tree/nodes.js';
import type { Tree } from './tree/tree.js';
import { ignore } from './waiting.js';

const PING_MS = 2000;
const LONGEST_MESSAGE = 64 * 1024;
/** With more changed names than this, a folder is listed instead. */
const MOST_LOOKS = 4;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class Peer {
  #socket?: WebSocket;
  #isConnecting = false;
  #failures = 0;
  #connectAfter = 0;
  #renewal?: NodeJS.Timeout;
  #renewAt = Infinity;
  #closed = false;
  /** Names that have changed and have yet to be asked about. */
  readonly #changed = new Map<Folder, Set<string>>();

  constructor(
    private readonly tree: Tree,
    private readonly server: DavServer,
    private readonly listings: Listings,
    private readonly storeSecret?: (secret: string) => Promise<void>,
  ) {
    server.client.onReply = (reply) => this.#notice(reply);
  }

  /** Hangs up. The next reply starts it again, with the login of that time. */
  reset(): void {
    this.#socket?.terminate();
    clearTimeout(this.#renewal);
    this.#renewAt = Infinity;
  }

  close(): void {
    this.#closed = true;
    this.reset();
  }

  #notice(reply: Reply): void {
    const events = reply.header('bead-events');
    if (events === undefined || this.#closed || !URL.canParse(events, reply.url.href)) return;
    const url = new URL(events, reply.url);
    if (url.origin !== new URL(this.server.client.source).origin) return;
    const renewAt = performance.now() + 1000 * Number(reply.header('bead-renew-after') ?? Infinity);
    if (this.storeSecret && renewAt < this.#renewAt - 1000) this.#scheduleRenewal(renewAt);
    if (this.#socket || this.#isConnecting || performance.now() < this.#connectAfter) return;
    this.#isConnecting = true;
    this.#connect(url)
      .catch((error: unknown) => log(`Cannot open ${url.href}`, error))
      .finally(() => (this.#isConnecting = false));
  }

  async #connect(url: URL): Promise<void> {
    const { client } = this.server;
    this.#connectAfter = performance.now() + delayAfter(++this.#failures, IDLE_GAP_MS);
    const [{ WebSocket }, agent, authorization] = await Promise.all([
      import('ws'),
      client.agents.forWebSocket(url),
      client.authorization(url),
    ]);
    if (this.#closed) return;
    const headers = authorization ? { authorization } : {};
    const socket = (this.#socket = new WebSocket(url, { agent, headers, maxPayload: LONGEST_MESSAGE }));
    let isAnswered = true;
    const pinging = setInterval(() => {
      if (!isAnswered) return socket.terminate();
      isAnswered = false;
      if (socket.readyState === socket.OPEN) socket.ping();
    }, PING_MS).unref();
    const onHeard = (): void => {
      isAnswered = true;
      if (this.listings.feed) this.listings.feed.heardAt = performance.now();
    };
    socket.on('open', onHeard).on('pong', onHeard).on('error', ignore);
    socket.on('message', (data: Buffer) => {
      try {
        this.#receive(JSON.parse(data.toString()) as Message);
        onHeard();
      } catch {
        // What it meant to report is unknown, so polling takes over.
        socket.terminate();
      }
    });
    socket.on('close', () => {
      clearInterval(pinging);
      const wasReady = this.listings.feed !== undefined;
      this.#socket = this.listings.feed = undefined;
      // The reply to this connects again.
      if (wasReady && !this.#closed) setTimeout(() => void this.server.link.test(), PING_MS / 10).unref();
    });
  }

  #receive({ type, path = '' }: Message): void {
    if (type === 'ready') {
      this.#failures = 0;
      this.listings.feed = { since: performance.now(), heardAt: performance.now() };
      return;
    }
    const root = decodeURIComponent(new URL(this.server.client.source).pathname).slice(1, -1);
    if (type === 'reset' && isWithin(root, path)) return this.#distrust(this.tree.root);
    if (!isWithin(path, root) || path === root) return;
    const relative = relativeTo(path, root);
    const changed = this.tree.walk(relative);
    if (changed.missing === undefined && changed.node instanceof Folder && type !== 'changed')
      this.#distrust(changed.node);
    const { node, missing } = this.tree.walk(parentOf(relative));
    if (node instanceof Folder && (node.listed || node.listing))
      this.#askAbout(node, missing ?? nameOf(relative));
  }

  /** Anything in it may differ, so each listing in it is good for its usual seconds only. */
  #distrust(folder: Folder): void {
    folder.watchedAt = -Infinity;
    for (const child of folder.children.values()) if (child instanceof Folder) this.#distrust(child);
  }

  #askAbout(folder: Folder, name: string): void {
    const waiting = this.#changed.get(folder);
    if (waiting) return void waiting.add(name);
    const names = new Set([name]);
    this.#changed.set(folder, names);
    const ask = async (): Promise<void> => {
      await folder.listing?.catch(ignore);
      while (names.size > 0) {
        const asked = [...names];
        names.clear();
        if (asked.length > MOST_LOOKS) await this.listings.refreshNow(folder);
        else await Promise.all(asked.map((one) => this.listings.refreshName(folder, one)));
      }
      this.#changed.delete(folder);
    };
    ask().catch(() => {
      folder.watchedAt = -Infinity;
      this.#changed.delete(folder);
    });
  }

  #scheduleRenewal(at: number): void {
    this.#renewAt = at;
    clearTimeout(this.#renewal);
    const delay = Math.min(at - performance.now(), LONGEST_TIMER_MS);
    this.#renewal = setTimeout(() => void this.#renew(), delay).unref();
  }

  async #renew(): Promise<void> {
    const { client } = this.server;
    try {
      const reply = await client.send({
        method: 'POST',
        path: 'auth/create-token',
        fromOrigin: true,
        headers: () => ({ 'content-type': 'application/json' }),
        body: Buffer.from(JSON.stringify({ reuseId: 'self' })),
      });
      const secret = idIn(await reply.bytes(LONGEST_MESSAGE));
      await this.storeSecret?.(secret);
      client.forgetLogin();
      this.#renewAt = Infinity;
      // Its reply says when to renew next, which an idle member would otherwise never hear.
      await this.server.link.test();
    } catch (error) {
      log(`Cannot renew the token for ${client.source}:`, error);
      // While offline the first reply will ask again.
      if (this.server.link.outage) this.#renewAt = Infinity;
      else if (!this.#closed) this.#scheduleRenewal(performance.now() + IDLE_GAP_MS);
    }
  }
}

function idIn(body: Buffer): string {
  try {
    const { id } = JSON.parse(body.toString()) as { id: string };
    if (typeof id === 'string' && /^[!-~]+$/.test(id)) return id;
  } catch {
    // The parser's own message would quote the token.
  }
  throw new StoreError('EIO', 'The reply holds no token.');
}

interface Message {
  type: 'ready' | Change['kind'];
  path?: string;
}
