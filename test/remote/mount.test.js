// A remote member on a real mount, with real programs and the real commands.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { cannotMount, lacks, sandbox } from '../support/daemon.js';
import { eventually, readTree } from '../support/files.js';
import { mountedFor, newShare, proxyFor, serverFor, undated } from './support.js';

const server = await serverFor(t, 'nephele');
const refusePuts = (call) => (call.method === 'PUT' ? call.answer(403) : call.forward());
const options = (...programs) => ({ skip: cannotMount || lacks(...programs) });
t.jobs = 3;

t.test('editors and tools', options('vim', 'git', 'rsync', 'python3'), async (t) => {
  const { box, dir, proxy, status, onServer } = await mountedFor(t, server, {
    'no.md': 'first\n',
    'yes.md': 'first\n',
  });

  for (const backupcopy of ['no', 'yes']) {
    // An open for appending makes the daemon learn of the change, so vim asks whether to write all the same.
    const file = `${backupcopy}.md`;
    const change = `echo theirs > ${dir}/${file}; : >> ctx/${file}; cat ctx/${file}`;
    const script = [`set backupcopy=${backupcopy} writebackup`, `!${change}`, 's/first/ours/', 'wq!'];
    const flags = ['-es', '-u', 'NONE', '-i', 'NONE', ...script.flatMap((line) => ['-c', line])];
    await box.run('vim', [...flags, `ctx/${file}`], { input: 'y\n', timeout: 30_000 });
  }
  await box.sh('beadfs sync');
  const saved = {
    'no.md': 'ours\n',
    'no.conflict.md': 'theirs\n',
    'yes.md': 'ours\n',
    'yes.conflict.md': 'theirs\n',
  };
  t.same(undated(onServer()), saved, 'open in vim, change on the server, save: both texts survive');
  t.match((await status()).conflicts.sort(), [/\/ctx\/no\.conflict-.*\.md$/, /\/ctx\/yes\.conflict-.*\.md$/]);
  t.match(await box.sh('beadfs status'), /Conflicts.*\n.*no\.conflict-/);
  t.notOk(
    proxy.calls.some(({ path, headers }) => /\.sw.$/.test(headers.destination ?? path)),
    'no swap file left',
  );

  await box.sh(`echo one > ctx/log; beadfs sync; echo two >> ${dir}/log; echo three >> ctx/log; beadfs sync`);
  t.equal(onServer().log, 'one\ntwo\nthree\n', 'append on the server, then through the mount');

  const edit = `import os, sys
with open(sys.argv[1] + '/edited', 'r+b') as f:
    f.seek(3); f.write(b'XYZ'); f.truncate(8); f.seek(12); f.write(b'!'); f.flush(); os.fdatasync(f.fileno())
os.fsync(os.open(sys.argv[1], os.O_RDONLY))`;
  const both = 'for d in ctx disk; do echo 0123456789 > $d/edited; beadfs sync; python3 -c "$EDIT" $d; done';
  await box.sh(`mkdir disk; ${both}; cmp ctx/edited disk/edited; beadfs sync`, { env: { EDIT: edit } });
  t.same(
    readFileSync(`${dir}/edited`),
    readFileSync(box.path('disk/edited')),
    'r+, truncate and fsync as on a disk',
  );

  const names = Object.fromEntries(
    ['a;b#c?d+e&f', '&amp;', 'end ', '007', 'true', '%41'].map((name) => [name, name]),
  );
  box.folder('names', names);
  await box.sh('touch -d "2020-02-02 02:02:02.5" names/*; rsync -a names/ ctx/names/; beadfs sync');
  t.same(readTree(`${dir}/names`), names, 'awkward names arrive byte for byte');

  const git = 'git -c user.name=a -c user.email=a@example.org -c init.defaultBranch=main';
  await box.sh(`${git} init -q --template= repo; cd repo; echo true > run; chmod +x run; echo text > notes
    git add .; ${git} commit -qm first; cd ..; git clone -q --template= repo ctx/repo`);
  await box.sh('beadfs down; beadfs up');
  t.equal(
    await box.sh('git -C ctx/repo status --porcelain; test -x ctx/repo/run'),
    '',
    'git is clean after a remount',
  );
  t.equal(await box.sh('rsync -ai names/ ctx/names/'), '', 'a second rsync copies nothing');
  t.same(readTree(box.path('ctx/names')), names);
  t.equal(await box.sh('ln -s ana@host.1 "ctx/.#f"; readlink "ctx/.#f"; rm "ctx/.#f"'), 'ana@host.1\n');
});

t.test('50 closes arrive', options(), async (t) => {
  const { box, proxy, onServer } = await mountedFor(t, server);
  const write = (prefix) => `for n in $(seq 50); do echo $n > ctx/${prefix}$n; done`;
  const pid = await box.daemonPid();
  await box.sh(`${write('killed')}; kill -9 ${pid}`);
  await box.sh(`beadfs up; ${write('down')}; beadfs down`);
  const numbers = Array.from({ length: 50 }, (_, index) => index + 1);
  const wanted = ['killed', 'down'].flatMap((prefix) => numbers.map((n) => [`${prefix}${n}`, `${n}\n`]));
  t.same(onServer(), Object.fromEntries(wanted), 'after a kill right behind them, and after down at once');

  await box.sh('beadfs up');
  proxy.rule = (call) => call.cut();
  // The end of /bin/echo closes a duplicate, which the kernel reports just like the last close.
  await box.trySh(`echo closed > ctx/f; { /bin/echo half; kill -9 ${await box.daemonPid()}; } > ctx/f`);
  proxy.rule = undefined;
  const synced = await box.trySh('beadfs up; beadfs sync');
  t.match(synced, { code: 1, stderr: /ctx\/f \(write\): It was still being written/ });
  t.equal(onServer().f, 'closed\n', 'what was being written at a kill is listed and not sent');
  t.equal(await box.sh('cat ctx/f'), 'half\n');
  await box.sh('beadfs uploads retry');
  t.equal(onServer().f, 'half\n');
});

t.test('sync, status, down and uploads tell the truth about a refused upload', options(), async (t) => {
  const { box, proxy, status, onServer, name } = await mountedFor(t, server, { f: 'old' });
  proxy.rule = refusePuts;
  await box.sh('printf new > ctx/f; printf more > ctx/g');
  t.match(await box.beadfs('sync'), {
    code: 1,
    stderr: /2 changes.*\n.*ctx\/f \(write\).*403[^]*uploads retry/,
  });
  t.match((await status()).uploads, { pending: 0, failed: 2 });
  t.match(await box.sh('beadfs uploads ctx/g'), /^failed .*ctx\/g \(write\).*403.*\n$/);
  t.match(await box.beadfs('down'), { code: 1, stderr: /\/f: .*403/ });
  await box.sh('beadfs down --force; beadfs up; beadfs uploads export saved');
  t.same(readTree(box.path('saved', name)), { f: 'new', g: 'more' });
  t.match(await box.beadfs('uploads', 'export', 'saved'), { code: 1, stderr: /exists already/ });
  await box.beadfs('sync');
  t.equal(await box.sh('beadfs uploads discard ctx/f > /dev/null; cat ctx/f'), 'old');
  proxy.rule = undefined;
  await box.sh('beadfs uploads retry');
  t.same(onServer(), { f: 'old', g: 'more' });
});

t.test('a frozen server holds up nothing else, and pinned files are there', options(), async (t) => {
  const files = { 'notes/remote.md': 'remote', 'kept/deep/f': 'pinned' };
  const { box, proxy, status, onServer } = await mountedFor(t, server, files);
  box.folder('mine', { 'notes/local.md': 'local' });
  t.match(await box.sh('beadfs mount -b mine ctx; beadfs pin ctx/kept'), /available offline: 1 file/);
  t.match(await box.beadfs('pin', 'ctx/nothing'), { code: 1, stderr: /does not exist/ });
  proxy.rule = () => {};
  await box.sh('beadfs down; beadfs up');
  t.equal(await box.sh('cat ctx/notes/local.md ctx/kept/deep/f; ls ctx/notes'), 'localpinnedlocal.md\n');
  await box.sh('echo queued > ctx/kept/new');
  t.match(await status(), { members: [{ online: true }, { online: false }], uploads: { pending: 1 } });
  t.match(await box.beadfs('sync'), { code: 1, stderr: /does not answer/ });
  proxy.rule = undefined;
  await eventually(() => onServer()['kept/new'] === 'queued\n', { timeout: 40_000 });
  await eventually(async () => (await box.sh('cat ctx/notes/remote.md')) === 'remote');
  await box.sh('beadfs unpin ctx/kept');
  t.same((await status()).pinned, []);
});

t.test('a token that expires with uploads pending is replaced without a remount', options(), async (t) => {
  const box = sandbox(t);
  const { url, dir } = await newShare(server);
  const proxy = await proxyFor(t, url);
  let valid = 'first-token';
  proxy.rule = (call) =>
    call.headers.authorization === `Bearer ${valid}` ? call.forward() : call.answer(401);
  t.match(await box.beadfs('mount', '-c', proxy.url, 'ctx'), { code: 1, stderr: /401.*beadfs login http/ });
  t.same(box.mounts(), []);
  for (const [input, stderr] of [
    ['', /Nothing was entered/],
    ['a\nb', /one line/],
    ['a b', /--user/],
  ])
    t.match(await box.beadfs('login', proxy.url, { input }), { code: 1, stderr });
  t.match(await box.beadfs('login', 'http://dav.invalid/', { input: 'x' }), {
    code: 1,
    stderr: /--allow-http/,
  });
  await box.sh(`beadfs login ${proxy.url}; beadfs mount -c ${proxy.url} ctx`, {
    input: `\ufeff${valid} \r\n\r\n`,
  });
  valid = 'second-token';
  t.match(await box.trySh('echo text > ctx/f; beadfs sync'), { code: 1, stderr: /refused the stored login/ });
  await box.sh(`beadfs login ${proxy.origin}`, { input: valid });
  await eventually(() => readTree(dir).f === 'text\n');
  t.match(await box.sh(`beadfs logout ${proxy.url}; beadfs status`), /Forgot[^]*needs a login/);
  t.equal((await box.trySh('grep -r -- -token "$BEADFS_HOME"')).stdout, '', 'no token is left anywhere');
});
