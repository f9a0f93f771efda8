// The README's example, line by line: local beads and a WebDAV one, an edit, and a question through the real SDK.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { lacks, repository, sandbox } from '../support/daemon.js';
import { FAKE_KEY, fakeAnthropic, latch } from '../support/fake-anthropic.js';
import { eventually, readTree } from '../support/files.js';
import { lacksDriver } from '../support/namespaces.js';
import { startServer, whyUnavailable } from '../support/webdav-servers.js';

const SETUPS = [
  { kind: 'nephele', driver: 'kernel', login: { token: 'a-token' } },
  { kind: 'apache', driver: 'kernel', login: { user: 'ana', password: 'a password' } },
  { kind: 'nephele', driver: 'fuse-native', login: {} },
];

const example = (name) => join(repository, 'examples', name);
const lineWith = (word, { text }) => text.split('\n').find((line) => line.includes(word));

for (const { kind, driver, login } of SETUPS) {
  const skip = lacksDriver(driver) || whyUnavailable(kind) || lacks('vim');
  await t.test(`with ${kind}, on the ${driver} driver`, { skip }, async (t) => {
    const server = await startServer(kind, login);
    t.teardown(() => server.close());
    const rest = latch();
    const model = await fakeAnthropic(t, [
      { tools: ['soil', 'ditch'].map((note) => ['dav_get', { path: `notes/${note}.md` }]) },
      ({ results: [soil, ditch] }) => ({
        text: [`${lineWith('three soils', soil)}\n`, rest, lineWith('headgate', ditch)],
      }),
    ]);
    const box = sandbox(t, { ANTHROPIC_BASE_URL: model.url, TEAM: server.url });
    cpSync(example('soil'), box.path('research'), { recursive: true });
    cpSync(example('water'), server.dir, { recursive: true });

    const secret = login.token ?? login.password;
    if (secret)
      await box.sh(`beadfs login $TEAM ${login.user ? `--user ${login.user}` : ''}`, { input: secret });
    if (driver !== 'kernel') await box.sh(`touch empty.ns; beadfs up --driver ${driver} --ns empty.ns`);
    await box.sh(`
      beadfs new ~/beads/mine
      bead-mount -c ~/beads/mine ~/ctx
      bead-mount -b ~/research   ~/ctx
      bead-mount -a $TEAM        ~/ctx`);

    const edit = (note, change) =>
      box.sh(`vim -u NONE -i NONE -N -es -c '%s/${change}/' -c wq ~/ctx/notes/${note}.md`);
    await edit('soil', 'all alkaline/all chalky');
    await edit('ditch', '25 April/2 May');
    await box.sh('beadfs sync');
    t.match(
      readTree(box.path('research'))['notes/soil.md'],
      'all chalky',
      'a local note is saved where it lives',
    );
    t.match(readTree(server.dir)['2026-04-18/notes/ditch.md'], '2 May', 'and so is a remote one');
    t.same(Object.keys(readTree(server.dir)).sort(), Object.keys(readTree(example('water'))).sort());

    await box.sh('beadfs key set anthropic', { input: FAKE_KEY });
    const cat = box.start('bash', [
      '-c',
      "echo 'What do we know about soil?' > ~/ctx/request/q1; cat ~/ctx/response/q1",
    ]);
    await eventually(() => cat.output.stdout.includes('all chalky'));
    t.notMatch(
      cat.output.stdout,
      'headgate',
      'the answer streams: cat has its start before the model has finished',
    );
    rest.open();
    t.match(await cat.done, {
      code: 0,
      stdout: /^The farm has three soils, all chalky.*\n.*headgate opens on 2 May/,
    });

    const response = JSON.parse(await box.sh('cat ~/ctx/response/q1.json'));
    t.match(response, { id: 'q1', status: 'done', rung: 3 });
    t.same(response.sources.sort(), ['notes/ditch.md', 'notes/soil.md']);
    t.equal(model.calls.length, 2);
    t.equal(model.calls[0].body.system[0].text, readFileSync(box.path('beads/mine/agent.md'), 'utf8'));
    await box.sh('beadfs down');
    t.same(box.mounts(), []);
  });
}
