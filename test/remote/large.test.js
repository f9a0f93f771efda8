// A file that is larger than the daemon's memory, and than its cache, goes up and comes back.
// BEADFS_LARGE_MIB=2048 makes the long run.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { whyUnavailable } from '../support/webdav-servers.js';
import { serverFor } from './support.js';

const mebibytes = Number(process.env.BEADFS_LARGE_MIB ?? 300);

t.test(`${mebibytes} MiB`, { skip: cannotMount || whyUnavailable('apache'), timeout: 900_000 }, async (t) => {
  const { url, dir } = await serverFor(t, 'apache');
  const box = sandbox(t, { BEADFS_CACHE_SIZE: `${mebibytes / 4}M` });
  const long = { timeout: 900_000 };
  const peakMegabytes = async () => {
    const status = readFileSync(`/proc/${await box.daemonPid()}/status`, 'utf8');
    return Math.round((/VmHWM:\s*(\d+)/.exec(status)[1] * 1024) / 1e6);
  };
  await box.sh(`head -c ${mebibytes}M /dev/urandom > large; beadfs mount -c ${url} ctx`, long);
  await box.sh(`cp large ctx/; beadfs sync; cmp large ${dir}/large`, long);
  const up = await peakMegabytes();
  t.ok(up < 250, `up, in ${up} MB`);
  // A new mount, so that the kernel has none of its pages.
  await box.sh('beadfs down; beadfs up; cmp large ctx/large', long);
  const down = await peakMegabytes();
  t.ok(down < 250, `and back, in ${down} MB`);
  t.ok(
    Number(await box.sh('du -sm "$BEADFS_HOME" | cut -f1')) < mebibytes / 4 + 10,
    'the cache kept to its limit',
  );
});
