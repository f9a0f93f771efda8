// The calls that a page needs and WebDAV does not have.
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { pathError } from '../../store/errors.js';
import { nameOf } from '../../store/paths.js';
import { send, sendJson } from '../http/replies.js';
import type { Visit } from '../http/visit.js';
import { type Listed, REDEEM_PATH, REPORT_NAMES, SESSION_PATH } from './protocol.js';

/** False when the request is none of these. */
export async function answerConsole(visit: Visit): Promise<boolean> {
  const { request, response, path, desk } = visit;
  if (request.method === 'POST' && path === REDEEM_PATH) {
    sendJson(response, { token: await desk.call('redeem', await text(request)) });
    return true;
  }
  if (request.method !== 'GET') return false;
  const query = request.url?.split('?')[1];
  const report = REPORT_NAMES.find((name) => path === `.beadfs/${name}`);
  if (report) sendJson(response, await desk.call('report', report));
  else if (path === SESSION_PATH) sendJson(response, await desk.call('session'));
  else if (query === 'list') await sendListing(visit);
  else if (query === 'follow') await sendAsWritten(visit);
  else return false;
  return true;
}

async function sendListing({ response, path, desk }: Visit): Promise<void> {
  if (!(await desk.call('stat', path))) throw pathError('ENOENT', path);
  const { entries } = await desk.call('list', path);
  const listed = entries.map(({ path, folder, size, modifiedMs }): Listed => ({
    name: nameOf(path),
    folder,
    size,
    modifiedMs,
  }));
  send(response, 200, 'application/json', JSON.stringify(listed));
}

async function sendAsWritten({ response, path, desk }: Visit): Promise<void> {
  const key = await desk.call('followAnswer', path);
  const release = (): void => void desk.release(key);
  if (response.destroyed) return release();
  response.once('close', release);
  response.writeHead(200, { 'Content-Type': 'text/plain; charset=utf-8', 'Cache-Control': 'no-store' });
  response.flushHeaders();
  async function* pieces(): AsyncGenerator<Uint8Array> {
    for (let piece; (piece = await desk.call('nextOfAnswer', key)).length > 0;) yield piece;
  }
  await pipeline(pieces, response);
}
