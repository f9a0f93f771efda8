// Programs that use the mount while things change under them.
import t from 'tap';
import { cannotMount, lacks, sandbox } from '../support/daemon.js';
import { eventually } from '../support/files.js';
import { mergerfsEnvironment } from '../support/mergerfs.js';

async function mounted(t, files) {
  const box = sandbox(t);
  box.folder('a', files);
  box.folder('c');
  await box.sh('bead-mount a ctx; bead-mount -ac c ctx');
  return box;
}

async function node(box, source) {
  const { stdout, stderr } = await box.run('node', ['-e', source]);
  return stdout + stderr;
}

t.test('an open reads what was written outside just before', { skip: cannotMount }, async (t) => {
  const box = await mounted(t, { f: '' });
  const wrong = await node(
    box,
    `for (let round = 1; round <= 1000; round++) {
       fs.statSync('ctx/f');
       const text = String(round).repeat((round % 300) + 1);
       fs.writeFileSync(round % 2 ? 'a/f' : 'a/new', text);
       if (round % 2 === 0) fs.renameSync('a/new', 'a/f');
       const read = fs.readFileSync('ctx/f', 'utf8');
       if (read !== text) console.log(round, read.length, text.length, read.slice(0, 10));
     }`,
  );
  t.equal(wrong, '');
});

t.test('a file that is replaced without pause always opens, whole', { skip: cannotMount }, async (t) => {
  const box = await mounted(t, { f: 'x.' });
  const writer = box.start('node', [
    '-e',
    `for (let n = 0; n < 1e6; n++) { fs.writeFileSync('a/.new', 'x'.repeat(n % 5000 + 1) + '.'); fs.renameSync('a/.new', 'a/f'); }`,
  ]);
  const wrong = await node(
    box,
    `for (let n = 0; n < 1000; n++) if (!/^x+\\.$/.test(fs.readFileSync('ctx/f', 'utf8'))) console.log(n);`,
  );
  writer.kill();
  t.equal(wrong, '');
});

t.test(
  'a listing neither skips nor repeats a name while others come and go',
  { skip: cannotMount },
  async (t) => {
    const steady = Array.from({ length: 2000 }, (_, n) => `steady-${n}`);
    const box = await mounted(t, Object.fromEntries(steady.map((name) => [`d/${name}`, ''])));
    const listed = await node(
      box,
      `fs.readdirSync('ctx/d');
     const folder = fs.opendirSync('ctx/d');
     for (let entry, n = 0; (entry = folder.readSync()); n++) {
       if (entry.name.startsWith('steady')) console.log(entry.name);
       if (n % 20 === 0) fs.writeFileSync((n % 40 ? 'a' : 'ctx') + '/d/new-' + n, '');
       if (n % 80 === 20) fs.unlinkSync('a/d/new-' + n);
     }`,
    );
    t.strictSame(listed.trim().split('\n').sort(), steady.sort());
  },
);

t.test('a shell keeps its folder through a change of the table', { skip: cannotMount }, async (t) => {
  const box = await mounted(t, { 'd/f': 'from a\n' });
  box.folder('b', { 'd/f': 'from b\n', 'd/g': 'new\n' });
  const output = await box.sh(
    'cd ctx/d; cat f; test ! -e g; bead-mount -b ~/b ~/ctx > /dev/null; /bin/pwd; cat f g',
  );
  t.equal(output, `from a\n${box.ctx}/d\nfrom b\nnew\n`);
});

t.test('outside changes still show below a folder that was renamed', { skip: cannotMount }, async (t) => {
  const box = await mounted(t, { 'd/e/f': '1' });
  await box.sh(
    'ls -lR ctx; test ! -e ctx/d/e/g; mv ctx/d ctx/moved; sleep 0.1; printf 123 > a/moved/e/f; : > a/moved/e/g',
  );
  await t.resolves(eventually(async () => (await box.sh('stat -c %s ctx/moved/e/{f,g}')) === '3\n0\n'));
});

const cannotMountTmpfs =
  cannotMount || (process.getuid() !== 0 && 'optional: only root can mount a second disk');
t.test('a save across disks keeps its number and its open handle', { skip: cannotMountTmpfs }, async (t) => {
  const box = sandbox(t);
  box.folder('a');
  box.folder('c');
  await box.sh('mount -t tmpfs none a; echo old > a/f; bead-mount a ctx; bead-mount -ac c ctx');
  const output = await box.sh(`
    exec 3> ctx/tmp; echo one >&3; before=$(stat -c %i ctx/tmp)
    mv ctx/tmp ctx/f; echo two >&3; exec 3>&-
    echo other > ctx/other
    test "$before" = "$(stat -c %i ctx/f)" && test "$before" != "$(stat -c %i ctx/other)"
    cat a/f; ls c`);
  t.equal(output, 'one\ntwo\nother\n');
});

t.test(
  'a member on a stalled file system holds up no other',
  { skip: cannotMount || lacks('mergerfs') },
  async (t) => {
    const box = await mounted(t, { f: 'local\n' });
    box.folder('behind', { g: 'slow\n' });
    const args = ['-f', '-o', 'cache.attr=0,cache.entry=0', box.path('behind'), box.folder('slow')];
    const peer = box.start('mergerfs', args, { env: await mergerfsEnvironment(box) });
    await eventually(() => box.mounts().includes(box.path('slow')));
    t.equal(await box.sh('bead-mount slow ctx/slow > /dev/null; cat ctx/slow/g'), 'slow\n');
    peer.kill('SIGSTOP');
    const reader = box.start('cat', ['ctx/slow/g']);
    t.equal(await box.sh('sleep 0.3; cat ctx/f', { timeout: 20_000 }), 'local\n');
    t.equal(reader.exitCode, null, 'while its own reader waits');
    peer.kill('SIGCONT');
    t.equal((await reader.done).stdout, 'slow\n');
  },
);

t.test('a file is there the moment its save returns', { skip: cannotMount }, async (t) => {
  const folders = Array.from({ length: 300 }, (_, n) => [`d${n}/f`, 'old']);
  const box = await mounted(t, Object.fromEntries(folders));
  const wrong = await node(
    box,
    `for (let n = 0; n < 300; n++) {
       const file = 'ctx/d' + n + '/f';
       fs.readFileSync(file);
       fs.writeFileSync(file + '.tmp', 'newer');
       fs.renameSync(file + '.tmp', file);
       if (fs.lstatSync(file).size !== 5) console.log(n);
     }`,
  );
  t.equal(wrong, '');
  t.equal(await box.sh('ls -A c'), '');
});

async function stalling(t, files) {
  const box = sandbox(t);
  const script = `${import.meta.dirname}/stalling-mount.js`;
  const daemon = box.start('node', [script, box.folder('a', files), box.folder('ctx')]);
  await eventually(() => daemon.output.stdout.includes('mounted'));
  return { box, daemon, stalled: () => eventually(() => daemon.output.stdout.includes('stalled')) };
}

t.test('a stalled lookup holds up the news of no other folder', { skip: cannotMount }, async (t) => {
  const { box, stalled } = await stalling(t, { 1: '', 2: '', 3: '', 4: '', 5: '', 'd/': '' });
  const script = 'test ! -e new; echo ready; until test -e new; do sleep 0.01; done';
  const waiter = box.start('sh', ['-c', `cd ctx/d; ${script}`]);
  await eventually(() => waiter.output.stdout.includes('ready'));
  // It holds the root's lock, which the news of each removal needs.
  box.start('sh', ['-c', 'ls -l ctx; exec stat ctx/stalls']);
  await stalled();
  await box.sh('rm a/[1-5]; sleep 0.2; : > a/d/new');
  t.equal(await eventually(() => waiter.exitCode === 0), true);
});

const cannotWatch = cannotMountTmpfs || lacks('setpriv');
for (const signal of ['SIGKILL', 'SIGTERM']) {
  t.test(`${signal} ends a daemon whose notification is held up`, { skip: cannotWatch }, async (t) => {
    const { box, daemon, stalled } = await stalling(t, { f: 'text' });
    // The read holds a page's lock while it waits, and the kernel must be told to drop that page.
    const reader = box.start('cat', ['ctx/f']);
    await stalled();
    await box.sh('echo more >> a/f; sleep 0.5');
    daemon.kill(signal);
    await eventually(() => reader.exitCode !== null && (daemon.exitCode ?? daemon.signalCode) !== null);
    t.equal(reader.exitCode, 1);
  });
}
