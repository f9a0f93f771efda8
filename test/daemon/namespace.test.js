import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { eventually, readTree } from '../support/files.js';

const options = { skip: cannotMount };

t.test('mount, which and unmount', options, async (t) => {
  const box = sandbox(t);
  const [a, b, c] = ['a', 'b', 'c'].map((name) => box.folder(name, { 'notes/same.md': name }));
  t.match(await box.sh('bead-mount b ctx'), /Brought up a namespace.*\n.*No member takes new files/);
  t.match(
    await box.sh('bead-mount -b a ctx; bead-mount -ac c ctx'),
    /a, b, c\. c takes new files and answers/,
  );
  t.equal(
    await box.sh('beadfs which ctx/notes/same.md'),
    [a, b, c].map((root) => `${root}/notes/same.md\n`).join(''),
  );
  t.equal(await box.sh('cd ctx/notes; beadfs which new/deep.md'), `${c}/notes/new/deep.md\n`);
  t.equal(
    await box.sh('ln -s notes ctx/link; beadfs which ctx/link/same.md | head -1'),
    `${a}/notes/same.md\n`,
  );
  t.equal(await box.sh('bead-unmount ./a ctx >/dev/null; cat ctx/notes/same.md'), 'b');
  t.equal(await box.sh('cd ctx; bead-unmount b . >/dev/null; cat notes/same.md'), 'c', 'by name');
  t.match(await box.beadfs('unmount', 'a', 'ctx'), {
    code: 1,
    stderr: `is not mounted at /. Name one of: ${c}`,
  });
  t.equal(await box.sh('bead-unmount ctx >/dev/null; ls -A ctx; beadfs ns'), '');
  t.same(readTree(a), { 'notes/same.md': 'a' }, 'mounting wrote nothing');
});

t.test('docks are those of the create member, else the first', options, async (t) => {
  const box = sandbox(t);
  box.folder('plain', { 'x.md': '' });
  box.folder('deep', { 'y.md': '' });
  await box.sh('beadfs new bead; bead-mount plain ctx; bead-mount deep ctx/deep');
  t.equal(await box.sh('ls -A ctx ctx/deep | xargs'), 'ctx: deep request response x.md ctx/deep: y.md\n');
  const landing = async (path) => (await box.sh(`beadfs which ctx/${path}/q`)).replace(box.root, '').trim();
  t.equal(await landing('deep/request'), '/deep/request/q');
  await box.sh('bead-mount -a bead ctx');
  t.equal(await landing('request'), '/plain/request/q');
  t.notMatch(await box.sh('ls ctx'), /uploads|inbox|channels/, 'a plain folder gains no other dock');
  await box.sh('bead-mount -ac bead ctx');
  t.equal(await landing('request'), '/bead/request/q');
  t.equal(await landing('inbox'), '/bead/uploads/q');
  t.equal(await landing('.beadfs/beads/plain/request'), '/plain/request/q');

  await box.sh('touch deep/agent.md');
  await eventually(async () => (await box.sh('ls ctx/deep')).includes('uploads'));
});

t.test('bind is resolved once, and the printed table replays', options, async (t) => {
  const box = sandbox(t);
  box.folder('a', { 'old/a.md': 'A', 'notes/n.md': 'N' });
  box.folder('b', { 'old/b.md': 'B' });
  box.folder('late', { 'old/late.md': '' });
  await box.sh(`bead-mount -c a ctx; bead-mount -a b ctx
    beadfs bind -a ctx/old ctx/notes; beadfs bind ctx/old/b.md ctx/latest.md
    bead-mount -b late ctx; bead-unmount b ctx`);
  t.equal(await box.sh('ls ctx/notes | xargs; cat ctx/latest.md'), 'a.md b.md n.md\nB');
  await box.sh(
    'beadfs ns > saved.ns; beadfs up copy --ns saved.ns; beadfs ns copy | diff - saved.ns; diff -r ctx copy',
  );
  t.match(await box.beadfs('bind', 'ctx/latest.md', 'ctx/notes'), {
    code: 1,
    stderr: /is a folder and the other is not/,
  });
  t.match(await box.beadfs('bind', 'ctx/nope', 'ctx/x'), { code: 1, stderr: /No member has \/nope/ });
  t.match(await box.beadfs('bind', 'a', 'ctx/x'), { code: 1, stderr: /use: beadfs mount/ });
  t.equal(
    await box.sh(
      'bead-unmount ctx/latest.md >/dev/null; bead-unmount ctx/old ctx/notes >/dev/null; ls ctx/notes | xargs',
    ),
    'b.md n.md\n',
  );
});

t.test('a namespace file applies whole or not at all', options, async (t) => {
  const box = sandbox(t, { SECOND: 'b' });
  box.folder('a', { 'notes/a.md': 'A' });
  box.folder('conf', {
    'b/notes/b.md': 'B',
    'good.ns': 'mount -c ~/a /\nmount -a $SECOND /\nbind /notes /all\n',
    'bad.ns': 'mount ~/a /x\n\nmount -a ~/missing /\n',
  });
  t.equal(await box.sh('beadfs up --ns conf/good.ns >/dev/null; cat ctx/all/*'), 'AB');
  const table = await box.sh('beadfs ns');
  t.match(await box.beadfs('up', '--ns', 'conf/bad.ns'), {
    code: 1,
    stderr: /bad\.ns, line 3: .*missing does not exist/,
  });
  t.match(await box.beadfs('up', '--ns', '/dev/null'), { code: 1, stderr: /has no lines.*clear/ });
  t.equal(await box.sh('beadfs ns'), table);
  await box.sh('echo "mount a /only" | beadfs up --ns -');
  t.equal(await box.sh('ls ctx'), 'only\n');
});

t.test('-r protects a member under every path to it', options, async (t) => {
  const box = sandbox(t);
  const files = {
    'agent.md': '',
    'free.md': '',
    '2026-01-02/notes/f.md': 'kept',
    '2026-01-02/notes/sub/g.md': 'kept',
  };
  const outer = box.folder('outer', files);
  await box.sh(`beadfs up; bead-mount -r outer/2026-01-02 ctx/ro; bead-mount -c outer ctx/outer
    bead-mount -c outer/2026-01-02/notes/sub ctx/inner; beadfs bind ctx/ro/notes ctx/bound`);
  await box.sh('bead-unmount ctx');
  const before = readTree(outer);
  const paths = [
    'ro/notes/f.md',
    'bound/f.md',
    '.beadfs/beads/2026-01-02/notes/f.md',
    'outer/2026-01-02/notes/f.md',
    'outer/notes/f.md',
    'inner/g.md',
  ];
  for (const path of paths)
    for (const change of [
      'echo x >',
      'echo x >>',
      'chmod 600',
      'rm -f',
      'truncate -s 0',
      'mv -T ctx/outer/free.md',
    ])
      t.not((await box.trySh(`${change} ctx/${path}`)).code, 0, `${change} ${path}`);
  t.not((await box.trySh('mv ctx/outer/2026-01-02 ctx/outer/gone')).code, 0);
  t.same(readTree(outer), before);
  t.equal(
    await box.sh('echo x > ctx/outer/free.md; cat outer/free.md'),
    'x\n',
    'the rest of the outer member is writable',
  );
});

t.test('fork copies the table and the own files, and then the two part ways', options, async (t) => {
  const box = sandbox(t);
  const [a, c] = ['a', 'c', 'late'].map((name) => box.folder(name, { [`${name}.md`]: '' }));
  await box.sh(
    'bead-mount a ctx; bead-mount -ac c ctx; echo mine > ctx/f; echo theirs > a/f; beadfs fork ctx two',
  );
  t.equal(await box.sh('cat two/f'), 'mine\n');
  t.match(await box.sh('beadfs which two/f'), new RegExp(`^${c}/f\n${a}/f\n.*own file.*shadows`));
  await box.sh('bead-mount -a late two; test -e two/late.md; test ! -e ctx/late.md');
  t.equal(
    await box.sh('{ bead-unmount c ctx; bead-mount -ac c ctx; } >/dev/null; cat ctx/f two/f'),
    'theirs\nmine\n',
    'unmount drops the memory',
  );
  t.equal(await box.sh('{ beadfs down two; beadfs up two; } >/dev/null; cat two/f two/late.md'), 'mine\n');
  t.match(await box.beadfs('fork', 'ctx', 'two'), { code: 1, stderr: /cannot be a namespace/ });
});

t.test('sources and mounts stay apart', options, async (t) => {
  const box = sandbox(t);
  box.folder('a', { 'notes/': '', 'empty/': '' });
  box.folder('elsewhere', {});
  await box.sh(
    'bead-mount -c a deep/ctx; beadfs up other; ln -s deep/ctx/notes link; ln -s deep/ctx/../../elsewhere through; ln -s loop loop',
  );
  const table = await box.sh('beadfs ns deep/ctx');
  for (const [args, stderr] of [
    ['deep/ctx/notes deep/ctx/x', /lies in the namespace.*beadfs bind/],
    ['other deep/ctx', /lies in the namespace/],
    ['link deep/ctx', /leads into the namespace/],
    ['through deep/ctx', /leads into the namespace/],
    ['deep deep/ctx', /contains the namespace/],
    ['loop deep/ctx', /loop of symlinks/],
    ['elsewhere a/empty', /lies in the member/],
    ['elsewhere elsewhere/mnt', /contains the namespace/],
    ['.beadfs-home deep/ctx', /private to beadfs/],
  ])
    t.match(await box.beadfs('mount', ...args.split(' ')), { code: 1, stderr }, args);
  t.match(await box.beadfs('up', 'deep/ctx/notes'), { code: 1, stderr: /lies in the namespace/ });
  t.equal(await box.sh('beadfs ns deep/ctx; ls elsewhere'), table);
});
