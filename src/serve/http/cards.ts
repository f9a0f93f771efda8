// What a folder answers to OPTIONS and GET: a bead's card, its prompt, the console, or a page of links.
import { type JsonObject, parseJsonObject, textOf } from '../../bead/text.js';
import { ignoring } from '../../store/errors.js';
import { join, nameOf } from '../../store/paths.js';
import { sendPage } from '../console/page.js';
import { send, sendJson } from './replies.js';
import { urlPathOf } from './urls.js';
import type { Admitted, Visit } from './visit.js';

const DAV_HEADERS = {
  DAV: '1, 2, 3',
  Allow: 'OPTIONS, GET, HEAD, POST, PUT, DELETE, COPY, MOVE, MKCOL, PROPFIND, PROPPATCH, LOCK, UNLOCK',
  // Microsoft's clients write only to a server that says this.
  'MS-Author-Via': 'DAV',
};
const MAX_CARD_BYTES = 1024 * 1024;

/** Undefined if the token may not read it, or it is not there. */
async function textAt({ desk }: Admitted, path: string): Promise<string | undefined> {
  const opened = await desk.call('open', path).catch(ignoring('ENOENT', 'EACCES'));
  if (!opened || opened.entry.folder) return undefined;
  const { key, head } = opened;
  if (key === undefined) return textOf(head);
  return textOf(await desk.call('read', key, 0, MAX_CARD_BYTES).finally(() => desk.release(key)));
}

/** A bead's `agent.json`. One that has only `agent.md`, or whose card is not JSON, still has a name. */
export async function cardOf(visit: Admitted, folder: string): Promise<JsonObject | undefined> {
  const name = nameOf(folder) || 'bead';
  const text = await textAt(visit, join(folder, 'agent.json'));
  if (text === undefined)
    return (await textAt(visit, join(folder, 'agent.md'))) === undefined ? undefined : { name };
  try {
    return { name, ...parseJsonObject(text, 'agent.json') };
  } catch {
    return { name };
  }
}

export async function sendOptions(visit: Visit): Promise<void> {
  const card = await cardOf(visit, visit.path);
  if (card) sendJson(visit.response, card, DAV_HEADERS);
  else send(visit.response, 200, 'text/plain', '', DAV_HEADERS);
}

/** `choose` picks the type that the caller accepts best. */
export async function sendFolder(visit: Visit, choose: (types: string[]) => string | false): Promise<void> {
  const { response, path } = visit;
  const card = await cardOf(visit, path);
  const type = card && choose(['application/json', 'text/html', 'text/markdown']);
  const headers = { Vary: 'Accept' };
  const prompt = type === 'text/markdown' ? await textAt(visit, join(path, 'agent.md')) : undefined;
  if (prompt !== undefined) send(response, 200, 'text/markdown', prompt, headers);
  else if (card && type !== 'text/html') sendJson(response, card, headers);
  else if (card) await sendPage(response);
  else send(response, 200, 'text/html', await pageOf(visit), headers);
}

async function pageOf({ desk, path }: Visit): Promise<string> {
  const { entries } = await desk.call('list', path);
  const text = (value: string): string => value.replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const links = entries
    .sort((one, other) => Number(other.folder) - Number(one.folder) || one.path.localeCompare(other.path))
    .map(
      (entry) =>
        `<li><a href="${text(urlPathOf(entry.path, entry))}">${text(nameOf(entry.path))}${entry.folder ? '/' : ''}</a>`,
    );
  const title = text(`/${path}`);
  return [
    '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
    `<title>${title}</title><h1>${title}</h1>`,
    '<ul>',
    ...links,
    '</ul>\n',
  ].join('\n');
}
