// HTTP-shaped requests that no handler took: the bead's files, read-only.
import { isUtf8 } from 'node:buffer';
import { lookup } from 'mrmime';
import { type HttpRequest, REQUEST_LIMIT_BYTES } from '../../bead/request.js';
import { type Answer, answerOf, type HttpReply } from '../../bead/response.js';
import { formatJson } from '../../bead/text.js';
import { isFolder, msFromNs } from '../../store/attributes.js';
import { hasCode, messageOf } from '../../store/errors.js';
import { Reach } from '../reach.js';
import { listFolder } from './file-tools.js';

const ALLOW = { allow: 'GET, HEAD, OPTIONS' };

export async function answerHttp(request: HttpRequest, whole: Reach): Promise<Answer> {
  // The request is to the bead, whatever else the bead may read.
  const reach = new Reach({ ...whole.parts, layers: [whole.parts.own], ownRoot: '' });
  const reply = await replyTo(request, reach).catch((error) => {
    if (error instanceof URIError) return plain(400, `${request.path} is not a well-formed path.`);
    if (hasCode(error, 'ENOENT', 'EAGAIN')) return plain(404, messageOf(error));
    if (hasCode(error, 'EACCES', 'EINVAL')) return plain(403, messageOf(error));
    throw error;
  });
  const http = request.method === 'HEAD' ? { status: reply.status, headers: reply.headers, body: '' } : reply;
  const text = http.body && !http.bodyEncoding ? http.body : `HTTP ${http.status}`;
  return answerOf(text, { http, sources: [...reach.sources] });
}

async function replyTo({ method, path }: HttpRequest, reach: Reach): Promise<HttpReply> {
  if (method === 'OPTIONS') {
    const card = (await reach.entryAt('agent.json')) && (await read(reach, 'agent.json'));
    return { status: 200, body: '', ...card, headers: { ...card?.headers, ...ALLOW } };
  }
  if (method === 'GET' || method === 'HEAD')
    return read(reach, reach.pathOf(decodeURIComponent(path.replace(/[?#].*/s, ''))));
  return plain(405, `Only a bead's handler.mjs can answer ${method}.`, ALLOW);
}

async function read(reach: Reach, path: string): Promise<HttpReply> {
  const entry = await reach.find(path);
  if (isFolder(entry.attributes))
    return {
      status: 200,
      headers: { 'content-type': 'application/json' },
      body: formatJson(await listFolder(reach, entry)),
    };
  const bytes = await reach.bytesOf(entry, 0, REQUEST_LIMIT_BYTES + 1);
  if (bytes.length > REQUEST_LIMIT_BYTES)
    return plain(413, `/${path} is larger than the limit of 1 MiB. Read the file itself.`);
  reach.sources.add(entry.path);
  const isText = isUtf8(bytes) && !bytes.includes(0);
  const headers = {
    'content-type': lookup(entry.path) ?? (isText ? 'text/plain' : 'application/octet-stream'),
    'content-length': String(bytes.length),
    'last-modified': new Date(msFromNs(entry.attributes.mtimeNs)).toUTCString(),
  };
  return {
    status: 200,
    headers,
    ...(isText ? { body: bytes.toString() } : { body: bytes.toString('base64'), bodyEncoding: 'base64' }),
  };
}

function plain(status: number, body: string, headers?: HttpReply['headers']): HttpReply {
  return { status, headers: { 'content-type': 'text/plain', ...headers }, body };
}
