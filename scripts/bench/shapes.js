// Loads of other shapes: very wide, very parallel, and scattered.
import { randomInt } from 'node:crypto';
import { closeSync, openSync, readSync, statSync, writeFileSync, writeSync } from 'node:fs';
import { cannotMount, lacks } from '../../test/support/daemon.js';
import { expectSame, fasterThan, interleave, time, timeShell } from './measure.js';
import { onContestant } from './mounts.js';
import { beadsWithNotes, makeBeads } from './notes.js';

const BLOCK = 4096;
const RANDOM_FILE_BLOCKS = 16_384;

function scattered(file, flags, transfer) {
  const fd = openSync(file, flags);
  const block = Buffer.alloc(BLOCK, 'x');
  for (let n = 0; n < 20_000; n++)
    expectSame(file, transfer(fd, block, 0, BLOCK, randomInt(RANDOM_FILE_BLOCKS) * BLOCK), BLOCK);
  closeSync(fd);
}

/** Each makes its members, and gives what to measure on a fresh mount of them. */
const SHAPES = {
  misses(box) {
    const members = makeBeads(box, 'many', 64);
    const missAll = (cwd) => {
      for (let n = 0; n < 2000; n++)
        expectSame('a miss', statSync(`${cwd}/notes/${n}`, { throwIfNoEntry: false }), undefined);
    };
    return { members, measure: (cwd) => time(() => missAll(cwd)) };
  },
  'huge-folder'(box) {
    const members = makeBeads(box, 'huge', 3);
    for (let n = 0; n < 100_000; n++) writeFileSync(`${members[n % 3]}/notes/${n}.md`, '');
    const list = 'test $(find notes -type f -printf "%s\\n" | wc -l) = 100000';
    return { members, measure: (cwd) => timeShell(box, list, { cwd }) };
  },
  'parallel-read'(box) {
    const members = beadsWithNotes(box, 'parallel', 3, { files: 10_000, folders: 200 });
    const read = 'find notes -type f | xargs -P 8 -n 250 cat';
    return { members, measure: (cwd) => timeShell(box, read, { cwd }) };
  },
  'random-read': (box) => randomIo(box, 'r', readSync),
  'random-write': (box) => randomIo(box, 'r+', writeSync),
};

function randomIo(box, flags, transfer) {
  const members = makeBeads(box, 'random', 3);
  writeFileSync(`${members[2]}/data`, Buffer.alloc(RANDOM_FILE_BLOCKS * BLOCK, 'data'));
  return { members, measure: (cwd) => time(() => scattered(`${cwd}/data`, flags, transfer)) };
}

async function* run({ box, runs, wanted }) {
  for (const workload of wanted) {
    const { members, measure } = SHAPES[workload](box);
    const { figure } = await interleave(['mergerfs', 'beadfs'], runs, async (contestant) => {
      await box.sh('sync -f ~');
      return { figure: await onContestant(contestant, box, { members }, measure) };
    });
    yield fasterThan('mergerfs', 1, workload, figure);
  }
}

export const suite = {
  name: 'shapes',
  workloads: Object.keys(SHAPES),
  skip: cannotMount || lacks('mergerfs'),
  run,
};
