import { existsSync, readdirSync, readFileSync, readlinkSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { eventually } from '../support/files.js';

const options = { skip: cannotMount };

/** A process that has ended has no executable, even before its parent collects it. */
const isRunning = (pid) => existsSync(`/proc/${pid}/exe`);

function tableFile(box) {
  const folder = join(box.home, 'state/namespaces');
  return join(folder, readdirSync(folder)[0], 'table.json');
}

t.test('up gives a home bead, and the daemon goes with its last namespace', options, async (t) => {
  const box = sandbox(t);
  t.match(await box.sh('beadfs up'), /home takes new files and answers requests/);
  t.equal(await box.sh('echo hi > ctx/a; cat "$BEADFS_HOME/data/home/a"'), 'hi\n');
  t.match(await box.sh('beadfs up'), /is up already/);
  const pid = await box.daemonPid();
  t.equal(readlinkSync(`/proc/${pid}/cwd`), '/');
  t.equal(statSync(join(box.home, 'state')).mode & 0o777, 0o700);
  t.equal(statSync(join(box.home, 'state/control.sock')).mode & 0o777, 0o600);

  await box.sh('beadfs up second; beadfs down');
  t.equal(await box.daemonPid('second'), pid, 'one daemon serves both');
  await box.sh('cd second; exec beadfs down');
  await eventually(() => !isRunning(pid));
  t.same(box.mounts(), []);
  t.match(await box.beadfs('status'), { code: 1, stderr: /not running.*beadfs up/ });
  t.match(await box.beadfs('down'), { code: 0, stdout: /was not up/ });
});

t.test('commands that start at once share one daemon, even in a very long home', options, async (t) => {
  const box = sandbox(t);
  box.env.BEADFS_HOME = box.path('h'.repeat(150), 'o'.repeat(150));
  const names = ['a', 'b', 'c', 'd'];
  const results = await Promise.all(
    names.map((name) => box.beadfs('mount', '-a', box.folder(name, { [name]: '' }), 'ctx')),
  );
  t.same(
    results.map(({ code, stderr }) => [code, stderr]),
    names.map(() => [0, '']),
  );
  t.equal(await box.sh('ls ctx | xargs'), 'a b c d request response\n');
  t.same(box.mounts(), [box.ctx]);
});

t.test('after SIGKILL, with a shell inside, the next command needs no repair', options, async (t) => {
  const box = sandbox(t);
  box.folder('a', { 'note.md': 'A' });
  box.folder('b', { 'other.md': 'B' });
  await box.sh('bead-mount -c a ctx');
  const shell = box.start('sh', ['-c', 'cd ctx && echo in && exec sleep 100']);
  await eventually(() => shell.output.stdout);
  await box.killDaemon();
  t.equal(await box.sh('beadfs up >/dev/null; cat ctx/note.md'), 'A');

  await box.killDaemon();
  t.equal(await box.sh('bead-mount b ctx/sub >/dev/null; cat ctx/note.md ctx/sub/other.md'), 'AB');
  t.same(box.mounts(), [box.ctx], 'a point inside it brought the namespace back');

  await box.killDaemon();
  await box.sh('beadfs down');
  t.same(box.mounts(), []);
});

t.test('a busy mount needs --force; SIGTERM and an outside unmount end it cleanly', options, async (t) => {
  const box = sandbox(t);
  const upWithShellInside = async () => {
    await box.sh('beadfs up');
    const shell = box.start('sh', ['-c', 'cd ctx && echo in && exec sleep 100']);
    await eventually(() => shell.output.stdout);
    return box.daemonPid();
  };
  let pid = await upWithShellInside();
  t.match(await box.beadfs('down'), { code: 1, stderr: /is busy.*--force/ });
  await box.sh('test -f ctx/agent.md; beadfs down --force');
  await eventually(() => !isRunning(pid));

  pid = await upWithShellInside();
  process.kill(pid, 'SIGTERM');
  await eventually(() => !isRunning(pid));
  t.same(box.mounts(), []);

  await box.sh('beadfs up');
  pid = await box.daemonPid();
  await box.sh('fusermount3 -u ctx');
  await eventually(() => !isRunning(pid));
});

t.test('--foreground stays until the namespace goes down, and takes the daemon along', options, async (t) => {
  const box = sandbox(t);
  for (const [stop, code] of [
    [() => box.sh('beadfs down'), 0],
    [(child) => child.kill('SIGINT'), 0],
    [(child) => child.kill('SIGKILL'), null],
  ]) {
    const child = box.start('beadfs', ['up', '--foreground']);
    await eventually(() => child.output.stdout.includes('takes new files'));
    t.match(await box.beadfs('up', '--foreground', 'other'), { code: 1, stderr: /running already/ });
    await stop(child);
    t.equal((await child.done).code, code);
    await eventually(() => box.mounts().length === 0);
  }
});

t.test(
  'the table survives a restart, and a member that has vanished does not stop it',
  options,
  async (t) => {
    const box = sandbox(t);
    box.folder('a', { 'notes/a.md': 'A' });
    box.folder('b', { 'b.md': 'B' });
    await box.sh('bead-mount -c a ctx; bead-mount -br b ctx; beadfs bind ctx/notes ctx/n');
    const table = await box.sh('beadfs ns');
    await box.sh('beadfs down; mv b moved; beadfs up');
    t.equal(await box.sh('beadfs ns'), table);
    const online = async () =>
      JSON.parse(await box.sh('beadfs status --json')).members.map((member) => member.online);
    t.same(await online(), [false, true]);
    t.match(await box.sh('beadfs status'), /b +folder +OFFLINE/);
    t.equal(await box.sh('cat ctx/n/a.md'), 'A');
    await box.sh('mv moved b');
    await eventually(async () => (await box.sh('cat ctx/b.md')) === 'B');
    t.same(await online(), [true, true]);
  },
);

t.test('a newer or damaged table is refused and left as it is', options, async (t) => {
  const box = sandbox(t);
  await box.sh('beadfs up; beadfs down');
  for (const [text, stderr] of [
    ['{"version":2}', /newer beadfs/],
    ['{"version":1,"members":3}', /is damaged\. Remove it/],
    ['{', /is damaged/],
  ]) {
    writeFileSync(tableFile(box), text);
    t.match(await box.beadfs('up'), { code: 1, stderr });
    t.equal(readFileSync(tableFile(box), 'utf8'), text);
  }
});
