// Real programs on real trees: packages from this project's node_modules, at two sizes.
import { execSync } from 'node:child_process';
import { homedir } from 'node:os';
import { cannotMount, lacks, repository } from '../../test/support/daemon.js';
import { expectSame, fasterThan, interleave, timeShell } from './measure.js';
import { LOCAL_CONTESTANTS, onContestant } from './mounts.js';
import { makeBeads } from './notes.js';

/** About 500 and 4,200 files. */
const TREES = { small: 'eslint', large: 'eslint zod @typescript-eslint @tapjs fast-check' };

/** In order, on one fresh mount. */
const STEPS = {
  tar: 'tar xf ~/tree.tar',
  rg: 'rg --no-ignore --count-matches function tree',
  rsync: 'rsync -a ~/source/tree/ synced/',
  'git-checkout': 'git -C repository checkout -q full',
  'git-status': 'git -C repository status --porcelain',
};
const UNTIMED = {
  'git-checkout': 'git clone -q --shared -b empty ~/source/tree.git repository',
  // A file as new as the index is read again by every status.
  'git-status': 'sleep 1; git -C repository status',
};
const CHECK = 'for copy in tree synced repository; do diff -r -x .git ~/source/tree $copy; done; echo same';

const NPM_CI = 'npm ci --ignore-scripts --omit=dev --no-audit --no-fund --no-update-notifier';

const sized = Object.keys(TREES).flatMap((size) => Object.keys(STEPS).map((step) => `${step}-${size}`));

function prepare(box, packages) {
  return box.sh(`rm -rf source; mkdir -p source/tree; cd source
    (cd '${repository}/node_modules' && cp -a ${packages} ~/source/tree/)
    find tree -type l -delete; find tree -type d -empty -delete; tar cf ~/tree.tar tree
    git init -q --bare -b empty tree.git
    commit() { git --git-dir tree.git --work-tree tree -c user.name=n -c user.email=n@example.org "$@"; }
    commit commit -q --allow-empty -m empty; commit checkout -q -b full; commit add -f .; commit commit -q -m full`);
}

/** Each round gets new, empty members. */
function racing(box, runs, measure) {
  return interleave(LOCAL_CONTESTANTS, runs, async (contestant) => {
    await box.sh('rm -rf member-* plain');
    const places = { plain: box.folder('plain'), members: makeBeads(box, 'member', 3) };
    return onContestant(contestant, box, places, (cwd) => measure(cwd, contestant));
  });
}

async function* run({ box, runs, wanted }) {
  for (const [size, packages] of Object.entries(TREES)) {
    if (!Object.keys(STEPS).some((step) => wanted.has(`${step}-${size}`))) continue;
    await prepare(box, packages);
    const samples = await racing(box, runs, async (cwd, contestant) => {
      const figures = {};
      for (const [step, lines] of Object.entries(STEPS)) {
        await box.sh(`${UNTIMED[step] ?? ':'}; sync -f ~`, { cwd });
        figures[`${step}-${size}`] = await timeShell(box, lines, { cwd });
      }
      expectSame(contestant, await box.sh(CHECK, { cwd }), 'same\n');
      return figures;
    });
    for (const [workload, figures] of Object.entries(samples))
      yield fasterThan('mergerfs', 1, workload, figures);
  }
  if (!wanted.has('npm-ci')) return;
  // One install with the user's own settings fills npm's cache, so that no network is timed.
  await box.sh(`mkdir app; cp '${repository}'/package{,-lock}.json app; cp -r app primer`);
  execSync(`${NPM_CI} --prefer-offline`, { cwd: box.path('primer') });
  const env = { npm_config_cache: process.env.npm_config_cache ?? `${homedir()}/.npm` };
  const samples = await racing(box, runs, async (cwd) => {
    await box.sh('cp -r ~/app .; sync -f ~', { cwd });
    return { install: await timeShell(box, `cd app; ${NPM_CI} --offline`, { cwd, env }) };
  });
  yield fasterThan('mergerfs', 1, 'npm-ci', samples.install);
}

export const suite = {
  name: 'programs',
  workloads: [...sized, 'npm-ci'],
  skip: cannotMount || lacks('mergerfs', 'git', 'rg', 'rsync'),
  run,
};
