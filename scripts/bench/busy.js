// How the daemon does at large jobs, and how the mount answers meanwhile.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { lendRuntimes, pullRealModel } from '../../test/animator/local/real-model.js';
import { cannotMount } from '../../test/support/daemon.js';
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

/** From the first token of a long answer to its last, with the threads that a user gets. */
async function* generating(box, runs) {
  lendRuntimes(box, { threads: undefined, maxTokens: 200 });
  await box.sh('beadfs model pull "$GGUF"', { env: { GGUF: pullRealModel() } });
  const figures = [];
  for (let run = 0; run < runs; run++) {
    const members = beadsWithNotes(box, `thinking-${run}`, 3, { files: 150, folders: 3 });
    await onBeadfs(box, members, async (ctx) => {
      await box.sh('mkdir -p ctx/request; echo Write a long story about a farmer. > ctx/request/story');
      const cat = box.start('cat', ['ctx/response/story']);
      await Promise.race([once(cat.stdout, 'data'), cat.done]);
      figures.push(await responsiveness(`${ctx}/notes/topic-0`, 'note-0.md', cat.done));
      const { rung, usage } = JSON.parse(readFileSync(`${members[0]}/response/story.json`));
      expectSame('a long answer from the local model', rung === 1 && usage.outputTokens >= 50, true);
    });
  }
  yield under(20, 'while-generating', figures);
}

/** A mount and an unmount, with every note in the kernel's cache and a reader at work. */
async function* remounting(box, runs) {
  const unions = {
    '10,000 notes': beadsWithNotes(box, 'few', 3, { files: 10_000, folders: 200 }),
    '100,000 notes': beadsWithNotes(box, 'many', 3, { files: 100_000, folders: 2_000 }),
  };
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
  if (wanted.has('while-generating')) yield* generating(box, runs);
  if (wanted.has('remount')) yield* remounting(box, runs);
}

export const suite = { name: 'busy', workloads: ['while-generating', 'remount'], skip: cannotMount, run };
