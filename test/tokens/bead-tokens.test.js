import t from 'tap';
import { LocalStore } from '../../dist/store/local.js';
import { Authority } from '../../dist/tokens/authority.js';
import { BeadTokens } from '../../dist/tokens/bead-tokens.js';
import { Ledger } from '../../dist/tokens/ledger.js';
import { scratchFolder, writeTree } from '../support/files.js';

t.test("a bead renews its own token, and a child's never outlives it", async (t) => {
  const folder = scratchFolder(t);
  const source = writeTree(`${folder}/bead`, { 'beads/taken/': '' });
  const store = new LocalStore(source);
  t.teardown(() => store.close());
  const clock = { now: Date.now() };
  t.capture(Date, 'now', () => clock.now);
  const ledger = await Ledger.open(`${folder}/tokens.json`);
  const authority = await Authority.open(ledger, new Map(), () => clock.now);
  const tokens = new BeadTokens({
    ledger: async () => ledger,
    authority: async () => authority,
    holderOf: () => ({ source, store, remote: false, namespace: '/ctx', path: 'bead' }),
    adopt: async () => 'child',
  });
  t.ok(await tokens.mayWrite(source));
  t.equal(ledger.tokens.size, 0, 'a bead needs no token until it hands one on');

  const hatch = (name) => tokens.hatch(source, { name, instructions: '' });
  await hatch('child');
  await hatch('child');
  await t.rejects(hatch('taken'), /exists already/);
  const [parent, child, ...more] = ledger.tokens.keys();
  t.same(more, []);

  clock.now += 24 * 3_600_000;
  t.throws(() => authority.standing(child), /expired/);
  t.ok(await tokens.mayWrite(`${source}/beads/child`));
  t.ok(authority.standing(child).expiresAt <= authority.standing(parent).expiresAt);

  for (let count = 2; count <= 16; count++) await hatch(`child-${count}`);
  await t.rejects(hatch('one-more'), /at most 16/);
});
