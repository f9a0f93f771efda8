import { dirname } from 'node:path';
import { isFolder } from './attributes.js';
import type { ChangeFeed } from './changes.js';
import type { Disk } from './disk.js';
import { hasCode } from './errors.js';
import { IN, onOverflow, watchFolder } from './inotify.js';
import { log } from './log.js';
import { PathMap } from './path-map.js';
import { join, parentOf } from './paths.js';

const GONE = IN.DELETE_SELF | IN.MOVE_SELF | IN.UNMOUNT;
const NAME_CAME = IN.CREATE | IN.MOVED_TO;
const NAME_WENT = IN.DELETE | IN.MOVED_FROM;
const EVERYTHING = GONE | NAME_CAME | NAME_WENT | IN.MODIFY | IN.ATTRIB | IN.CLOSE_WRITE;

/** Half of the 100 ms within which a change must show; the kernel rounds up. */
const UNWATCHED_TTL_MS = 50;

interface Entered {
  /** Whether the kernel reports every change in this folder and to the way there. */
  trusted: boolean;
  stopWatching?: () => void;
}

const stopWatching = (entered: Entered): void => entered.stopWatching?.();

/**
 * The folders of a local store that have been looked into. Entering one proves that no symlink leads to it and
 * puts a watch on it; the watch on its parent keeps the proof true.
 */
export class LocalFolders {
  readonly #entered = new PathMap<Entered>();
  readonly #stopOverflow = onOverflow(() => this.#reset(''));
  #ancestorsWatched: (() => void)[] = [];
  #warned = false;
  #closed = false;

  constructor(
    private readonly root: string,
    private readonly diskOf: (path: string) => Disk,
    private readonly changes: ChangeFeed,
  ) {}

  realPath(path: string): string {
    return path === '' ? this.root : `${this.root}/${path}`;
  }

  /** The quick test that saves `enter`. */
  isTrusted(folder: string): boolean {
    return this.#entered.get(folder)?.trusted === true;
  }

  /** False when `folder` is not a real folder. */
  async enter(folder: string): Promise<boolean> {
    if (this.isTrusted(folder)) return true;
    const parent = parentOf(folder);
    if (folder !== '' && !this.isTrusted(parent) && !(await this.enter(parent))) return false;
    const disk = this.diskOf(folder);
    if (!isFolder(await disk.stat(this.realPath(folder)))) {
      this.forget(folder);
      return false;
    }
    const stop = await this.#watch(disk, folder);
    const reachable = folder === '' ? await this.#watchAncestors(disk) : this.isTrusted(parent);
    this.#entered.get(folder)?.stopWatching?.();
    this.#entered.set(folder, {
      trusted: stop !== undefined && reachable && !disk.shared,
      stopWatching: stop,
    });
    return true;
  }

  /** For how long the names in `folder` can be believed. One that does not exist goes by the nearest that does. */
  ttl(folder: string): number {
    let nearest = folder;
    while (nearest !== '' && !this.#entered.get(nearest)) nearest = parentOf(nearest);
    return this.isTrusted(nearest) ? Infinity : UNWATCHED_TTL_MS;
  }

  forget(folder: string): void {
    this.#entered.deleteTree(folder, stopWatching);
  }

  close(): void {
    this.#closed = true;
    this.forget('');
    for (const stop of [this.#stopOverflow, ...this.#ancestorsWatched]) stop();
  }

  async #watch(disk: Disk, folder: string): Promise<(() => void) | undefined> {
    if (this.#closed) return undefined;
    try {
      return await watchFolder(disk, this.realPath(folder), EVERYTHING, (mask, name) =>
        this.#onEvent(folder, mask, name),
      );
    } catch (error) {
      if (hasCode(error, 'ENOSPC', 'EMFILE') && !this.#warned) {
        this.#warned = true;
        log(
          `${this.root}: out of inotify watches, so some folders are not cached. Raise fs.inotify.max_user_watches.`,
        );
      }
      return undefined;
    }
  }

  /** Renaming a folder above the root takes the root away without any event on it. */
  async #watchAncestors(disk: Disk): Promise<boolean> {
    const earlier = this.#ancestorsWatched;
    this.#ancestorsWatched = [];
    let complete = !this.#closed;
    for (let above = dirname(this.root); above !== '/' && complete; above = dirname(above)) {
      try {
        const onMove = (mask: number): void => void (mask & IN.MOVE_SELF && this.#reset(''));
        this.#ancestorsWatched.push(await watchFolder(disk, above, IN.MOVE_SELF, onMove));
      } catch (error) {
        // A folder that this user may not even read is not one that they will rename.
        complete = hasCode(error, 'EACCES');
      }
    }
    for (const stop of earlier) stop();
    return complete;
  }

  #onEvent(folder: string, mask: number, name: string): void {
    if (name === '') {
      // Of any folder but the root, the parent's watch tells.
      if (mask & IN.UNMOUNT || (folder === '' && mask & GONE)) this.#reset(folder);
      else if (folder === '' && mask & IN.ATTRIB) this.changes.report('', 'changed');
      return;
    }
    const path = join(folder, name);
    if (mask & (NAME_CAME | NAME_WENT)) this.nameChanged(path, mask & NAME_CAME ? 'created' : 'removed');
    else this.changes.report(path, mask & IN.CLOSE_WRITE ? 'written' : 'changed');
  }

  nameChanged(path: string, kind: 'created' | 'removed' | 'reset'): void {
    this.forget(path);
    this.changes.report(path, kind);
  }

  #reset(folder: string): void {
    this.nameChanged(folder, 'reset');
  }
}
