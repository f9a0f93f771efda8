// The service worker.
import { PAGE_FOLDER } from '../serve/console/protocol.js';
import { answerByHandler } from './runtime/handler.js';
import { deliver } from './runtime/outbox.js';
import { respond } from './runtime/respond.js';
import { currentSession } from './runtime/storage.js';

declare const self: ServiceWorkerGlobalScope & {
  /** Background Sync, which only some browsers have. */
  registration: { sync?: { register(tag: string): Promise<void> } };
};
/** From scripts/bundle-console.js. */
declare const BUNDLE: { files: string[]; version: string };

const FILES = `/${PAGE_FOLDER}/`;
const PATIENCE_MS = 3000;

self.addEventListener('install', (event) => event.waitUntil(keepFiles()));
self.addEventListener('activate', (event) => event.waitUntil(takeOver()));
self.addEventListener('sync', (event) => (event as ExtendableEvent).waitUntil(deliverAll()));

self.addEventListener('fetch', (event) => {
  const { request } = event;
  const { origin, pathname } = new URL(request.url);
  if (origin !== self.location.origin) return;
  // Any site can send the browser here, with a form too, so a navigation never gets the token.
  if (request.mode === 'navigate') {
    if (request.method === 'GET' && pathname.endsWith('/')) event.respondWith(pageFor(request));
  } else if (pathname.startsWith(FILES)) event.respondWith(ownFile(pathname));
  else if (!request.headers.has('Authorization')) {
    const waitUntil = (work: Promise<unknown>): void => event.waitUntil(work);
    event.respondWith(respond(request, { waitUntil, deliverLater, answerOffline: answerByHandler }));
  }
});

async function keepFiles(): Promise<void> {
  await (await caches.open(BUNDLE.version)).addAll(BUNDLE.files.map((name) => FILES + name));
  await self.skipWaiting();
}

async function takeOver(): Promise<void> {
  for (const name of await caches.keys()) if (name !== BUNDLE.version) await caches.delete(name);
  await self.clients.claim();
}

/** Another program may have the port by now. */
async function pageFor(request: Request): Promise<Response> {
  const page = await ownFile(`${FILES}index.html`);
  return page.ok ? page : fetch(request);
}

/** The server's comes first, so that a new beadfs is never driven by an old page. */
async function ownFile(url: string): Promise<Response> {
  const asking = fetch(url).catch(() => Response.error());
  const late = new Promise<void>((resolve) => setTimeout(resolve, PATIENCE_MS));
  const prompt = await Promise.race([asking, late]);
  if (prompt && prompt.type !== 'error' && prompt.status < 500) return prompt;
  return (await caches.match(url)) ?? asking;
}

async function deliverLater(): Promise<void> {
  // Where it is switched off, the next open page delivers.
  await self.registration.sync?.register('outbox').catch(() => undefined);
}

async function deliverAll(): Promise<void> {
  const session = await currentSession();
  // The browser tries again after a failure.
  if (session && !(await deliver(session))) throw new Error('The server is still away.');
}
