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
  remove: 1.2,
};

/** The steps of a session run in order on one fresh mount, and `check` must print what it does on the disk. */
const SESSIONS = [
  { steps: { 'first-walk': WALK, 'warm-walk': WALK, 'first-read': READ, 'warm-read': READ }, check: DIGEST },
  { steps: { 'unwalked-read': READ }, check: DIGEST },
  {
    steps: { 'copy-in': 'cp -r ~/incoming notes/incoming', remove: 'rm -r notes/incoming' },
    between: 'diff -r ~/incoming notes/incoming',
    check: 'ls notes | cksum',
  },
];

async function* run({ box, runs, wanted }) {
  const members = beadsWithNotes(box, 'member', 3, NOTES);
  const [plain] = beadsWithNotes(box, 'plain', 1, NOTES);
  writeNotes([box.path('incoming')], COPIED);

  for (const { steps, between, check } of SESSIONS) {
    if (!Object.keys(steps).some((workload) => wanted.has(workload))) continue;
    const expected = await box.sh(check, { cwd: plain });
    const samples = await interleave(LOCAL_CONTESTANTS, runs, (contestant) =>
      onContestant(contestant, box, { plain, members }, async (cwd) => {
        // Otherwise one contestant pays for writing back what another wrote.
        await box.sh('sync -f ~');
        const figures = {};
        for (const [workload, lines] of Object.entries(steps)) {
          if (between && Object.keys(figures).length > 0) await box.sh(between, { cwd });
          figures[workload] = await timeShell(box, lines, { cwd });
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
