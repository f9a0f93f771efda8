import { join } from 'node:path';
import t from 'tap';
import { cannotMount, repository } from '../support/daemon.js';
import { threeMembers } from '../support/namespaces.js';

t.test('node_modules, copied in through the mount, is the same tree', { skip: cannotMount }, async (t) => {
  const box = await threeMembers(t);
  const options = { env: { TREE: join(repository, 'node_modules') }, timeout: 200_000 };
  const describe = (folder) =>
    box.sh(`cd ${folder}; find . ! -type d -printf '%p %y %m %s %T@ %l\\n' | sort`, options);

  await box.sh('cp -aH "$TREE" M/tree', options);
  t.equal(await box.sh('diff -r --no-dereference "$TREE" M/tree', options), '');
  const original = await describe('"$TREE"');
  t.ok(original.split('\n').length > 5000, 'which is no small one');
  t.ok((await describe('M/tree')) === original, 'with the same types, modes, times and links');
  t.ok((await describe('C/tree')) === original, 'also in the member');
  t.equal(await box.sh('rm -r M/tree; find A B C -mindepth 1', options), '');
});
