import { existsSync, readFileSync } from 'node:fs';
import t from 'tap';
import { cannotMount, repository, sandbox } from '../support/daemon.js';
import { readTree } from '../support/files.js';

t.test('--version and --help need no daemon', async (t) => {
  const box = sandbox(t);
  const { version } = JSON.parse(readFileSync(`${repository}/package.json`, 'utf8'));
  t.equal(await box.sh('beadfs --version; bead-mount --version'), `${version}\n${version}\n`);
  const manual = readFileSync(`${repository}/docs/commands.md`, 'utf8');
  const names = [
    ...(await box.sh('beadfs --help'))
      .split('Commands:')[1]
      .split('Examples:')[0]
      .matchAll(/^ {2}(?!help)(\w+)/gm),
  ];
  t.ok(names.length >= 10);
  for (const [, name] of names) {
    t.match(await box.sh(`beadfs ${name} --help`), /Examples:\n +.*beadfs/, `${name} has examples`);
    t.match(manual, `beadfs ${name}`, `${name} is in the manual`);
  }
  t.notOk(existsSync(box.home));
});

t.test('a usage error exits 2 with the cause and the next step, and changes nothing', async (t) => {
  const box = sandbox(t);
  box.folder('a', {});
  for (const [line, cause] of [
    ['bead-mount -z a ctx', /unknown option '-z'/],
    ['beadfs mount -ab a ctx', /exclude each other/],
    ['beadfs mount -cr a ctx', /cannot take new files/],
    ['beadfs mount a', /missing required argument 'POINT'/],
    ['beadfs mount a b c', /too many arguments/],
    ['beadfs up --driver nfs', /kernel, fuse-native/],
    ['beadfs stats', /Did you mean status/],
  ]) {
    const { code, stdout, stderr } = await box.trySh(line);
    t.same([code, stdout], [2, ''], line);
    t.match(stderr, cause);
    t.match(stderr, /^beadfs: [^]*--help/);
  }
  t.equal((await box.beadfs()).code, 2);
  t.notOk(existsSync(box.ctx) || existsSync(box.home));
});

t.test('a failure exits 1 with one line, and changes nothing', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  box.folder('full', { 'note.md': '', 'bad.ns': 'mount ~/full /\nmount -q x /\n' });
  for (const [line, message] of [
    ['bead-mount missing ctx', /missing does not exist.*beadfs new/],
    ['bead-mount full/note.md ctx', /is not a folder\. Mount the folder/],
    ['bead-mount "" ctx', /path is empty/],
    ['beadfs up --ns full/bad.ns', /bad\.ns, line 2: mount has no flag -q\. Write: mount/],
    ['beadfs up --ns nope.ns', /Cannot read nope\.ns/],
    ['beadfs up --ns /dev/zero', /at most 1 MiB/],
    ['beadfs up full', /is not empty.*Choose an empty or new folder/],
    ['beadfs up full/note.md', /is not a folder/],
    ['beadfs down full', /No namespace is up at/],
    ['beadfs which full', /beadfs up/],
  ]) {
    const { code, stdout, stderr } = await box.trySh(line);
    t.same([code, stdout, stderr.split('\n').length], [1, '', 2], line);
    t.match(stderr, message);
  }
  t.notOk(existsSync(box.ctx) || existsSync(`${box.home}/state/namespaces`));
  t.same(box.mounts(), []);
});

t.test('DIR defaults to the namespace around the current folder', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  await box.sh('beadfs up; beadfs up work; ln -s work alias');
  const dirOf = async (line) => JSON.parse(await box.sh(line)).dir;
  t.equal(await dirOf('cd work/notes; beadfs status --json'), box.path('work'));
  t.equal(await dirOf('beadfs status --json alias/'), box.path('work'));
  t.equal(await dirOf('beadfs status --json'), box.ctx);
});

t.test('new starts a bead and changes no file that is there', async (t) => {
  const box = sandbox(t);
  const folder = box.folder('my "notes"', { 'notes/soil.md': 'loam', 'names.json': '{"a":"b"}' });
  t.equal((await box.beadfs('new', folder)).code, 0);
  const files = readTree(folder);
  t.match(files, {
    'notes/soil.md': 'loam',
    'names.json': '{"a":"b"}',
    'agent.md': /answer/,
    'request/': '',
  });
  t.equal(JSON.parse(files['agent.json']).name, 'my "notes"');
  t.match(await box.beadfs('new', folder), { code: 1, stderr: /is a bead already/ });
  t.match(await box.beadfs('new', `${folder}/names.json`), { code: 1, stderr: /a file is in the way/ });
  t.same(readTree(folder), files);
});
