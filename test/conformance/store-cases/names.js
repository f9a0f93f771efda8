// Making, finding, renaming and removing names.
import { isFile, isFolder } from '../../../dist/store/attributes.js';
import { fails, FOLDER, namesIn, O_RDONLY, O_WRONLY, put, textOf } from './helpers.js';

const AWKWARD_NAMES = [
  'a b',
  'end ',
  'a;b#c?d+e&f',
  '&amp;',
  '100%',
  '%41',
  '007',
  'true',
  '__proto__',
  'é土🌱',
  `"'<>`,
  '-rf',
  '.dot',
];

export const nameCases = [
  {
    name: 'a missing name is undefined to stat and ENOENT to the rest',
    async run(t, { store }) {
      t.ok(isFolder(await store.stat('')));
      await put(store, 'file');
      for (const path of ['missing', 'missing/below', 'file/below'])
        t.equal(await store.stat(path), undefined, path);
      await fails(t, store.list('missing'), 'ENOENT');
      await fails(t, store.open('missing', O_RDONLY), 'ENOENT');
      await fails(t, store.readLink('missing'), 'ENOENT');
      await fails(t, store.remove('missing'), 'ENOENT');
      await fails(t, store.rename('missing', 'other'), 'ENOENT');
      await fails(t, store.setAttributes('missing', { mode: 0o600 }), 'ENOENT');
      await fails(t, store.create('missing/below', O_WRONLY, 0o644), 'ENOENT');
      await fails(t, store.make('missing/below', FOLDER), 'ENOENT');
      await fails(t, store.rename('file', 'missing/below'), 'ENOENT');
      t.same(await namesIn(store, ''), ['file']);
    },
  },
  {
    name: 'files and folders are made, listed and removed',
    async run(t, { store }) {
      t.same(await store.list(''), []);
      await store.make('d', FOLDER);
      await store.make('d/e', FOLDER);
      await put(store, 'd/f', 'text');
      t.ok(isFolder(await store.stat('d/e')));
      t.ok(isFile(await store.stat('d/f')));
      (await store.list('d')).length = 0;
      t.same(await namesIn(store, 'd'), ['e', 'f'], "a listing is the caller's to change");
      await store.syncFolder('d');
      await fails(t, store.remove('d'), 'ENOTEMPTY');
      for (const path of ['d/f', 'd/e', 'd']) {
        await store.remove(path);
        t.equal(await store.stat(path), undefined);
      }
      t.same(await store.list(''), []);
    },
  },
  {
    name: 'a taken name is EEXIST, and is left as it was',
    async run(t, { store }) {
      await put(store, 'f', 'kept');
      await store.make('d', FOLDER);
      for (const path of ['f', 'd']) {
        await fails(t, store.create(path, O_WRONLY, 0o644), 'EEXIST');
        await fails(t, store.make(path, FOLDER), 'EEXIST');
      }
      t.equal(await textOf(store, 'f'), 'kept');
    },
  },
  {
    name: 'of simultaneous creations of one name, one wins',
    async run(t, { store }) {
      const outcomes = await Promise.allSettled(['a', 'b', 'c', 'd'].map((text) => put(store, 'f', text)));
      const codes = outcomes.map(({ reason }) => reason?.code ?? 'won');
      t.same(codes.toSorted(), ['EEXIST', 'EEXIST', 'EEXIST', 'won']);
      t.equal(await textOf(store, 'f'), 'abcd'[codes.indexOf('won')]);
    },
  },
  {
    name: 'a file is not taken for a folder, nor a folder for a file',
    async run(t, { store }) {
      await put(store, 'f');
      await store.make('d', FOLDER);
      await fails(t, store.list('f'), 'ENOTDIR');
      await fails(t, store.create('f/below', O_WRONLY, 0o644), 'ENOTDIR', 'ENOENT');
      await fails(t, store.open('d', O_WRONLY), 'EISDIR');
      await fails(t, store.readLink('f'), 'EINVAL');
      await fails(t, store.rename('f', 'd'), 'EISDIR');
      await fails(t, store.rename('d', 'f'), 'ENOTDIR');
    },
  },
  {
    name: 'names are kept to the letter',
    async run(t, { store }) {
      for (const name of AWKWARD_NAMES) await put(store, name, name);
      t.same(await namesIn(store, ''), AWKWARD_NAMES.toSorted());
      for (const name of AWKWARD_NAMES) t.equal(await textOf(store, name), name);
    },
  },
  {
    name: 'rename moves a file with its inode number, replacing the target',
    async run(t, { store }) {
      await store.make('d', FOLDER);
      await put(store, 'f', 'new');
      await put(store, 'd/target', 'old');
      const { ino } = await store.stat('f');
      await fails(t, store.rename('f', 'd/target', { noReplace: true }), 'EEXIST');
      t.equal(await textOf(store, 'd/target'), 'old');
      await store.rename('f', 'g', { noReplace: true });
      await store.rename('g', 'd/target');
      await store.rename('d/target', 'd/target');
      t.equal(await textOf(store, 'd/target'), 'new');
      t.equal((await store.stat('d/target')).ino, ino);
      t.same(await namesIn(store, ''), ['d']);
      t.same(await namesIn(store, 'd'), ['target']);
    },
  },
  {
    name: 'rename moves a folder with all below it, and replaces only an empty one',
    async run(t, { store }) {
      for (const folder of ['d', 'd/sub', 'full', 'empty']) await store.make(folder, FOLDER);
      await put(store, 'd/sub/f', 'text');
      await put(store, 'full/kept', 'kept');
      const { ino } = await store.stat('d/sub/f');
      await fails(t, store.rename('d', 'd/sub/inside'), 'EINVAL');
      await fails(t, store.rename('d', 'full'), 'ENOTEMPTY', 'EEXIST');
      await store.rename('d', 'empty');
      t.same(await namesIn(store, ''), ['empty', 'full']);
      t.equal(await store.stat('d/sub/f'), undefined);
      t.equal((await store.stat('empty/sub/f')).ino, ino);
      t.equal(await textOf(store, 'empty/sub/f'), 'text');
      t.equal(await textOf(store, 'full/kept'), 'kept');
    },
  },
  {
    name: 'a name can be used again for something else',
    async run(t, { store }) {
      await store.make('x', FOLDER);
      await put(store, 'x/f');
      await store.rename('x', 'y');
      await put(store, 'x', 'a file now');
      t.equal(await textOf(store, 'x'), 'a file now');
      t.equal(await store.stat('x/f'), undefined);
      await store.remove('x');
      await store.make('x', FOLDER);
      t.same(await store.list('x'), []);
    },
  },
  {
    name: 'inode numbers are distinct',
    async run(t, { store }) {
      await store.make('d', FOLDER);
      for (const path of ['f', 'd/f']) await put(store, path);
      const all = await Promise.all(['', 'd', 'f', 'd/f'].map((path) => store.stat(path)));
      t.equal(new Set(all.map(({ ino }) => ino)).size, 4);
    },
  },
  {
    name: 'locate, space and namesTtl answer',
    async run(t, { store }) {
      await put(store, 'here');
      t.match((await store.locate('here'))[0], /\/here$/);
      t.match((await store.locate('new'))[0], /\/new$/);
      const { totalBytes, freeBytes, availableBytes } = await store.space();
      t.ok(totalBytes >= freeBytes && freeBytes >= availableBytes && availableBytes > 0);
      t.ok(store.namesTtl('') >= 0);
    },
  },
];
