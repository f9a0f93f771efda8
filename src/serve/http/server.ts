// The HTTP server. It runs on a thread of its own, and asks the main thread for every file.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { parseJsonObject, requireText } from '../../bead/text.js';
import { hasCode, messageOf, StoreError } from '../../store/errors.js';
import { log } from '../../store/log.js';
import { isWithin, join, parentOf, relativeTo } from '../../store/paths.js';
import type { ThreadCall } from '../../store/threads/messages.js';
import { servePage } from '../console/page.js';
import { answerConsole } from '../console/routes.js';
import { DAV_METHODS, WebDav } from '../dav/webdav.js';
import type { ServeSettings } from '../served.js';
import { boundBody } from './bodies.js';
import { sendOptions } from './cards.js';
import { Door } from './door.js';
import { upgrade, UpgradingOnlyToWebSocket } from './events-socket.js';
import { answerByHandler, answerInBand } from './lanes.js';
import { refusalFor, refuse, SAFETY_HEADERS, sendJson } from './replies.js';
import { A2A_PATH, EVENTS_PATH } from './urls.js';
import type { Visit } from './visit.js';

const AGENT_CARD = '.well-known/agent-card.json';
const MAX_CONNECTIONS = 1000;
/** A connection on which nothing moves for so long is closed. An upload that does move may take any time. */
const IDLE_MS = 120_000;

/** Emits the port once it listens, and runs until the call is aborted. */
export async function serve(settings: ServeSettings, thread: ThreadCall): Promise<void> {
  // One request that trips up a library must not stop the server for every other.
  process.on('uncaughtException', (error) => log('serving a request', error));
  const door = new Door(settings, (question) => thread.ask(question));
  const dav = await WebDav.open(settings.propertiesFile);
  const server = makeServer(settings);
  Object.assign(server, {
    maxConnections: MAX_CONNECTIONS,
    requestTimeout: 0,
    timeout: IDLE_MS,
    keepAliveTimeout: 65_000,
  });
  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    respond(door, dav, request, response).catch((error) => {
      if (!request.socket.destroyed) refuse(response, refusalFor(error));
    });
  });
  server.on('upgrade', (request, socket, head) => void upgrade(door, request, socket, head));
  await listen(server, settings);
  thread.emit((server.address() as AddressInfo).port);
  await once(thread.signal, 'abort');
  server.close().closeAllConnections();
}

function makeServer({ tls }: ServeSettings): Server {
  // Keep-alive probes find the WebSockets of callers that have vanished.
  const options = {
    keepAlive: true,
    keepAliveInitialDelay: 60_000,
    IncomingMessage: UpgradingOnlyToWebSocket,
  };
  try {
    return tls ? createSecureServer({ ...options, ...tls }) : createServer(options);
  } catch (error) {
    throw new StoreError(
      'EINVAL',
      `--cert and --key must be a matching pair of PEM files (${messageOf(error)}).`,
    );
  }
}

async function listen(server: Server, { host, port }: ServeSettings): Promise<void> {
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    const problem = hasCode(error, 'EADDRINUSE', 'EACCES')
      ? `Port ${port} is ${hasCode(error, 'EACCES') ? 'for root' : 'in use'}. Give --port another, or 0 for any.`
      : `Cannot listen on ${host} (${messageOf(error)}). Give --host an address of this machine.`;
    throw new StoreError('EADDRNOTAVAIL', problem);
  });
}

async function respond(
  door: Door,
  dav: WebDav,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  for (const [name, value] of SAFETY_HEADERS) response.setHeader(name, value);
  boundBody(request, response);
  if (await servePage(door, request, response)) return;
  const visit = { ...(await door.admit(request)), response };
  const { renewAt } = visit.grant;
  response.setHeader('Bead-Events', `/${EVENTS_PATH}`);
  if (renewAt) response.setHeader('Bead-Renew-After', Math.max(Math.floor((renewAt - Date.now()) / 1000), 0));
  await route(visit, dav);
}

async function route(visit: Visit, dav: WebDav): Promise<void> {
  const { request, response, path, desk } = visit;
  const { method = '' } = request;
  if (await answerConsole(visit)) return;
  if (method === 'OPTIONS') return sendOptions(visit);
  if (method === 'GET' && `/${path}`.endsWith(`/${AGENT_CARD}`)) {
    const folder = parentOf(parentOf(path));
    if ((await desk.call('beadAround', folder)) === folder)
      return (await import('./a2a.js')).sendAgentCard(visit, folder);
  }
  if (DAV_METHODS.includes(method)) return dav.handle(visit);

  if (method === 'POST' && path === 'auth/create-token') {
    const body = parseJsonObject(requireText(await buffer(request), 'The body'), 'The body');
    return sendJson(response, await desk.call('createToken', body));
  }
  if (method === 'POST' && isWithin(path, A2A_PATH))
    return (await import('./a2a.js')).answerA2a(visit, relativeTo(path, A2A_PATH));
  const bead = await desk.call('beadAround', path);
  if (bead === undefined)
    throw new StoreError('EISDIR', `No bead here could answer a ${method}. Use a WebDAV method.`);
  return method === 'POST' && path === join(bead, 'request')
    ? answerInBand(visit, bead)
    : answerByHandler(visit, bead);
}
