// Changes made behind the mount's back, and what happens when the means of hearing of them fail.
import { spawnSync } from 'node:child_process';
import { closeSync, openSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { cannotMount, lacks, sandbox } from '../support/daemon.js';
import { eventually, readTree } from '../support/files.js';
import { threeMembers } from '../support/namespaces.js';

const skip = cannotMount;
const noUserNamespaces =
  spawnSync('unshare', ['-Urm', 'true']).status !== 0 && 'optional: this machine allows no user namespaces';

const shows = (box, lines, expected) =>
  eventually(async () => (await box.sh(lines)) === expected, { what: `${lines} to print ${expected}` });

/** Each prints `ready`, then a line that ends with the file's name for each event in the folders. */
const WATCHERS = {
  inotifywait: (box, folders) =>
    box.start('bash', [
      '-c',
      'exec inotifywait -m -e create,modify,attrib,close_write,moved_to "$@" 2> >(sed -u s/Watches.*/ready/)',
      '-',
      ...folders,
    ]),
  'fs.watch': (box, folders) =>
    box.start('node', [
      '-e',
      `for (const folder of process.argv.slice(1)) fs.watch(folder, console.log); console.log('ready')`,
      ...folders,
    ]),
};

for (const [name, watch] of Object.entries(WATCHERS)) {
  await t.test(
    `${name} sees replies and changed notes`,
    { skip: skip || lacks('inotifywait') },
    async (t) => {
      const box = await threeMembers(t, {
        B: { 'notes/old.md': 'old', 'notes/saved.md': 'old' },
        C: { 'agent.md': '' },
      });
      const { output } = watch(box, ['M/notes', 'M/response']);
      await eventually(() => output.stdout.includes('ready'));
      for (const [lines, file, text] of [
        ['echo ping > M/request/p', 'response/p.json', /pong/],
        ['echo ping > C/request/outside', 'response/outside.json', /pong/],
        ['echo changed > B/notes/old.md', 'notes/old.md', /changed/],
        ['echo new > B/notes/new.md', 'notes/new.md', /new/],
        ['sed -i s/old/replaced/ B/notes/saved.md', 'notes/saved.md', /replaced/],
        ['mkdir A/notes; echo gained > A/notes/gained.md', 'notes/gained.md', /gained/],
      ]) {
        await box.sh(lines);
        await eventually(() => output.stdout.includes(` ${file.split('/')[1]}\n`), {
          what: `an event for ${file}`,
        });
        t.match(await box.sh(`cat M/${file}`), text, lines);
      }
    },
  );
}

await t.test('nothing is stale after the inotify queue overflows', { skip }, async (t) => {
  const box = await threeMembers(t, {
    A: { 'busy/0': '', 'busy/1': '', 'd/changed': 'old\n', 'd/removed': '', 'moved/f': 'f\n' },
  });
  const look =
    'stat -c "%n %s" M/d/*; ls M | grep -Ev "request|response"; ls M/busy; cat M/d/changed; test -e M/d/added || echo missing';
  await box.sh(look);
  const pid = await box.daemonPid(box.path('M'));
  const queueLength = Number(readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'));

  process.kill(pid, 'SIGSTOP');
  await eventually(() => /^State:\s*T/m.test(readFileSync(`/proc/${pid}/status`, 'utf8')));
  // The kernel merges an event with the one before it if they are alike, so two files take turns.
  for (let event = 0; event < queueLength + 100; event++)
    utimesSync(box.path(`A/busy/${event % 2}`), event, event);
  await box.sh('echo longer > A/d/changed; rm A/d/removed; touch A/d/added; mv A/moved A/renamed');
  process.kill(pid, 'SIGCONT');

  t.ok(await shows(box, look, 'M/d/added 0\nM/d/changed 7\nbusy\nd\nrenamed\n0\n1\nlonger\n'));
  await box.sh('ls M/renamed; touch A/renamed/later');
  t.ok(await shows(box, 'ls M/renamed', 'f\nlater\n'), 'and later changes are heard of');
});

await t.test('nothing is stale when the watches run out', { skip: skip || noUserNamespaces }, async (t) => {
  const box = sandbox(t);
  const files = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`d${index}/f`, 'old']));
  box.folder('A', files);
  box.folder('C', { 'agent.md': '' });
  // A user namespace has a limit of its own, so the machine's stays as it is.
  writeFileSync(
    box.path('script'),
    `set -e; echo 8 > /proc/sys/user/max_inotify_watches
    beadfs mount -c C M >/dev/null; beadfs mount -a A M >/dev/null
    look() { (cd $1; find d* -type f -printf '%p %s\\n' -exec cat {} + | sort; ls -d d*/new 2>&1 || true); }
    look M >/dev/null; stat M/d{0..29}/new 2>/dev/null || true
    for folder in A/d*; do echo changed > $folder/f; touch $folder/new; done; rm -r A/d29; mv A/d28 A/d-renamed
    sleep 0.1; diff <(look A) <(look M)
    echo ping > M/request/p; cat M/response/p
    echo ping > C/request/outside; timeout 20 bash -c 'until [ -e C/response/outside.json ]; do sleep 0.05; done'
    beadfs down M >/dev/null`,
  );
  t.match(await box.run('unshare', ['-Urm', 'bash', 'script']), {
    code: 0,
    stdout: /^pong\n?$/,
    stderr: /^$/,
  });
});

await t.test('a full disk gives ENOSPC and loses nothing', { skip: skip || noUserNamespaces }, async (t) => {
  const box = sandbox(t);
  box.folder('small');
  box.folder('C');
  box.folder('R', { large: 'x'.repeat(400_000) });
  writeFileSync(
    box.path('script'),
    `mount -t tmpfs -o size=256k tmpfs small; echo old > small/note
    beadfs mount -c C M >/dev/null; beadfs mount -a small M >/dev/null
    head -c 1M /dev/zero > M/temporary; mv M/temporary M/note
    echo "save: $(cat M/note), $(ls -A small), $(wc -c < M/temporary)"
    beadfs mount -c small M >/dev/null; beadfs mount -ar R M >/dev/null
    echo more >> M/large
    echo "copy up: $(wc -c < M/large), $(ls -A small)"
    head -c 1M /dev/zero > M/filler
    cmp M/filler small/filler && echo "write: $(df --output=avail M | tail -1 | tr -d ' ') free"
    rm M/filler; echo new > M/note; echo "afterwards: $(cat small/note)"
    beadfs down M >/dev/null`,
  );
  const { stdout, stderr } = await box.run('unshare', ['-Urm', 'bash', 'script']);
  t.equal(stdout, 'save: old, note, 1048576\ncopy up: 400000, note\nwrite: 0 free\nafterwards: new\n');
  t.same(
    stderr
      .trim()
      .split('\n')
      .map((line) => line.split(': ').at(-1)),
    Array(3).fill('No space left on device'),
  );
});

await t.test('a member folder that vanishes', { skip }, async (t) => {
  const box = await threeMembers(t, { A: { 'd/both': 'A\n', 'd/a': 'a\n' }, B: { 'd/both': 'B\n' } });
  const look = 'ls M/d; cat M/d/both';
  t.equal(await box.sh(look), 'a\nboth\nA\n');

  await box.sh('mv A away');
  t.ok(await shows(box, look, 'both\nB\n'), 'shows nothing, and the others go on');
  t.match(JSON.parse(await box.sh('beadfs status --json M')).members, [{ name: 'A', online: false }]);
  await box.sh('mv away A');
  t.ok(await shows(box, look, 'a\nboth\nA\n'), 'shows again when it is back');
  await box.sh('rm -r A; mkdir -p A/d; echo remade > A/d/both');
  t.ok(await shows(box, look, 'both\nremade\n'), 'or is made anew');

  await box.sh('rmdir C');
  t.throws(() => closeSync(openSync(box.path('M/d/new'), 'w')), { code: 'ENOENT' }, 'takes no new files');
  t.equal(await box.sh('test ! -e C; find A B -name new'), '', 'and they go nowhere else');
  await box.sh('mkdir C; echo new > M/d/new');
  t.same(readTree(box.path('C')), { 'd/new': 'new\n' });
});
