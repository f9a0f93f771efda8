// Reads a 207 body as it arrives, in slices, so that a long listing never holds up the thread.
import { StringDecoder } from 'node:string_decoder';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { SaxesParser } from 'saxes';
import { messageOf, StoreError } from '../../store/errors.js';
import type { Reply } from './reply.js';
import { bareEtag, toSize, type Version } from './versions.js';

const MOST_ENTRIES = 200_000;
const MOST_BYTES_AN_ENTRY = 1024 * 1024;
const OPENING_LENGTH = 2048;
const SLICE_BYTES = 32 * 1024;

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
  const result: Multistatus = { resources: [], opening: '' };
  const parser = parserInto(result.resources);
  const decoder = new StringDecoder();
  const { href } = reply.url;
  let sinceTurn = 0;
  let sinceEntry = 0;
  try {
    for await (const piece of reply.body()) {
      for (let start = 0; start < piece.length; start += SLICE_BYTES) {
        const slice = piece.subarray(start, start + SLICE_BYTES);
        const before = result.resources.length;
        const text = decoder.write(slice);
        if (result.opening.length < OPENING_LENGTH) result.opening += text.slice(0, OPENING_LENGTH);
        parser.write(text);
        sinceEntry = result.resources.length > before ? 0 : sinceEntry + slice.length;
        if (sinceEntry > MOST_BYTES_AN_ENTRY) throw new Error('an entry has no end');
        // The folder itself is one of them.
        if (result.resources.length > MOST_ENTRIES + 1)
          throw new StoreError(
            'EOVERFLOW',
            `${href} has more than the limit of 200,000 entries. Split the folder.`,
          );
        if ((sinceTurn += slice.length) < SLICE_BYTES) continue;
        sinceTurn = 0;
        await nextTurn();
      }
    }
    parser.close();
  } catch (error) {
    if (error instanceof StoreError) throw error;
    throw new StoreError(
      'EIO',
      `${href} sent a listing that cannot be read (${messageOf(error)}). Check the server.`,
    );
  }
  return result;
}

function localName(name: string): string {
  return name.slice(name.indexOf(':') + 1);
}

function blankResource(): Resource {
  return {
    href: '',
    folder: false,
    version: { etag: undefined, size: undefined, modifiedMs: undefined },
    strong: false,
  };
}

/** A property that the server lacks comes as an empty element, so the status of a `propstat` adds nothing. */
function parserInto(resources: Resource[]): SaxesParser {
  const parser = new SaxesParser({ position: false });
  let resource = blankResource();
  let depth = 0;
  let text = '';
  const addText = (more: string): void => void (text += more);
  parser.on('text', addText);
  parser.on('cdata', addText);
  parser.on('opentag', ({ name }) => {
    text = '';
    if (++depth === 1 && localName(name) !== 'multistatus') throw new Error(`it starts with <${name}>`);
  });
  parser.on('closetag', ({ name }) => {
    const { version } = resource;
    depth--;
    switch (localName(name)) {
      case 'response':
        resources.push(resource);
        resource = blankResource();
        break;
      case 'href':
        // A space at the end belongs to the name, unless the server indents its XML.
        if (depth === 2) resource.href = text.includes('\n') ? text.trim() : text;
        break;
      case 'status':
        if (depth === 2) resource.status = Number(/ (\d{3})/.exec(text)?.[1]);
        break;
      case 'collection':
        resource.folder = true;
        break;
      case 'getcontentlength':
        version.size ??= toSize(text.trim());
        break;
      case 'getlastmodified':
        version.modifiedMs ??= Date.parse(text) || undefined;
        break;
      case 'getetag':
        version.etag ??= ownCopy(bareEtag(text.trim()));
        resource.strong ||= /^\s*(?!W\/)\S/.test(text);
    }
  });
  return parser;
}

/** A slice of a string keeps the whole alive, and what is taken from a listing is kept for long. */
export function ownCopy<Text extends string | undefined>(text: Text): Text {
  return text && (Buffer.from(text).toString() as Text);
}
