import t from 'tap';
import { EventFeed } from '../../dist/daemon/control-folder/events.js';
import { FullWatch } from '../../dist/daemon/full-watch.js';
import { cannotMount, sandbox } from '../support/daemon.js';
import { eventually } from '../support/files.js';

const options = { skip: cannotMount };

async function namespace(t) {
  const box = sandbox(t);
  box.folder('a', { 'never/looked/at/note.md': 'A' });
  box.folder('b', { 'b.md': 'B' });
  await box.sh('bead-mount -c a ctx');
  return box;
}

t.test('.beadfs is reachable, unlisted, and whole for every reader', options, async (t) => {
  const box = await namespace(t);
  t.notMatch(await box.sh('ls -A ctx'), '.beadfs');
  t.equal(
    await box.sh('LC_ALL=C ls ctx/.beadfs ctx/.beadfs/beads | xargs'),
    'ctx/.beadfs: README.md beads ctl events ns status.json ctx/.beadfs/beads: a\n',
  );
  const table = await box.sh('beadfs ns');
  for (const reader of [
    'cat $F',
    'cp $F copy; cat copy',
    `node -e 'process.stdout.write(fs.readFileSync(process.env.F))'`,
    `python3 -c "print(open('$F').read(), end='')"`,
  ])
    t.equal(await box.sh(reader, { env: { F: 'ctx/.beadfs/ns' } }), table, reader);
  t.equal(Number(await box.sh('wc -c < ctx/.beadfs/ns')), table.length);
  const status = async (command) => ({ ...JSON.parse(await box.sh(command)), kernel: 'counts each read' });
  t.same(await status('cat ctx/.beadfs/status.json'), await status('beadfs status --json'));
  t.match(await box.sh('cat ctx/.beadfs/README.md'), 'request/q1');
  for (const change of [
    'echo > ns',
    'rm ns',
    'touch new',
    'mkdir beads/new',
    'mv beads/a beads/b',
    'mv ../.beadfs ../x',
  ])
    t.not((await box.trySh(`cd ctx/.beadfs && ${change}`)).code, 0, change);
  t.equal(await box.sh('bead-mount -a b ctx >/dev/null; echo x > ctx/.beadfs/beads/b/new; cat b/new'), 'x\n');
});

t.test('ctl applies a write whole, or fails it and says why', options, async (t) => {
  const box = await namespace(t);
  const write = (text) => box.trySh('cat > text; cat text > ctx/.beadfs/ctl', { input: text });
  const table = await box.sh('beadfs ns');
  for (const [text, reason] of [
    ['mount -a ~/b /\nbogus\n', /^line 2: "bogus" is unknown/],
    ['mount -a ~/b /\nmount -a ~/missing /', /^line 2: .*does not exist/],
    ['mount -a $HOME/b /\n', /\$HOME\/b is a relative path/],
    ['mount -a ~/ctx /x\n', /lies in the namespace/],
    ['mount -a ~/b ~/ctx/x\n', /Write \/x for/],
    [`mount -a ~/b /\n${'# padding\n'.repeat(50_000)}bogus\n`, /^line 50002/],
  ]) {
    t.equal((await write(text)).code, 1, String(reason));
    t.match(await box.sh('cat ctx/.beadfs/ctl'), reason);
    t.equal(await box.sh('beadfs ns'), table);
  }
  t.match(await write('#'.repeat(2 ** 21)), { code: 1, stderr: /too large/ });
  t.equal(
    await box.sh(
      `echo 'mount ~/b /x' > ctx/.beadfs/ctl; printf 'bind /x/b.md /y' >> ctx/.beadfs/ctl; cat ctx/y ctx/.beadfs/ctl`,
    ),
    'B',
  );
  t.equal(await box.sh('echo clear > ctx/.beadfs/ctl; ls ctx; beadfs ns'), '');
});

t.test(
  'a process in another mount namespace cannot write ctl',
  { skip: cannotMount || (process.getuid() !== 0 && 'optional: needs root') },
  async (t) => {
    const box = await namespace(t);
    const table = await box.sh('beadfs ns');
    t.match(await box.trySh(`unshare -m sh -c 'echo clear > ctx/.beadfs/ctl'`), {
      stderr: /Permission denied/,
    });
    t.not(
      (await box.trySh('unshare -m echo clear > ctx/.beadfs/ctl')).code,
      0,
      'nor through a descriptor that it inherits',
    );
    t.equal(await box.sh('unshare -m cat ctx/.beadfs/ns'), table);
  },
);

t.test('events is the complete feed', options, async (t) => {
  const box = await namespace(t);
  const reader = box.start('bash', ['-c', 'exec < ctx/.beadfs/events; echo {}; exec cat']);
  const events = () =>
    reader.output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const arrival = (type, path) =>
    eventually(() => events().find((event) => event.type === type && event.path === path), {
      what: `${type} ${path}`,
    });
  await eventually(() => events().length > 0);

  await box.sh('echo more >> a/never/looked/at/note.md; echo x > ctx/new.md; rm ctx/new.md; mkdir a/fresh');
  t.match(await arrival('written', 'never/looked/at/note.md'), { time: /^\d{4}-/ });
  await arrival('created', 'new.md');
  await arrival('removed', 'new.md');
  await box.sh('echo x > a/fresh/later.md; bead-mount -a b ctx; echo ping > ctx/request/p; echo x >> b/b.md');
  await arrival('written', 'fresh/later.md');
  await arrival('table-changed');
  await arrival('written', 'b.md');
  t.match(await arrival('step-complete'), { bead: 'a' });

  reader.kill('SIGINT');
  t.equal((await reader.done).signal, 'SIGINT');
});

t.test('a reader that falls behind is told so, and still gets whole lines', async (t) => {
  const feed = new EventFeed({ watch: () => () => {} }, new FullWatch({ members: [], store: {} }));
  const reader = await feed.open({});
  const read = async (length) => {
    const buffer = Buffer.alloc(length);
    return buffer.toString('utf8', 0, await reader.read(buffer, 0));
  };
  feed.send({ type: 'first' });
  const start = await read(5);
  for (let count = 1; count <= 50_000; count++) feed.send({ type: 'filler', count });
  const rest = await read(8 * 2 ** 20);
  const events = (start + rest)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  t.ok(rest.length < 1.1 * 2 ** 20);
  t.match(
    [events[0], events[1], events.at(-1)],
    [{ type: 'first' }, { type: 'overflow' }, { count: 50_000 }],
  );
  feed.close();
  t.equal(await read(10), '');
});

t.test("events names a change under the member's own path too", { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  box.folder('a', { 'd/': '' });
  await box.sh('bead-mount a ctx');
  const reader = box.start('bash', ['-c', 'exec 3< ctx/.beadfs/events; : > a/d/new; exec cat <&3']);
  await t.resolves(eventually(() => reader.output.stdout.includes('"path":".beadfs/beads/a/d/new"')));
});
