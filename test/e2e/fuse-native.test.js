// What is particular to the fuse-native driver. The POSIX suite, the editors and the example run on it too.
import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { cannotMount, repository, sandbox } from '../support/daemon.js';
import { eventually, readTree } from '../support/files.js';
import { lacksDriver, threeMembers } from '../support/namespaces.js';

const driver = 'fuse-native';

await t.test('on a mount', { skip: lacksDriver(driver) }, async (t) => {
  const box = await threeMembers(t, { A: { f: 'A\n' }, B: { f: 'from B\n' } }, { driver });

  await t.test('outside changes show at once', async (t) => {
    t.equal(await box.sh('cat M/f; echo more >> A/f; cat M/f; rm A/f; cat M/f'), 'A\nA\nmore\nfrom B\n');
  });

  await t.test('every way of reading gets the whole, current answer', async (t) => {
    const readers = [
      'cat $F',
      'cp $F copy; cat copy',
      'node -p "fs.readFileSync(process.argv[1], \'utf8\').trim()" $F',
    ];
    for (const [round, reader] of [...readers, ...readers].entries()) {
      const text = `${round}`.repeat(9000 - round * 1000);
      const env = { F: 'M/response/e', BODY: JSON.stringify({ op: 'echo', text }) };
      t.ok((await box.sh(`echo "$BODY" > M/request/e; ${reader}`, { env })) === `${text}\n`, reader);
    }
    const rounds =
      'for n in $(seq 100); do echo "{\\"op\\":\\"echo\\",\\"text\\":\\"$n\\"}" > M/request/r; cat M/response/r; done';
    t.equal(await box.sh(rounds), await box.sh('seq 100'));
  });

  await t.test('what it lacks is refused, and changes nothing', async (t) => {
    const before = [readTree(box.path('C')), await box.sh('beadfs ns M')];
    t.match((await box.trySh("touch M/$'caf\\xe9'")).stderr, /Invalid or incomplete multibyte/);
    t.match(await box.trySh('echo clear > M/.beadfs/ctl'), { code: 1 });
    t.match(await box.beadfs('fork', '--driver', driver, '--allow-other', 'M', 'N'), {
      code: 1,
      stderr: /--driver kernel/,
    });
    t.same([readTree(box.path('C')), await box.sh('beadfs ns M')], before);
  });

  await t.test('a busy mount stays, and an outside unmount ends the daemon', async (t) => {
    t.match(await box.trySh('cd M; beadfs down .; exit $?'), { code: 1, stderr: /is busy/ });
    const pid = await box.daemonPid(box.path('M'));
    await box.sh('fusermount3 -u M');
    t.ok(
      await eventually(
        async () => (await box.trySh(`grep -q '^State:.*[RSD] ' /proc/${pid}/status`)).code !== 0,
      ),
    );
  });
});

await t.test('without the package, only that driver is refused', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const install = box.folder('install', { 'node_modules/': '' });
  for (const part of ['dist', 'package.json'])
    cpSync(join(repository, part), join(install, part), { recursive: true });
  for (const name of readdirSync(join(repository, 'node_modules')).filter((name) => name !== driver))
    symlinkSync(join(repository, 'node_modules', name), join(install, 'node_modules', name));

  const up = 'node install/dist/cli/beadfs.js up';
  t.match(await box.trySh(`${up} --driver ${driver}`), {
    code: 1,
    stderr: /fuse-native cannot be loaded.*--driver kernel/,
  });
  t.same(box.mounts(), []);
  t.equal(await box.sh(`${up} >/dev/null; echo ping > ctx/request/p; cat ctx/response/p`), 'pong\n');
});
