// Packs the last commit in both documented ways, installs it and uses it. It needs the npm registry: npm run test:install
import { execFile } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import t from 'tap';
import { cannotMount, repository, sandbox } from '../support/daemon.js';
import { scratchFolder, writeTree } from '../support/files.js';

const LIMIT_BYTES = 150e6;

/** With the user's own npm settings, and a compiler that fails. */
async function shell(lines, cwd, variables) {
  const env = {
    ...process.env,
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    NODE_OPTIONS: '',
    CC: 'false',
    CXX: 'false',
    REPOSITORY: repository,
    ...variables,
  };
  return (await promisify(execFile)('bash', ['-ec', lines], { cwd, env })).stdout;
}

async function checkInstall(t, prefix) {
  const box = sandbox(t);
  box.env.PATH = box.env.PATH.replace(box.path('.bin'), join(prefix, 'bin'));
  const bytes = parseInt(await shell('du -sbL lib/node_modules/beadfs', prefix));
  t.ok(bytes < LIMIT_BYTES, `it takes ${Math.round(bytes / 1e6)} MB`);
  const output = await box.sh(
    `cp -r "$PREFIX/lib/node_modules/beadfs/examples/soil" .; beadfs new mine
    bead-mount -c mine ctx; bead-mount -a soil ctx
    echo ping > ctx/request/p; cat ctx/response/p; beadfs ask 'How hot must compost get?'; beadfs doctor; beadfs down`,
    { env: { PREFIX: prefix } },
  );
  t.match(output, /^pong$.*above 55 °C/ms, 'and does the main job');
}

t.test('a global install', { skip: cannotMount }, async (t) => {
  const folder = scratchFolder(t);
  const PREFIX = join(folder, 'prefix');
  await shell('git clone -q "$REPOSITORY" clone', folder);
  symlinkSync(join(repository, 'node_modules'), join(folder, 'clone/node_modules'));
  const pack = (what, cwd) => shell(`npm pack ${what} >&2; tar tzf beadfs-*.tgz | sort`, cwd);
  const [fromClone, fromUrl] = await Promise.all([
    pack('', join(folder, 'clone')),
    pack('"git+file://$REPOSITORY"', folder),
  ]);
  t.equal(fromUrl, fromClone, 'a clone and a git URL give the same package');

  await shell('rm -r clone; npm install --global --prefix "$PREFIX" ./beadfs-*.tgz', folder, { PREFIX });
  await checkInstall(t, PREFIX);

  const user = writeTree(join(PREFIX, 'lib/user'), {
    'use.mts': `import { openNamespace, readFile } from 'beadfs';
      const namespace = await openNamespace();
      const status: 'done' | 'error' | 'deferred' = (await namespace.ask('ping', { rung: 0 })).status;
      const bytes: Buffer = await readFile(namespace.store, 'agent.md');
      // @ts-expect-error There is no such rung.
      await namespace.ask('ping', { rung: 9 });`,
  });
  const typeCheck =
    '"$REPOSITORY/node_modules/.bin/tsc" --noEmit --strict --module nodenext --typeRoots "$REPOSITORY/node_modules/@types" --types node use.mts';
  t.equal(await shell(`${typeCheck} || true`, user), '', 'the library has its types');
});
