// One large file, read from the disk's cache and written to it, 1 MiB at a time.
import { cannotMount, lacks } from '../../test/support/daemon.js';
import { expectSame, fasterThan, interleave, timeShell } from './measure.js';
import { LOCAL_CONTESTANTS, onContestant } from './mounts.js';
import { makeBeads } from './notes.js';

const MEBIBYTES = 512;
const workloads = ['large-read', 'large-write'];

async function* run({ box, runs }) {
  const members = makeBeads(box, 'member', 3);
  const plain = box.folder('plain');
  await box.sh(`head -c ${MEBIBYTES}M /dev/urandom > plain/large; ln plain/large member-2/large; sync -f ~`);
  const expected = await box.sh('cksum < plain/large');

  const samples = await interleave(LOCAL_CONTESTANTS, runs, (contestant) =>
    onContestant(contestant, box, { plain, members }, async (cwd) => {
      const read = await timeShell(box, 'dd if=large of=/dev/null bs=1M', { cwd });
      const write = await timeShell(box, 'dd if=~/plain/large of=copy bs=1M', { cwd });
      for (const file of ['large', 'copy'])
        expectSame(`${contestant}: ${file}`, await box.sh(`cksum < ${file}`, { cwd }), expected);
      await box.sh('rm copy; sync -f ~', { cwd });
      return { 'large-read': read, 'large-write': write };
    }),
  );
  // Only root may hand the kernel a backing file, which takes the daemon out of the data path.
  const [peer, target] = process.getuid() === 0 ? ['disk', 0.9] : ['mergerfs', 1];
  for (const workload of workloads) yield fasterThan(peer, target, workload, samples[workload]);
}

export const suite = { name: 'large', workloads, skip: cannotMount || lacks('mergerfs'), run };
