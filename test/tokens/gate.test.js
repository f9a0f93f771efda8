import { constants } from 'node:fs';
import t from 'tap';
import { readFile } from '../../dist/store/files.js';
import { LocalStore } from '../../dist/store/local.js';
import { Gate } from '../../dist/tokens/gate.js';
import { intersect, seenFrom } from '../../dist/tokens/scope.js';
import { readTree, scratchFolder, writeTree } from '../support/files.js';

t.test('scopes compare whole segments', async (t) => {
  t.same(intersect(['notes', 'a/b'], ['notes/x', 'notes2', 'a']), ['a/b', 'notes/x']);
  t.same(seenFrom(['team/notes', 'teams'], 'team', ''), ['notes']);
  t.same(seenFrom([''], 'team', 'sub'), ['sub']);
});

t.test('the gate', async (t) => {
  const files = { 'a/open/x': 'x', 'a/open/no': 'no', 'a/opened': 'secret', 'b/y': 'y', 'drop/z': 'z' };
  const root = writeTree(scratchFolder(t), files);
  const store = new LocalStore(root);
  t.teardown(() => store.close());
  const gate = new Gate(store, { paths: ['a/open'], writePaths: ['a/open/new', 'drop'] }, (path) =>
    path.endsWith('/no') ? 'it is excepted' : undefined,
  );
  const changes = [];
  gate.watch(({ path }) => changes.push(path));

  t.same(
    [(await gate.list('')).sort(), await gate.list('a'), await gate.list('a/open')],
    [['a', 'drop'], ['open'], ['x']],
  );
  t.same(await gate.list('drop'), [], 'writing does not imply reading');
  for (const path of ['b', 'a/opened', 'a/open/no']) t.equal(await gate.stat(path), undefined);
  const refused = [
    () => gate.list('b'),
    ...['a/opened', 'a/missing', 'a/open/no', 'a/open/../opened', 'drop/z'].map(
      (path) => () => readFile(gate, path),
    ),
    () => gate.open('a/open/x', constants.O_RDONLY | constants.O_TRUNC),
    () => gate.open('drop/z', constants.O_RDWR),
    () => gate.publish('a/open/x', ''),
    () => gate.remove('a/open/x'),
    () => gate.setAttributes('a/open/x', { size: 0 }),
    () => gate.rename('drop/z', 'a/open/new'),
    () => gate.link('b/y', 'a/open/new'),
    () => gate.xattrs('b/y').list(),
  ];
  for (const call of refused) await t.rejects(call(), { code: 'EACCES' }, String(call));
  await t.rejects(gate.make('a/open/new', { kind: 'symlink', target: '../opened' }), { code: 'EPERM' });
  t.same(readTree(root), files);

  await gate.publish('a/open/new', 'made');
  await store.remove('b/y');
  t.equal(String(await readFile(gate, 'a/open/new')), 'made');
  t.ok(changes.includes('a/open/new') && !changes.includes('b/y'));
});
