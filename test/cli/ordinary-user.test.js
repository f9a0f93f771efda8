// Each test runs in a mount namespace of its own, where it can give /dev/fuse to a user or take it away.
import t from 'tap';
import { cannotMount, lacks, repository, sandbox } from '../support/daemon.js';

const options = {
  skip:
    cannotMount ||
    lacks('unshare', 'setpriv', 'fusermount3') ||
    (process.getuid() !== 0 && 'optional: needs root'),
};

/** Runs `lines` as nobody, after `setup` has run as root with an empty /dev but for null and a fuse that all may use. */
function asNobody(t, setup, lines) {
  const box = sandbox(t);
  box.folder('a', { 'note.md': 'A' });
  // The clone and Node may lie in root's home, where nobody else can reach them.
  const script = `set -e
    chown -R 65534:65534 .
    mkdir .repository .path
    touch .path/node
    mount --bind '${repository}' .repository
    mount --bind '${process.execPath}' .path/node
    ln -s "$HOME/.repository/dist/bin/beadfs.cjs" .path/beadfs
    mount -t tmpfs -o mode=755 none /dev
    mknod -m 666 /dev/null c 1 3
    mknod -m 666 /dev/fuse c 10 229
    export PATH="$HOME/.path:/usr/bin:/bin"
    ${setup}
    exec /usr/bin/setpriv --reuid 65534 --regid 65534 --clear-groups /bin/sh -ec "$LINES_TO_RUN"`;
  return box.run('unshare', ['-m', 'sh', '-c', script], { env: { LINES_TO_RUN: lines } });
}

t.test('an ordinary user mounts through fusermount3, and recovers from a crash', options, async (t) => {
  const { stdout, stderr } = await asNobody(
    t,
    '',
    `beadfs mount -c a ctx >/dev/null
    grep -c "$HOME/ctx fuse.*user_id=65534" /proc/self/mounts
    echo ping > ctx/request/p; cat ctx/response/p
    echo 'mount ~/a /again' > ctx/.beadfs/ctl
    kill -9 $(node -p 'JSON.parse(fs.readFileSync("ctx/.beadfs/status.json")).pid')
    beadfs up >/dev/null; cat ctx/again/note.md
    beadfs down >/dev/null; ls -A ctx`,
  );
  t.same({ stdout, stderr }, { stdout: '1\npong\nA', stderr: '' });
});

for (const [name, setup, message] of [
  ['no /dev/fuse', 'rm /dev/fuse', /\/dev\/fuse.*(modprobe|--device)/],
  ['a /dev/fuse that is not theirs', 'chmod 600 /dev/fuse', /\/dev\/fuse/],
  ['no fusermount3', 'PATH="$HOME/.path"', /fusermount3.*fuse3/],
]) {
  t.test(`${name} gives one message and changes nothing`, options, async (t) => {
    const { stdout, stderr } = await asNobody(
      t,
      setup,
      'beadfs mount -c a ctx || echo $?; test ! -e ctx; test ! -e "$BEADFS_HOME/state/namespaces"; echo a/*',
    );
    t.equal(stdout, '1\na/note.md\n');
    t.match(stderr, /^beadfs: .*\n$/);
    t.match(stderr, message);
  });
}

t.test('only the mounting user can enter the mount', options, async (t) => {
  const box = sandbox(t);
  box.folder('a', { 'note.md': 'A' });
  await box.sh('chmod 755 .; bead-mount a ctx; cat ctx/note.md');
  const read = (file) => box.trySh(`setpriv --reuid 65534 --regid 65534 --clear-groups cat ${file}`);
  t.match(await read('a/note.md'), { code: 0, stdout: 'A' });
  t.match(await read('ctx/note.md'), { code: 1, stderr: /Permission denied/ });
});
