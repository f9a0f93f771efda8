// Reading and writing through handles.
import { randomBytes } from 'node:crypto';
import { publishFile, readFile, withHandle } from '../../../dist/store/files.js';
import {
  fails,
  namesIn,
  O_APPEND,
  O_RDONLY,
  O_RDWR,
  O_WRONLY,
  put,
  readAt,
  rewrite,
  textOf,
} from './helpers.js';

export const contentCases = [
  {
    name: 'reads and writes go by position, and a gap reads as zeros',
    async run(t, { store }) {
      await withHandle(store.create('f', O_RDWR, 0o644), async (handle) => {
        t.equal(await readAt(handle, 0, 8), '');
        await handle.write(Buffer.from('abcdef'), 0);
        await handle.write(Buffer.from('XY'), 2);
        await handle.write(Buffer.from('z'), 8);
        await handle.sync();
        t.equal(await readAt(handle, 1, 4), 'bXYe');
        t.equal(await readAt(handle, 7, 10), '\0z');
        t.equal(await readAt(handle, 100, 10), '');
        const { size, ino } = await handle.stat();
        t.equal(size, 9);
        t.match(await store.stat('f'), { size, ino }, 'the path agrees while the file is open');
      });
      t.equal(await textOf(store, 'f'), 'abXYef\0\0z');
    },
  },
  {
    name: 'the caller may reuse its buffer once a write resolves',
    async run(t, { store }) {
      const buffer = Buffer.alloc(2);
      await withHandle(store.create('f', O_WRONLY, 0o644), async (handle) => {
        for (const [index, letter] of ['a', 'b'].entries())
          await handle.write(buffer.fill(letter), index * 2);
        buffer.fill('!');
      });
      t.equal(await textOf(store, 'f'), 'aabb');
    },
  },
  {
    name: 'opening keeps the content, O_TRUNC drops it and O_APPEND overrides the position',
    async run(t, { store }) {
      await put(store, 'f', 'first text');
      await withHandle(store.open('f', O_WRONLY), (handle) => handle.write(Buffer.from('F'), 0));
      t.equal(await textOf(store, 'f'), 'First text');
      await rewrite(store, 'f', 'one');
      await withHandle(store.open('f', O_WRONLY | O_APPEND), (handle) =>
        handle.write(Buffer.from(' two'), 0),
      );
      t.equal(await textOf(store, 'f'), 'one two');
    },
  },
  {
    name: 'a file is cut and extended by path and by handle',
    async run(t, { store }) {
      await put(store, 'f', 'abcdef');
      await store.setAttributes('f', { size: 3 });
      t.equal(await textOf(store, 'f'), 'abc');
      await withHandle(store.open('f', O_RDWR), (handle) => handle.setAttributes({ size: 5 }));
      t.equal(await textOf(store, 'f'), 'abc\0\0');
      t.equal((await store.stat('f')).size, 5);
    },
  },
  {
    name: 'a handle for reading cannot write',
    async run(t, { store }) {
      await put(store, 'f', 'kept');
      await withHandle(store.open('f', O_RDONLY), (handle) =>
        fails(t, handle.write(Buffer.from('x'), 0), 'EBADF'),
      );
      t.equal(await textOf(store, 'f'), 'kept');
    },
  },
  {
    name: 'what one handle writes, the next reads before it is closed',
    async run(t, { store }) {
      await withHandle(store.create('f', O_WRONLY, 0o644), async (writer) => {
        await writer.write(Buffer.from('one'), 0);
        t.equal(await textOf(store, 'f'), 'one');
        await writer.flush?.();
        await writer.write(Buffer.from(' two'), 3);
      });
      t.equal(await textOf(store, 'f'), 'one two', 'and writes may follow a flush');
    },
  },
  {
    name: 'a handle follows its file through a rename',
    async run(t, { store }) {
      await withHandle(store.create('f', O_WRONLY, 0o644), async (handle) => {
        await handle.write(Buffer.from('before'), 0);
        await store.rename('f', 'g');
        await handle.write(Buffer.from(' after'), 6);
      });
      t.same(await namesIn(store, ''), ['g']);
      t.equal(await textOf(store, 'g'), 'before after');
    },
  },
  {
    name: 'a handle outlives its name, and does not bring it back',
    async run(t, { store }) {
      await put(store, 'f', 'old');
      await withHandle(store.open('f', O_RDWR), async (handle) => {
        await store.remove('f');
        await handle.write(Buffer.from('er'), 3);
        t.equal(await readAt(handle, 0, 10), 'older');
        t.equal((await handle.stat()).size, 5);
      });
      t.same(await store.list(''), []);
    },
  },
  {
    name: 'a reader keeps its version when the file is replaced',
    async run(t, { store }) {
      await put(store, 'f', 'old');
      await withHandle(store.open('f', O_RDONLY), async (handle) => {
        await publishFile(store, 'f', 'the new text');
        t.equal(await readAt(handle, 0, 20), 'old');
        t.equal(await textOf(store, 'f'), 'the new text');
      });
      t.same(await store.list(''), ['f']);
    },
  },
  {
    name: 'new content of the same size and date still changes the attributes',
    async run(t, { store }) {
      await put(store, 'f', 'aaa');
      const before = await store.stat('f');
      // Longer than the tick of the clock that older kernels stamp files with.
      await new Promise((resolve) => setTimeout(resolve, 20));
      await rewrite(store, 'f', 'bbb');
      await store.setAttributes('f', { mtimeNs: before.mtimeNs });
      t.not((await store.stat('f')).ctimeNs, before.ctimeNs);
    },
  },
  {
    name: 'a file of several chunks comes back whole',
    async run(t, { store }) {
      const content = randomBytes(3 * 1024 * 1024 + 17);
      await put(store, 'f', content);
      t.ok(content.equals(await readFile(store, 'f')));
    },
  },
];
