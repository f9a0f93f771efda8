// What the kernel has to ask, counted.
import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { eventually } from '../support/files.js';

const FOLDERS = 5;
const FILES = 200;

async function mounted(t) {
  const box = sandbox(t);
  for (const [index, member] of ['a', 'b'].entries()) {
    const notes = Array.from({ length: FILES / 2 }, (_, n) => [
      `d${n % FOLDERS}/${index}-${n}.md`,
      `note ${n}\n`,
    ]);
    box.folder(member, Object.fromEntries(notes));
  }
  await box.sh('bead-mount -c a ctx; bead-mount -a b ctx');
  const activity = async () => JSON.parse(await box.sh('beadfs status --json ctx')).kernel;
  /** The requests that `lines` cause, by name. */
  const cost = async (lines) => {
    const before = (await activity()).requests;
    await box.sh(lines);
    const after = (await activity()).requests;
    return Object.fromEntries(Object.keys(after).map((name) => [name, after[name] - before[name]]));
  };
  return { box, activity, cost };
}

t.test('a walk and a read', { skip: cannotMount }, async (t) => {
  const { cost } = await mounted(t);
  const walk = 'find ctx/d* -type f -printf %s';
  const read = 'find ctx/d* -type f | xargs cat';

  const first = await cost(walk);
  t.ok(first.READDIRPLUS >= FOLDERS, 'the first walk lists each folder');
  t.ok(first.LOOKUP + first.GETATTR < FILES / 10, 'and the listings carry the attributes');
  const second = await cost(walk);
  t.ok(second.READDIRPLUS <= 2, 'a second walk is served by the kernel');
  t.ok(second.LOOKUP + second.GETATTR < FILES / 10);

  t.match(await cost(read), { OPEN: FILES, READ: 0, FLUSH: 0 }, 'a small file comes with its open');
  t.match(
    await cost(read),
    { OPEN: FILES, READ: 0 },
    'and every open is checked, though the content is cached',
  );
});

t.test('a missing name is asked for once, until it appears', { skip: cannotMount }, async (t) => {
  const { box, cost } = await mounted(t);
  await box.sh('test ! -e ctx/d0/new');
  t.ok((await cost('for i in {1..100}; do test ! -e ctx/d0/new; done')).LOOKUP < 10);
  await box.sh('echo here > b/d0/new');
  t.equal(await eventually(() => box.sh('cat ctx/d0/new')), 'here\n');
});

t.test('many misses in many members hide nothing that comes later', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  for (let n = 0; n < 16; n++) box.folder(`m${n}`, { [`notes/old${n}`]: `${n}\n` });
  await box.sh('for n in {0..15}; do echo "mount -ac m$n /"; done > ns; beadfs up --ns ns ctx');
  const lines = `for n in {1..300}; do test ! -e ctx/notes/missing$n; done
    echo outside > m7/notes/a; echo inside > ctx/notes/b; mv m3/notes/{old3,c}
    cat ctx/notes/{old9,a,b,c}; test ! -e ctx/notes/old3`;
  t.equal(await box.sh(lines), '9\noutside\ninside\n3\n');
});

t.test('copying in takes no more requests than the kernel needs', { skip: cannotMount }, async (t) => {
  const { cost } = await mounted(t);
  const copy = await cost('cp -r b ctx/copy');
  t.match(copy, { CREATE: FILES / 2, WRITE: FILES / 2, FLUSH: 0, MKNOD: 0, FALLOCATE: 0 });
  t.ok(copy.GETATTR < FILES / 10, 'our own writes do not come back as outside changes');
});

const cannotPassThrough = cannotMount || (process.getuid() !== 0 && 'optional: passthrough is for root');
t.test('root reads a large file without the daemon', { skip: cannotPassThrough }, async (t) => {
  const { box, cost } = await mounted(t);
  await box.sh('head -c 8M /dev/urandom > b/large');
  const { READ } = await cost('cmp b/large ctx/large');
  const [major, minor] = (await box.sh('uname -r')).split('.').map(Number);
  const direct = major * 100 + minor >= 609 && (await box.sh('stat -f -c %T b')) !== 'overlayfs\n';
  t.equal(READ === 0, direct);
  const mixed = 'exec 3< ctx/large; echo end >> ctx/large; tail -c 4 <&3; tail -c 4 b/large';
  t.equal(await box.sh(mixed), 'end\nend\n', 'and sees what a writer adds meanwhile');
});

t.test('nothing is left once the kernel has let go', { skip: cannotMount }, async (t) => {
  const { box, activity } = await mounted(t);
  await box.sh('cp -r b ctx/copy; cat ctx/copy/*/* > /dev/null; mv ctx/copy ctx/moved');
  const { nodes } = await activity();
  t.ok(nodes > FILES / 2);
  await box.sh(`rm -r ctx/moved
    for n in {1..20}; do
      mkdir b/outside$n; echo $n > b/outside$n/f; cat ctx/outside$n/f; rm -r b/outside$n
      echo ping > ctx/request/p$n; cat ctx/response/p$n; rm ctx/response/p$n.json
    done`);
  await eventually(async () => (await activity()).nodes < 10);
  t.match(await activity(), { openFiles: 0, openFolders: 0 });
});
