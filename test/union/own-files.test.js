import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { OwnFiles } from '../../dist/union/own-files.js';
import { scratchFolder } from '../support/files.js';

t.test('every change is on disk by the end of the turn', async (t) => {
  const file = join(scratchFolder(t), 'own');
  const own = OwnFiles.open(file);
  t.teardown(() => own.close());
  for (const path of ['d/a', 'd/e/b', 'dd', 'gone/x', 'not utf-8 \udcff\n']) own.add('/m', path);
  own.add('/other', 'd/a');
  own.move('/m', 'd', 'moved');
  own.remove('/m', 'gone');
  await new Promise((resolve) => setImmediate(resolve));

  const reopened = OwnFiles.open(file);
  const paths = ['d/a', 'moved/a', 'moved/e/b', 'moved/e', 'dd', 'gone/x', 'not utf-8 \udcff\n'];
  t.strictSame(
    paths.filter((path) => reopened.has('/m', path)),
    ['moved/a', 'moved/e/b', 'dd', 'not utf-8 \udcff\n'],
  );
  t.ok(reopened.has('/other', 'd/a'));
});

t.test('version 1 opens, even with its last line cut short', async (t) => {
  const file = join(scratchFolder(t), 'own');
  writeFileSync(file, '{"version":1}\n["add","/m","a"]\n["move","/m","a","b"]\n');
  appendFileSync(file, '["add","/m","c');
  const own = OwnFiles.open(file);
  own.add('/m', 'd');
  own.close();
  const reopened = OwnFiles.open(file);
  t.strictSame(
    [...'abcd'].filter((path) => reopened.has('/m', path)),
    ['b', 'd'],
  );
});

t.test('a newer version is refused untouched', async (t) => {
  const file = join(scratchFolder(t), 'own');
  writeFileSync(file, '{"version":2}\n');
  t.throws(() => OwnFiles.open(file), /newer beadfs/);
  t.equal(readFileSync(file, 'utf8'), '{"version":2}\n');
});
