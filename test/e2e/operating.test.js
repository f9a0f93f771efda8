// doctor, logs, completion, help, and meeting another version.
import { cpSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { cannotMount, lacks, repository, sandbox } from '../support/daemon.js';
import { eventually, writeTree } from '../support/files.js';
import { freePort, startServer } from '../support/webdav-servers.js';

const skip = cannotMount;
const problemsIn = ({ stdout }) => stdout.split('\n').filter((line) => line.startsWith('PROBLEM'));

await t.test('doctor', { skip }, async (t) => {
  const box = sandbox(t);
  const fresh = await box.beadfs('doctor');
  t.match(fresh, {
    code: 0,
    stdout: /^ok +FUSE.*^note +namespace.*beadfs up.*^note +models.*beadfs key set/ms,
  });
  t.equal(await box.sh('ls -A'), '.bin\n', 'it leaves nothing behind');

  const server = await startServer('nephele');
  t.teardown(() => server.close());
  box.folder('good', { 'agent.md': '' });
  box.folder('broken', { 'agent.md': '', 'agent.json': '{', 'names.json': '[]', 'keywords.json': '7' });
  await box.sh(
    `mkdir gone; bead-mount -c good ctx; for source in broken gone ${server.url}; do bead-mount -a $source ctx; done; rmdir gone`,
  );
  t.equal(
    await box.sh('echo ping > ctx/request/p; cat ctx/response/p; cat ctx/agent.json'),
    'pong\n{',
    'a broken bead stops no other',
  );
  await server.stop();
  const local = { name: 'ollama:small', uri: 'ollama:small', host: `127.0.0.1:${await freePort()}` };
  writeTree(box.home, {
    'config/settings.json': '{"cacheSise": "1G"}',
    'data/models/pulled.json': JSON.stringify({ version: 1, models: [local] }),
  });
  const env = { ANTHROPIC_API_KEY: 'sk-ant-oat01-made-up' };
  const ill = await eventually(async () => {
    const result = await box.beadfs('doctor', { env });
    return /PROBLEM.*dav:/.test(result.stdout) && result;
  });
  t.equal(ill.code, 1);
  t.match(problemsIn(ill), [
    /settings.*cacheSise/,
    /broken: agent.json.*names.json.*keywords.json/,
    /gone: .*Put it back/,
    /dav: /,
    /ANTHROPIC_API_KEY is a subscription.*beadfs key set anthropic/,
    /ollama:small is not served.*ollama serve/,
  ]);
  t.notMatch(ill.stdout, 'made-up');
});

await t.test('logs reads across a rotation, and follows', { skip }, async (t) => {
  const box = sandbox(t);
  t.match(await box.beadfs('logs'), { code: 0, stderr: /There is no/ });
  t.match(await box.beadfs('logs', '-n', 'many'), { code: 2 });
  writeTree(box.home, { 'state/daemon.log': `${'old line\n'.repeat(600_000)}last old line\n` });
  await box.sh('beadfs up');
  await eventually(() => statSync(join(box.home, 'state/daemon.log')).size < 1000);
  t.match(await box.sh('beadfs logs -n 3'), /last old line\n.*ctx is up\n$/s);

  const { output } = box.start('beadfs', ['logs', '-f', '-n', '0']);
  t.ok(
    await eventually(
      async () =>
        (await box.sh('beadfs up second; beadfs down second')) && output.stdout.includes('second is'),
    ),
  );
  t.notMatch(output.stdout, 'old line');
});

await t.test('completion', async (t) => {
  const box = sandbox(t);
  box.folder('notes');
  const ask = {
    bash: (line) => [
      '-c',
      `source <(beadfs completion bash); COMP_WORDS=(${line.replace(/ $/, " ''")}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _beadfs; echo "\${COMPREPLY[@]}"`,
    ],
    zsh: (line) => [
      '-fc',
      `compdef() { :; }; compadd() { echo \${(P)2}; }; _files() { :; }; source <(beadfs completion zsh); words=(${line.replace(/ $/, " ''")}); CURRENT=$#words; _beadfs`,
    ],
    fish: (line) => ['--no-config', '-c', `beadfs completion fish | source; echo (complete -C '${line}')`],
  };
  for (const [shell, argumentsFor] of Object.entries(ask)) {
    await t.test(shell, { skip: lacks(shell) }, async (t) => {
      const offered = async (line) =>
        (await box.run(shell, argumentsFor(line))).stdout.trim().split(' ').sort().join(' ');
      t.equal(await offered('beadfs do'), 'doctor down');
      t.equal(await offered('beadfs up --driver '), 'fuse-native kernel');
      t.equal(await offered('bead-mount --re'), '--read-only');
      t.equal(await offered('beadfs key set an'), 'anthropic');
      t.match(
        await offered('beadfs mount -c no'),
        shell === 'fish' ? /^notes\// : /^$/,
        'files are left to the shell',
      );
    });
  }
});

await t.test('every command has help with examples, and none uses colour', async (t) => {
  const box = sandbox(t, { NO_COLOR: '1' });
  const commands = [[]];
  for (const command of commands) {
    const { code, stdout } = await box.beadfs(...command, '--help');
    const listing = stdout.split('\n\n').find((part) => part.startsWith('Commands:')) ?? '';
    for (const [name] of listing.matchAll(/(?<=^ {2})\w+/gm))
      if (name !== 'help') commands.push([...command, name]);
    t.ok(
      code === 0 && /^Examples:\n {2}\S/m.test(stdout) && !stdout.includes('\x1b'),
      `beadfs ${command.join(' ')}`,
    );
  }
  t.ok(commands.length > 30);
});

await t.test('a command says so when the daemon is of another version', { skip }, async (t) => {
  const box = sandbox(t);
  const manifest = JSON.parse(readFileSync(join(repository, 'package.json'), 'utf8'));
  cpSync(join(repository, 'dist'), box.path('newer/dist'), { recursive: true });
  symlinkSync(join(repository, 'node_modules'), box.path('newer/node_modules'));
  writeFileSync(box.path('newer/package.json'), JSON.stringify({ ...manifest, version: '99.0.0' }));
  await box.sh('beadfs up');

  const newer = `node newer/${manifest.bin.beadfs}`;
  const { code, stderr } = await box.trySh(`${newer} status`);
  t.equal(code, 1);
  for (const part of [manifest.version, '99.0.0']) t.match(stderr, part);
  const pid = /kill (\d+)/.exec(stderr)[1];
  t.equal(Number(pid), await box.daemonPid());
  await box.sh(`kill ${pid}; tail --pid ${pid} -s 0.05 -f /dev/null; ${newer} up`);
  t.equal(await box.sh('echo ping > ctx/request/p; cat ctx/response/p'), 'pong\n', 'and its advice works');
});
