// A member on Apache mod_dav, 20 ms away, beside rclone with its fastest settings.
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cannotMount, lacks } from '../../test/support/daemon.js';
import { eventually, writeTree } from '../../test/support/files.js';
import { startServer, whyUnavailable } from '../../test/support/webdav-servers.js';
import { expectSame, fasterThan, interleave, percentile, time, timeShell, under } from './measure.js';
import { onBeadfs } from './mounts.js';
import { writeNotes } from './notes.js';
import { startRelay } from './remote-relay.js';

const ROUND_TRIP_MS = 20;
const LARGE_MEBIBYTES = 256;
const TUNED_RCLONE =
  '--vfs-cache-mode full --vfs-write-back 100ms --transfers 16 --attr-timeout 60s --vfs-fast-fingerprint ' +
  '--webdav-pacer-min-sleep 0.01ms';
/** How many times faster than rclone. */
const TARGETS = {
  'remote-walk': 8,
  'remote-first-read': 10,
  'remote-warm-read': 5,
  'remote-copy-in': 2,
  'remote-large-read': 1,
  'remote-large-write': 1,
};
const LISTING = 'remote-listing-p99';
const workloads = [...Object.keys(TARGETS), LISTING];

/** Each mounts `url` with an empty cache. */
const CONTESTANTS = {
  async rclone(box, url, use) {
    const directory = box.folder('rclone');
    const flags = `--webdav-url ${url} --cache-dir ~/rclone-cache ${TUNED_RCLONE}`.replace('~', box.root);
    const mount = box.start('rclone', ['mount', ':webdav:', directory, ...flags.split(' ')]);
    await eventually(() => box.mounts().includes(directory));
    const result = await use(directory);
    mount.kill();
    await mount.done;
    rmSync(box.path('rclone-cache'), { recursive: true, force: true });
    return result;
  },
  async beadfs(box, url, use) {
    const result = await onBeadfs(box, [url], use);
    for (const kind of ['state', 'cache'])
      rmSync(join(box.home, kind, 'members'), { recursive: true, force: true });
    return result;
  },
};

function bytesBelow(folder) {
  const entries = readdirSync(folder, { recursive: true }).filter((path) => !/(^|\/)\./.test(path));
  const sizes = entries.map((path) => statSync(join(folder, path), { throwIfNoEntry: false }));
  return sizes.reduce((sum, stats) => sum + (stats?.isFile() ? stats.size : 0), 0);
}

/** Milliseconds from the start of a copy until the server's own folder holds all of it. */
async function timeUpload(box, source, cwd, served) {
  const bytes = bytesBelow(box.path(source));
  const target = join(served, source);
  const took = await time(async () => {
    await box.sh(`cp -r ~/${source} .`, { cwd });
    const hasArrived = () => bytesBelow(target) === bytes;
    while (
      !(await Promise.resolve()
        .then(hasArrived)
        .catch(() => false))
    )
      await sleep(20);
  });
  await box.sh(`diff -r -x '.*' ~/${source} '${target}'`);
  await box.sh(`rm -r ${source}`, { cwd });
  await eventually(() => !readdirSync(served).includes(source), { timeout: 120_000 });
  return took;
}

function workloadsOn(box, served) {
  const check = async (line, cwd) =>
    expectSame(line, await box.sh(line, { cwd }), await box.sh(line, { cwd: served }));
  const read = 'find notes -type f | xargs cat';
  return [
    {
      names: ['remote-walk'],
      async run(cwd) {
        const took = await timeShell(box, 'find tree -type f -printf %s', { cwd });
        await check("find tree -type f -printf '%p %s\\n' | sort | cksum", cwd);
        return [took];
      },
    },
    {
      names: ['remote-first-read', 'remote-warm-read'],
      async run(cwd) {
        const took = [await timeShell(box, read, { cwd }), await timeShell(box, read, { cwd })];
        await check('find notes -type f | sort | xargs cat | cksum', cwd);
        return took;
      },
    },
    { names: ['remote-copy-in'], run: async (cwd) => [await timeUpload(box, 'new-notes', cwd, served)] },
    {
      names: ['remote-large-read'],
      async run(cwd) {
        const took = await timeShell(box, 'dd if=large of=/dev/null bs=1M', { cwd });
        await check('cksum < large', cwd);
        return [took];
      },
    },
    { names: ['remote-large-write'], run: async (cwd) => [await timeUpload(box, 'new-large', cwd, served)] },
  ];
}

/** The 99th percentile of reading a local note, while a listing of 10,000 entries comes in. */
async function readDuringListing(box, url) {
  const local = box.folder('local', { 'note.md': 'text\n' });
  return CONTESTANTS.beadfs(box, local, async (cwd) => {
    await box.sh(`beadfs mount ${url} ctx/remote`);
    const listing = box.start('bash', ['-c', 'ls -f remote/crowded | wc -l'], { cwd });
    const times = [];
    while (listing.exitCode === null) {
      times.push(await time(() => readFileSync(join(cwd, 'note.md'))));
      await sleep(1);
    }
    expectSame('the listing', (await listing.done).stdout, '10002\n');
    return percentile(times, 0.99);
  });
}

async function* run({ box, runs, wanted }) {
  const server = await startServer('apache');
  const relay = await startRelay(server.url, ROUND_TRIP_MS);
  try {
    writeNotes([join(server.dir, 'tree')], { files: 5000, folders: 200 });
    writeNotes([join(server.dir, 'notes')], { files: 500, folders: 20 });
    writeNotes([box.path('new-notes')], { files: 300, folders: 12 });
    writeTree(
      join(server.dir, 'crowded'),
      Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`note-${n}`, ''])),
    );
    await box.sh(
      `mkdir new-large; head -c ${LARGE_MEBIBYTES}M /dev/urandom | tee new-large/a > '${server.dir}/large'`,
    );
    await box.sh('sync -f ~');
    for (const { names, run } of workloadsOn(box, server.dir)) {
      if (!names.some((name) => wanted.has(name))) continue;
      const samples = await interleave(Object.keys(CONTESTANTS), runs, async (contestant) => {
        const figures = await CONTESTANTS[contestant](box, relay.url, run);
        return Object.fromEntries(names.map((name, index) => [name, figures[index]]));
      });
      for (const name of names) yield fasterThan('rclone', TARGETS[name], name, samples[name]);
    }
    if (!wanted.has(LISTING)) return;
    const figures = [];
    while (figures.length < runs) figures.push(await readDuringListing(box, relay.url));
    yield under(20, LISTING, figures);
  } finally {
    relay.close();
    await server.close();
  }
}

const skip = cannotMount || lacks('rclone') || whyUnavailable('apache');
export const suite = { name: 'remote', workloads, skip, run };
