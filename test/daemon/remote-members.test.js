import { existsSync, readFileSync } from 'node:fs';
import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { startServer } from '../support/webdav-servers.js';

t.test('neither down nor unmount loses what a server has not received', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const server = await startServer('nephele', { token: 'secret' });
  t.teardown(() => server.close());
  t.match(await box.beadfs('mount', '-c', server.url, 'ctx'), { code: 1, stderr: /beadfs login/ });
  t.notOk(existsSync(box.ctx));
  await box.sh(
    `echo secret | beadfs login ${server.url}; bead-mount -c ${server.url} ctx; echo 1 > ctx/one; beadfs down`,
  );
  t.equal(readFileSync(`${server.dir}/one`, 'utf8'), '1\n', 'down waited');

  await box.sh('beadfs up; ls ctx');
  await server.stop();
  await box.sh('echo 2 > ctx/two');
  t.match(await box.beadfs('down'), { code: 1, stderr: /stays up[^]*two[^]*--force/ });
  await box.sh('beadfs down --force; beadfs up');
  t.match(JSON.parse(await box.sh('beadfs status --json')), {
    members: [{ online: false }],
    uploads: { pending: 1 },
  });
  t.match(await box.beadfs('unmount', 'ctx'), { code: 0, stderr: /Not sent yet[^]*two/ });

  await server.start();
  await box.sh(`bead-mount -c ${server.url} ctx; beadfs down`);
  t.equal(readFileSync(`${server.dir}/two`, 'utf8'), '2\n');
});
