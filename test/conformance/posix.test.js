import { join } from 'node:path';
import t from 'tap';
import { lacks } from '../support/daemon.js';
import { scratchFolder, writeTree } from '../support/files.js';
import { lacksDriver, threeMembers } from '../support/namespaces.js';
import { testDirectory } from './posix-suite.js';

/** docs/semantics.md lists the same. */
const MISSING = {
  kernel: [],
  'fuse-native': ['raw-names', 'exact-times', 'allocate', 'rename-flags', 'orphans'],
};
const skip = lacks('python3', 'setfattr');

await t.test('a plain folder', { skip }, async (t) => {
  const root = scratchFolder(t);
  await testDirectory(t, { newDirectory: (number) => writeTree(join(root, `${number}`)) });
});

for (const [driver, missing] of Object.entries(MISSING)) {
  await t.test(
    `a merged folder on the ${driver} driver`,
    { skip: skip || lacksDriver(driver) },
    async (t) => {
      const folders = Object.fromEntries(Array.from({ length: 50 }, (_, number) => [`${number}/`, '']));
      const box = await threeMembers(t, { A: folders, B: folders }, { driver });
      await testDirectory(t, { missing, newDirectory: (number) => box.path('M', `${number}`) });
    },
  );
}
