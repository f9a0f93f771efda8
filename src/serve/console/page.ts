// The console's own files. They are the same for every bead and hold nothing of any, so they need no token.
import { readdir, readFile } from 'node:fs/promises';
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { lookup } from 'mrmime';
import { pathError } from '../../store/errors.js';
import { isWithin, relativeTo } from '../../store/paths.js';
import type { Door } from '../http/door.js';
import { pathOf } from '../http/urls.js';
import { PAGE_FOLDER } from './protocol.js';

const BUNDLE = new URL('../../console/', import.meta.url);
const PAGE = 'index.html';
/** Should a bead's text ever become markup, it can still run nothing and reach no other server. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self' 'wasm-unsafe-eval'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' blob:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** Answers what needs no token. False when the request is for anything else. */
export async function servePage(
  door: Door,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<boolean> {
  const { method, url = '', headers } = request;
  if (method !== 'GET') return false;
  const isFile = url.startsWith(`/${PAGE_FOLDER}`) && isWithin(pathOf(url), PAGE_FOLDER);
  const wantsToSignIn =
    !headers.authorization && url.endsWith('/') && headers.accept?.startsWith('text/html');
  if (!isFile && !wantsToSignIn) return false;
  door.checkAddress(request);
  if (isFile) await sendFile(response, 200, relativeTo(pathOf(url), PAGE_FOLDER) || PAGE);
  // Without a Basic challenge, the browser shows the page instead of its own password box.
  else await sendFile(response, 401, PAGE, { 'WWW-Authenticate': 'Bearer realm="beadfs"' });
  return true;
}

export function sendPage(response: ServerResponse): Promise<void> {
  return sendFile(response, 200, PAGE);
}

async function sendFile(
  response: ServerResponse,
  status: number,
  name: string,
  headers?: OutgoingHttpHeaders,
): Promise<void> {
  if (!(await readdir(BUNDLE)).includes(name)) throw pathError('ENOENT', `${PAGE_FOLDER}/${name}`);
  const body = await readFile(new URL(name, BUNDLE));
  response.writeHead(status, {
    'Content-Type': lookup(name),
    'Content-Length': body.length,
    'Content-Security-Policy': POLICY,
    'Cache-Control': 'no-store',
    'Service-Worker-Allowed': '/',
    // A browser may ask another server for the address of a link before anyone clicks it.
    'X-DNS-Prefetch-Control': 'off',
    ...headers,
  });
  response.end(body);
}
