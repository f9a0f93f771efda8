import { writeFileSync } from 'node:fs';
import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { readTree, writeTree } from '../support/files.js';
import { startServer } from '../support/webdav-servers.js';

const bead = (keywords, files) => ({
  'agent.md': 'A bead.\n',
  'keywords.json': keywords,
  'notes/': '',
  ...files,
});
const FARM = '["Soil", "cover crop"]';
const BEES = '{"hive": 2, "honey": 1}';

async function serving(t, files) {
  const server = await startServer('nephele');
  t.teardown(() => server.close());
  writeTree(server.dir, files);
  return server;
}

async function mounted(t, beesFlags = '-a') {
  const box = sandbox(t);
  box.folder('first', { 'notes/': '', 'artifacts/': '', 'other/': '', 'keywords.json': '["hive"]' });
  box.folder('farm', bead(FARM, { 'notes/old.md': 'old\n' }));
  box.folder('bees', bead(BEES));
  await box.sh(`bead-mount first ctx; bead-mount -a farm ctx; bead-mount ${beesFlags} bees ctx`);
  /** Runs `lines`, and gives the member that then shows `path`. */
  const holder = async (lines, path) =>
    (await box.sh(`${lines}\nbeadfs which ctx/${path}`)).slice(box.root.length).split('/')[1];
  return { box, holder };
}

t.test('a new note goes to the bead that matches it best', { skip: cannotMount }, async (t) => {
  const { box, holder } = await mounted(t);
  const write = (path, text) => holder(`echo '${text}' > ctx/${path}`, path);
  t.equal(await write('notes/SOILS.md', 'Nothing much.'), 'farm', 'by its name');
  t.equal(await write('notes/monday.md', 'Both hives are heavy.'), 'bees', 'by its text');
  t.equal(await write('artifacts/a.txt', 'Sow the cover crops.'), 'farm', 'by a phrase, into a new folder');
  t.equal(await write('notes/both.md', 'soil and hive'), 'bees', 'by weight');
  t.equal(await write('notes/none.md', 'A crop under cover, on subsoil.'), 'first', 'else to the first');
  t.equal(await write('other/hive.md', 'hive'), 'first', 'and only under notes/ and artifacts/');
  t.equal(await box.sh('cat ctx/notes/monday.md bees/notes/monday.md'), 'Both hives are heavy.\n'.repeat(2));
  t.equal(await box.sh('ls first/notes'), 'none.md\n', 'nothing stays where it started');

  t.match((await box.beadfs('which', 'ctx/notes/monday.md')).stderr, /keywords of .*bees: hive/);
  t.match(await box.beadfs('which', 'ctx/notes/honey.md'), {
    stdout: /bees\/notes\/honey.md/,
    stderr: /bees: honey/,
  });
  t.equal(await holder('echo x > ctx/notes/.tmp; mv ctx/notes/{.tmp,honey.md}', 'notes/honey.md'), 'bees');
  const atOnce =
    'for n in {1..100}; do echo "hive $n" > ctx/notes/$n; read -r _ m < ctx/notes/$n; test $m = $n; done';
  t.match(await box.trySh(`set -e; ${atOnce}`), { code: 0, stderr: /^$/ }, 'it can be read while it moves');
});

t.test('saving an existing note never moves it', { skip: cannotMount }, async (t) => {
  const { box, holder } = await mounted(t);
  const saves = [
    'echo hive hive >> ctx/notes/old.md',
    'sed -i s/old/honey/ ctx/notes/old.md',
    'rm ctx/notes/old.md; echo hive > ctx/notes/old.md',
  ];
  for (const save of saves) t.equal(await holder(save, 'notes/old.md'), 'farm', save);
  t.strictSame(readTree(box.path('bees')), bead(BEES));
});

t.test('-c wins, and -r is respected', { skip: cannotMount }, async (t) => {
  const { holder } = await mounted(t, '-ar');
  t.equal(await holder('echo hive > ctx/notes/hive.md', 'notes/hive.md'), 'first');
  t.equal(
    await holder('bead-mount -bc first ctx > /dev/null; echo soil > ctx/notes/soil.md', 'notes/soil.md'),
    'first',
  );
});

t.test('a wrong keywords.json costs only its own bead the note', { skip: cannotMount }, async (t) => {
  const { box, holder } = await mounted(t);
  const wrong = [
    ['["hive",', /not valid JSON/],
    ['{"hive": "a lot"}', /"hive" a weight that is not a number/],
    ['[1, 2]', /list of words/],
    [`["hive"${' '.repeat(70_000)}]`, /limit/],
  ];
  for (const [index, [text, cause]] of wrong.entries()) {
    writeFileSync(box.path('bees/keywords.json'), text);
    t.equal(await holder(`echo hive hive soil > ctx/notes/${index}.md`, `notes/${index}.md`), 'farm');
    t.match((await box.beadfs('which', `ctx/notes/${index}.md`)).stderr, cause);
  }
  writeFileSync(box.path('bees/keywords.json'), '\ufeff[\r\n " HIVE "\r\n]\r\n\r\n');
  t.equal(await holder('echo hive > ctx/notes/windows.md', 'notes/windows.md'), 'bees');
});

t.test('keywords never send a note to a server', { skip: cannotMount }, async (t) => {
  const { box, holder } = await mounted(t);
  const server = await serving(t, bead('{"secret": 100}'));
  await box.sh(`bead-mount -a ${server.url} ctx`);
  t.equal(
    await holder('echo secret > ctx/notes/secret.md; beadfs sync ctx > /dev/null', 'notes/secret.md'),
    'first',
  );
  t.strictSame(readTree(server.dir), bead('{"secret": 100}'));
});

t.test('up --from mounts what a bead names', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const server = await serving(t, { 'team.md': 'team\n' });
  const names = {
    farm: '../farm',
    home: 'farm',
    'far/team': server.url,
    table: 'notes/t.csv',
    notes: 'notes',
  };
  box.folder('router', bead('[]', { 'names.json': JSON.stringify(names), 'notes/t.csv': 'a,b\n' }));
  box.folder(
    'farm',
    bead(FARM, { 'notes/f.md': 'farm\n', 'names.json': '{"back": "../router", "x": "../private"}' }),
  );
  box.folder('private');

  const printed = await box.sh('beadfs up --from router ctx');
  t.match(printed, await box.sh('beadfs ns ctx'), 'and prints the table');
  t.equal(
    await box.sh('cat ctx/{farm,home}/notes/f.md ctx/far/team/team.md ctx/table'),
    'farm\nfarm\nteam\na,b\n',
  );
  t.notMatch(printed, /private/, "a named bead's own names are not followed");
  t.match(
    await box.sh('echo ping > ctx/farm/request/p; cat ctx/farm/response/p; ls farm/request'),
    /^pong\n.*p\n$/s,
  );
});

t.test('up --from refuses a wrong names.json and mounts nothing', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const wrong = [
    ['{"a": "b", "b": "c", "c": "a"}', /cycle of names: a -> b -> c -> a/],
    ['{"a": "../nowhere"}', /"a" the path "..\/nowhere", which does not exist/],
    ['{"../out": "notes"}', /cannot be a folder/],
    ['{"request": "notes"}', /cannot be a folder/],
    ['{"a": ', /not valid JSON/],
  ];
  for (const [text, cause] of wrong) {
    box.folder('router', bead('[]', { 'names.json': text }));
    t.match(await box.beadfs('up', '--from', 'router', 'ctx'), { code: 1, stderr: cause });
  }
  t.strictSame(box.mounts(), []);
});

t.test('new --from copies a remote bead, and does not trust it', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const kept = {
    'agent.md': 'Theirs.\n',
    'names.json': '{}',
    'notes/a #1.md': 'a\n',
    '2026-06-11/notes/b.md': 'b\n',
  };
  const server = await serving(t, { ...kept, 'request/q': 'ping', '.git/config': '[core]\n' });
  await box.sh(`beadfs new --from ${server.url} copy`);
  const { '.beadfs-untrusted': marker, ...copied } = readTree(box.path('copy'));
  t.strictSame(copied, kept);
  t.match(marker, server.url);

  t.match(await box.beadfs('up', '--from', 'copy', 'ctx'), {
    code: 1,
    stderr: /remove .*\.beadfs-untrusted/,
  });
  t.match(await box.trySh('rm copy/.beadfs-untrusted; beadfs up --from copy ctx'), { code: 0 });
  t.match(await box.beadfs('new', '--from', server.url, 'copy'), { code: 1, stderr: /not empty/ });
  t.match(await box.beadfs('new', '--from', `${server.url}notes/`, 'none'), {
    code: 1,
    stderr: /not a bead/,
  });
  t.notMatch(await box.sh('ls -A'), /none/);
});
