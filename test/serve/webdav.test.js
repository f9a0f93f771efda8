import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { cannotMount, lacks } from '../support/daemon.js';
import { eventually, readTree } from '../support/files.js';
import { served } from './served.js';

const unmounted = { flags: '--no-mount' };

t.test('all five suites of litmus pass', { skip: lacks('litmus') }, async (t) => {
  const site = await served(t, {}, unmounted);
  const id = await site.mint('--read / --write / --short');
  const { code, stdout } = await site.box.run('litmus', ['--keep-going', site.url, 'anyone', id]);
  t.equal(code, 0, stdout);
  t.equal(stdout.match(/summary for .* 0 failed\. 100\.0%/g)?.length, 5);
  t.notMatch(stdout, /skipped|WARNING/i);
});

for (const [client, lines] of Object.entries({
  curl: `curl -sSf --http2 -u ":$ID" -T up.md "$URL/notes/up.md"; curl -sSf -H "Authorization: Bearer $ID" -o down.md "$URL/notes/soil.md"`,
  cadaver: `echo "machine 127.0.0.1 login me password $ID" > .netrc
    printf 'cd notes\\nput up.md\\nget soil.md down.md\\n' | cadaver "$URL/"`,
  rclone: `export RCLONE_WEBDAV_URL="$URL" RCLONE_WEBDAV_BEARER_TOKEN="$ID"
    rclone copy up.md :webdav:notes; rclone copyto :webdav:notes/soil.md down.md`,
})) {
  t.test(`${client} reads and writes`, { skip: lacks(client) }, async (t) => {
    const site = await served(t, { 'notes/soil.md': 'loam' }, unmounted);
    writeFileSync(site.box.path('up.md'), 'clay');
    await site.box.sh(lines, {
      env: { URL: site.url.slice(0, -1), ID: await site.mint('--read / --write / --short') },
    });
    t.equal(await site.box.sh('cat down.md bead/notes/up.md'), 'loamclay');
  });
}

t.test('a PUT is atomic, and so is its condition', async (t) => {
  const site = await served(t, { 'notes/a.md': 'old' }, unmounted);
  const files = () => readdirSync(`${site.bead}/notes`);
  const { etag } = (await site.call('GET', '/notes/a.md')).headers;
  const half = (letter) => {
    const put = site.start('PUT', '/notes/a.md', { headers: { 'if-match': etag } });
    put.write(letter.repeat(100_000));
    return put;
  };
  const [one, two, cut] = ['1', '2', '3'].map(half);
  await eventually(() => files().length === 4);
  t.equal((await site.call('GET', '/notes/a.md')).body, 'old');
  t.same(await site.list('/notes'), ['/notes/', '/notes/a.md']);

  cut.destroy().reply.catch(() => {});
  const replies = await Promise.all([one.end().reply, two.end().reply]);
  t.same(replies.map(({ status }) => status).sort(), [204, 412]);
  const winner = replies.findIndex(({ status }) => status === 204);
  t.equal(readFileSync(`${site.bead}/notes/a.md`, 'utf8'), String(winner + 1).repeat(100_000));
  t.equal(
    await site.status('GET', '/notes/a.md', { headers: { 'if-none-match': replies[winner].headers.etag } }),
    304,
  );
  await eventually(() => files().length === 1);
});

t.test('large files, ranges and odd names come back byte for byte', async (t) => {
  const site = await served(t, {}, unmounted);
  const body = randomBytes(3_000_000).toString('base64');
  t.equal(await site.status('PUT', '/big', { body }), 201);
  t.ok((await site.call('GET', '/big')).body === body);
  t.equal(
    (await site.call('GET', '/big', { headers: { range: 'bytes=65530-65545' } })).body,
    body.slice(65530, 65546),
  );
  t.match(await site.call('HEAD', '/big'), { headers: { 'content-length': '4000000' }, body: '' });
  for (const name of ['a b#?;+&amp;%41<i>', 'é☃ ', 'back\\slash', 'empty']) {
    const path = `/${encodeURIComponent(name)}`;
    t.equal(await site.status('PUT', path, { body: name.replace('empty', '') }), 201);
    t.equal((await site.call('GET', path)).body, readFileSync(`${site.bead}/${name}`, 'utf8'));
    t.ok((await site.list('/')).includes(`/${name}`));
  }
  await site.status('MKCOL', '/plain');
  await site.status('PUT', `/plain/${encodeURIComponent('<i>')}`, { body: '' });
  const page = (await site.call('GET', '/plain/', { headers: { accept: 'text/html' } })).body;
  t.match(page, '&#60;i&#62;');
  t.notMatch(page, '<i>');
});

t.test('the union rules hold over HTTP, and the mount sees each write', { skip: cannotMount }, async (t) => {
  const before =
    'mkdir -p other/d; echo a > other/top.md; echo x > other/d/x; echo "mount -b ~/other /" >> table.ns';
  const site = await served(t, { 'd/y': 'y' }, { before });
  await site.box.sh('cat ctx/top.md');
  t.equal(await site.status('PUT', '/top.md', { body: 'longer' }), 204);
  await eventually(async () => (await site.box.sh('cat ctx/top.md')) === 'longer');
  t.equal(await site.status('MOVE', '/d', { headers: { destination: '/e' } }), 201);
  t.same(readTree(site.box.path('other')), { 'top.md': 'longer', 'e/x': 'x\n' });
  t.match(readTree(site.bead), { 'e/y': 'y' });

  const files = readTree(site.box.path('other'));
  for (const method of ['MOVE', 'COPY'])
    for (const [from, destination] of [
      ['/e', '/e'],
      ['/e', '/e/inside'],
      ['/e/x', '/.beadfs/beads/other/e'],
      ['/top.md', '/.beadfs/beads/other/top.md'],
    ])
      t.equal(
        await site.status(method, from, { headers: { destination } }),
        403,
        `${method} ${from} onto itself`,
      );
  t.same(readTree(site.box.path('other')), files);
  t.equal(
    await site.status('COPY', '/e', { headers: { destination: '/.beadfs/beads/bead/e/copy' } }),
    201,
    'a copy into itself ends',
  );
});

t.test('requests are checked for Host, Origin, size and rate', async (t) => {
  const site = await served(
    t,
    { 'page.html': '<script></script>' },
    { flags: '--no-mount --rate 20 --allow-host notes.example' },
  );
  const get = (headers) => site.status('GET', '/page.html', { headers });
  t.equal(await get({ host: 'rebound.example' }), 403);
  t.equal(await get({ host: 'Notes.Example:443', origin: 'https://notes.example' }), 200);
  t.equal(await get({ origin: 'https://elsewhere.example' }), 403);
  t.equal(await get({ origin: 'null' }), 403);
  for (const [method, path] of [
    ['GET', '/page.html'],
    ['OPTIONS', '/'],
    ['GET', '/.well-known/agent-card.json'],
  ])
    t.match(await site.call(method, path, { token: '' }), {
      status: 401,
      headers: { 'www-authenticate': /^Basic.*Bearer/ },
    });
  t.match((await site.call('GET', '/page.html')).headers, {
    'content-security-policy': /^sandbox;/,
    'content-type': /^text\/html/,
    'x-content-type-options': 'nosniff',
  });

  const declared = site.start('PROPFIND', '/', { headers: { depth: 0, 'content-length': 2 ** 21 } });
  declared.flushHeaders();
  t.match(await declared.reply, { status: 413, body: /1 MiB/ });
  for (const [method, path] of [
    ['PROPFIND', '/'],
    ['POST', '/request/'],
    ['PUT', '/request/q'],
  ]) {
    const chunked = site.start(method, path, { headers: { depth: 0, 'transfer-encoding': 'chunked' } });
    chunked.write(' '.repeat(2 ** 20 + 1));
    t.match(await chunked.reply, { status: 413, body: /1 MiB/ }, `${method} ${path}`);
  }
  t.match(await site.call('PROPFIND', '/'), { status: 403, body: /Depth: 1/ });
  t.equal(await site.status('PUT', '/z', { headers: { 'content-encoding': 'gzip' } }), 415);

  const flood = Array.from({ length: 400 }, () => get().catch(() => undefined));
  await t.resolves(Promise.any(flood.map(async (status) => (await status) === 429 || Promise.reject())));
});

t.test('TLS, stopping, and mistakes in the command', { skip: lacks('openssl', 'curl') }, async (t) => {
  const site = await served(t, { 'a.md': 'A' }, unmounted);
  const { box } = site;
  const { port } = new URL(site.url);
  t.match(JSON.parse(await box.sh('beadfs status --json')), { mounted: false, serving: { url: site.url } });
  t.same(box.mounts(), []);
  t.match(await box.beadfs('serve', '--port', '1'), { code: 1, stderr: /is served at.*--stop/ });
  t.match(await box.beadfs('serve', 'two', '--no-mount', '--port', port), { code: 1, stderr: /is in use/ });
  t.match(await box.beadfs('status', 'two'), { code: 1 });
  t.match(await box.beadfs('mount', '-a', site.url, 'ctx'), { code: 1, stderr: /own server/ });
  t.match(await box.beadfs('serve', '--cert', 'x'), { code: 2, stderr: /go together/ });

  await box.sh('beadfs serve --stop');
  await t.rejects(site.call('GET', '/'), { code: 'ECONNREFUSED' });
  await box.sh(
    'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1',
  );
  t.match(await box.trySh('beadfs serve --no-mount --cert key.pem --key key.pem'), {
    code: 1,
    stderr: /matching pair/,
  });
  await site.serve('--no-mount --cert cert.pem --key key.pem');
  t.equal(
    await box.sh(`curl -sSf --cacert cert.pem -u ":$TOKEN" ${site.url}a.md`, { env: { TOKEN: site.owner } }),
    'A',
  );
});

t.test(
  '100 clients at once get no error, and the mount goes on answering',
  { skip: cannotMount },
  async (t) => {
    const site = await served(t, { 'load/': '' });
    const client = async (_, index) => [
      await site.status('PUT', `/load/${index}`, { body: `note ${index}` }),
      (await site.call('GET', `/load/${index}`)).body === `note ${index}`,
      JSON.parse((await site.call('POST', '/request/', { body: `{"op":"echo","text":"${index}"}` })).body)
        .text === `${index}`,
    ];
    const clients = Promise.all(Array.from({ length: 100 }, client));
    t.equal(await site.box.sh('echo ping > ctx/request/p; cat ctx/response/p'), 'pong\n');
    t.same(await clients, Array(100).fill([201, true, true]));
  },
);

t.test('a malformed or abandoned request harms no other', async (t) => {
  const site = await served(t, { big: 'x'.repeat(30_000_000), 'a.md': 'A' }, unmounted);
  const propfind = (body) => ['PROPFIND', '/a.md', { body }];
  for (const [method, path, options] of [
    propfind('<propfind xmlns="DAV:"><prop>'),
    propfind(`${'<a>'.repeat(100_000)}${'</a>'.repeat(100_000)}`),
    propfind('<other xmlns="DAV:"/>'),
    ['PROPFIND', '/a.md', { body: '<a/>', headers: { 'content-type': 'nonsense' } }],
    ['PROPPATCH', '/a.md', { body: '<propertyupdate xmlns="DAV:"/>' }],
    ['GET', '/a.md', { headers: { if: `(${'"a'.repeat(2000)}` } }],
    ['GET', '/a.md', { headers: { range: 'bytes=9-' } }],
    ['GET', '/a.md', { headers: { host: '127.0.0.1:99999' } }],
    ['GET', '/%ff'],
    ['GET', '/missing?x=%'],
    ['MOVE', '/a.md'],
    ['PUT', '/a.md/below'],
    ['POST', '/auth/create-token', { body: '[' }],
  ]) {
    const { status, body } = await site.call(method, path, options);
    t.ok(status >= 400 && status < 500, `${method} ${path}: ${status} ${body.slice(0, 70)}`);
  }

  const pid = await site.box.daemonPid();
  const holdsBig = async () => (await site.box.trySh(`ls -l /proc/${pid}/fd`)).stdout.includes('/big');
  const download = site.start('GET', '/big').end();
  download.reply.catch(() => {});
  (await once(download, 'response'))[0].destroy();
  await eventually(async () => !(await holdsBig()));
  t.equal((await site.call('GET', '/a.md')).body, 'A');
});
