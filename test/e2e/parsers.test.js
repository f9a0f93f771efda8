// Seeded properties of the request and multistatus parsers. The other parsers have theirs beside their own tests.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { parseRequest } from '../../dist/bead/request.js';
import { toListing } from '../../dist/remote/dav/hrefs.js';
import { readMultistatus } from '../../dist/remote/dav/multistatus.js';
import { StoreError } from '../../dist/store/errors.js';

// Every damaged listing is logged.
console.error = () => {};

const url = new URL('http://127.0.0.1/dav/notes/');
const anyText = fc
  .string({ unit: 'grapheme', minLength: 1 })
  .filter((text) => text.trim() !== '' && !/\p{Cc}/u.test(text));

function property(name, ...rest) {
  const parameters = { seed: Number(process.env.BEADFS_SEED ?? 1), numRuns: 400 };
  t.resolves(fc.assert(fc.asyncProperty(...rest), parameters), name);
}

async function refusedOr(parse, check) {
  try {
    check(await parse());
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
  }
}

const field = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom('ask', 'Ping', 'GET', '/a', 'plans', '../x', 2),
);
const fields = fc.record(
  Object.fromEntries(
    ['op', 'text', 'rung', 'chat', 'method', 'path', 'headers', 'body'].map((key) => [key, field]),
  ),
  { requiredKeys: [] },
);

property(
  'any body is a well-formed request, or is refused with a message',
  fc.constantFrom('q', 'q.json'),
  fc.oneof(
    fc.uint8Array(),
    fc.oneof(fc.string(), fields.map(JSON.stringify)).map((text) => Buffer.from(text)),
  ),
  (name, body) =>
    refusedOr(
      () => parseRequest(name, body),
      ({ op, text, rung, chat }) => {
        assert.deepEqual([typeof op, typeof text], ['string', 'string']);
        assert.ok([undefined, 0, 1, 2, 3].includes(rung));
        assert.ok(chat === undefined || !/^\.|\//.test(chat));
      },
    ),
);

property(
  'a request means the same with a byte order mark, CRLF and blank lines around it',
  fc.array(anyText, { minLength: 1 }),
  fc.boolean(),
  async (lines, asJson) => {
    const text = `Why ${lines.join('\n')}?`;
    const clean = asJson ? JSON.stringify({ op: 'ask', text }, null, 2) : text;
    const saved = `\ufeff\n${clean}\n\n`.replaceAll('\n', '\r\n');
    const request = parseRequest('q', Buffer.from(saved));
    assert.deepEqual([request.op, request.text], ['ask', text]);
  },
);

const entries = fc.uniqueArray(
  fc.record({
    name: fc.oneof(anyText, fc.string({ minLength: 1 })).filter((name) => !/^\.\.?$|\//.test(name)),
    folder: fc.boolean(),
    size: fc.nat(),
  }),
  { selector: ({ name }) => name },
);
const style = fc.record({
  prefix: fc.constantFrom('', 'D:', 'lp1:'),
  base: fc.constantFrom('/dav/notes/', 'https://inner.example/dav/notes/', '/behind/proxy/notes/'),
  space: fc.constantFrom('', '\n  ', '<!-- <response> -->'),
  selfLast: fc.boolean(),
});

function multistatus(children, { prefix, base, space, selfLast }) {
  const element = (name, ...inner) => `<${prefix}${name}>${inner.join('')}</${prefix}${name}>${space}`;
  const response = ({ name, folder, size }) => {
    const href = base + encodeURIComponent(name).replaceAll('%26', '&amp;').replaceAll("'", '&#39;');
    const properties = [
      element('resourcetype', folder ? `<${prefix}collection/>` : ''),
      element('getcontentlength', size),
    ];
    return element(
      'response',
      element('href', href),
      element('propstat', element('prop', ...properties), element('status', 'HTTP/1.1 200 OK')),
    );
  };
  const self = { name: '', folder: true, size: 0 };
  return Buffer.from(
    element('multistatus', ...(selfLast ? [...children, self] : [self, ...children]).map(response)),
  );
}

async function list(bytes, pieceLength) {
  let at = 0;
  const read = async () => (at < bytes.length ? [bytes.subarray(at, (at += pieceLength))] : undefined);
  const { resources } = await readMultistatus({ url, read, cancel() {} });
  const { children } = await toListing(resources, url, 'notes');
  return [...children].map(([name, { folder, version }]) => ({ name, folder, size: version.size }));
}

const pieceLength = fc.integer({ min: 7, max: 2000 });

property(
  'a listing gives its entries, however it is spelt and however it arrives',
  entries,
  style,
  pieceLength,
  async (children, style, length) => {
    assert.deepEqual(
      await list(multistatus(children, style), length),
      children.map((child) => ({ ...child })),
    );
  },
);

property(
  'a listing that is cut short is never taken for a whole one',
  entries,
  style,
  pieceLength,
  fc.nat(),
  async (children, style, length, cut) => {
    const bytes = multistatus(children, style);
    await assert.rejects(
      list(bytes.subarray(0, cut % bytes.lastIndexOf('multistatus>')), length),
      StoreError,
    );
  },
);

property(
  'a damaged listing is refused, or names nothing outside the folder',
  entries,
  style,
  fc.nat(),
  fc.constantFrom('/', '/../', '%2F', '%00', '<', '&#0;', '&#x2f;', '&#999999;'),
  (children, style, at, junk) => {
    const text = multistatus(children, style).toString();
    const damaged = text.slice(0, at % text.length) + junk + text.slice(at % text.length);
    return refusedOr(
      () => list(Buffer.from(damaged), 500),
      (found) => assert.ok(found.every(({ name }) => !/^\.{0,2}$|[/\0]/.test(name))),
    );
  },
);
