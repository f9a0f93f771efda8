// What proxies, gateways and login pages do to WebDAV.
import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { readFile } from '../../dist/store/files.js';
import { fails, FOLDER, memberFor, namesIn, proxyFor, put, remoteFor, rewrite } from './support.js';
import { serverFor, storeFor, synced, textOf } from './support.js';

const server = await serverFor(t, 'nephele');
const credentials = async () => ({ secret: 'the-token' });
const LOGIN_PAGE = [200, { 'content-type': 'text/html' }, '<html>Sign in</html>'];

function multistatus(...hrefs) {
  const response = (href) =>
    `<d:response><d:href>${href}</d:href><d:propstat><d:prop><d:getetag/></d:prop>` +
    '<d:status>HTTP/1.1 404 Not Found</d:status></d:propstat><d:propstat><d:prop><d:resourcetype>' +
    `${href.endsWith('/') ? '<d:collection/>' : ''}</d:resourcetype><d:getcontentlength>0</d:getcontentlength>` +
    '</d:prop><d:status>HTTP/1.1 200 OK</d:status></d:propstat></d:response>';
  return `<?xml version="1.0"?><d:multistatus xmlns:d="DAV:">${hrefs.map(response).join('\n')}</d:multistatus>`;
}

/** A store on `/dav/` whose every listing is `body`. */
async function listedAs(t, body) {
  const proxy = await proxyFor(t, server.url);
  proxy.rule = (call) => call.answer(207, { 'content-type': 'application/xml' }, body);
  return storeFor(t, proxy.url);
}

await t.test('hrefs', async (t) => {
  const RIGHT = {
    'as full URLs of another host': [
      'http://inner:8080/dav/',
      'http://inner:8080/dav/a',
      'http://inner:8080/dav/dav/',
    ],
    "without the proxy's prefix": ['/', '/a', '/dav/'],
    'with another prefix': ['/users/ana/', '/users/ana/a', '/users/ana/dav/'],
    'with the folder itself last': ['/dav/a', '/dav/dav/', '/dav/'],
    'without the folder itself': ['/dav/a', '/dav/dav/'],
    relative: ['./', 'a', 'dav/'],
    'among some that escape': [
      '/dav/',
      '/dav/a',
      '/dav/dav/',
      '/dav/../x',
      '/dav/%2e%2e',
      '/dav/b%2Fc',
      '/etc/y',
      '/',
    ],
    'in CDATA, entities and indentation': ['\n /dav/\n ', '<![CDATA[/dav/a]]>', '/dav/&#100;a&#x76;/'],
  };
  for (const [name, hrefs] of Object.entries(RIGHT)) {
    const body = multistatus(...hrefs).replace(/(\n <\/d:href>.*?<d:resourcetype>)/, '$1<d:collection/>');
    const store = await listedAs(t, body);
    t.same(await namesIn(store, ''), ['a', 'dav'], name);
    t.equal((await store.stat('dav')).mode & 0o40000, 0o40000);
  }
  const WRONG = {
    'that all escape': multistatus('/dav/', '/dav/../x', '/other/y'),
    'that are missing': multistatus(),
    'in a listing that is cut short': multistatus('/dav/', '/dav/a').slice(0, -20),
    'in a listing that the server gave up': `${multistatus('/dav/', '/dav/a')}Internal Server Error`,
    'in something else': '{"files":[]}',
  };
  for (const [name, body] of Object.entries(WRONG))
    await t.rejects(
      (await listedAs(t, body)).list(''),
      { code: 'EIO', message: /listing.*Check the server/ },
      name,
    );
});

await t.test('a listing past the limit is refused by name', async (t) => {
  const entries = Array.from(
    { length: 200_001 },
    (_, index) => `<response><href>/dav/${index}</href></response>`,
  );
  const body = `<multistatus xmlns="DAV:"><response><href>/dav/</href></response>${entries.join('')}</multistatus>`;
  await t.rejects((await listedAs(t, body)).list(''), { code: 'EOVERFLOW', message: /200,000/ });
});

for (const status of [301, 307]) {
  await t.test(`a ${status} within the origin is followed with method, body and destination`, async (t) => {
    const { proxy, onServer } = await remoteFor(t, server, { a: 'old' });
    proxy.rule = (call) => {
      const { url } = call.request;
      if (url.startsWith('/old/')) call.answer(status, { location: url.replace('/old/', '/dav/') });
      else call.forward();
    };
    const store = await storeFor(t, proxy.url.replace('/dav/', '/old/'));
    await store.check();
    await rewrite(store, 'a', `${await textOf(store, 'a')} and new`);
    await put(store, 'large', 'x'.repeat(2 ** 21));
    await synced(store);
    await store.rename('a', 'b');
    await synced(store);
    t.same(onServer(), { b: 'old and new', large: 'x'.repeat(2 ** 21) });
  });
}

await t.test('another origin gets no login, and nothing but a GET', async (t) => {
  const { store, proxy } = await remoteFor(t, server, { a: 'text', 'd/': '' }, { credentials });
  const other = await proxyFor(t, server.url);
  await store.list('');
  t.equal(proxy.calls[0].headers.authorization, 'Bearer the-token');
  proxy.rule = (call) => call.answer(307, { location: other.origin + call.request.url });
  t.equal(await textOf(store, 'a'), 'text');
  await t.rejects(store.list('d'), { code: 'EACCES', message: new RegExp(`redirects to ${other.origin}`) });
  await put(store, 'b', 'private');
  t.equal((await store.sync()).length, 1);
  t.same(
    other.calls.map(({ method, headers }) => [method, headers.authorization]),
    [['GET', undefined]],
  );
});

await t.test('a login is not sent over plain http to another machine', async (t) => {
  const store = await storeFor(t, 'http://dav.invalid/', { credentials });
  await t.rejects(store.check(), { code: 'EACCES', message: /--allow-http/ });
});

await t.test('a login page is never taken for content, a listing or an upload', async (t) => {
  const rules = {
    'at once': (call) => call.answer(...LOGIN_PAGE),
    'after a redirect': (call) =>
      call.path === '/login' ? call.answer(...LOGIN_PAGE) : call.answer(302, { location: '/login' }),
    'after a 303': (call) =>
      call.path === '/login' ? call.answer(...LOGIN_PAGE) : call.answer(303, { location: '/login' }),
    'for all but listings': (call) =>
      call.method === 'PROPFIND' ? call.forward() : call.answer(...LOGIN_PAGE),
  };
  for (const [name, rule] of Object.entries(rules)) {
    const { store, proxy, onServer } = await remoteFor(t, server, { 'a.md': 'text', 'page.html': '<p>real' });
    t.equal(await textOf(store, 'page.html'), '<p>real');
    proxy.rule = rule;
    await t.rejects(textOf(store, 'a.md'), { code: 'EACCES', message: /beadfs login/ }, name);
    await put(store, 'b', 'new');
    t.match(await store.sync(), [/b: .*beadfs login/]);
    proxy.rule = undefined;
    await store.loginChanged();
    await synced(store);
    t.match(onServer(), { 'a.md': 'text', b: 'new' });
  }
});

await t.test('when MOVE gets 502, files are copied and a folder says why it cannot be', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server, { a: 'old', 'd/f': 'inside' });
  proxy.rule = (call) => (call.method === 'MOVE' ? call.answer(502) : call.forward());
  await store.rename('a', 'a.bak');
  await put(store, 'a', 'new');
  await synced(store);
  await store.rename('d', 'e');
  t.match(await store.sync(), [/e: .*MOVE \(502\)/]);
  t.same(onServer(), { 'a.bak': 'old', a: 'new', 'd/f': 'inside' });
  t.equal(await textOf(store, 'e/f'), 'inside');
  t.same(await store.backlog.discard(''), ['e']);
  t.same(await namesIn(store, ''), ['a', 'a.bak', 'd']);
});

await t.test('a failure inside a 207 is a failure', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server, { a: 'text' });
  const body =
    '<multistatus xmlns="DAV:"><response><href>/a</href><status>HTTP/1.1 403 No</status></response></multistatus>';
  proxy.rule = (call) =>
    call.method === 'DELETE' && call.path.endsWith('/a') ? call.answer(207, {}, body) : call.forward();
  await store.remove('a');
  t.match(await store.sync(), [/a: .*403/]);
  t.same(onServer(), { a: 'text' });
});

await t.test('bodies that are compressed, or have no length, are read whole', async (t) => {
  const files = { small: Buffer.from('text'), large: randomBytes(2.5 * 2 ** 20) };
  const { store, proxy } = await remoteFor(t, server, files);
  const edit = (reply) => {
    delete reply.headers['content-length'];
    reply.headers['content-encoding'] = 'gzip';
    const isListing = reply.status === 207;
    reply.body = gzipSync(isListing ? String(reply.body).replaceAll('getcontentlength', 'x') : reply.body);
  };
  proxy.rule = (call) => call.forward({ edit });
  for (const [path, content] of Object.entries(files))
    t.ok(content.equals(await readFile(store, path)), path);
});

await t.test('the check of a source names what is wrong', async (t) => {
  const { proxy } = await remoteFor(t, server, { file: '' });
  const check = async (url) => (await memberFor(t, url).open()).check();
  await t.rejects(check(`${proxy.url}missing/`), { message: /no folder .*missing.*404/ });
  await t.rejects(check(`${proxy.url}file/`), { message: /is a file/ });
  for (const [status, message] of [
    [401, /needs a login.*beadfs login/],
    [403, /403.*beadfs login/],
    [405, /no WebDAV/],
  ]) {
    proxy.rule = (call) => call.answer(status);
    await t.rejects(check(proxy.url), { message });
  }
  proxy.rule = (call) => call.answer(307, { location: call.request.url });
  await t.rejects(check(proxy.url), { message: /in a circle/ });
  proxy.close();
  await t.rejects(check(proxy.url), { code: 'EHOSTUNREACH', message: /ECONNREFUSED/ });
});

await t.test('a name that is not UTF-8 is refused', async (t) => {
  const { store } = await remoteFor(t, server);
  await fails(t, put(store, 'n\udcff'), 'EILSEQ');
  await fails(t, store.make('n\udcff', FOLDER), 'EILSEQ');
  t.equal(await store.stat('n\udcff'), undefined);
});
