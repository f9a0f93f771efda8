// Many small notes on a union of three beads, in which every folder is merged from all three.
import { cannotMount, lacks } from '../../test/support/daemon.js';
import { expectSame, fasterThan, interleave, timeShell } from './measure.js';
import { LOCAL_CONTESTANTS, onContestant } from './mounts.js';
import { beadsWithNotes, writeNotes } from './notes.js';

const NOTES = { files: 10_000, folders: 200 };
const COPIED = { files: 3_000, folders: 60 };
const WALK = 'find notes -type f -printf %s';
const READ = 'find notes -type f | xargs cat';
const DIGEST = 'find notes -type f | sort | xargs cat | cksum';

/** Times faster than tuned mergerfs. */
const TARGETS = {
  'first-walk': 4,
  'first-read': 2,
  'warm-walk': 0.9,
  'warm-read': 2,
  'unwalked-read': 2,
  'copy-in': 2,
  'fresh-copy-in': 2,
  remove: 1.2,
};

/** The steps of a session run in order on one fresh mount, and `check` must print what it does on the disk. */
const COPY = 'cp -r ~/incoming notes/incoming';
const SESSIONS = [
  {
    steps: {
      'first-walk': WALK,
      'warm-walk': WALK,
      'first-read': READ,
      'warm-read': READ,
      'copy-in': COPY,
      remove: 'rm -r notes/incoming',
    },
    check: DIGEST,
  },
  { steps: { 'unwalked-read': READ }, check: DIGEST },
  { steps: { 'fresh-copy-in': COPY }, check: `rm -r notes/incoming; ${DIGEST}` },
];

async function* run({ box, runs, wanted }) {
  const members = beadsWithNotes(box, 'member', 3, NOTES);
  const [plain] = beadsWithNotes(box, 'plain', 1, NOTES);
  writeNotes([box.path('incoming')], COPIED);

  for (const { steps, check } of SESSIONS) {
    if (!Object.keys(steps).some((workload) => wanted.has(workload))) continue;
    const expected = await box.sh(DIGEST, { cwd: plain });
    const samples = await interleave(LOCAL_CONTESTANTS, runs, (contestant) =>
      onContestant(contestant, box, { plain, members }, async (cwd) => {
        // Otherwise one contestant pays for writing back what another wrote.
        await box.sh('sync -f ~');
        const figures = {};
        for (const [workload, lines] of Object.entries(steps)) {
          figures[workload] = await timeShell(box, lines, { cwd });
          if (lines === COPY) await box.sh('diff -r ~/incoming notes/incoming', { cwd });
        }
        expectSame(`${contestant}: ${check}`, await box.sh(check, { cwd }), expected);
        return figures;
      }),
    );
    for (const workload of Object.keys(steps))
      yield fasterThan('mergerfs', TARGETS[workload], workload, samples[workload]);
  }
}

export const suite = {
  name: 'local',
  workloads: Object.keys(TARGETS),
  skip: cannotMount || lacks('mergerfs'),
  run,
};
