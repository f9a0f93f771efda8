import type { IncomingMessage, ServerResponse } from 'node:http';
import { StoreError } from '../../store/errors.js';
import { MAX_BODY_BYTES } from '../served.js';
import { refusalFor, refuse } from './replies.js';

const LONGEST_WAIT_SECONDS = 60;

/** Files stream and have no limit. Every other body is read into memory, here or by Nephele, so it has one. */
export function boundBody(request: IncomingMessage, response: ServerResponse): void {
  const { method, headers } = request;
  if ((headers['content-encoding'] ?? 'identity') !== 'identity')
    throw new StoreError('EILSEQ', 'A compressed body is not accepted. Send it without Content-Encoding.');
  if (method === 'PUT') return;
  const tooLarge = (): StoreError =>
    new StoreError('EFBIG', `The body of a ${method} holds at most 1 MiB. Send less.`);
  if (Number(headers['content-length']) > MAX_BODY_BYTES) throw tooLarge();
  if (!headers['transfer-encoding']) return;
  // Counted as it arrives, since a listener for data would take it from its reader.
  const push = request.push.bind(request);
  let length = 0;
  request.push = (chunk: Buffer | null): boolean => {
    if ((length += chunk?.length ?? 0) <= MAX_BODY_BYTES) return push(chunk);
    if (!response.headersSent) refuse(response, refusalFor(tooLarge()));
    return false;
  };
}

/** How long the caller wants to wait for an answer, by `Prefer: wait=N` or `Prefer: respond-async`. */
export function preferredWaitMs({ headers }: IncomingMessage): number | undefined {
  const prefer = String(headers.prefer ?? '');
  const seconds = /\bwait\s*=\s*"?(\d+)/i.exec(prefer)?.[1];
  if (seconds !== undefined) return Math.min(Number(seconds), LONGEST_WAIT_SECONDS) * 1000;
  return /\brespond-async\b/i.test(prefer) ? 0 : undefined;
}
