import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { Keystore } from '../../dist/tokens/keystore.js';
import { lacks, sandbox } from '../support/daemon.js';
import { eventually, scratchFolder } from '../support/files.js';

function fileKeystore(t) {
  const file = join(scratchFolder(t), 'private', 'keys.json');
  return { file, keystore: new Keystore({ file, useKeychain: false }) };
}

t.test('secrets survive a restart, in a private file', async (t) => {
  const { file, keystore } = fileKeystore(t);
  t.equal(await keystore.get('anthropic'), undefined);
  t.equal(await keystore.set('anthropic', 'one'), 'file');
  t.equal(statSync(file).mode & 0o777, 0o600);
  t.equal(statSync(join(file, '..')).mode & 0o777, 0o700);

  const restarted = new Keystore({ file, useKeychain: false });
  t.equal(await restarted.get('anthropic'), 'one');
  t.equal(await restarted.delete('anthropic'), true);
  t.equal(await restarted.delete('anthropic'), false);
  t.notMatch(readFileSync(file, 'utf8'), 'one');
});

t.test('simultaneous changes are all kept, whatever their names', async (t) => {
  const { keystore } = fileKeystore(t);
  t.equal(await keystore.get('constructor'), undefined);
  const names = ['__proto__', 'constructor', 'https://dav.example:8443', 'a b'];
  await Promise.all(names.map((name) => keystore.set(name, `secret of ${name}`)));
  for (const name of names) t.equal(await keystore.get(name), `secret of ${name}`);
});

t.test('so are those of several commands', async (t) => {
  const box = sandbox(t);
  await box.sh('for n in {1..6}; do echo secret | beadfs login http://127.0.0.1:1$n/ & done; wait');
  const { secrets } = JSON.parse(readFileSync(join(box.home, 'config/keys.json'), 'utf8'));
  t.equal(Object.keys(secrets).length, 6);
});

t.test('a newer or damaged file is refused untouched, and never quoted', async (t) => {
  const { file, keystore } = fileKeystore(t);
  await keystore.set('a', 'b');
  for (const [text, message] of [
    ['{"version":2,"secrets":{"a":"hunter2"}}', /newer beadfs/],
    ['{"version":1,"secrets":{"a":hunter2', /is damaged/],
  ]) {
    writeFileSync(file, text);
    const error = await keystore.set('c', 'd').catch((error) => error);
    t.match(error.message, message);
    t.notMatch(error.stack, 'hunter2');
    t.equal(readFileSync(file, 'utf8'), text);
  }
});

t.test('with a keychain', async (t) => {
  const held = new Map();
  let locked = false;
  const openEntry = async (name) => {
    if (locked) throw new Error('locked');
    return {
      setPassword: async (secret) => held.set(name, secret),
      getPassword: async () => held.get(name) ?? null,
      deleteCredential: async () => held.delete(name),
    };
  };
  const file = join(scratchFolder(t), 'keys.json');
  const keystore = new Keystore({ file, useKeychain: true, openEntry });

  t.equal(await keystore.set('a', 'hunter2'), 'keychain');
  t.same([...held], [['a', `base64:${btoa('hunter2')}`]]);
  t.notMatch(readFileSync(file, 'utf8'), 'hunter2');
  t.equal(await keystore.get('a'), 'hunter2');

  held.set('a', 'as it was typed');
  t.equal(await keystore.get('a'), 'as it was typed', 'an entry that is not encoded is read too');
  t.equal(await keystore.hasKeychain(), true);

  locked = true;
  await t.rejects(keystore.hasKeychain(), /keychain holds "a"/);
  await t.rejects(keystore.get('a'), /keychain holds "a".*Unlock it/);
  await t.rejects(keystore.delete('a'), /keychain holds "a"/);
  t.equal(await keystore.set('b', 'second'), 'file');
  t.equal(await keystore.get('b'), 'second');

  locked = false;
  t.equal(await keystore.delete('a'), true);
  t.equal(held.size, 0);
  locked = true;
  t.equal(await keystore.hasKeychain(), false, 'with nothing in it, the file does as well');
});

const noKeyring = lacks('gnome-keyring-daemon', 'dbus-daemon');

t.test('gnome-keyring without a password', { skip: noKeyring }, async (t) => {
  const box = sandbox(t);
  box.env.DBUS_SESSION_BUS_ADDRESS = `unix:path=${box.path('bus')}`;
  box.folder('.local/share/keyrings', {
    default: 'login',
    'login.keyring': '[keyring]\ndisplay-name=login\nlock-on-idle=false\nlock-after=false\n',
  });
  const secrets = { plain: 'one', lines: 'a\nb\n', escapes: ' C:\\new\\ "é" ' };
  const module = new URL('../../dist/tokens/keystore.js', import.meta.url);
  /** The bus starts the keyring, which reads its file afresh. */
  const inNewSession = async (call) => {
    const address = `--address=${box.env.DBUS_SESSION_BUS_ADDRESS}`;
    const bus = box.start('dbus-daemon', ['--session', '--print-address', address]);
    await eventually(() => bus.output.stdout);
    const input = `import { Keystore } from '${module}';
      const keystore = new Keystore({ file: 'keys.json', useKeychain: true });
      const calls = Object.entries(${JSON.stringify(secrets)}).map((entry) => keystore.${call}(...entry));
      console.log(JSON.stringify(await Promise.all(calls)));`;
    const results = JSON.parse(await box.sh('node --input-type=module', { input }));
    bus.kill();
    await bus.done;
    return results;
  };
  t.same(await inNewSession('set'), ['keychain', 'keychain', 'keychain']);
  t.same(await inNewSession('get'), Object.values(secrets));
});
