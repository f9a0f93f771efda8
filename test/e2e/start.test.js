import { join } from 'node:path';
import t from 'tap';
import { cannotMount, repository, sandbox } from '../support/daemon.js';
import { readTree } from '../support/files.js';

const examples = join(repository, 'examples');
// `npm start` would first rebuild dist/ under the other tests.
const start = (box) => box.run('node', [join(repository, 'scripts/start.js')]);

await t.test('start mounts the examples, and what it suggests works', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const before = readTree(examples);
  const first = await start(box);
  t.match(first, { code: 0, stderr: /^$/ });
  const suggestion = (word) => first.stdout.split('\n').find((line) => line.includes(word));

  t.equal((await box.sh(suggestion('echo ping'))).trim(), 'pong');
  t.match(await box.sh(suggestion('ls ~/ctx')), /compost.md\n.*ditch.md\n.*frost.md\n/s);
  t.match(await box.sh(suggestion('about soil')), /soil\.md/);
  t.match(await box.sh('cat ctx/notes/schedule.md'), /replaces April/);
  t.match(
    await box.sh(
      'sed -i s/alkaline/sweet/ ctx/notes/soil.md; echo mine >> ctx/notes/frost.md; cat ctx/notes/soil.md',
    ),
    /all sweet/,
  );

  t.same(await start(box), first, 'a second start changes nothing');
  await box.sh('beadfs down');
  t.same(readTree(examples), before, 'and the checkout is as it was');
});

await t.test(
  'start leaves alone a namespace that the user has made their own',
  { skip: cannotMount },
  async (t) => {
    const box = sandbox(t);
    await box.sh('mkdir one two; bead-mount -c one ctx; bead-mount -a two ctx');
    const table = await box.sh('beadfs ns');
    t.match(await start(box), { code: 0, stdout: /echo ping/ });
    t.equal(await box.sh('beadfs ns'), table);
  },
);
