import { join } from 'node:path';
import t from 'tap';
import { BeadView } from '../../dist/bead/view.js';
import { LocalStore } from '../../dist/store/local.js';
import { Union } from '../../dist/union/union.js';
import { scratchFolder, writeTree } from '../support/files.js';
import { testStore } from './store-suite.js';

function closing(t, store) {
  t.teardown(() => store.close());
  return store;
}

function localStore(t, files) {
  const outside = writeTree(join(scratchFolder(t), 'member'), files);
  return { store: closing(t, new LocalStore(outside)), outside };
}

function branch({ store, outside }, more) {
  return { member: outside, store, root: '', create: false, readOnly: false, remote: false, ...more };
}

function unionOf(t, branches) {
  const union = closing(t, new Union({}));
  union.setPoints(new Map([['', { branches }]]));
  return union;
}

async function beadView(t, files) {
  const { store, outside } = localStore(t, files);
  return { store: closing(t, await BeadView.open(store, { source: outside, remote: false })), outside };
}

const SUBJECTS = {
  LocalStore: localStore,
  'BeadView of a plain folder': beadView,
  async "a bead's dated notes/, bound as the root"(t) {
    const bead = await beadView(t, { 'agent.md': '', '2020-01-01/notes/': '', '2020-01-02/notes/': '' });
    return {
      store: unionOf(t, [branch(bead, { root: 'notes', create: true })]),
      outside: join(bead.outside, '2020-01-01/notes'),
    };
  },
  'Union of three, changed outside in the middle one'(t) {
    const [first, middle, last] = [localStore(t), localStore(t), localStore(t)];
    return {
      store: unionOf(t, [branch(first), branch(middle), branch(last, { create: true })]),
      outside: middle.outside,
    };
  },
};

for (const [name, open] of Object.entries(SUBJECTS)) await t.test(name, (t) => testStore(t, { open }));
