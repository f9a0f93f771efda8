import { createHash, createPrivateKey, createPublicKey, generateKeyPairSync } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { decodeJwt, decodeProtectedHeader, jwtVerify, SignJWT, UnsecuredJWT } from 'jose';
import t from 'tap';
import { parseLifetime, parseScope } from '../../dist/tokens/attenuation.js';
import { Authority } from '../../dist/tokens/authority.js';
import { TOKEN_REFUSED } from '../../dist/tokens/grant.js';
import { Ledger } from '../../dist/tokens/ledger.js';
import { scratchFolder } from '../support/files.js';

const HOUR = 3_600_000;
const ALL = { paths: [''], writePaths: [''] };
const REFUSED = { code: TOKEN_REFUSED };
const keystore = new Map();

async function setUp(t) {
  const file = `${scratchFolder(t)}/tokens.json`;
  const clock = { now: 1_800_000_000_000 };
  const open = async () => Authority.open(await Ledger.open(file), keystore, () => clock.now);
  const authority = await open();
  const below = async ({ token }, wish, reuse) =>
    authority.mint(await authority.verify(token), { scope: ALL, lifetimeMs: HOUR, ...wish }, reuse);
  const root = await authority.issue('/ctx', { scope: ALL, lifetimeMs: 10 * HOUR });
  return { authority, clock, open, below, root, file };
}
const serialOf = ({ token }) => decodeJwt(token).jti;

t.test('a token is a PS256 JWT that names the one above it', async (t) => {
  const { authority, below, root, file } = await setUp(t);
  const child = await below(root, { scope: { paths: ['notes'], writePaths: [] } });
  const { payload } = await jwtVerify(child.token, createPublicKey([...keystore.values()][0]), {
    algorithms: ['PS256'],
  });
  t.match(payload, {
    scope: { paths: ['/notes'], writePaths: [] },
    parent: createHash('sha256').update(root.token).digest('base64url'),
  });
  t.same(await authority.verify(child.id), await authority.verify(child.token));
  t.notOk([child.id, child.token].some((secret) => readFileSync(file, 'utf8').includes(secret)));
});

t.test('no chain of mints, renewals and revocations widens scope or lifetime', async (t) => {
  const { authority, clock } = await setUp(t);
  authority.ledger.save = async () => {};
  const PATHS = ['', 'a', 'ab', 'a/b', 'a/b/c', 'b'];
  const some = fc.subarray(PATHS, { maxLength: 2 });
  const wish = fc.record({
    scope: fc.record({ paths: some, writePaths: some }),
    lifetimeMs: fc.integer({ min: 1, max: 3 * HOUR }),
  });
  const step = fc.record({
    act: fc.constantFrom('mint', 'mint', 'mint', 'mint', 'reuse', 'renew', 'revoke', 'wait'),
    who: fc.nat(),
    wish,
    byId: fc.boolean(),
  });
  // Written apart from the product's own comparison.
  const reaches = (granted, path) =>
    granted.some((folder) => folder === '' || `${path}/`.startsWith(`${folder}/`));
  const grantOf = (secret) => authority.verify(secret).catch(() => undefined);
  let deepest = 0;

  const holds = fc.asyncProperty(
    wish,
    fc.array(step, { minLength: 20, maxLength: 30 }),
    async (first, steps) => {
      clock.now += 4 * HOUR;
      const all = [await authority.issue('/ctx', first)];
      for (const { act, who, wish, byId } of steps) {
        const one = all.at(-1 - (who % Math.min(all.length, 3)));
        const actor = act === 'reuse' ? one.above : one;
        const grant = actor && (await grantOf(byId ? actor.id : actor.token));
        if (act === 'wait') clock.now += wish.lifetimeMs / 8;
        else if (act === 'revoke' && one.above) await authority.revoke(serialOf(one));
        else if (grant) {
          const minting =
            act === 'renew'
              ? authority.renew(grant)
              : authority.mint(grant, wish, act === 'reuse' ? serialOf(one) : undefined);
          const minted = await minting.catch((error) =>
            error.code === 'EACCES' ? undefined : Promise.reject(error),
          );
          if (minted) all.push({ ...minted, above: actor });
        }
        for (const { token, id, above } of all)
          for (const own of [await grantOf(token), await grantOf(id)].filter(Boolean)) {
            const bound = above
              ? await grantOf(above.id)
              : { ...first, expiresAt: Date.parse(all[0].expiresAt), depth: 0 };
            const widens = (field) =>
              PATHS.some((path) => reaches(own.scope[field], path) && !reaches(bound.scope[field], path));
            if (!bound || widens('paths') || widens('writePaths') || own.expiresAt > bound.expiresAt)
              return false;
            if (own.depth !== bound.depth + 1) return false;
            deepest = Math.max(deepest, own.depth);
          }
      }
      return true;
    },
  );
  await t.resolves(fc.assert(holds, { seed: 6, numRuns: Number(process.env.RUNS ?? 150) }));
  t.equal(deepest, 4);
});

t.test('a token with one damaged field, or another algorithm or key, is refused', async (t) => {
  const { authority, below, root } = await setUp(t);
  const { token, id } = await below(root, { scope: { paths: ['notes'], writePaths: [] } });
  const [header, claims] = [decodeProtectedHeader(token), decodeJwt(token)];
  const parts = token.split('.');
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const changes = {
    ver: 2,
    jti: serialOf(root),
    aud: 'x',
    iat: 1,
    exp: claims.exp + 1,
    scope: { paths: ['/'], writePaths: ['/'] },
    parent: null,
  };
  t.same(Object.keys(changes).sort(), Object.keys(claims).sort());
  const pem = [...keystore.values()][0];
  const signed = (alg, key, extra) =>
    new SignJWT({ ...claims, ...extra }).setProtectedHeader({ alg }).sign(key);
  const damaged = {
    ...Object.fromEntries(
      Object.entries(changes).map(([field, value]) => [
        field,
        parts.with(1, encode({ ...claims, [field]: value })).join('.'),
      ]),
    ),
    header: parts.with(0, encode({ ...header, typ: 'x' })).join('.'),
    none: new UnsecuredJWT(claims).encode(),
    RS256: await signed('RS256', createPrivateKey(pem)),
    HS256: await signed('HS256', Buffer.from(createPublicKey(pem).export({ type: 'spki', format: 'pem' }))),
    'another key': await signed('PS256', generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey),
    'a newer version': await signed('PS256', createPrivateKey(pem), { ver: 2 }),
    'the serial alone': claims.jti,
    nothing: '',
  };
  for (const [name, secret] of Object.entries(damaged))
    await t.rejects(authority.verify(secret), REFUSED, name);

  const accepted = [];
  for (const secret of [token, id])
    for (let at = 0; at < secret.length; at++) {
      const changed =
        secret.slice(0, at) + String.fromCharCode(secret.charCodeAt(at) + 1) + secret.slice(at + 1);
      await authority.verify(changed).then(
        () => accepted.push(at),
        () => {},
      );
    }
  t.same(accepted, [], 'nor does any one character differ');
});

t.test('a deep token is worked out once, and again when one above it is narrowed', async (t) => {
  const { authority, below, root } = await setUp(t);
  const second = await below(root);
  const fourth = await below(await below(second));
  const scope = async () => (await authority.verify(fourth.token)).scope;
  t.equal(await scope(), await scope());
  const narrow = { paths: ['notes'], writePaths: [] };
  await below(root, { scope: narrow }, serialOf(second));
  t.same(await scope(), narrow);
});

t.test('a missing parent or a revoked ancestor ends a token, also after a restart', async (t) => {
  const { authority, below, root, open, file } = await setUp(t);
  const [child, sibling] = [await below(root), await below(root)];
  const grandchild = await below(child);
  t.equal(await authority.revoke(serialOf(child)), 2);
  for (const checker of [authority, await open()]) {
    for (const secret of [child.token, child.id, grandchild.token, grandchild.id])
      await t.rejects(checker.verify(secret), REFUSED);
    await t.resolves(checker.verify(sibling.id));
  }
  await t.rejects(below(root, {}, serialOf(child)), { code: 'EACCES' }, 'reuseId does not bring it back');

  const saved = JSON.parse(readFileSync(file, 'utf8'));
  writeFileSync(file, JSON.stringify({ ...saved, tokens: saved.tokens.filter(({ parent }) => parent) }));
  await t.rejects((await open()).verify(sibling.token), REFUSED);
  writeFileSync(file, JSON.stringify({ ...saved, version: 2 }));
  await t.rejects(open(), /newer beadfs/);
});

t.test('minting is limited to 100 an hour for each parent, across restarts', async (t) => {
  const { below, root, open, clock } = await setUp(t);
  for (let count = 0; count < 100; count++) await below(root, { lifetimeMs: 1000 });
  clock.now += HOUR - 1;
  const restarted = await open();
  await t.rejects(restarted.mint(await restarted.verify(root.id), { scope: ALL, lifetimeMs: HOUR }), {
    code: 'EAGAIN',
  });
  clock.now += 1;
  await t.resolves(below(root));
});

t.test('a renewable token lives while it is renewed in time, up to its limit', async (t) => {
  const { authority, clock } = await setUp(t);
  const start = clock.now;
  const wish = { scope: ALL, lifetimeMs: HOUR, renewForMs: 2 * HOUR };
  const [used, idle] = [await authority.issue('/ctx', wish), await authority.issue('/ctx', wish)];
  for (let round = 0; round < 2; round++) {
    clock.now += 0.75 * HOUR;
    t.equal((await authority.renew(await authority.verify(used.id))).id, used.id);
  }
  t.match(await authority.verify(used.id), { expiresAt: start + 2 * HOUR, renewAt: undefined });
  await t.rejects(authority.verify(idle.id), REFUSED);
  await t.rejects(authority.verify(used.token), /expired/);
});

t.test('scopes and times as people write them', async (t) => {
  t.same(parseScope({ paths: ['notes/', '/notes', './a//b', '/'] }), {
    paths: ['notes', 'a/b', ''],
    writePaths: [],
  });
  for (const paths of [
    '/notes',
    [''],
    ['/a/../b'],
    ['/notes/*'],
    [1],
    Array(65).fill('/a'),
    ['a'.repeat(5000)],
  ])
    t.throws(() => parseScope({ paths }), { code: 'EINVAL' });
  t.same([60, '60', ' 1M ', '1.5h'].map(parseLifetime), [60_000, 60_000, 60_000, 1.5 * HOUR]);
  for (const typed of [0, -1, '', 'soon', '1y', {}]) t.throws(() => parseLifetime(typed), { code: 'EINVAL' });
});
