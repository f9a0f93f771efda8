import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import t from 'tap';
import { parseNamespaceFile } from '../../dist/union/namespace-file.js';
import { quote } from '../../dist/union/namespace-file-words.js';
import { urlSource } from '../../dist/union/table-source.js';

const variables = { BEADS: '/my beads', EMPTY: '' };
const parse = (text, expansions = { home: '/home/u', variables }) =>
  JSON.parse(JSON.stringify(parseNamespaceFile(Buffer.from(text), expansions)));
const sourceOf = (word, expansions) => parse(`mount ${word} /\n`, expansions)[0].source;

t.test('verbs and flags', async (t) => {
  t.strictSame(
    parse('# mine\nmount -ac --name n /a / # first\n\nbind -br /x /y\nunmount /a /\nunmount /y\nclear'),
    [
      { line: 2, verb: 'mount', source: '/a', point: '/', flags: { after: true, create: true, name: 'n' } },
      { line: 4, verb: 'bind', source: '/x', point: '/y', flags: { before: true, readOnly: true } },
      { line: 5, verb: 'unmount', source: '/a', point: '/' },
      { line: 6, verb: 'unmount', point: '/y' },
      { line: 7, verb: 'clear' },
    ],
  );
});

t.test('a file as people save it reads like a clean one', async (t) => {
  const clean = parse('mount -c /a /\nmount -a /b /\n');
  for (const text of [
    '\ufeffmount -c /a /\r\nmount -a /b /\r\n',
    'mount -c /a /\rmount -a /b /\r',
    '  Mount\t-c  /a /  \nMOUNT -a /b /',
    'bead-mount -c /a /\nbeadfs mount /b / -a\n\n\n',
    'mount\u00a0-c /a /\nmount -a \\\r\n  /b /\n',
  ])
    t.strictSame(parse(text), clean, JSON.stringify(text));
});

t.test('quoting and expansion agree with the shell', async (t) => {
  const words = [
    '~',
    '~/a',
    "'~'/a",
    'a~',
    '"$BEADS"/x',
    '"${BEADS}y"',
    "'$BEADS'",
    '\\$BEADS',
    '"\\$BEADS"',
    'a\\ b',
    'a#b',
    '"a\\"b\\c"',
    "'a\nb'",
    'a$',
  ];
  const script = `printf '%s\\0' ${words.join(' ')}`;
  const expected = execFileSync('/bin/sh', ['-c', script], {
    env: { HOME: '/home/u', ...variables },
    encoding: 'utf8',
  });
  t.strictSame(
    words.map((word) => sourceOf(word)),
    expected.split('\0').slice(0, -1),
  );
  t.equal(sourceOf('$BEADS/x'), '/my beads/x', 'but a value with a space stays one word');
  t.equal(sourceOf('~/$BEADS', { home: '/home/u' }), '/home/u/$BEADS', 'ctl expands no variable');
});

t.test('any path survives quoting', async (t) => {
  const unit = fc.constantFrom(...'a \t\r\n\'"\\$#~{}é\u00a0\ufeff');
  const survives = fc.property(fc.string({ unit }), (text) => sourceOf(quote(`/${text}`)) === `/${text}`);
  t.doesNotThrow(() => fc.assert(survives, { seed: 3, numRuns: 1000 }));
});

t.test('an error gives the line, the cause and the next step', async (t) => {
  for (const [line, message] of [
    ['mnt /a /', /"mnt" is unknown\. Start with mount/],
    ['mount -z /a /', /no flag -z\. Write: mount/],
    ['bind -x /a /b', /no flag -x/],
    ['mount /a / --name', /--name needs a value/],
    ['mount -ab /a /', /exclude each other/],
    ['mount -cr /a /', /cannot take new files/],
    ['mount --name a/b /a /', /cannot name a member/],
    ['mount /a', /a path is missing/],
    ['mount /my notes /', /quote a path that has spaces/],
    ['mount "/a /', /" is never closed/],
    ['mount $NOPE/a /', /\$NOPE is not set/],
    ['mount $EMPTY/a /', /\$EMPTY is not set/],
  ])
    t.throws(() => parse(`mount 'a\nb' /\n${line}\n`), new RegExp(`^line 3: .*${message.source}`), line);
  t.throws(() => parse(Buffer.from('\ufeffmount /a /', 'utf16le')), /Save it as UTF-8/);
  t.throws(() => parse('#'.repeat(1024 * 1024 + 1)), /at most 1 MiB/);
  t.throws(() => parse(`mount "${'\\a'.repeat(500_000)}`), /never closed/);
});

t.test('a URL has one spelling, and no secret in it is repeated', async (t) => {
  t.equal(urlSource('HTTPS://Dav.Example:443/our team'), 'https://dav.example/our%20team/');
  t.throws(() => urlSource('https://me:hunter2@dav.example/'), /^(?!.*hunter2).*beadfs login/);
  t.throws(() => urlSource('https://dav.example/?token=hunter2'), /^(?!.*hunter2).*no query/);
  t.throws(() => urlSource('ftp://dav.example/'), /cannot mount ftp:/);
});
