// node scripts/soak.js [MINUTES]: mixed work on a mount, and whether the daemon holds more at the end than early on.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Sandbox } from '../test/support/daemon.js';
import { startServer } from '../test/support/webdav-servers.js';
import { residentMegabytes } from './bench/measure.js';
import { beadsWithNotes, writeNotes } from './bench/notes.js';

const minutes = Number(process.argv[2] ?? 10);
const SAMPLES = 10;
/** A collected heap moves by this much with no leak. */
const SLACK = 1.2;

/** Each leaves the files as it found them. `$n` differs in every round. */
const JOBS = [
  'cp -r incoming ctx/notes/in$n; diff -r incoming ctx/notes/in$n; mv ctx/notes/{in,out}$n; rm -r ctx/notes/out$n',
  'find ctx/notes/topic-* -name "note-*" | xargs cat > /dev/null; test ! -e ctx/notes/topic-1/missing-$n',
  'sed -i s/Loam/Loam/ ctx/notes/topic-2/note-{2,22,42}.md; mkdir member-1/o$n; echo $n > member-1/o$n/f; ' +
    'test $(cat ctx/o$n/f) = $n; rm -r member-1/o$n',
  'echo ping > ctx/request/p$n; test $(cat ctx/response/p$n) = pong; rm ctx/response/p$n.json',
  'echo $n > ctx/far/f$n; beadfs sync ctx; test $(cat ctx/far/f$n) = $n; rm ctx/far/f$n',
  'bead-mount -a incoming ctx/extra; ls -R ctx/extra; bead-unmount ctx/extra; sleep 1',
];

async function holdings(box) {
  const { pid, kernel } = JSON.parse(await box.sh('beadfs status --json ctx'));
  const descriptors = readdirSync(`/proc/${pid}/fdinfo`);
  const info = descriptors.map((fd) => readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'utf8')).join('');
  return {
    megabytes: Math.round(residentMegabytes(pid)),
    descriptors: descriptors.length,
    watches: info.match(/^inotify /gm).length,
    nodes: kernel.nodes,
    handles: kernel.openFiles + kernel.openFolders,
  };
}

const box = new Sandbox();
const server = await startServer('nephele');
try {
  beadsWithNotes(box, 'member', 3, { files: 1000, folders: 20 });
  writeNotes([box.path('incoming')], { files: 200, folders: 10 });
  await box.sh(`bead-mount -c member-0 ctx; for n in 1 2; do bead-mount -a member-$n ctx; done
    bead-mount -c ${server.url} ctx/far`);
  let rounds = 0;
  const samples = [];
  for (let sample = 0; sample < SAMPLES; sample++) {
    const end = Date.now() + (minutes * 60_000) / SAMPLES;
    const repeat = async (job) => {
      while (Date.now() < end) await box.sh(`n=${rounds++}; ${job}`);
    };
    await Promise.all(JOBS.map(repeat));
    await sleep(500);
    samples.push({ rounds, ...(await holdings(box)) });
  }
  console.table(samples);
  const early = samples.slice(0, SAMPLES / 2);
  const grown = ['megabytes', 'descriptors', 'watches', 'nodes', 'handles'].filter(
    (what) => samples.at(-1)[what] > Math.max(...early.map((sample) => sample[what])) * SLACK,
  );
  console.log(grown.length > 0 ? `Grew: ${grown.join(', ')}` : 'Nothing grew.');
  process.exitCode = grown.length > 0 ? 1 : 0;
} finally {
  await box.destroy();
  await server.close();
}
