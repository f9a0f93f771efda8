// Real programs save files in a union. M is the mount of A, B and C, and C takes new files.
import { fstatSync, openSync, closeSync, renameSync, statSync, writeSync } from 'node:fs';
import t from 'tap';
import { lacks } from '../support/daemon.js';
import { readTree } from '../support/files.js';
import { lacksDriver, threeMembers } from '../support/namespaces.js';

const vim = (settings) =>
  `vim -u NONE -i NONE -N -es -c 'set updatecount=200 ${settings}' -c "e $F" -c s/old/new/ -c wq`;
const emacs = (settings) =>
  `emacs -Q --batch --eval '(setq ${settings})' "$F" --eval '(progn (erase-buffer) (insert "new\\n") (save-buffer))'`;

/** Each changes the text of the file $F from `old` to `new`. */
const SAVES = {
  'vim, renaming the file away': { program: 'vim', lines: vim('writebackup backupskip= backupcopy=no') },
  'vim, copying it away': { program: 'vim', lines: vim('writebackup backupskip= backupcopy=yes') },
  'vim, choosing': { program: 'vim', lines: vim('writebackup backupskip= backupcopy=auto') },
  'emacs, with a backup': {
    program: 'emacs',
    lines: `${emacs('make-backup-files t backup-enable-predicate (quote identity)')}; rm "$F~"`,
  },
  'emacs, through a temporary file': { program: 'emacs', lines: emacs('file-precious-flag t') },
  'sed -i': { program: 'sed', lines: 'sed -i s/old/new/ "$F"' },
  rsync: { program: 'rsync', lines: 'echo new > source; rsync -I source "$F"' },
  'os.replace': {
    program: 'python3',
    lines: `echo new > "$F.tmp"; chmod 640 "$F.tmp"; python3 -c 'import os, sys; os.replace(*sys.argv[1:])' "$F.tmp" "$F"`,
  },
  'mv from another disk': { program: 'mv', lines: 'echo new > source; chmod 640 source; mv source "$F"' },
  'git checkout': {
    program: 'git',
    lines: `export GIT_DIR=$(mktemp -d -p ~) GIT_WORK_TREE=$(mktemp -d -p ~); git init -q
      mkdir -p "$GIT_WORK_TREE/$(dirname "\${F#M/}")"; echo new > "$GIT_WORK_TREE/\${F#M/}"; git add -A
      GIT_WORK_TREE=~/M; umask 027; git -C M checkout -q -- "\${F#M/}"`,
  },
};

for (const driver of ['kernel', 'fuse-native']) {
  await t.test(`on the ${driver} driver`, { skip: lacksDriver(driver) }, async (t) => {
    const box = await threeMembers(t, {}, { driver });
    for (const [index, [name, { program, lines }]] of Object.entries(SAVES).entries()) {
      await t.test(name, { skip: lacks(program) }, async (t) => {
        const folder = `case-${index}`;
        const paths = [`${folder}/only-b.md`, `${folder}/both.md`, `${folder}.md`];
        box.folder('A', { [paths[1]]: 'old\n' });
        box.folder('B', { [paths[0]]: 'old\n', [paths[1]]: 'hidden\n', [paths[2]]: 'old\n' });
        await box.sh(
          `chmod 640 B/${paths[0]} A/${paths[1]} B/${paths[2]}; until [ -e M/${paths[2]} ]; do sleep 0.01; done`,
        );
        const expected = {
          A: { ...readTree(box.path('A')), [paths[1]]: 'new\n' },
          B: { ...readTree(box.path('B')), [paths[0]]: 'new\n', [paths[2]]: 'new\n' },
          C: readTree(box.path('C')),
        };
        for (const path of paths) {
          const env = { F: `M/${path}` };
          const { code, stderr } = await box.trySh(`set -e; ${lines}`, { env });
          t.same({ code, stderr }, { code: 0, stderr: '' }, `${path} is saved without a warning`);
          t.equal(await box.sh('cat "$F"; stat -c %a "$F"', { env }), 'new\n640\n', 'and keeps its mode');
        }
        for (const member of ['A', 'B', 'C']) t.same(readTree(box.path(member)), expected[member], member);
      });
    }

    await t.test(
      'a temporary file keeps its inode number when it replaces a file of another member',
      async (t) => {
        box.folder('B', { 'inode/target': 'old' });
        await box.sh('until [ -e M/inode/target ]; do sleep 0.01; done');
        const fd = openSync(box.path('M/inode/temporary'), 'wx');
        try {
          writeSync(fd, 'new');
          const { ino } = fstatSync(fd);
          renameSync(box.path('M/inode/temporary'), box.path('M/inode/target'));
          t.equal(statSync(box.path('M/inode/target')).ino, ino);
          writeSync(fd, ' and more');
        } finally {
          closeSync(fd);
        }
        t.same(readTree(box.path('B/inode')), { target: 'new and more' }, 'and its writer still reaches it');
      },
    );
  });
}
