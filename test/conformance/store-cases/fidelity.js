// What a disk keeps beyond names and bytes.
import { constants, writeFileSync } from 'node:fs';
import { isSymlink, nsFromMs, permissionsOf } from '../../../dist/store/attributes.js';
import { withHandle } from '../../../dist/store/files.js';
import { eventually } from '../../support/files.js';
import { fails, FOLDER, O_RDONLY, O_RDWR, O_WRONLY, put, rewrite, textOf, unsupported } from './helpers.js';

const XATTR_CREATE = 1;
const XATTR_REPLACE = 2;
const FIFO = { kind: 'special', mode: constants.S_IFIFO | 0o640, rdev: 0 };

export const fidelityCases = [
  {
    name: 'modes are kept as given, whatever the umask of the process',
    needs: ['modes'],
    async run(t, { store }) {
      const modeOf = async (path) => permissionsOf(await store.stat(path));
      await put(store, 'f', '', 0o777);
      await store.make('d', { kind: 'folder', mode: 0o770 });
      t.same([await modeOf('f'), await modeOf('d')], [0o777, 0o770]);
      await store.setAttributes('f', { mode: 0o600 });
      await store.rename('f', 'g');
      t.equal(await modeOf('g'), 0o600);
      await withHandle(store.open('g', O_RDONLY), (handle) => handle.setAttributes({ mode: 0o640 }));
      t.equal(await modeOf('g'), 0o640);
    },
  },
  {
    name: 'times are kept to the nanosecond, and a write moves them on',
    needs: ['times'],
    async run(t, { store }) {
      const mtimeNs = 1_000_000_000_123_456_789n;
      const recently = nsFromMs(Date.now() - 5000);
      await put(store, 'f', 'text');
      await store.setAttributes('f', { mtimeNs });
      await store.setAttributes('f', { atimeNs: 'now' });
      await store.rename('f', 'g');
      t.equal((await store.stat('g')).mtimeNs, mtimeNs);
      await rewrite(store, 'g', 'more');
      t.ok((await store.stat('g')).mtimeNs > recently);
    },
  },
  {
    name: 'owners are kept',
    needs: ['owners'],
    async run(t, { store }) {
      // Only root may give a file away.
      const owner =
        process.getuid() === 0 ? { uid: 1234, gid: 5678 } : { uid: process.getuid(), gid: process.getgid() };
      await put(store, 'f');
      await store.setAttributes('f', { uid: owner.uid });
      await store.setAttributes('f', { gid: owner.gid });
      t.match(await store.stat('f'), owner);
    },
  },
  {
    name: 'symlinks are kept and never followed',
    needs: ['symlinks'],
    async run(t, { store }) {
      await store.make('d', FOLDER);
      await put(store, 'd/f', 'text');
      await store.make('to-folder', { kind: 'symlink', target: 'd' });
      await store.make('to-file', { kind: 'symlink', target: 'd/f' });
      t.ok(isSymlink(await store.stat('to-file')));
      t.equal(await store.readLink('to-file'), 'd/f');
      t.equal(await store.stat('to-folder/f'), undefined);
      await fails(t, store.open('to-file', O_RDONLY), 'ELOOP');
      await fails(t, store.list('to-folder'), 'ENOTDIR', 'ELOOP');
      await fails(t, store.open('to-folder/f', O_RDONLY), 'ENOENT', 'ENOTDIR', 'ELOOP');
      await fails(t, store.create('to-folder/new', O_WRONLY, 0o644), 'ENOENT', 'ENOTDIR', 'ELOOP');
      await fails(t, store.remove('to-folder/f'), 'ENOENT', 'ENOTDIR', 'ELOOP');
      await t.rejects(store.setAttributes('to-file', { size: 0 }));
      await store.remove('to-folder');
      await store.remove('to-file');
      t.equal(await textOf(store, 'd/f'), 'text');
    },
    without: (t, { store }) => unsupported(t, store.make('link', { kind: 'symlink', target: 'f' })),
  },
  {
    name: 'hard links are one file',
    needs: ['hard-links'],
    async run(t, { store }) {
      await put(store, 'f', 'old');
      const { ino } = await store.stat('f');
      await store.link('f', 'g');
      await fails(t, store.link('f', 'g'), 'EEXIST');
      for (const path of ['f', 'g']) t.match(await store.stat(path), { ino, nlink: 2 });
      await rewrite(store, 'g', 'newer');
      t.equal((await store.stat('f')).size, 5);
      await store.remove('f');
      t.equal((await store.stat('g')).nlink, 1);
      t.equal(await textOf(store, 'g'), 'newer');
    },
    async without(t, { store }) {
      await put(store, 'f');
      await unsupported(t, store.link('f', 'g'));
    },
  },
  {
    name: 'extended attributes are kept',
    needs: ['xattrs'],
    async run(t, { store }) {
      const value = Buffer.from([0, 255, 1]);
      await put(store, 'f');
      t.equal(await store.xattrs('f').get('user.a'), undefined);
      await fails(t, store.xattrs('f').set('user.a', value, XATTR_REPLACE), 'ENODATA');
      await store.xattrs('f').set('user.a', value, XATTR_CREATE);
      await fails(t, store.xattrs('f').set('user.a', value, XATTR_CREATE), 'EEXIST');
      await store.rename('f', 'g');
      t.ok((await store.xattrs('g').list()).includes('user.a'));
      t.same(await store.xattrs('g').get('user.a'), value);
      await store.xattrs('g').remove('user.a');
      await fails(t, store.xattrs('g').remove('user.a'), 'ENODATA');
    },
    async without(t, { store }) {
      await put(store, 'f');
      await unsupported(t, store.xattrs('f').set('user.a', Buffer.from('x'), 0));
      t.same(await store.xattrs('f').list(), []);
    },
  },
  {
    name: 'a FIFO can be made',
    needs: ['special-files'],
    async run(t, { store }) {
      await store.make('pipe', FIFO);
      t.equal((await store.stat('pipe')).mode, FIFO.mode);
      await store.remove('pipe');
    },
    without: (t, { store }) => unsupported(t, store.make('pipe', FIFO)),
  },
  {
    name: 'space can be allocated',
    needs: ['allocate'],
    async run(t, { store }) {
      await withHandle(store.create('f', O_RDWR, 0o644), (handle) => handle.allocate(0, 0, 65536));
      const { size, blocks } = await store.stat('f');
      t.equal(size, 65536);
      t.ok(blocks >= 128);
    },
  },
  {
    name: 'names that are not UTF-8 stay distinct and usable',
    needs: ['raw-names'],
    async run(t, { store, outside }) {
      for (const byte of [0xfe, 0xff])
        writeFileSync(Buffer.from([...Buffer.from(`${outside}/n`), byte]), `${byte}`);
      const [first, second] = await eventually(async () => {
        const names = await store.list('');
        return names.length === 2 && names.sort();
      });
      t.same([await textOf(store, first), await textOf(store, second)].sort(), ['254', '255']);
      await store.remove(first);
      t.same(await store.list(''), [second]);
    },
  },
];
