import { linkSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { Reach } from '../../dist/animator/reach.js';
import { PassageIndex } from '../../dist/animator/search/passage-index.js';
import { Postings } from '../../dist/animator/search/postings.js';
import { Search } from '../../dist/animator/search/search.js';
import { termsOf } from '../../dist/animator/search/terms.js';
import { Vocabulary } from '../../dist/animator/search/vocabulary.js';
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

t.test('an index that is mostly replaced text says so', async (t) => {
  const index = new PassageIndex();
  const sections = (word) => Buffer.from(`# ${word}\n\ntext\n\n`.repeat(30_000));
  for (const word of ['first', 'second', 'third']) index.set('a.md', sections(word));
  t.notOk(index.isWasteful);
  index.set('a.md', Buffer.from('last'));
  t.ok(index.isWasteful);
  t.match(index.best(['text', 'last'], '', 5), { length: 1, 0: { path: 'a.md', nth: 0 } });
});

t.test('the vocabulary finds the terms that termsOf does', async (t) => {
  const vocabulary = new Vocabulary();
  const pieces = fc.oneof(fc.string(), fc.string({ unit: 'grapheme' }), fc.lorem());
  const agrees = (parts) => {
    const found = [];
    vocabulary.forEachTerm(parts.join(''), (term) => found.push(term));
    const expected = termsOf(parts.join('')).map((term) => vocabulary.numberOf(term));
    return found.join() === expected.join();
  };
  t.equal(fc.check(fc.property(fc.array(pieces), agrees), { seed: 1, numRuns: 500 }).counterexample, null);
  t.ok(vocabulary.words > 1024, 'its table has grown');
});

t.test('postings come back as they went in, across blocks and pages', async (t) => {
  const postings = new Postings();
  const expected = Array.from({ length: 40_000 }, () => []);
  for (let passage = 0; passage < 3_000_000; passage += 1 + (passage % 977)) {
    for (let term = 1 + (passage % 5); term < expected.length; term += 1 + ((term * passage) % 1999)) {
      const count = 1 + ((term * passage) % 3) ** 9;
      postings.count(term, count);
      expected[term].push(passage, count);
    }
    postings.closePassage(passage);
  }
  const differing = expected.filter((list, term) => {
    const found = [];
    postings.forEach(term, (passage, count) => found.push(passage, count));
    return found.join() !== list.join();
  });
  t.same(differing, []);
});
