import * as fs from 'node:fs';
import { writeTree } from '../../support/files.js';
import { fallocate, flock, withMapping } from '../../support/system-calls.js';
import { exercise } from '../exerciser.js';
import { fails, list, read, readAt, sh, stat, withFile } from './helpers.js';

const LOCK_EX_NB = 6;
const PUNCH_HOLE = 3;

export const contentCases = [
  {
    name: 'two appenders never overwrite each other',
    run(t) {
      withFile('f', 'a', (one) =>
        withFile('f', 'a', (two) => [one, two, one].forEach((fd, n) => fs.writeSync(fd, `${n}`))),
      );
      t.equal(read('f'), '012');
    },
  },
  {
    name: 'an open reader sees later writes and truncation',
    run(t) {
      fs.writeFileSync('f', 'first');
      withFile('f', 'r', (fd) => {
        t.equal(readAt(fd, 0, 99), 'first');
        fs.writeFileSync('f', 'second and longer');
        t.equal(readAt(fd, 0, 99), 'second and longer');
        fs.truncateSync('f', 3);
        t.equal(readAt(fd, 0, 99), 'sec');
      });
    },
  },
  {
    name: 'a file stays usable after unlink, and leaves nothing behind',
    run(t) {
      fs.mkdirSync('d');
      withFile('d/f', 'w+', (fd) => {
        fs.unlinkSync('d/f');
        t.same(list('d'), []);
        fs.writeSync(fd, 'still here');
        fs.ftruncateSync(fd, 5);
        fs.fchmodSync(fd, 0o600);
        t.match(fs.fstatSync(fd), { size: 5, mode: fs.constants.S_IFREG | 0o600 });
        t.equal(readAt(fd, 0, 99), 'still');
      });
      t.same(list('d'), []);
    },
  },
  {
    name: 'an open file outlives its folder',
    needs: 'orphans',
    run(t) {
      writeTree('.', { 'd/f': 'text' });
      withFile('d/f', 'r', (fd) => {
        fs.rmSync('d', { recursive: true });
        t.same([readAt(fd, 0, 99), fs.fstatSync(fd).nlink, list()], ['text', 0, []]);
      });
    },
    without(t) {
      writeTree('.', { 'd/f': 'text' });
      withFile('d/f', 'r', (fd) => {
        fs.unlinkSync('d/f');
        fails(t, 'ENOTEMPTY', () => fs.rmdirSync('d'));
        t.equal(readAt(fd, 0, 99), 'text');
      });
    },
  },
  {
    name: 'a reader keeps the file that a rename replaced',
    run(t) {
      fs.writeFileSync('f', 'old');
      withFile('f', 'r', (fd) => {
        fs.writeFileSync('temporary', 'the new text');
        fs.renameSync('temporary', 'f');
        t.same(
          [readAt(fd, 0, 99), fs.fstatSync(fd).size, read('f'), list()],
          ['old', 3, 'the new text', ['f']],
        );
      });
    },
  },
  {
    name: 'a file made without write permission takes its first content',
    run(t) {
      fs.writeFileSync('f', 'text', { mode: 0o444 });
      t.same([read('f'), stat('f').mode & 0o777n], ['text', 0o444n]);
    },
  },
  {
    name: 'offsets past 4 GiB work, and the gap takes no space',
    run(t) {
      const far = 5 * 2 ** 30;
      withFile('f', 'w+', (fd) => {
        fs.writeSync(fd, 'end', far);
        t.equal(readAt(fd, far - 1, 99), '\0end');
      });
      t.equal(stat('f').size, BigInt(far + 3));
      t.ok(stat('f').blocks < 1000n);
    },
  },
  {
    name: 'files and folders can be synced, and the space is known',
    run(t) {
      withFile('f', 'w', (fd) => [fs.fsyncSync, fs.fdatasyncSync].forEach((sync) => sync(fd)));
      withFile('.', 'r', fs.fsyncSync);
      const { blocks, bavail, bsize } = fs.statfsSync('.');
      t.ok(blocks >= bavail && bavail > 0 && bsize > 0);
    },
  },
  {
    name: 'fallocate extends and punches holes',
    needs: 'allocate',
    run(t) {
      fs.writeFileSync('f', 'abcdef');
      withFile('f', 'r+', (fd) => {
        fallocate(fd, 0, 0, 8);
        fallocate(fd, PUNCH_HOLE, 1, 2);
      });
      t.equal(read('f'), 'a\0\0def\0\0');
    },
  },
  {
    name: 'a shared mapping and read and write see one content',
    run(t) {
      fs.writeFileSync('f', 'abcdef');
      withFile('f', 'r+', (fd) =>
        withMapping(fd, 6, (mapping) => {
          mapping.write(Buffer.from('AB'), 0);
          t.equal(read('f'), 'ABcdef');
          withFile('f', 'r+', (other) => fs.writeSync(other, 'EF', 4));
          t.equal(mapping.read(0, 6).toString(), 'ABcdEF');
        }),
      );
      t.equal(read('f'), 'ABcdEF');
    },
  },
  {
    name: 'a mapping of a file that is open for appending is written in place',
    run(t) {
      withFile('f', 'a+', (fd) => {
        fs.writeSync(fd, 'abc');
        withMapping(fd, 3, (mapping) => {
          mapping.write(Buffer.from('B'), 1);
          mapping.sync();
        });
        fs.writeSync(fd, 'd');
      });
      t.equal(read('f'), 'aBcd');
    },
  },
  {
    name: 'programs run from it',
    run(t) {
      t.equal(
        sh('cp /bin/echo .; ./echo compiled; printf "#!/bin/sh\\necho script" > s; chmod +x s; ./s'),
        'compiled\nscript\n',
      );
    },
  },
  {
    name: 'flock and record locks exclude others until they are released',
    run(t) {
      const lockInChild = `python3 -c "import fcntl; fcntl.lockf(open('f', 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB)"`;
      withFile('f', 'w', (holder) => {
        flock(holder, LOCK_EX_NB);
        withFile('f', 'r', (other) => fails(t, 'EAGAIN', () => flock(other, LOCK_EX_NB)));
      });
      withFile('f', 'r', (fd) => flock(fd, LOCK_EX_NB));
      const holding = `import fcntl, os, sys; f = open('f', 'r+'); fcntl.lockf(f, fcntl.LOCK_EX); print(os.system(sys.argv[1]) != 0)`;
      t.equal(sh(`python3 -c "${holding}" ${JSON.stringify(lockInChild)}; ${lockInChild}`), 'True\n');
    },
  },
  {
    name: 'random reads, writes, truncations and mappings match a plain file',
    run(t) {
      const operations = Number(process.env.BEADFS_EXERCISE_OPERATIONS ?? 1500);
      t.equal(exercise('f', { seed: Number(process.env.BEADFS_SEED ?? 1), operations }), operations);
    },
  },
];
