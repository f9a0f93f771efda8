import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { type ErrorCode, StoreError } from '../../store/errors.js';
import { log } from '../../store/log.js';
import { TOKEN_REFUSED } from '../../tokens/grant.js';
import type { Receipt } from '../served.js';
import { originOf, urlPathOf } from './urls.js';

/** A bead's own HTML and SVG get no scripts, no origin, and no way to send anything out. */
export const SAFETY_HEADERS = new Map([
  ['Content-Security-Policy', "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"],
  ['X-Content-Type-Options', 'nosniff'],
  ['Cross-Origin-Resource-Policy', 'same-origin'],
  ['Referrer-Policy', 'no-referrer'],
]);

const STATUS_OF_CODE: Partial<Record<ErrorCode, number>> = {
  EINPROGRESS: 202,
  EINVAL: 400,
  [TOKEN_REFUSED]: 401,
  EACCES: 403,
  EPERM: 403,
  EROFS: 403,
  EBUSY: 403,
  ENOENT: 404,
  EEXIST: 405,
  EISDIR: 405,
  ENOTDIR: 409,
  ENOTEMPTY: 409,
  EXDEV: 409,
  ECANCELED: 410,
  ESTALE: 412,
  EFBIG: 413,
  ENAMETOOLONG: 414,
  EILSEQ: 415,
  EAGAIN: 429,
  EHOSTUNREACH: 502,
  ENOSPC: 507,
  EDQUOT: 507,
};

export interface Refusal {
  status: number;
  message: string;
  headers: OutgoingHttpHeaders;
}

export function refusalFor(error: unknown): Refusal {
  const status = (error instanceof StoreError && STATUS_OF_CODE[error.code]) || 500;
  if (status === 500) log('serving a request', error);
  const message =
    status === 500 ? "The server failed. The cause is in the daemon's log." : (error as Error).message;
  const challenge = {
    'WWW-Authenticate': ['Basic realm="beadfs", charset="UTF-8"', 'Bearer realm="beadfs"'],
  };
  const retry = status === 202 || status === 429 ? { 'Retry-After': status === 202 ? '1' : '60' } : {};
  return { status, message, headers: status === 401 ? challenge : retry };
}

export function refuse(response: ServerResponse, { status, message, headers }: Refusal): void {
  // A body that is cut short must not pass for a whole one.
  if (response.headersSent) return void response.destroy();
  for (const name of ['ETag', 'Last-Modified', 'Content-Range']) response.removeHeader(name);
  // Otherwise Node would read the rest of a refused upload, however long.
  const closing = hasUnreadBody(response.req) ? { Connection: 'close' } : {};
  send(response, status, 'text/plain', `${message}\n`, { ...headers, ...closing });
}

function hasUnreadBody({ complete, headers }: IncomingMessage): boolean {
  return !complete && ('transfer-encoding' in headers || Number(headers['content-length']) > 64 * 1024);
}

export function send(
  response: ServerResponse,
  status: number,
  type: string,
  body: string,
  headers?: OutgoingHttpHeaders,
): void {
  response.writeHead(status, {
    'Content-Type': `${type}; charset=utf-8`,
    'Content-Length': Buffer.byteLength(body),
    'Cache-Control': 'no-store',
    ...headers,
  });
  response.end(body);
}

export function sendJson(response: ServerResponse, value: unknown, headers?: OutgoingHttpHeaders): void {
  send(response, 200, 'application/json', `${JSON.stringify(value, null, 2)}\n`, headers);
}

export function sendReceipt(response: ServerResponse, { answer, token }: Receipt): void {
  const location = originOf(response.req) + urlPathOf(answer);
  const headers = { Location: location, 'Bead-Token': token };
  send(response, 202, 'text/plain', `Accepted. The answer will be at ${location}\n`, headers);
}
