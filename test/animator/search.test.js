import { linkSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { randomUUID } from 'node:crypto';
import t from 'tap';
import { Reach } from '../../dist/animator/reach.js';
import { PassageIndex } from '../../dist/animator/search/passage-index.js';
import { Search } from '../../dist/animator/search/search.js';
import { ForwardingStore } from '../../dist/store/forwarding.js';
import { catchUpWithDisk, LocalStore } from '../../dist/store/local.js';
import { Gate } from '../../dist/tokens/gate.js';
import { temporaryFolder, writeTree } from '../support/files.js';

/** Records its calls. Unless `watched`, it is like a server: it reports nothing, and nothing it says lasts. */
class Counting extends ForwardingStore {
  calls = [];
  constructor(inner, watched) {
    super(inner);
    this.watched = watched;
  }
  async stat(path) {
    this.calls.push(`stat ${path}`);
    const found = await super.stat(path);
    return found && !this.watched ? { ...found, ttl: 0 } : found;
  }
  list(path) {
    this.calls.push(`list ${path}`);
    return super.list(path);
  }
  open(path, flags) {
    this.calls.push(`open ${path}`);
    return super.open(path, flags);
  }
  namesTtl(path) {
    return this.watched ? super.namesTtl(path) : 0;
  }
  watch(listener) {
    return this.watched ? super.watch(listener) : () => {};
  }
}

function searching(t, files, watched = true) {
  const root = writeTree(temporaryFolder(), files);
  const local = new LocalStore(root);
  const store = new Counting(local, watched);
  const own = new Gate(store, { paths: [''], writePaths: [] });
  const reach = new Reach({ layers: [own], own, ownRoot: '', bead: store, key: 'own' });
  const search = new Search();
  t.teardown(() => {
    search.close();
    local.close();
    rmSync(root, { recursive: true });
  });
  const hits = (text, options) => {
    catchUpWithDisk();
    store.calls = [];
    return search.find(reach, text, options);
  };
  const find = async (text, options) => (await hits(text, options)).map(({ path }) => path);
  return { root, store, reach, hits, find };
}

t.test('ranking', async (t) => {
  const { find, hits } = searching(t, {
    'a/water.md': '# Pump\n\nThe well is 40 m deep.\n\n# Ditch\n\nIt runs on Fridays.\n',
    'b/soil.md': 'Deep clay, deep loam, deep sand.\n',
    'b/东京.md': '东京的土壤。“Café” grounds—Почва.\n',
  });
  t.same(await find('How deep is the well?'), ['a/water.md', 'b/soil.md']);
  t.same(await find('well'), ['a/water.md']);
  t.same(await find('deep', { within: 'b' }), ['b/soil.md']);
  t.same(await find('What is it?'), []);
  t.match(await hits('running'), [{ heading: 'Ditch', text: '# Ditch\n\nIt runs on Fridays.' }]);
  for (const word of ['土壤', 'cafe', 'почва']) t.same(await find(word), ['b/东京.md'], word);
});

for (const watched of [true, false]) {
  t.test(`every change shows in the next search, ${watched ? 'with' : 'without'} a watch`, async (t) => {
    const { root, find } = searching(t, { 'notes/a.md': 'clay', 'notes/deep/b.md': 'loam' }, watched);
    t.same(await find('sand'), []);
    writeFileSync(`${root}/notes/a.md`, 'coarse sand');
    t.same([await find('sand'), await find('clay')], [['notes/a.md'], []], 'an edit');
    renameSync(`${root}/notes/deep`, `${root}/moved`);
    t.same(await find('loam'), ['moved/b.md'], 'a folder that is renamed');
    linkSync(`${root}/notes/a.md`, `${root}/moved/twin.md`);
    t.same(await find('sand'), ['notes/a.md'], 'a file is found under one of its names');
    writeFileSync(`${root}/moved/twin.md`, 'silt');
    t.equal((await find('silt')).length, 1, 'an edit under its other name');
    rmSync(`${root}/notes/a.md`);
    t.same(await find('silt'), ['moved/twin.md'], 'and under the other when the first goes');
    rmSync(`${root}/moved`, { recursive: true });
    writeFileSync(`${root}/moved`, 'peat');
    mkdirSync(`${root}/notes/a.md`);
    writeFileSync(`${root}/notes/a.md/c.md`, 'peat');
    t.same((await find('peat silt loam')).sort(), ['moved', 'notes/a.md/c.md'], 'files and folders swap');
  });
}

t.test('a later search touches only what changed and what it quotes', async (t) => {
  const notes = Array.from({ length: 600 }, (_, n) => [`notes/${n % 7}/${n}.md`, `word${n}`]);
  const { root, store, find } = searching(t, Object.fromEntries(notes));
  const touched = () => [...new Set(store.calls.map((call) => call.split(' ')[1]))];
  t.same(await find('word599'), ['notes/4/599.md']);
  t.same([await find('word8'), touched()], [['notes/1/8.md'], ['notes/1/8.md']]);
  writeFileSync(`${root}/notes/3/new.md`, 'fresh');
  t.same([await find('absent'), touched()], [[], ['notes/3/new.md']]);
});

t.test('a passage is quoted as it is now, even after a change that nothing reported', async (t) => {
  const { root, hits } = searching(t, { 'a.md': 'The gate is open.', 'node_modules/': '' });
  linkSync(`${root}/a.md`, `${root}/node_modules/unwatched`);
  await hits('gate');
  writeFileSync(`${root}/node_modules/unwatched`, 'The gate has been shut.');
  t.match(await hits('gate'), [{ text: 'The gate has been shut.' }]);
});

function indexOf(t, maxBytes) {
  const index = new PassageIndex(maxBytes);
  t.teardown(() => index.close());
  const set = (path, text) => index.update([{ path, bytes: text && Buffer.from(text) }]);
  const find = (word, within = '') => index.best([word], within, 2).map(({ path }) => path);
  return { index, set, find };
}

t.test('the best are found among any number of equals, and of better ones elsewhere', async (t) => {
  const { set, find } = indexOf(t);
  for (let n = 1999; n >= 1000; n--) set(`many/${n}`, 'loam');
  set('one/long', 'loam, and many other words');
  t.same(find('loam'), ['many/1000', 'many/1001']);
  t.same(find('loam', 'one'), ['one/long']);
});

t.test('a full index names what it left out, and replaced text does not fill it', async (t) => {
  const serials = () => Array.from({ length: 2000 }, () => randomUUID()).join(' ');
  const { index, set, find } = indexOf(t, 8e6);
  for (let n = 0; n < 100; n++) {
    set('same', `${serials()} last`);
    find('last');
  }
  t.same([find('last'), index.refused.size], [['same'], 0]);
  for (let n = 0; n < 200; n++) set(`other-${n}`, serials());
  t.ok(index.refused.has('other-199'));
});

t.test("the words of a question are never taken for the index's own syntax", async (t) => {
  const { find } = searching(t, { 'a.md': 'Near the gate, ½ a ﬁeld.', 'b.md': 'title' });
  for (const text of ['NEAR("gate" OR', 'gate* AND NOT ^', '½', 'fields', '\u0301 gate'])
    t.same(await find(text), ['a.md'], text);
  t.same((await find('title: gate')).sort(), ['a.md', 'b.md']);
});
