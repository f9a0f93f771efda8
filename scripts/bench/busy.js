// How the daemon does at large jobs, and how the mount answers meanwhile.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { cannotMount } from '../../test/support/daemon.js';
import { writeTree } from '../../test/support/files.js';
import { startServer } from '../../test/support/webdav-servers.js';
import { atMostTimes, expectSame, interleave, percentile, timeShell, under } from './measure.js';
import { onBeadfs } from './mounts.js';
import { beadsWithNotes, makeBeads } from './notes.js';

/** The 99th percentile of listing a folder and reading a note, in milliseconds, until `job` ends. */
export async function responsiveness(folder, note, job) {
  let done = false;
  const finished = job.finally(() => (done = true));
  const figures = [];
  while (!done) {
    const start = performance.now();
    readdirSync(folder);
    readFileSync(`${folder}/${note}`);
    figures.push(performance.now() - start);
    await sleep(2);
  }
  await finished;
  return percentile(figures, 0.99);
}

async function* listingRemotely(box, runs) {
  const server = await startServer('apache');
  try {
    writeTree(
      server.dir,
      Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`wide/${n}.md`, 'x'])),
    );
    const members = beadsWithNotes(box, 'beside', 1, { files: 50, folders: 1 });
    const { p99 } = await interleave(['beadfs'], runs, () =>
      onBeadfs(box, members, async (ctx) => {
        await box.sh(`bead-mount ${server.url} ctx/far`);
        const listing = box.sh('test $(ls ctx/far/wide | wc -l) = 10000');
        return { p99: await responsiveness(`${ctx}/notes/topic-0`, 'note-0.md', listing) };
      }),
    );
    yield under(20, 'while-listing', p99.beadfs);
  } finally {
    await server.close();
  }
}

async function* searching(box, runs, unions) {
  const search = (word) =>
    `echo '{"op":"search","text":"${word}"}' > request/${word}; grep -q 'note-${word}.md\\|Not every note' response/${word}.json`;
  const { first, later } = await interleave(Object.keys(unions), runs, (label) =>
    onBeadfs(box, unions[label], async (cwd) => ({
      first: await timeShell(box, search(4242), { cwd, timeout: 600_000 }),
      later: await timeShell(box, search(7171), { cwd }),
    })),
  );
  yield atMostTimes(10, 'search-first', first);
  yield atMostTimes(10, 'search-later', later);
}

/** A mount and an unmount, with every note in the kernel's cache and a reader at work. */
async function* remounting(box, runs, unions) {
  const [extra] = makeBeads(box, 'extra', 1);
  const { change } = await interleave(Object.keys(unions), runs, (label) =>
    onBeadfs(box, unions[label], async (cwd) => {
      await box.sh('find notes -type f -printf %s > /dev/null', { cwd });
      const reading = 'until test -e ~/stop; do cat notes/topic-1/* > /dev/null; done; rm ~/stop';
      const reader = box.trySh(`set -e; ${reading}`, { cwd });
      const change = await timeShell(box, `bead-mount -b '${extra}' ctx; bead-unmount '${extra}' ctx`);
      await box.sh('touch stop');
      expectSame('the reader', (await reader).stderr, '');
      return { change };
    }),
  );
  yield atMostTimes(10, 'remount', change);
}

async function* run({ box, runs, wanted }) {
  if (wanted.has('while-listing')) yield* listingRemotely(box, runs);
  if (wanted.size === 1 && wanted.has('while-listing')) return;
  const unions = {
    '10,000 notes': beadsWithNotes(box, 'few', 3, { files: 10_000, folders: 200 }),
    '100,000 notes': beadsWithNotes(box, 'many', 3, { files: 100_000, folders: 2_000 }),
  };
  if (wanted.has('search-first') || wanted.has('search-later')) yield* searching(box, runs, unions);
  if (wanted.has('remount')) yield* remounting(box, runs, unions);
}

export const suite = {
  name: 'busy',
  workloads: ['while-listing', 'search-first', 'search-later', 'remount'],
  skip: cannotMount,
  run,
};
