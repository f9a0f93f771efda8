// Requests that a bead answers in band: POST request/, and the verbs that WebDAV does not have.
import { randomUUID } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { type HttpReply, viewOf } from '../../bead/response.js';
import { isJsonObject, type JsonObject, parseJsonObject, textOf } from '../../bead/text.js';
import { StoreError } from '../../store/errors.js';
import { relativeTo } from '../../store/paths.js';
import { preferredWaitMs } from './bodies.js';
import { SAFETY_HEADERS, send, sendReceipt } from './replies.js';
import { urlPathOf } from './urls.js';
import type { Visit } from './visit.js';

/** The request is written to a file in the bead, where no secret may be. */
const PRIVATE_HEADER = /authorization|cookie|token|secret|key/;
/** A handler sets nothing about the connection, the browser's trust in this origin, or beadfs's own protocol. */
const SERVERS_HEADER =
  /^(connection|keep-alive|transfer-encoding|trailer|upgrade|content-(length|encoding)|set-cookie|www-authenticate|strict-transport-security|alt-svc|clear-site-data|service-worker-allowed|access-control-.*|bead-.*)$/;

export async function answerInBand({ request, response, desk }: Visit, bead: string): Promise<void> {
  const body = await buffer(request);
  if (body.length === 0) throw new StoreError('EINVAL', 'The body is empty. Send a question, or ping.');
  const outcome = await desk.call('ask', { bead, key: randomUUID() }, body, preferredWaitMs(request));
  if ('token' in outcome) return sendReceipt(response, outcome);
  const headers = { 'Content-Location': urlPathOf(outcome.answer), Vary: 'Accept' };
  if (!/^text\/(plain|markdown)/i.test(request.headers.accept ?? ''))
    return send(response, 200, 'application/json', outcome.json, headers);
  send(response, 200, 'text/plain', viewOf(parseJsonObject(outcome.json, 'The answer')), headers);
}

/** The call becomes an HTTP request in the bead's dock, as anyone who may write there could have made it. */
export async function answerByHandler({ request, response, desk, path }: Visit, bead: string): Promise<void> {
  const { method, url = '' } = request;
  const body = textOf(await buffer(request));
  if (body === undefined)
    throw new StoreError('EILSEQ', 'A handler takes UTF-8 text. Put other files in uploads/.');
  const headers = Object.fromEntries(
    Object.entries(request.headers).filter(([name]) => !PRIVATE_HEADER.test(name)),
  );
  const query = url.includes('?') ? url.slice(url.indexOf('?')) : '';
  const deposit = JSON.stringify({ method, path: urlPathOf(relativeTo(path, bead)) + query, headers, body });

  const question = { bead, key: randomUUID() };
  const outcome = await desk.call('ask', question, deposit, preferredWaitMs(request));
  if ('token' in outcome) return sendReceipt(response, outcome);
  await desk.call('withdraw', question);
  const reply = httpReplyOf(parseJsonObject(outcome.json, 'The answer'));
  const content = Buffer.from(reply.body, reply.bodyEncoding === 'base64' ? 'base64' : 'utf8');
  for (const [name, value] of Object.entries(reply.headers))
    if (!SERVERS_HEADER.test(name.toLowerCase())) response.setHeader(name, String(value));
  for (const [name, value] of SAFETY_HEADERS) response.setHeader(name, value);
  response.statusCode = reply.status;
  response.end(content);
}

/** Others write responses too, so nothing in one is taken on trust. */
function httpReplyOf(answer: JsonObject): HttpReply {
  const { status, headers, body, bodyEncoding } = isJsonObject(answer.http)
    ? answer.http
    : ({} as JsonObject);
  if (!Number.isInteger(status) || (status as number) < 200 || (status as number) > 599)
    return { status: 502, headers: { 'content-type': 'text/plain; charset=utf-8' }, body: viewOf(answer) };
  return {
    status: status as number,
    headers: (isJsonObject(headers) ? headers : {}) as HttpReply['headers'],
    body: typeof body === 'string' ? body : '',
    bodyEncoding: bodyEncoding as HttpReply['bodyEncoding'],
  };
}
