import { constants, promises } from 'node:fs';
import { isFolder, isSymlink, permissionsOf } from './attributes.js';
import { ChangeFeed } from './changes.js';
import { type Disk, disksBelow, throwAsStoreError } from './disk.js';
import { hasCode, pathError, StoreError } from './errors.js';
import { withHandle } from './files.js';
import { catchUpWithDisk } from './inotify.js';
import { AT_FDCWD } from './libc.js';
import { setTimes, xattrsOf } from './local-attributes.js';
import { LocalFolders } from './local-folders.js';
import { LocalHandle } from './local-handle.js';
import { decodeName, encodeName, toCString } from './names.js';
import { parentOf } from './paths.js';
import { statManyNow } from './statx.js';
import type {
  AttributeChanges,
  Attributes,
  Change,
  CreateOptions,
  Handle,
  NewEntry,
  RenameOptions,
  Space,
  Store,
  Xattrs,
} from './store.js';
import { mknod, renameat2 } from './system-calls.js';

export { catchUpWithDisk };

const { O_RDONLY, O_WRONLY, O_RDWR, O_APPEND, O_TRUNC, O_CREAT, O_EXCL, O_NOFOLLOW, O_NONBLOCK } = constants;
const HONOURED_FLAGS = O_WRONLY | O_RDWR | O_APPEND | O_TRUNC;
const RENAME_NOREPLACE = 1;

/** Callers' modes have been through their own umask; what ours takes on top is put back. */
const umask = process.umask();

/** A folder on this machine. `root` is its real, absolute path. */
export class LocalStore implements Store {
  readonly #changes = new ChangeFeed();
  readonly #diskOf: (path: string) => Disk;
  readonly #uniform: boolean;
  readonly #folders: LocalFolders;

  constructor(readonly root: string) {
    ({ diskOf: this.#diskOf, uniform: this.#uniform } = disksBelow(root));
    this.#folders = new LocalFolders(root, this.#diskOf, this.#changes);
  }

  async stat(path: string): Promise<Attributes | undefined> {
    const folders = this.#folders;
    const parent = parentOf(path);
    const trusted = folders.isTrusted(parent);
    if (!trusted && !(await folders.enter(parent))) return undefined;
    const disk = this.#diskOf(path);
    const real = folders.realPath(path);
    const answer = disk.stat(real);
    let attributes = answer instanceof Promise ? await answer : answer;
    const folder = isFolder(attributes);
    if (folder && !folders.isTrusted(path)) {
      // A folder's times change with its names, so it is watched, and read again to miss nothing before the watch.
      await folders.enter(path);
      attributes = await disk.stat(real);
    }
    if (attributes && (folder || !trusted)) attributes.ttl = folders.ttl(folder ? path : parent);
    return attributes;
  }

  async statMany(folder: string, names: readonly string[]): Promise<(Attributes | undefined)[]> {
    if (!this.#folders.isTrusted(folder) || !this.#uniform) return [];
    // A folder has to be watched first, which `stat` sees to.
    return statManyNow(this.#folders.realPath(folder), names).map((found) =>
      isFolder(found) ? undefined : found,
    );
  }

  async list(folder: string): Promise<string[]> {
    if (!(await this.#folders.enter(folder))) throw await this.#notAFolder(folder);
    const disk = this.#diskOf(folder);
    const real = encodeName(this.#folders.realPath(folder));
    const names = await disk.readdir(real, 'utf8');
    if (!names.some((name) => name.includes('\ufffd'))) return names;
    return (await disk.readdir(real, 'latin1')).map((name) => decodeName(Buffer.from(name, 'latin1')));
  }

  open(path: string, flags: number): Promise<Handle> {
    return this.#open(path, flags & HONOURED_FLAGS);
  }

  async create(path: string, flags: number, mode: number, options?: CreateOptions): Promise<Handle> {
    const handle = await this.#open(path, (flags & HONOURED_FLAGS) | O_CREAT | O_EXCL, mode);
    // Some file systems have no modes, and the file is of use all the same.
    if (mode & umask) await handle.setAttributes({ mode }).catch(() => undefined);
    if (!options?.reportLater || !this.#folders.isTrusted(parentOf(path))) this.#announce(path, 'created');
    return handle;
  }

  async make(path: string, what: NewEntry): Promise<void> {
    const real = await this.#reach(path);
    const disk = this.#diskOf(path);
    if (what.kind === 'symlink') await disk.symlink(encodeName(what.target), encodeName(real));
    else if (what.kind === 'folder') await disk.mkdir(encodeName(real), what.mode);
    else await disk.system(mknod, real, toCString(real), what.mode, what.rdev);
    this.#announce(path, 'created');
    if (what.kind === 'symlink' || !(what.mode & umask)) return;
    const made = await this.stat(path);
    const mode = made && permissionsOf(made) | (what.mode & umask);
    await this.setAttributes(path, { mode }).catch(() => undefined);
  }

  async link(existing: string, path: string): Promise<void> {
    await this.#diskOf(path).link(
      encodeName(await this.#reach(existing)),
      encodeName(await this.#reach(path)),
    );
    this.#announce(path, 'created');
  }

  async readLink(path: string): Promise<string> {
    return decodeName(await this.#diskOf(path).readlink(encodeName(await this.#reach(path)), 'buffer'));
  }

  async remove(path: string): Promise<void> {
    const folders = this.#folders;
    const real = folders.isTrusted(parentOf(path)) ? folders.realPath(path) : await this.#reach(path);
    const disk = this.#diskOf(path);
    try {
      const removing = folders.isTrusted(path) ? disk.rmdir(encodeName(real)) : disk.unlink(real);
      if (removing instanceof Promise) await removing;
    } catch (error) {
      if (!hasCode(error, 'EISDIR')) throw error;
      await disk.rmdir(encodeName(real));
    }
    this.#announce(path, 'removed');
  }

  async rename(from: string, to: string, options?: RenameOptions): Promise<void> {
    const [source, target] = [await this.#reach(from), await this.#reach(to)];
    const disk = this.#diskOf(to);
    if (options?.noReplace) {
      const [cFrom, cTo] = [toCString(source), toCString(target)];
      await disk.system(renameat2, target, AT_FDCWD, cFrom, AT_FDCWD, cTo, RENAME_NOREPLACE);
    } else await disk.rename(encodeName(source), encodeName(target));
    this.#announce(from, 'removed');
    this.#announce(to, 'created');
  }

  async setAttributes(path: string, changes: AttributeChanges): Promise<void> {
    if (changes.size !== undefined) {
      return withHandle(this.#open(path, O_WRONLY), (handle) => handle.setAttributes(changes));
    }
    const { mode, uid, gid } = changes;
    const real = await this.#reach(path);
    const disk = this.#diskOf(path);
    if (uid !== undefined || gid !== undefined) await disk.lchown(encodeName(real), uid ?? -1, gid ?? -1);
    if (mode !== undefined) {
      // chmod would follow it.
      if (isSymlink(await this.stat(path))) throw pathError('ENOTSUP', real);
      await disk.chmod(encodeName(real), mode);
    }
    await setTimes(disk, real, changes);
  }

  xattrs(path: string): Xattrs {
    return xattrsOf(this.#diskOf(path), () => this.#reach(path));
  }

  syncFolder(folder: string): Promise<void> {
    return withHandle(this.#open(folder, O_RDONLY), (handle) => handle.sync());
  }

  async space(): Promise<Space> {
    const disk = await promises.statfs(encodeName(await this.#reach(''))).catch(throwAsStoreError);
    return {
      totalBytes: disk.blocks * disk.bsize,
      freeBytes: disk.bfree * disk.bsize,
      availableBytes: disk.bavail * disk.bsize,
      totalFiles: disk.files,
      freeFiles: disk.ffree,
    };
  }

  async locate(path: string): Promise<string[]> {
    return [this.#folders.realPath(path)];
  }

  watch(listener: (change: Change) => void): () => void {
    return this.#changes.watch(listener);
  }

  namesTtl(folder: string): number {
    return this.#folders.ttl(folder);
  }

  close(): void {
    this.#folders.close();
  }

  async #open(path: string, flags: number, mode = 0): Promise<LocalHandle> {
    const disk = this.#diskOf(path);
    const trusted = this.#folders.isTrusted(parentOf(path));
    const real = trusted ? this.#folders.realPath(path) : await this.#reach(path);
    // Without O_NONBLOCK, a FIFO put in the file's place would stop the daemon.
    const opening = disk.open(real, flags | O_NOFOLLOW | O_NONBLOCK, mode);
    const fd = typeof opening === 'number' ? opening : await opening;
    return new LocalHandle(disk, fd, trusted ? Infinity : this.#folders.ttl(parentOf(path)));
  }

  /** The real path, once it is sure that real folders lead to it. */
  async #reach(path: string): Promise<string> {
    const parent = parentOf(path);
    if (!this.#folders.isTrusted(parent) && !(await this.#folders.enter(parent))) {
      throw await this.#notAFolder(parent);
    }
    return this.#folders.realPath(path);
  }

  async #notAFolder(folder: string): Promise<StoreError> {
    if (!(await this.#folders.enter(''))) {
      return new StoreError('ENOENT', `The folder ${this.root} is gone. Put it back, or unmount it.`);
    }
    let nearest = folder;
    while (!(await this.stat(nearest))) nearest = parentOf(nearest);
    return pathError(
      isFolder(await this.stat(nearest)) ? 'ENOENT' : 'ENOTDIR',
      this.#folders.realPath(folder),
    );
  }

  /** Reports a change of ours. Where the kernel has queued the event, taking that one avoids a later echo. */
  #announce(path: string, kind: 'created' | 'removed'): void {
    if (this.#folders.isTrusted(parentOf(path))) catchUpWithDisk();
    else this.#folders.nameChanged(path, kind);
  }
}
