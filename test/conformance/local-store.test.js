import t from 'tap';
import { LocalStore } from '../../dist/store/local.js';
import { scratchFolder } from '../support/files.js';
import { testStore } from './store-suite.js';

await testStore(t, {
  async open(t) {
    const outside = scratchFolder(t);
    const store = new LocalStore(outside);
    t.teardown(() => store.close());
    return { store, outside };
  },
});
