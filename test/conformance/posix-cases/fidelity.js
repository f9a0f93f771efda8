import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fails, read, sh, stat } from './helpers.js';

const permissions = (path) => Number(stat(path).mode & 0o7777n);

export const fidelityCases = [
  {
    name: "modes follow the caller's umask and chmod",
    run(t) {
      sh('umask 000; touch open; mkdir open-folder; umask 077; touch private');
      t.same(['open', 'open-folder', 'private'].map(permissions), [0o666, 0o777, 0o600]);
      fs.chmodSync('private', 0o4751);
      t.equal(permissions('private'), 0o4751);
    },
  },
  {
    name: 'times are set, and kept by cp -p',
    run(t) {
      fs.writeFileSync('f', 'text');
      fs.utimesSync('f', 2000, 1000.5);
      t.match(fs.statSync('f'), { atimeMs: 2_000_000, mtimeMs: 1_000_500 });
      sh('cp -p f copy');
      t.equal(fs.statSync('copy').mtimeMs, 1_000_500);
    },
  },
  {
    name: 'times are set one at a time, to the nanosecond, and before 1970',
    needs: 'exact-times',
    run(t) {
      sh('touch f; touch -a -d @1000.123456789 f; touch -m -d @-2000.5 f');
      t.equal(sh('stat -c "%.9X %.9Y" f'), '1000.123456789 -2000.500000000\n');
    },
  },
  {
    name: 'a write dates the file, and a new name its folder',
    async run(t) {
      fs.mkdirSync('d');
      fs.writeFileSync('f', '');
      const [file, folder] = [stat('f'), stat('d')];
      await sleep(20);
      fs.appendFileSync('f', 'more');
      fs.writeFileSync('d/new', '');
      t.ok(stat('f').mtimeNs > file.mtimeNs && stat('f').ctimeNs > file.ctimeNs, 'the file');
      t.ok(stat('d').mtimeNs > folder.mtimeNs, 'the folder');
    },
  },
  {
    name: 'symlinks are kept, followed, and dated by themselves',
    run(t) {
      fs.mkdirSync('d');
      fs.symlinkSync('../f', 'd/link');
      fails(t, 'ENOENT', () => read('d/link'));
      fs.writeFileSync('d/link', 'through');
      fs.lutimesSync('d/link', 5, 5);
      t.same(
        [fs.readlinkSync('d/link'), read('f'), stat('d/link').size, stat('d/link').mtimeMs],
        ['../f', 'through', 4n, 5000n],
      );
      t.not(stat('f').mtimeMs, 5000n);
    },
  },
  {
    name: 'hard links share their number and content',
    run(t) {
      fs.writeFileSync('f', 'old');
      fs.linkSync('f', 'g');
      t.same([stat('f').nlink, stat('g').nlink, stat('g').ino, read('f')], [2n, 2n, stat('f').ino, 'old']);
      fs.writeFileSync('g', 'newer');
      t.equal(read('f'), 'newer');
      fs.unlinkSync('f');
      t.same([stat('g').nlink, read('g')], [1n, 'newer']);
    },
  },
  {
    name: 'extended attributes are set, listed, copied and removed',
    run(t) {
      sh('touch f; setfattr -n user.colour -v brown f; cp -a f copy; setfattr -x user.colour f');
      t.equal(sh('getfattr -d f copy'), '# file: copy\nuser.colour="brown"\n\n');
      t.throws(() => sh('getfattr -n user.colour f'), /No such attribute/);
    },
  },
  {
    name: 'a FIFO carries data',
    run(t) {
      t.equal(sh('mkfifo pipe; echo through > pipe & cat pipe'), 'through\n');
      t.ok(stat('pipe').isFIFO());
    },
  },
];
