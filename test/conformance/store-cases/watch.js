// Hearing of changes, the store's own and others'.
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { isWithin } from '../../../dist/store/paths.js';
import { eventually, writeTree } from '../../support/files.js';
import { FOLDER, namesIn, put, textOf } from './helpers.js';

/** `heard(path, ...kinds)` says whether such a change, or a reset above it, has come since it last said so. */
function listen(store) {
  const changes = [];
  const stop = store.watch((change) => changes.push(change));
  const heard = (path, ...kinds) => {
    const index = changes.findIndex((change) =>
      change.kind === 'reset'
        ? isWithin(path, change.path)
        : change.path === path && kinds.includes(change.kind),
    );
    if (index >= 0 && changes[index].kind !== 'reset') changes.splice(index, 1);
    return index >= 0;
  };
  return { changes, heard, stop };
}

export const watchCases = [
  {
    name: 'names made, renamed and removed are reported before the call resolves',
    async run(t, { store }) {
      await store.list('');
      const { changes, heard, stop } = listen(store);
      await store.make('d', FOLDER);
      t.ok(heard('d', 'created'));
      await put(store, 'd/f');
      t.ok(heard('d/f', 'created'));
      await store.rename('d/f', 'g');
      t.ok(heard('d/f', 'removed'));
      t.ok(heard('g', 'created'));
      await store.remove('g');
      t.ok(heard('g', 'removed'));
      stop();
      changes.length = 0;
      await put(store, 'later');
      t.same(changes, [], 'and not after the listener has stopped');
    },
  },
  {
    name: 'outside changes to what was looked at are reported, and then show',
    needs: ['outside-changes'],
    async run(t, { store, outside }) {
      const { heard } = listen(store);
      await store.list('');
      writeTree(outside, { 'd/f': 'one' });
      await eventually(() => heard('d', 'created'));
      await eventually(async () => (await textOf(store, 'd/f')) === 'one');
      await store.list('d');

      writeFileSync(`${outside}/d/f`, 'a longer text');
      await eventually(() => heard('d/f', 'changed', 'written'));
      await eventually(async () => (await store.stat('d/f')).size === 13);
      t.equal(await textOf(store, 'd/f'), 'a longer text');

      renameSync(`${outside}/d/f`, `${outside}/d/g`);
      await eventually(() => heard('d/f', 'removed'));
      await eventually(() => heard('d/g', 'created'));
      t.same(await namesIn(store, 'd'), ['g']);

      rmSync(`${outside}/d`, { recursive: true });
      await eventually(() => heard('d', 'removed'));
      t.equal(await store.stat('d/g'), undefined);
    },
  },
];
