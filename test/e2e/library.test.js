import { join } from 'node:path';
import t from 'tap';
import { cannotMount, repository, sandbox } from '../support/daemon.js';
import { fakeAnthropic, latch } from '../support/fake-anthropic.js';
import { eventually, readTree } from '../support/files.js';

/** Runs a module that has the library's names in scope. It must end by itself. */
function startProgram(box, body) {
  const imports = `import { makeFolders, openNamespace, publishFile, readFile } from '${join(repository, 'dist/index.js')}';`;
  return box.start('node', ['--input-type=module', '-e', `${imports}\n${body}`]);
}

await t.test('a program opens a namespace, uses its files and asks', { skip: cannotMount }, async (t) => {
  const rest = latch();
  const model = await fakeAnthropic(t, { text: ['Early', rest, ' and late.'] });
  const box = sandbox(t, model.env);
  box.folder('mine', { 'agent.md': 'Be brief.' });
  box.folder('other', { 'notes/old.md': 'old' });
  await box.sh('bead-mount -c mine ctx; bead-mount -a other ctx; beadfs down');

  const program = startProgram(
    box,
    `const { store, ask, close } = await openNamespace();
    await publishFile(store, 'notes/old.md', (await readFile(store, 'notes/old.md')) + ' and new');
    await makeFolders(store, 'plans/2027');
    console.log((await store.list('plans')).join(), (await ask('ping', { bead: 'other' })).text);
    console.log(await ask('ping', { bead: 'nobody' }).catch((error) => error.code));
    const { status, rung } = await ask('When?', { onText: (text) => process.stdout.write(text) });
    console.log(status, rung);
    close();`,
  );
  await Promise.race([program.done, eventually(() => program.output.stdout.endsWith('Early'))]);
  rest.open();
  t.same(await program.done, {
    code: 0,
    signal: null,
    stdout: '2027 pong\nENOENT\nEarly and late.\ndone 3\n',
    stderr: '',
  });
  t.equal(readTree(box.path('other'))['notes/old.md'], 'old and new');
});

await t.test('a signal cancels the question and the model call', { skip: cannotMount }, async (t) => {
  const model = await fakeAnthropic(t, { text: ['Never', latch()] });
  const { done } = startProgram(
    sandbox(t, model.env),
    `const { ask, close } = await openNamespace();
    const stop = new AbortController();
    console.log(await ask('When?', { signal: stop.signal, onText: () => stop.abort() }).catch((error) => error.name));
    close();`,
  );
  t.match(await done, { code: 0, stdout: 'AbortError\n' });
  t.ok(await eventually(() => model.calls[0].closed));
});
