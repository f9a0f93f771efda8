// Taking a file from one member to another, so that the new name shows all of it or nothing.
import { constants, promises } from 'node:fs';
import { dirname } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { isFile, isSymlink, permissionsOf } from '../store/attributes.js';
import { ignoring } from '../store/errors.js';
import { chunksOf, temporaryBeside, withHandle } from '../store/files.js';
import { catchUpWithDisk } from '../store/inotify.js';
import { encodeName } from '../store/names.js';
import { nameOf } from '../store/paths.js';
import type { CallOptions, RenameOptions } from '../store/store.js';
import type { Copy, Place } from './places.js';

export async function copyAcross(source: Copy, target: Place, options?: RenameOptions): Promise<void> {
  await throughTemporary(target, options, (temporary) => duplicate(source, temporary, options));
}

export async function moveAcross(source: Copy, target: Place, options?: RenameOptions): Promise<void> {
  await throughTemporary(target, options, async (temporary) => {
    if (!(await linkOnDisk(source, target, nameOf(temporary.path))))
      await duplicate(source, temporary, options);
  });
  await source.store.remove(source.path, options);
}

async function throughTemporary(
  target: Place,
  options: RenameOptions | undefined,
  fill: (temporary: Place) => Promise<void>,
): Promise<void> {
  const { branch, store } = target;
  const path = temporaryBeside(target.path);
  try {
    await fill({ branch, store, path });
    await store.rename(path, target.path, options);
  } catch (error) {
    // The first error is the one that explains the failure.
    await store.remove(path).catch(() => undefined);
    throw error;
  }
}

/** On one disk a hard link moves the very file, with its inode number and its open handles, and copies nothing. */
async function linkOnDisk(source: Place, target: Place, temporaryName: string): Promise<boolean> {
  if (source.branch.remote || target.branch.remote) return false;
  const [[from], [to]] = await Promise.all([
    source.store.locate(source.path),
    target.store.locate(target.path),
  ]);
  if (!from || !to) return false;
  try {
    await promises.link(encodeName(from), encodeName(`${dirname(to)}/${temporaryName}`));
  } catch {
    return false;
  }
  catchUpWithDisk();
  return true;
}

async function duplicate(source: Copy, target: Place, options?: CallOptions): Promise<void> {
  const { attributes } = source;
  if (isFile(attributes)) await copyContent(source, target, options);
  else if (isSymlink(attributes)) {
    await target.store.make(target.path, {
      kind: 'symlink',
      target: await source.store.readLink(source.path),
    });
  } else
    await target.store.make(target.path, { kind: 'special', mode: attributes.mode, rdev: attributes.rdev });

  // As mv does, keep what the other file system can hold and the user may set.
  const unsupported = ignoring('ENOTSUP', 'EPERM', 'EACCES', 'EINVAL');
  const from = source.store.xattrs(source.path);
  for (const name of (await from.list().catch(unsupported)) ?? []) {
    const value = await from.get(name);
    if (value) await target.store.xattrs(target.path).set(name, value, 0).catch(unsupported);
  }
  const { uid, gid, atimeNs, mtimeNs } = attributes;
  const mode = isSymlink(attributes) ? undefined : permissionsOf(attributes);
  await target.store.setAttributes(target.path, { uid, gid }).catch(unsupported);
  await target.store.setAttributes(target.path, { mode, atimeNs, mtimeNs }).catch(unsupported);
}

function copyContent(source: Copy, target: Place, options?: CallOptions): Promise<void> {
  const mode = (permissionsOf(source.attributes) & 0o777) | 0o200;
  return withHandle(source.store.open(source.path, constants.O_RDONLY, options), (from) =>
    withHandle(target.store.create(target.path, constants.O_WRONLY, mode, options), async (to) => {
      let position = 0;
      for await (const chunk of chunksOf(from, 0, options)) {
        await to.write(chunk, position, options);
        position += chunk.length;
        // A local disk answers at once, so nothing else would get a turn.
        await setImmediate();
      }
      // The program may have synced the original before it renamed it.
      await to.sync();
    }),
  );
}
