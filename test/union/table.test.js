import fc from 'fast-check';
import t from 'tap';
import { LocalStore } from '../../dist/store/local.js';
import { parseNamespaceFile } from '../../dist/union/namespace-file.js';
import { printNamespaceFile } from '../../dist/union/namespace-file-printer.js';
import { bind, EMPTY_TABLE, mount, pointOf, unmount, usualName } from '../../dist/union/table.js';
import { compilePoints, partBehind } from '../../dist/union/table-points.js';
import { Union } from '../../dist/union/union.js';
import { scratchFolder, writeTree } from '../support/files.js';

/** Applies a namespace file whose binds name a member directly, as printed ones do. */
function replay(text, start = EMPTY_TABLE) {
  return parseNamespaceFile(Buffer.from(text), { home: '/home' }).reduce((table, edit) => {
    const point = edit.point.slice(1);
    if (edit.verb === 'mount') return mount(table, edit.source, point, edit.flags);
    if (edit.verb === 'unmount')
      return unmount(table, point, edit.source && ((at) => at.source === edit.source));
    const member = table.members.find((known) => `${edit.source}/`.startsWith(`/${pointOf(known)}/`));
    const path = edit.source.slice(pointOf(member).length + 2);
    return bind(table, [{ source: member.source, path, readOnly: member.readOnly }], point, edit.flags);
  }, start);
}

const after = (...lines) =>
  printNamespaceFile(replay(lines.join('\n')))
    .split('\n')
    .slice(0, -1);

t.test('order and the create bit', async (t) => {
  t.same(after('mount /b /', 'mount -b /a /', 'mount -a /c /'), [
    'mount /a /',
    'mount -a /b /',
    'mount -a /c /',
  ]);
  t.same(after('mount /a /', 'mount -a /b /', 'mount /c /'), ['mount /c /'], 'no flag replaces');
  t.same(
    after('mount -c /a /', 'mount -ac /b /'),
    ['mount /a /', 'mount -ac /b /'],
    'the latest -c takes the bit',
  );
  t.same(
    after('mount -c /a /', 'mount -a /b /', 'mount -ar /a /'),
    ['mount /b /', 'mount -ar /a /'],
    'mounting again moves a source and sets its flags',
  );
  t.same(
    after('mount -a /a /x', 'mount -b /b /x'),
    ['mount -b /b /x', 'mount -a /a /x'],
    'what is beneath stays',
  );
  t.same(after('mount -a /a /x', 'unmount /a /x'), []);
  t.same(after('mount /a /', 'mount /b /x', 'unmount /'), ['mount /b /x'], 'deeper points stay');
});

t.test('names', async (t) => {
  t.same(after('mount /x/notes /', 'mount -a /y/notes /'), [
    'mount /x/notes /',
    'mount -a --name notes-2 /y/notes /',
  ]);
  t.same(
    after('mount /x/notes /', 'mount /y/notes /'),
    ['mount /y/notes /'],
    'a replaced member frees its name',
  );
  t.same(after('mount --name n /a /', 'mount -c /a /'), ['mount -c --name n /a /'], 'a name is kept');
  t.throws(() => after('mount /a /', 'mount -a --name a /b /'), /\/a already has the name "a"/);
  t.equal(usualName('https://dav.example/our%20team/'), 'our team');
  t.equal(usualName('https://dav.example/'), 'dav.example');
  t.equal(usualName('https://dav.example/a%2Fb/'), 'bead');
});

t.test('a member is read-only while any mount of it is', async (t) => {
  const table = replay('mount -r /a /\nmount /a /x');
  t.equal(table.members[0].readOnly, true);
  t.equal(replay('unmount /', table).members[0].readOnly, false);
});

t.test('a member that only a bind uses stays until the bind goes', async (t) => {
  const lines = ['mount -r /a /', 'bind /.beadfs/beads/a/notes /n', 'unmount /'];
  t.same(after(...lines), ['mount -r /a /.beadfs/beads/a', 'bind /.beadfs/beads/a/notes /n']);
  t.same(replay([...lines, 'unmount /n'].join('\n')), EMPTY_TABLE);
  t.same(replay([...lines, 'unmount /.beadfs/beads/a'].join('\n')), EMPTY_TABLE);
});

t.test('refusals', async (t) => {
  t.throws(() => after('mount /a /.beadfs/x'), /belongs to beadfs/);
  t.throws(() => after('mount /a /', 'unmount /x'), /Nothing is mounted at \/x\. The points are: \//);
  t.throws(() => after('mount -r /a /', 'bind -c /.beadfs/beads/a /x'), /read-only/);
  t.throws(() => after('mount -r /a /', 'mount -c /a /x'), /with -r at another point/);
  const many = (count) => Array.from({ length: count }, (_, index) => `mount -a /m${index} /`);
  t.equal(after(...many(256)).length, 256);
  t.throws(() => after(...many(257)), /at most 256 members/);
});

t.test('whatever the edits, the printed file replays to the same table', async (t) => {
  const source = fc.constantFrom('/a', '/x/a', "/it's $here", '/b\r\nc', 'https://dav.example/a/');
  const point = fc.constantFrom('', 'notes', 'notes/deep er', '#x');
  const flags = fc
    .tuple(
      fc.constantFrom('before', 'after', 'none'),
      fc.constantFrom('create', 'readOnly', 'none'),
      fc.boolean(),
    )
    .map(([order, access, imported]) => ({ [order]: true, [access]: true, import: imported }));
  const edit = fc.record({
    verb: fc.constantFrom('mount', 'mount', 'bind', 'unmount'),
    source,
    point,
    path: point,
    flags,
  });
  const apply = (table, { verb, source, point, path, flags }) => {
    const member = table.members.find((known) => known.source === source);
    if (member?.readOnly && flags.create) return table;
    if (verb === 'mount') return mount(table, source, point, flags);
    if (verb === 'unmount')
      return table.points.has(point) ? unmount(table, point, (at) => at.source === source) : table;
    if (!member) return table;
    return bind(table, [{ source, path, readOnly: member.readOnly }], point, flags);
  };
  const contents = ({ members, points }) => JSON.stringify([members, [...points]]);
  const replays = fc.property(fc.array(edit, { maxLength: 14, size: 'max' }), (edits) => {
    const table = edits.reduce(apply, EMPTY_TABLE);
    return contents(replay(printNamespaceFile(table))) === contents(table);
  });
  t.doesNotThrow(() => fc.assert(replays, { seed: 9, numRuns: 1500 }));
});

t.test('the part of a table behind a path shows that path as the whole table does', async (t) => {
  const top = writeTree(scratchFolder(t), {
    'one/a/.git/f': '',
    'one/a/b/f': '',
    'two/a/f': '',
    'two/b': '',
    'two/request/f': '',
    'control/': '',
  });
  const sources = ['one', 'two', 'one/a'].map((name) => `${top}/${name}`);
  const stores = new Map([...sources, `${top}/control`].map((source) => [source, new LocalStore(source)]));
  t.teardown(() => stores.forEach((store) => store.close()));
  const materials = {
    member: (source) => ({ store: stores.get(source), isBead: source.endsWith('two') }),
    control: stores.get(`${top}/control`),
    docks: { ofBead: ['request', 'uploads'], ofFolder: ['request'] },
  };
  const look = async (table, path) => {
    const union = new Union();
    union.setPoints(compilePoints(table, materials));
    const found = await union.stat(path);
    const branches = found && (await union.branchesAt(path));
    union.close();
    return JSON.stringify([found?.mode, branches?.map((branch) => ({ ...branch, store: undefined }))]);
  };
  const pathOf = (...names) =>
    fc.array(fc.constantFrom(...names), { maxLength: 2 }).map((chosen) => chosen.join('/'));
  const line = fc
    .tuple(fc.constantFrom('', '-a', '-b', '-r'), fc.constantFrom(...sources), pathOf('a', 'b', 'request'))
    .map(([flag, source, point]) => `mount ${flag} ${source} /${point}`);
  const path = fc.oneof(pathOf('a', 'b', 'f', 'request', '.git'), fc.constant('.beadfs/beads/two/a'));
  const agree = fc.asyncProperty(fc.array(line, { maxLength: 6 }), path, async (lines, path) => {
    const table = replay(lines.join('\n'));
    return (await look(partBehind(table, [path]), path)) === (await look(table, path));
  });
  await t.resolves(fc.assert(agree, { seed: 1, numRuns: 300 }));
});
