// The Store conformance suite on five real servers. After each case a second client must find on the server what
// the first one shows, or the suite would only have tested the cache.
import t from 'tap';
import { testStore } from '../conformance/store-suite.js';
import { SERVER_KINDS, whyUnavailable } from '../support/webdav-servers.js';
import { memberFor, newShare, serverFor, treeOf } from './support.js';

// Outside changes take up to 10 s each to be polled; offline.test.js covers them.
const missing = [
  'hard-links',
  'symlinks',
  'xattrs',
  'special-files',
  'raw-names',
  'allocate',
  'outside-changes',
];

for (const kind of SERVER_KINDS) {
  await t.test(kind, { skip: whyUnavailable(kind) }, async (t) => {
    const server = await serverFor(t, kind);
    const pairs = [];
    const open = async ({ name }) => {
      const { url, dir } = await newShare(server);
      const [first, second] = [memberFor(t, url), memberFor(t, url)];
      pairs.push({ name, first, second });
      return { store: sendingEachChange(await first.open()), outside: dir };
    };
    await testStore(t, { missing, open });
    for (const { name, first, second } of pairs) {
      t.same(await first.store.sync(), [], `${name}: all is sent`);
      const shown = await treeOf(first.store);
      // nginx lists no dot files, so only the client that made one knows of it.
      if (kind === 'nginx') delete shown['.dot'];
      t.same(await treeOf(await second.open()), shown, `${name}: the server agrees`);
      t.same(first.store.conflicts, []);
    }
  });
}

/** Left alone, the journal would fold a case's renames and removes away before the server heard of them. */
function sendingEachChange(store) {
  for (const call of ['rename', 'remove']) {
    const original = store[call].bind(store);
    store[call] = async (...args) => {
      await store.sync();
      await original(...args);
    };
  }
  return store;
}
