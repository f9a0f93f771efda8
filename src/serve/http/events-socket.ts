// The WebSocket at /.beadfs/events.
import { IncomingMessage, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { hasCode, StoreError } from '../../store/errors.js';
import { TOKEN_REFUSED } from '../../tokens/grant.js';
import type { Door } from './door.js';
import { refusalFor } from './replies.js';
import { EVENTS_PATH } from './urls.js';
import type { DeskClient } from './visit.js';

const CLOSE_TOKEN_REFUSED = 4401;
const CLOSE_SERVER_ERROR = 1011;

/** Node takes any Upgrade header for a WebSocket's, but some clients offer h2c with ordinary requests. */
export class UpgradingOnlyToWebSocket extends IncomingMessage {
  // Node sets `upgrade` in its own constructor, before a field of this class could exist.
  declare private offered: boolean;

  get upgrade(): boolean {
    return this.offered && this.headers.upgrade?.toLowerCase() === 'websocket';
  }
  set upgrade(offered: boolean) {
    this.offered = offered;
  }
}

export async function upgrade(
  door: Door,
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): Promise<void> {
  socket.on('error', () => undefined);
  try {
    const { path, desk } = await door.admit(request);
    if (path !== EVENTS_PATH) throw new StoreError('ENOENT', `The WebSocket is at /${EVENTS_PATH}.`);
    const { WebSocketServer } = await import('ws');
    // Callers have nothing to say on it.
    const sockets = new WebSocketServer({ noServer: true, maxPayload: 1024, clientTracking: false });
    sockets.handleUpgrade(request, socket, head, (opened) => void relay(desk, opened));
  } catch (error) {
    const { status, message, headers } = refusalFor(error);
    const all = { ...headers, Connection: 'close', 'Content-Length': Buffer.byteLength(message) };
    const lines = Object.entries(all).flatMap(([name, values]) =>
      [values].flat().map((value) => `${name}: ${value}`),
    );
    socket.end([`HTTP/1.1 ${status} ${STATUS_CODES[status]}`, ...lines, '', message].join('\r\n'), () =>
      socket.destroy(),
    );
  }
}

async function relay(desk: DeskClient, socket: WebSocket): Promise<void> {
  const closed = new Promise((resolve) => socket.on('error', () => undefined).on('close', resolve));
  const send = (event: object): Promise<unknown> =>
    new Promise((resolve) => socket.send(JSON.stringify(event), resolve));
  try {
    const key = await desk.call('subscribe');
    void closed.then(() => desk.release(key));
    await send({ type: 'ready' });
    while (socket.readyState === socket.OPEN) {
      const changes = await desk.call('nextChanges', key);
      // Waiting for a slow caller leaves its backlog on the main thread, where it is bounded.
      await Promise.all(changes.map(({ kind, path }) => send({ type: kind, path })));
    }
  } catch (error) {
    if (hasCode(error, TOKEN_REFUSED))
      socket.close(CLOSE_TOKEN_REFUSED, 'The token has expired or was revoked.');
    else socket.close(CLOSE_SERVER_ERROR);
  }
}
