// https, authorities, proxies and passwords. A daemon reads these settings once, so each case has its own.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { pipeline } from 'node:stream';
import t from 'tap';
import { cannotMount, lacks, sandbox } from '../support/daemon.js';
import { readTree } from '../support/files.js';
import { whyUnavailable } from '../support/webdav-servers.js';
import { newShare, proxyFor, serverFor } from './support.js';

const skip = cannotMount || lacks('openssl') || whyUnavailable('apache');
const LOGIN = { user: 'ana', password: ' pä:ss ' };

/** A forward proxy that takes every host name for the test's own listener on that port. */
async function startForwardProxy(t, ports) {
  const seen = [];
  const allowed = (port) => ports.includes(Number(port));
  const listener = http.createServer((request, response) => {
    const { port, pathname, host } = new URL(request.url);
    if (!allowed(port)) return response.writeHead(403).end();
    seen.push(host);
    const { method, headers } = request;
    const onReply = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    pipeline(
      request,
      http.request({ host: '127.0.0.1', port, path: pathname, method, headers }, onReply),
      () => {},
    );
  });
  listener.on('connect', ({ url }, socket) => {
    const port = url.split(':')[1];
    if (!allowed(port)) return socket.destroy();
    seen.push(url);
    // As when the server behind it is gone.
    if (url.startsWith('silent.')) return t.teardown(() => socket.destroy());
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, net.connect(port, '127.0.0.1'), socket, () => {});
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => listener.close().closeAllConnections());
  return { url: `http://127.0.0.1:${listener.address().port}`, seen };
}

await t.test('Apache with a password, behind a proxy that ends TLS', { skip }, async (t) => {
  const server = await serverFor(t, 'apache', LOGIN);
  const keys = sandbox(t);
  await keys.sh(`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -days 2 \
    -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:dav.invalid`);
  const cert = keys.path('cert');
  const tls = { key: readFileSync(keys.path('key')), cert: readFileSync(cert) };
  const front = await proxyFor(t, server.url, { tls });
  const forward = await startForwardProxy(t, [server.port, Number(new URL(front.url).port)]);
  const byName = (url) => url.replace('127.0.0.1', 'dav.invalid');

  /** Logs in, mounts a new share of `base`, renames a file there, and reads a large one with a pause. */
  async function tryWith(t, base, env, flags = '') {
    const { name, dir } = await newShare(server, { a: 'text', large: randomBytes(6 * 2 ** 20) });
    const box = sandbox(t, env);
    const lines = `beadfs login --user ana ${flags} ${base} && beadfs mount -c ${base}${name} ctx && mv ctx/a ctx/b && beadfs sync &&
      cat ctx/large | { sleep 0.3; cmp - ${dir}/large; } && rm ${dir}/large`;
    return { ...(await box.trySh(lines, { input: `${LOGIN.password}\n` })), files: readTree(dir) };
  }
  const works = { code: 0, files: { a: undefined, b: 'text' } };
  t.jobs = 2;

  t.test('an unknown authority is refused', async (t) => {
    t.match(await tryWith(t, front.url, {}), { code: 1, stderr: /certificate.*NODE_EXTRA_CA_CERTS/ });
  });
  t.test("the system's bundle is trusted, and loopback is not proxied", async (t) => {
    t.match(await tryWith(t, front.url, { SSL_CERT_FILE: cert, https_proxy: forward.url }), works);
    t.notOk(forward.seen.some((host) => host.startsWith('127.')));
  });
  t.test('an extra authority, through HTTPS_PROXY', async (t) => {
    t.match(
      await tryWith(t, byName(front.url), { NODE_EXTRA_CA_CERTS: cert, HTTPS_PROXY: forward.url }),
      works,
    );
    t.ok(forward.seen.includes(new URL(byName(front.url)).host));
  });
  t.test('a tunnel that never opens is an outage', async (t) => {
    const silent = front.url.replace('127.0.0.1', 'silent.invalid');
    t.match(await tryWith(t, silent, { HTTPS_PROXY: forward.url }), { code: 1, stderr: /does not answer/ });
  });
  t.test('plain http, once allowed, through http_proxy', async (t) => {
    t.match(await tryWith(t, byName(server.url), { http_proxy: forward.url }, '--allow-http'), works);
    t.ok(forward.seen.includes(new URL(byName(server.url)).host));
  });
});
