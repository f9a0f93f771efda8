// What goes wrong in other union file systems. M is the mount of A, B and C, and C takes new files.
import t from 'tap';
import { cannotMount, lacks, sandbox } from '../support/daemon.js';
import { eventually, readTree } from '../support/files.js';
import { mountTable, threeMembers } from '../support/namespaces.js';
import { startServer } from '../support/webdav-servers.js';

const skip = cannotMount;
const COMMIT = 'git -c user.name=test -c user.email=test@example.invalid commit -q -m message';
const treesOf = (box, ...names) => Object.fromEntries(names.map((name) => [name, readTree(box.path(name))]));

await t.test('git', { skip: skip || lacks('git') }, async (t) => {
  const box = await threeMembers(t, {
    A: { a: 'a\n', 'proj-note': '' },
    B: { b: 'b\n', 'proj/main.c': 'main\n' },
  });
  await box.sh(
    `for repository in B/proj A B; do (cd $repository; git init -q; git add ?*; ${COMMIT}) 2>/dev/null; done; touch A/untracked`,
  );

  await t.test('finds no repository at a merged root, and cannot make one', async (t) => {
    const before = treesOf(box, 'A', 'B', 'C');
    for (const command of [`${COMMIT} -a`, 'git clean -fd']) {
      t.match(await box.trySh(command, { cwd: box.path('M') }), {
        code: 128,
        stderr: /not a git repository/,
      });
    }
    t.not((await box.trySh('git init -q M')).code, 0);
    t.same(treesOf(box, 'A', 'B', 'C'), before);
  });

  await t.test('commits wholly in the member that holds the repository', async (t) => {
    await box.sh(`cd M/proj; mkdir src; echo new > src/new.c; git add -A; ${COMMIT}; git gc -q`);
    t.equal(
      await box.sh('cd B/proj; git fsck; git status --short; git ls-files; git rev-list --count HEAD'),
      'main.c\nsrc/new.c\n2\n',
    );
    t.same(readTree(box.path('C')), {});
  });

  await t.test('clones into the union, and works on a member by its own path', async (t) => {
    t.equal(
      await box.sh('git clone -q M/proj M/clone; git -C M/clone status --short; ls C/clone'),
      'main.c\nsrc\n',
    );
    t.equal(await box.sh('git -C M/.beadfs/beads/A status --short'), '?? untracked\n');
  });
});

await t.test('names in several members', { skip }, async (t) => {
  const box = await threeMembers(t, {
    A: { moved: 'A\n', grown: 'short\n', deleted: 'A\n', 'd/x': 'x' },
    B: { moved: 'B\n', deleted: 'from B\n', 'd/y': 'y' },
  });

  await t.test('a name that is renamed away and made again stays in its member', async (t) => {
    t.equal(
      await box.sh('mv M/moved M/moved.bak; echo new > M/moved; cat A/moved A/moved.bak B/moved; ls C'),
      'new\nA\nB\n',
    );
  });

  await t.test('a file that grows in its member is read whole at once', async (t) => {
    const script = `const fs = require('fs');
      for (let round = 1; round <= 300; round++) {
        fs.statSync('M/grown');
        const text = String(round).repeat(round);
        fs.writeFileSync('A/grown', text);
        if (fs.readFileSync('M/grown', 'utf8') !== text) console.log('stale in round', round);
      }`;
    t.same(await box.run('node', ['-e', script]), { code: 0, signal: null, stdout: '', stderr: '' });
    t.equal(
      await box.sh(
        'for n in $(seq 50); do ls -l M/grown >/dev/null; echo $n >> A/grown; cat M/grown | cmp - A/grown; done',
      ),
      '',
    );
  });

  await t.test('a file is there the moment that it has been saved', async (t) => {
    const script = `for (let round = 0; round < 100; round++) {
      fs.writeFileSync('M/d/x.tmp', 'x');
      fs.renameSync('M/d/x.tmp', 'M/d/x');
      fs.lstatSync('M/d/x');
    }`;
    t.match(await box.run('node', ['-e', script]), { code: 0, stderr: /^$/ });
  });

  await t.test('a merged folder is renamed whole', async (t) => {
    t.equal(await box.sh('mv M/d M/e; ls M/e; find A B C -name d; ls A/e/x B/e/y'), 'x\ny\nA/e/x\nB/e/y\n');
  });

  await t.test('the hidden copy shows when the visible one is deleted in its member', async (t) => {
    t.equal(await box.sh('cat M/deleted; rm A/deleted; cat M/deleted'), 'A\nfrom B\n');
  });
});

await t.test('cp refuses to copy a file onto another path to itself', { skip }, async (t) => {
  const box = sandbox(t);
  const files = { 'agent.md': '', 'docs/f': 'whole', 'uploads/.f': 'whole', '2026-06-11/notes/f': 'whole' };
  box.folder('A', files);
  await mountTable(box, ['mount -c ~/A /', 'bind /docs /bound']);
  for (const [from, to] of [
    ['docs/f', 'bound/f'],
    ['uploads/.f', 'inbox/.f'],
    ['notes/f', '2026-06-11/notes/f'],
    ['docs/f', '.beadfs/beads/A/docs/f'],
  ]) {
    for (const pair of [`M/${from} M/${to}`, `M/${to} M/${from}`])
      t.match(await box.trySh(`cp ${pair}`), { code: 1, stderr: /are the same file/ }, pair);
  }
  t.match(readTree(box.path('A')), files);
});

for (const flags of ['-ac', '-a']) {
  await t.test(`nothing changes a -r member, beside one mounted with ${flags}`, { skip }, async (t) => {
    const changes = [
      'echo new > F',
      'echo new >> F',
      'truncate -s 1 F',
      'chmod 600 F',
      'touch F',
      'setfattr -n user.a -v b F',
      'rm -f F',
      'mv F F.moved',
      'echo new > M/temporary; mv M/temporary F',
      'sed -i s/old/new/ F',
      'ln F M/link; echo new > M/link; rm M/link',
      'echo new > F.new',
    ];
    const routes = ['M', 'M/.beadfs/beads/A', 'M/bound/..', 'M/bound'];
    const box = sandbox(t);
    const names = changes.flatMap((_, change) => routes.map((_, route) => `d/f-${change}-${route}`));
    box.folder('A', Object.fromEntries(names.map((name) => [name, 'old\n'])));
    box.folder('C');
    await mountTable(box, ['mount -r ~/A /', `mount ${flags} ~/C /`, 'bind /d /bound']);
    const describe = () =>
      box.sh("find A -printf '%p %m %s %T@ %n\\n' -type f -exec cksum {} + | sort; getfattr -Rd A");
    const before = await describe();
    const lines = changes.flatMap((line, change) =>
      routes.map((route, index) =>
        line.replaceAll('F', `${route}${route === 'M/bound' ? '' : '/d'}/f-${change}-${index}`),
      ),
    );
    const { stderr } = await box.trySh(`${lines.join('\n')}\nchmod 700 M/d; rm -r M/d; mv M/d M/e`);
    t.match(stderr, /Read-only file system/);
    t.equal(await describe(), before);
  });
}

await t.test('a member and a mount cannot contain each other', { skip }, async (t) => {
  const box = await threeMembers(t, { A: { 'notes/f': 'text\n', 'inner/': '' } });
  await box.sh('ln -s M/notes shortcut');
  const table = await box.sh('beadfs ns M');
  for (const command of [
    'mount -a M/notes M',
    'mount -a shortcut M',
    'mount -a ~ M',
    'up A/inner',
    'mount B A/inner',
  ]) {
    const { code, stderr } = await box.trySh(`beadfs ${command}`, { timeout: 30_000 });
    t.match({ code, stderr }, { code: 1, stderr: /\w/ }, `${command}: ${stderr}`);
  }
  t.equal(await box.sh('beadfs ns M'), table);
  t.same(box.mounts(), [box.path('M')]);
  t.equal(
    await box.sh('ln -s ../M/notes A/loop; sleep 0.1; readlink M/loop; cat M/loop/f'),
    '../M/notes\ntext\n',
    'a symlink in a member may lead back in',
  );
});

await t.test("emacs's lock symlink works everywhere, and is no request", { skip }, async (t) => {
  const server = await startServer('nephele');
  t.teardown(() => server.close());
  const box = sandbox(t);
  box.folder('C', { 'agent.md': '' });
  await mountTable(box, ['mount -c ~/C /', `mount -c ${server.url} /remote`]);
  for (const folder of ['M', 'M/remote', 'M/request']) {
    const output =
      await box.sh(`cd ${folder}; ln -s user@host.1 '.#f'; ls -lA | grep -o '.#f.*'; readlink '.#f'
      beadfs sync ~/M >/dev/null; ls -A ${server.dir}; rm '.#f'; test ! -L '.#f'`);
    t.equal(output, '.#f -> user@host.1\nuser@host.1\n', folder);
  }
  t.equal(await box.sh('echo ping > M/request/p; cat M/response/p >/dev/null; ls -A C/response'), 'p.json\n');
});

await t.test('up needs no repair after the daemon stopped under a shell', { skip }, async (t) => {
  const box = await threeMembers(t, { A: { f: 'text\n' } });
  const stops = {
    killed: () => box.killDaemon(box.path('M')),
    terminated: () =>
      box.sh(
        'pid=$(grep -Po \'"pid": ?\\K\\d+\' M/.beadfs/status.json); kill $pid; tail --pid $pid -s 0.05 -f /dev/null',
      ),
    'forced down': () => box.sh('beadfs down --force M'),
  };
  for (const [how, stop] of Object.entries(stops)) {
    const shell = box.start('bash', ['-c', 'cd M; echo inside; exec sleep 100']);
    await eventually(() => shell.output.stdout);
    await stop();
    t.equal(await box.sh('beadfs up M >/dev/null; cat M/f'), 'text\n', how);
    t.same(box.mounts(), [box.path('M')]);
    shell.kill();
  }
});
