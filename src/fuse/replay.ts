// The kernel raises inotify events only for calls made through the mount. So a small child process repeats each
// outside change there, and the daemon, which knows its pid, agrees to everything and does nothing.
import { type ChildProcess, fork } from 'node:child_process';
import { constants } from 'node:fs';
import { isFile, isFolder, isSymlink, nsFromMs } from '../store/attributes.js';
import { log } from '../store/log.js';
import { pacer } from '../store/pacing.js';
import { join, parentOf } from '../store/paths.js';
import type { Attributes, Change, Store } from '../store/store.js';

/** Changes that come together are repeated once, and a temporary file not at all. */
const GATHER_MS = 15;
const RECENT_MS = 2000;
const BATCH = 256;
const CHILD_IDLE_MS = 60_000;

export interface Repeat {
  path: string;
  create?: 'folder' | 'symlink' | 'file';
  /** Whether to raise IN_MODIFY and IN_CLOSE_WRITE, rather than IN_ATTRIB. */
  written: boolean;
}

export class Replay {
  readonly #due = new Map<string, { created: boolean; written: boolean }>();
  /** Names that the child must be told are missing, so that it can make them. */
  readonly #toCreate = new Set<string>();
  #child: ChildProcess | undefined;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> | undefined;
  #paused = false;

  constructor(
    private readonly store: Store,
    private readonly mountPoint: string,
    private readonly invalidated: () => Promise<void>,
  ) {}

  /** The child's, while there is one. */
  pid: number | undefined;

  add(path: string, kind: Change['kind']): void {
    // A removal cannot be repeated safely, so the folder is reported as changed.
    if (kind === 'removed') path = parentOf(path);
    const due = this.#due.get(path) ?? { created: false, written: false };
    due.created ||= kind === 'created';
    due.written ||= kind === 'created' || kind === 'written';
    if (this.#due.size === 0) this.#wakeIn(GATHER_MS);
    this.#due.set(path, due);
  }

  /** Files that came with a member's new folder were made before it could be watched, and are known by their age. */
  async addRecent(folder: string, isUnknown: (name: string) => boolean): Promise<void> {
    const since = nsFromMs(Date.now() - RECENT_MS);
    const pause = pacer();
    for (const name of (await this.store.list(folder).catch(() => [])).filter(isUnknown)) {
      await pause();
      const attributes = await this.store.stat(join(folder, name)).catch(() => undefined);
      if (attributes && attributes.ctimeNs > since) this.add(join(folder, name), 'created');
    }
  }

  /** Such a name must not be cached, or the child could not make it. */
  isAboutToCreate(path: string): boolean {
    return this.#due.get(path)?.created === true || this.#toCreate.has(path);
  }

  hidesFromChild(path: string): boolean {
    return this.#toCreate.has(path);
  }

  madeByChild(path: string): void {
    this.#toCreate.delete(path);
  }

  /** Waits until the child is out of the mount, and keeps it out. */
  async pause(): Promise<void> {
    this.#paused = true;
    await this.#running;
  }

  resume(): void {
    this.#paused = false;
    this.#wakeIn(GATHER_MS);
  }

  close(): void {
    this.#paused = true;
    clearTimeout(this.#timer);
    this.#dismissChild();
  }

  #wakeIn(milliseconds: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#wake(), milliseconds).unref();
  }

  #wake(): void {
    if (this.#running || this.#paused) return;
    if (this.#due.size === 0) return this.#dismissChild();
    this.#running = this.#repeatBatch()
      .catch((error: unknown) => log('cannot raise inotify events', error))
      .finally(() => {
        this.#running = undefined;
        this.#toCreate.clear();
        this.#wakeIn(this.#due.size > 0 ? GATHER_MS : CHILD_IDLE_MS);
      });
  }

  async #repeatBatch(): Promise<void> {
    const repeats: Repeat[] = [];
    let taken = 0;
    for (const [path, { created, written }] of this.#due) {
      if (taken++ === BATCH) break;
      this.#due.delete(path);
      if (created) this.#toCreate.add(path);
      const attributes = await this.store.stat(path).catch(() => undefined);
      // While the child has a program open for writing, nobody could run it.
      const writable = isFile(attributes) && !(attributes!.mode & constants.S_IXUSR);
      if (attributes)
        repeats.push({
          path,
          create: created ? kindOf(attributes) : undefined,
          written: written && writable,
        });
    }
    if (repeats.length === 0) return;
    // A watcher reads the file at once, and must get the new one.
    await this.invalidated();
    const child = (this.#child ??= this.#startChild());
    await new Promise<void>((resolve) => {
      const done = (): void => {
        child.off('message', done).off('exit', done).off('error', done);
        resolve();
      };
      child.on('message', done).on('exit', done).on('error', done).send(repeats);
    });
  }

  #startChild(): ChildProcess {
    const child = fork(new URL('./replay-child.js', import.meta.url), [this.mountPoint], {
      cwd: '/',
      env: {},
      execArgv: [],
    });
    this.pid = child.pid;
    const forget = (): void => {
      if (this.#child === child) this.#child = undefined;
      if (this.pid === child.pid) this.pid = undefined;
    };
    return child.on('exit', forget).on('error', forget);
  }

  #dismissChild(): void {
    this.#child?.kill('SIGKILL');
    this.#child = undefined;
  }
}

function kindOf(attributes: Attributes): Repeat['create'] {
  if (isFolder(attributes)) return 'folder';
  if (isSymlink(attributes)) return 'symlink';
  return isFile(attributes) ? 'file' : undefined;
}
