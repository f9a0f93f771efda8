// Reads a 207 body as it arrives, in slices, so that a long listing never holds up the thread. Only seven elements
// matter, and picking them out takes a fifth of the time that an XML parser needs, which was most of a first walk.
import { StringDecoder } from 'node:string_decoder';
import { StoreError } from '../../store/errors.js';
import { pacer } from '../../store/pacing.js';
import { StatusError } from './errors.js';
import type { Reply } from './reply.js';
import { bareEtag, toSize, type Version } from './versions.js';

const MOST_ENTRIES = 200_000;
const LONGEST_ENTRY = 1024 * 1024;
const OPENING_LENGTH = 2048;

/** A comment or CDATA section, which is passed over; or a tag that matters, and the text after it. */
const TOKEN =
  /<!--.*?(?:-->|$)|<!\[CDATA\[.*?(?:\]\]>|$)|<(\/?)(?:[\w.-]{1,64}:)?(response|propstat|href|status|collection|get(?:contentlength|lastmodified|etag))(?:[\s/][^<>]*)?>([^<]*(?:<!\[CDATA\[.*?\]\]>[^<]*)*)/gs;
const ESCAPE = /<!\[CDATA\[(.*?)\]\]>|&(?:#x([\da-f]{1,5})|#(\d{1,6})|(\w+));/gis;
const ENTITIES = new Map(Object.entries({ amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }));
const START = /<(?:[\w.-]+:)?multistatus[\s/>]/;
/** Go's server closes a listing that it has to give up halfway, and then appends the text of the error. */
const END =
  /(?:<\/(?:[\w.-]+:)?multistatus\s*>|<(?:[\w.-]+:)?multistatus[^<>]*\/>)\s*(?:<!--(?:(?!-->).)*-->\s*)*$/s;

/** One `response` element. */
export interface Resource {
  href: string;
  /** Of the resource as a whole, where the server gives one instead of properties. */
  status?: number;
  folder: boolean;
  version: Version;
  /** Whether If-Match can use its ETag. */
  strong: boolean;
}

export interface Multistatus {
  resources: Resource[];
  /** How the text begins, which shows what server wrote it. */
  opening: string;
}

export async function readMultistatus(reply: Reply): Promise<Multistatus> {
  const resources: Resource[] = [];
  const decoder = new StringDecoder();
  const unreadable = (why: string): StoreError =>
    new StoreError('EIO', `${reply.url.href} sent a listing that cannot be read: ${why}. Check the server.`);
  const pace = pacer();
  let opening = '';
  let rest = '';
  try {
    for (let pieces; (pieces = await reply.read());) {
      for (const piece of pieces) {
        const pause = pace();
        if (pause) await pause;
        const text = decoder.write(piece);
        if (opening.length < OPENING_LENGTH) opening += text.slice(0, OPENING_LENGTH);
        rest = takeResources(rest + text, resources);
        if (rest.length > LONGEST_ENTRY) throw unreadable('an entry has no end');
        // The folder itself is one of them.
        if (resources.length > MOST_ENTRIES + 1)
          throw new StoreError(
            'EOVERFLOW',
            `${reply.url.href} has more than the limit of 200,000 entries. Split the folder.`,
          );
      }
    }
  } finally {
    reply.cancel();
  }
  if (!START.test(opening)) throw unreadable('it is no WebDAV multistatus');
  if (!END.test(rest)) throw new StatusError(500, unreadable('it is cut short').message);
  return { resources, opening };
}

function unescaped(text: string): string {
  if (!text.includes('&') && !text.includes('<')) return text;
  return text.replace(ESCAPE, (all, literal?: string, hex?: string, decimal?: string, name?: string) => {
    if (name !== undefined) return ENTITIES.get(name) ?? all;
    return literal ?? String.fromCodePoint(hex ? parseInt(hex, 16) : Number(decimal));
  });
}

function blankResource(): Resource {
  const version = { etag: undefined, size: undefined, modifiedMs: undefined };
  return { href: '', status: undefined, folder: false, version, strong: false };
}

/** Adds the responses that are whole, and returns the text after the last. */
function takeResources(text: string, resources: Resource[]): string {
  let resource = blankResource();
  let hasProperties = false;
  let taken = 0;
  TOKEN.lastIndex = 0;
  for (let token; (token = TOKEN.exec(text));) {
    const name = token[2];
    const { version } = resource;
    if (token[1]) {
      if (name !== 'response') continue;
      resources.push(resource);
      resource = blankResource();
      hasProperties = false;
      taken = TOKEN.lastIndex;
      continue;
    }
    const value = token[3] ?? '';
    // A property that the server lacks comes as an empty element, so the status of a `propstat` adds nothing.
    if (name === 'propstat') hasProperties = true;
    else if (name === 'status' && !hasProperties) resource.status = Number(/ (\d{3})/.exec(value)?.[1]);
    // A space at the end belongs to the name, unless the server indents its XML.
    else if (name === 'href') resource.href ||= unescaped(value.includes('\n') ? value.trim() : value);
    else if (name === 'collection') resource.folder = true;
    else if (name === 'getcontentlength') version.size ??= toSize(value.trim());
    else if (name === 'getlastmodified') version.modifiedMs ??= Date.parse(value) || undefined;
    else if (name === 'getetag' && !version.etag) {
      const etag = unescaped(value).trim();
      version.etag = ownCopy(bareEtag(etag));
      resource.strong = !etag.startsWith('W/');
    }
  }
  return text.slice(taken);
}

/** A slice of a string keeps the whole alive, and what is taken from a listing is kept for long. */
export function ownCopy<Text extends string | undefined>(text: Text): Text {
  return text && (` ${text}`.slice(1) as Text);
}
