// A RemoteStore in this process, on a real server.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { RemoteStore } from '../../dist/remote/remote-store.js';
import { isFolder } from '../../dist/store/attributes.js';
import { readFile, withHandle } from '../../dist/store/files.js';
import { O_APPEND, O_WRONLY } from '../conformance/store-cases/helpers.js';
import { sandbox } from '../support/daemon.js';
import { startProxy } from '../support/fault-proxy.js';
import { readTree, temporaryFolder, writeTree } from '../support/files.js';
import { startServer } from '../support/webdav-servers.js';

export * from '../conformance/store-cases/helpers.js';

/** A server that lasts as long as `t`. */
export async function serverFor(t, kind, login) {
  const server = await startServer(kind, login);
  t.teardown(() => server.close());
  return server;
}

let shares = 0;

/** A new folder on the server, holding `files`. Gives its `url`, its `name` and, if there is one, its `dir`. */
export async function newShare(server, files = {}) {
  const name = `share${++shares}`;
  const url = `${server.url}${name}/`;
  // rclone takes minutes to notice what is made behind its back.
  if (server.dir && server.kind !== 'rclone')
    return { url, name, dir: writeTree(join(server.dir, name), files) };
  await server.request('MKCOL', `${name}/`);
  for (const [path, body] of Object.entries(files)) await server.request('PUT', `${name}/${path}`, { body });
  return { url, name, dir: server.dir && join(server.dir, name) };
}

/** A member's state on this machine. `open()` can be called again, as after a restart; it closes the last store. */
export function memberFor(t, url, options) {
  const home = temporaryFolder();
  const member = {
    cacheDir: join(home, 'cache'),
    stateDir: join(home, 'state'),
    async open(more) {
      await member.close();
      const { cacheDir, stateDir } = member;
      return (member.store = await RemoteStore.open({ url, cacheDir, stateDir, ...options, ...more }));
    },
    async close() {
      await member.store?.close();
      member.store = undefined;
    },
  };
  mkdirSync(member.stateDir);
  t.teardown(async () => {
    await member.close();
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
  });
  return member;
}

export function storeFor(t, url, options) {
  return memberFor(t, url, options).open();
}

/** Every file and empty folder that a store shows, in the form of `readTree`. */
export async function treeOf(store, folder = '') {
  const names = await store.list(folder);
  const files = names.length === 0 && folder ? { [`${folder}/`]: '' } : {};
  for (const name of names) {
    const path = folder ? `${folder}/${name}` : name;
    if (isFolder(await store.stat(path))) Object.assign(files, await treeOf(store, path));
    else files[path] = (await readFile(store, path)).toString();
  }
  return files;
}

export function proxyFor(t, url, options) {
  return startProxy(url, options).then((proxy) => (t.teardown(() => proxy.close()), proxy));
}

/** A new share that holds `files`, a proxy before it, and a store on that. `onServer()` is what the share holds now. */
export async function remoteFor(t, server, files, options) {
  const { url, dir } = await newShare(server, files);
  const proxy = await proxyFor(t, url);
  const member = memberFor(t, proxy.url, options);
  return { store: await member.open(), member, proxy, dir, onServer: () => readTree(dir) };
}

export function append(store, path, text, options) {
  const opening = store.open(path, O_WRONLY | O_APPEND, options);
  return withHandle(opening, (handle) => handle.write(Buffer.from(text), 0));
}

/** The same files with the time taken out of the names of conflict copies. */
export function undated(files) {
  const entries = Object.entries(files);
  return Object.fromEntries(
    entries.map(([path, text]) => [path.replace(/\.conflict-\w+/, '.conflict'), text]),
  );
}

/** Fails unless the server takes everything. */
export async function synced(store) {
  const left = await store.sync();
  if (left.length > 0) throw new Error(`Not sent:\n${left.join('\n')}`);
}

/** The same on a real mount: the share is the create member of a sandbox's `~/ctx`. */
export async function mountedFor(t, server, files, env) {
  const { url, dir, name } = await newShare(server, files);
  const proxy = await proxyFor(t, url);
  const box = sandbox(t, env);
  await box.sh(`beadfs mount -c ${proxy.url} ctx`);
  const status = async () => JSON.parse(await box.sh('beadfs status --json'));
  return { box, proxy, dir, name, status, onServer: () => readTree(dir) };
}
