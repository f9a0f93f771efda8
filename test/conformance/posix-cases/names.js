import * as fs from 'node:fs';
import { writeTree } from '../../support/files.js';
import { renameat2 } from '../../support/system-calls.js';
import { fails, list, read, stat } from './helpers.js';

const AT_FDCWD = -100;
const RENAME_NOREPLACE = 1;

export const nameCases = [
  {
    name: 'each wrong call gets its errno',
    run(t) {
      writeTree('.', { f: 'text', 'full/x': '', 'empty/': '' });
      fails(t, 'ENOENT', () => read('missing'));
      fails(t, 'ENOENT', () => fs.writeFileSync('missing/f', ''));
      fails(t, 'EEXIST', () => fs.openSync('f', 'wx'));
      fails(t, 'EEXIST', () => fs.mkdirSync('empty'));
      fails(t, 'ENOTDIR', () => read('f/below'));
      fails(t, 'ENOTDIR', () => fs.rmdirSync('f'));
      fails(t, 'EISDIR', () => fs.unlinkSync('empty'));
      fails(t, 'EISDIR', () => fs.renameSync('f', 'empty'));
      fails(t, 'ENOTEMPTY', () => fs.rmdirSync('full'));
      fails(t, 'ENOTEMPTY', () => fs.renameSync('empty', 'full'));
      fails(t, 'ENAMETOOLONG', () => fs.writeFileSync('n'.repeat(256), ''));
      t.same(list(), ['empty', 'f', 'full']);
    },
  },
  {
    name: 'a name that was missing a moment ago can be made, and the reverse',
    run(t) {
      for (const make of [
        () => fs.writeFileSync('x', ''),
        () => fs.mkdirSync('x'),
        () => fs.symlinkSync('y', 'x'),
      ]) {
        fails(t, 'ENOENT', () => stat('x'));
        make();
        t.same(list(), ['x']);
        (stat('x').isDirectory() ? fs.rmdirSync : fs.unlinkSync)('x');
        t.same(list(), []);
      }
    },
  },
  {
    name: 'rename keeps the inode number, of a file and of all in a folder',
    run(t) {
      writeTree('.', { f: 'new', target: 'old', 'd/sub/g': 'deep' });
      const numbers = (...paths) => paths.map((path) => stat(path).ino);
      const before = numbers('f', 'd', 'd/sub/g');
      t.equal(new Set([...before, ...numbers('.', 'target', 'd/sub')]).size, 6, 'and all are distinct');
      fs.renameSync('f', 'target');
      fs.renameSync('d', 'e');
      t.same(numbers('target', 'e', 'e/sub/g'), before);
      t.same([read('target'), read('e/sub/g'), list()], ['new', 'deep', ['e', 'target']]);
    },
  },
  {
    name: 'RENAME_NOREPLACE renames only to a free name',
    needs: 'rename-flags',
    run(t) {
      writeTree('.', { a: 'a', b: 'b' });
      fails(t, 'EEXIST', () => renameat2(AT_FDCWD, 'a', AT_FDCWD, 'b', RENAME_NOREPLACE));
      renameat2(AT_FDCWD, 'a', AT_FDCWD, 'c', RENAME_NOREPLACE);
      t.same([read('b'), read('c')], ['b', 'a']);
    },
  },
  {
    name: 'the working directory follows a rename',
    run(t) {
      writeTree('.', { 'd/f': 'text' });
      process.chdir('d');
      fs.renameSync('../d', '../e');
      fs.writeFileSync('new', '');
      t.same([read('f'), list('../e')], ['text', ['f', 'new']]);
    },
  },
  {
    name: 'a long listing gives each name once, even while names are removed',
    run(t) {
      const names = Array.from({ length: 700 }, (_, index) => `${'long-name-'.repeat(8)}${index}`).sort();
      for (const name of names) fs.writeFileSync(name, '');
      t.same(list(), names);
      const seen = [];
      const folder = fs.opendirSync('.', { bufferSize: 1 });
      for (let entry; (entry = folder.readSync()); seen.push(entry.name)) fs.unlinkSync(entry.name);
      folder.closeSync();
      t.same(seen.sort(), names);
      t.same(list(), []);
    },
  },
  {
    name: 'a listing gives the types',
    run(t) {
      writeTree('.', { f: '', 'd/': '' });
      fs.symlinkSync('d', 'l');
      const entries = fs.readdirSync('.', { withFileTypes: true });
      const typeOf = (entry) =>
        `${entry.name} ${entry.isFile()} ${entry.isDirectory()} ${entry.isSymbolicLink()}`;
      t.same(entries.map(typeOf).sort(), ['d false true false', 'f true false false', 'l false false true']);
    },
  },
  {
    name: 'odd names are kept to the letter',
    run(t) {
      const names = [
        ' a ',
        'new\nline',
        'back\\slash',
        'é',
        'e\u0301',
        '🌱',
        'CASE',
        'case',
        'n'.repeat(255),
      ];
      for (const name of names) fs.writeFileSync(name, name);
      t.same(list(), names.toSorted());
      t.same(names.map(read), names);
    },
  },
  {
    name: 'names that are not UTF-8 are kept byte for byte',
    needs: 'raw-names',
    run(t) {
      const [folder, file, renamed] = ['d\xff', 'd\xff/caf\xe9', 'd\xff/caf\xe8'].map((name) =>
        Buffer.from(name, 'latin1'),
      );
      fs.mkdirSync(folder);
      fs.writeFileSync(file, 'text');
      fs.renameSync(file, renamed);
      fs.symlinkSync(renamed, 'link');
      t.same(fs.readdirSync(folder, 'latin1'), ['caf\xe8']);
      t.same(fs.readlinkSync('link', 'buffer'), renamed);
      t.equal(read('link'), 'text');
    },
  },
];
