// Real WebDAV servers on loopback, each with its own configuration in a temporary folder.
//
//   const server = await startServer('nephele', { token: 'secret' });
//   t.teardown(() => server.close());
//
// `server.url` ends with a slash. `server.dir` is the folder that it serves, for all but SeaweedFS.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, openSync, closeSync } from 'node:fs';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const START_DEADLINE_MS = 90_000;
const APACHE_MODULES = '/usr/lib/apache2/modules';
const NGINX_DAV_EXT = '/usr/lib/nginx/modules/ngx_http_dav_ext_module.so';

/** Each kind's program, and the command lines that run it. */
const KINDS = {
  nephele: { program: process.execPath, commands: nephele },
  apache: { program: 'apache2', commands: apache },
  nginx: { program: 'nginx', needs: NGINX_DAV_EXT, commands: nginx },
  rclone: { program: 'rclone', commands: rclone },
  seaweedfs: { program: 'weed', commands: seaweedfs },
};

export const SERVER_KINDS = Object.keys(KINDS);

export function findProgram(name) {
  if (name.startsWith('/')) return name;
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin'];
  return folders.map((folder) => join(folder, name)).find((file) => existsSync(file));
}

/** For tap's `skip`: why this kind cannot run here, or false. */
export function whyUnavailable(kind) {
  const { program, needs } = KINDS[kind];
  if (!findProgram(program)) return `${program} is not installed`;
  return needs && !existsSync(needs) ? `${needs} is not installed` : false;
}

/**
 * Nephele takes `token`, or `user` and `password`; Apache takes `user` and `password`. The rest are open.
 * `stop()` and `start()` make an outage: the address and the files stay.
 */
export async function startServer(kind, login = {}) {
  const home = mkdtempSync(join(tmpdir(), `beadfs-${kind}-`));
  const dir = join(home, 'dav');
  mkdirSync(dir);
  const port = await freePort();
  const url = `http://127.0.0.1:${port}/dav/`;
  const authorization = authorizationOf(login);
  const program = findProgram(KINDS[kind].program);
  const commands = await KINDS[kind].commands({ program, home, dir, port, authorization, ...login });
  const logFile = join(home, 'output.log');
  let children = [];

  /** A plain request, as someone else who uses the server would make it. `path` is not encoded yet. */
  function request(method, path, { headers, body } = {}) {
    const address = url + path.split('/').map(encodeURIComponent).join('/');
    const all = { connection: 'close', ...(authorization && { authorization }), ...headers };
    return fetch(address, { method, body, headers: all, signal: AbortSignal.timeout(20_000) });
  }

  async function isReady() {
    // SeaweedFS starts empty, and answers before it can store anything.
    if (kind === 'seaweedfs') {
      await request('MKCOL', '');
      if (!(await request('PUT', 'probe', { body: 'probe' })).ok) return false;
      if ((await (await request('GET', 'probe')).text()) !== 'probe') return false;
      return (await request('DELETE', 'probe')).ok;
    }
    return (await request('PROPFIND', '', { headers: { depth: '0' } })).status === 207;
  }

  async function start() {
    const log = openSync(logFile, 'a');
    const options = { cwd: home, env: { PATH: process.env.PATH, HOME: home }, stdio: ['ignore', log, log] };
    // With a death signal, no server outlives a test that was killed.
    children = commands.map((line) =>
      spawn('setpriv', ['--pdeathsig', 'TERM', 'env', '-u', 'NODE_OPTIONS', ...line], options),
    );
    closeSync(log);
    for (const deadline = Date.now() + START_DEADLINE_MS; !(await isReady().catch(() => false));) {
      if (Date.now() > deadline || children.some(hasEnded)) {
        await stop();
        throw new Error(`${kind} did not start:\n${readFileSync(logFile, 'utf8').slice(-2000)}`);
      }
      await sleep(30);
    }
  }

  async function stop() {
    // Apache and nginx must end their workers; the others would linger over open connections.
    const signal = kind === 'apache' || kind === 'nginx' ? 'SIGTERM' : 'SIGKILL';
    const running = children.filter((child) => !hasEnded(child));
    await Promise.all(running.map((child) => (child.kill(signal), once(child, 'exit'))));
  }

  async function close() {
    await stop();
    // SeaweedFS puts sockets in /tmp whatever it is told, and logs where.
    const sockets = readFileSync(logFile, 'utf8').match(/\/tmp\/seaweedfs-[\w-]+\.sock/g) ?? [];
    for (const path of [home, ...sockets]) rmSync(path, { recursive: true, force: true });
  }

  await start();
  return { kind, url, port, dir: kind === 'seaweedfs' ? undefined : dir, request, start, stop, close };
}

function hasEnded(child) {
  return child.exitCode !== null || child.signalCode !== null;
}

function authorizationOf({ token, user, password }) {
  if (token) return `Bearer ${token}`;
  return user ? `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}` : '';
}

export async function freePort() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  await new Promise((resolve) => listener.close(resolve));
  return port;
}

function nephele({ program, dir, port, authorization }) {
  const script = fileURLToPath(new URL('webdav-nephele.js', import.meta.url));
  return [[program, script, dir, String(port), authorization]];
}

function apache({ program, home, dir, port, user, password }) {
  const modules = ['mpm_event', 'authz_core', 'dav', 'dav_fs'];
  let access = 'Require all granted';
  if (user) {
    modules.push('auth_basic', 'authn_core', 'authn_file', 'authz_user');
    writeFileSync(
      join(home, 'users'),
      `${user}:{SHA}${createHash('sha1').update(password).digest('base64')}\n`,
    );
    access = `AuthType Basic\nAuthName beads\nAuthUserFile ${home}/users\nRequire valid-user`;
  }
  const config = `
    ${modules.map((name) => `LoadModule ${name}_module ${APACHE_MODULES}/mod_${name}.so`).join('\n')}
    ServerRoot ${home}
    ServerName 127.0.0.1
    Listen 127.0.0.1:${port}
    PidFile ${home}/pid
    ErrorLog ${home}/output.log
    DocumentRoot ${home}
    DavLockDB ${home}/locks
    LimitRequestBody 0
    <Directory ${dir}>
      Dav On
      ${access}
    </Directory>`;
  writeFileSync(join(home, 'apache.conf'), config);
  // Apache will not serve as root. In a user namespace it owns whatever root's tests put in its folder.
  const asUser = process.getuid() === 0 ? ['unshare', '--map-user=1000', '--map-group=1000'] : [];
  return [[...asUser, program, '-f', join(home, 'apache.conf'), '-DFOREGROUND']];
}

function nginx({ program, home, port }) {
  const temporaries = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  const config = `
    load_module ${NGINX_DAV_EXT};
    daemon off;
    master_process off;
    pid ${home}/pid;
    events {}
    http {
      access_log off;
      ${temporaries.map((name) => `${name}_temp_path ${home}/${name};`).join('\n')}
      client_max_body_size 0;
      server {
        listen 127.0.0.1:${port};
        root ${home};
        location /dav {
          dav_methods PUT DELETE MKCOL COPY MOVE;
          dav_ext_methods PROPFIND OPTIONS;
        }
      }
    }`;
  writeFileSync(join(home, 'nginx.conf'), config);
  return [[program, '-e', 'stderr', '-p', home, '-c', join(home, 'nginx.conf')]];
}

function rclone({ program, dir, port }) {
  const flags = ['--addr', `127.0.0.1:${port}`, '--baseurl', '/dav'];
  return [[program, 'serve', 'webdav', dir, ...flags]];
}

async function seaweedfs({ program, home, dir, port }) {
  const ports = {};
  for (const part of ['master', 'volume', 'filer']) ports[part] = [await freePort(), await freePort()];
  const server = [
    ...[`-dir=${dir}`, '-ip=127.0.0.1', '-ip.bind=127.0.0.1', '-filer', `-filer.localSocket=${home}/socket`],
    ...['-master.telemetry=false', '-master.volumeSizeLimitMB=64', '-master.electionTimeout=500ms'],
    ...Object.entries(ports).flatMap(([part, [http, grpc]]) => [
      `-${part}.port=${http}`,
      `-${part}.port.grpc=${grpc}`,
    ]),
  ];
  const gateway = [`-filer=127.0.0.1:${ports.filer.join('.')}`, `-port=${port}`, `-cacheDir=${home}`];
  return [
    // Asked for more than one volume so soon after its start, it stalls every write for 15 s.
    ['env', 'WEED_MASTER_VOLUME_GROWTH_COPY_1=1', program, 'server', ...server],
    [program, 'webdav', '-ip.bind=127.0.0.1', ...gateway],
  ];
}
