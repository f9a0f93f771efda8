// The namespaces that are up, and every change to them. Changes take turns, since each checks the others.
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { createBead, isBeadFolder } from '../bead/create.js';
import { StoreError } from '../store/errors.js';
import { log } from '../store/log.js';
import type { Store } from '../store/store.js';
import { OwnFiles } from '../union/own-files.js';
import { EMPTY_TABLE, isUrl, type Table } from '../union/table.js';
import { loadTable } from '../union/table-file.js';
import type { Area, Member } from './area.js';
import { checkNewNamespace, privateFoldersOf, resolveSource } from './boundaries.js';
import { type CallContext, UNATTENDED } from './control/protocol.js';
import { type Home, PRIVATE_FOLDER } from './home.js';
import { Members } from './members.js';
import { mountAt, type MountOptions, mountPointProblem } from './mount-point.js';
import { filesOfNamespace, OpenNamespace } from './namespace.js';
import { type Script, TableEditor } from './table-editor.js';

export interface UpOptions extends MountOptions {
  /** Edits that must succeed for it to come up. Without any, and with no saved table, it gets the home bead. */
  script?: Script;
  /** To serve it without FUSE. */
  unmounted?: boolean;
}

export interface NamespaceHooks {
  makeControl(namespace: OpenNamespace): Store;
  changed(): void;
}

export class Namespaces {
  readonly #open = new Map<string, OpenNamespace>();
  readonly #members: Members;
  readonly #privateFolders: Promise<string[]>;
  readonly #turn = pLimit(1);
  readonly #borrowed: string[] = [];

  constructor(
    private readonly home: Home,
    areas: readonly Area[],
    private readonly hooks: NamespaceHooks,
  ) {
    this.#privateFolders = privateFoldersOf(home);
    this.#members = new Members(home, areas, (source) => {
      for (const namespace of this.all()) if (namespace.has(source)) namespace.show(namespace.table);
      hooks.changed();
    });
  }

  all(): OpenNamespace[] {
    return [...this.#open.values()];
  }

  dirs(): string[] {
    return [...this.#open.keys()];
  }

  /** The folders at or above a real path that have been namespaces, nearest first. */
  savedAbove(path: string): string[] {
    if (path === '/') return [];
    const above = this.savedAbove(dirname(path));
    return existsSync(filesOfNamespace(this.home, path).table) ? [path, ...above] : above;
  }

  /** Brings the namespace at the real path `dir` up, unless it is, and applies the script. */
  up(dir: string, options: UpOptions): Promise<{ namespace: OpenNamespace; wasUp: boolean }> {
    return this.#change(async () => {
      const namespace = this.#open.get(dir);
      if (!namespace) return { namespace: await this.#bringUp(dir, options), wasUp: false };
      const mounting = !namespace.mount && !options.unmounted;
      if (mounting) await checkMountPoint(dir);
      if (options.script) await this.#edit(namespace, options.script);
      if (mounting) await this.#mount(namespace, options);
      return { namespace, wasUp: !mounting };
    });
  }

  fork(original: OpenNamespace, dir: string, options: MountOptions): Promise<OpenNamespace> {
    return this.#change(() => this.#bringUp(dir, options, this.#stillUp(original)));
  }

  /** Applies all of the script or none of it. */
  edit(namespace: OpenNamespace, script: Script): Promise<void> {
    return this.#change(() => this.#edit(this.#stillUp(namespace), script));
  }

  down(namespace: OpenNamespace, { force }: { force: boolean }): Promise<void> {
    return this.#change(async () => {
      if (this.#open.get(namespace.dir) !== namespace) return;
      await namespace.mount?.unmount({ force });
      this.#open.delete(namespace.dir);
      namespace.close();
      log(`${namespace.dir} is down`);
      if (this.#open.size > 0) this.retireInBackground();
    });
  }

  /** Opens and checks a source for as long as `use` runs, without putting it in a table. */
  async borrow<T>(source: string, use: (member: Member) => Promise<T>): Promise<T> {
    this.#borrowed.push(source);
    try {
      await this.#turn(() => this.#members.open(source, { check: true }));
      return await use(this.#members.get(source));
    } finally {
      this.#borrowed.splice(this.#borrowed.indexOf(source), 1);
      await this.#turn(() => this.#closeUnused((member) => member.source === source));
    }
  }

  /** Waits for the uploads of these members and of unmounted ones; gives a line for each that cannot finish. */
  async drain(members: readonly Member[], context: CallContext): Promise<string[]> {
    const waiting = [...members, ...this.#unused()];
    const unsent = await Promise.all(
      waiting.map(async ({ backing }) => (await backing.drain?.(context)) ?? []),
    );
    return unsent.flat();
  }

  /** Lets unmounted servers receive what they are owed, then closes them. What cannot be sent is kept. */
  async retireUnused(context: CallContext): Promise<string[]> {
    const retiring = this.#unused();
    if (retiring.length === 0) return [];
    const unsent = await this.drain([], context);
    await this.#turn(() => this.#closeUnused((member) => retiring.includes(member)));
    return unsent;
  }

  retireInBackground(): void {
    this.retireUnused(UNATTENDED).catch((error) => log('closing a member', error));
  }

  async close(): Promise<void> {
    for (const namespace of this.all())
      await this.down(namespace, { force: true }).catch((error) => log(`unmounting ${namespace.dir}`, error));
    await this.#turn(() => this.#closeUnused(() => true));
  }

  /** A member that has been in use and may owe uploads is left for `retireUnused`. */
  #change<T>(apply: () => Promise<T>): Promise<T> {
    return this.#turn(async () => {
      const openBefore = this.#members.all();
      try {
        return await apply();
      } finally {
        this.hooks.changed();
        await this.#closeUnused((member) => !member.backing.drain || !openBefore.includes(member));
      }
    });
  }

  #unused(): Member[] {
    const namespaces = this.all();
    const isUsed = (source: string): boolean =>
      this.#borrowed.includes(source) || namespaces.some((namespace) => namespace.has(source));
    return this.#members.all().filter(({ source }) => !isUsed(source));
  }

  async #closeUnused(chosen: (member: Member) => boolean): Promise<void> {
    await Promise.all(
      this.#unused()
        .filter(chosen)
        .map((member) => this.#members.close(member)),
    );
  }

  #stillUp(namespace: OpenNamespace): OpenNamespace {
    if (this.#open.get(namespace.dir) === namespace) return namespace;
    throw new StoreError(
      'ENOENT',
      `${namespace.dir} has gone down. Bring it up with: beadfs up ${namespace.dir}`,
    );
  }

  async #edit(namespace: OpenNamespace, script: Script): Promise<void> {
    const table = await this.#edited(namespace, namespace.table, script);
    await namespace.save(table, namespace.table);
    namespace.show(table);
    namespace.events.send({ type: 'table-changed' });
    await Promise.all([namespace.fullWatch.update(), namespace.mount?.settle()]);
  }

  async #edited(namespace: OpenNamespace, saved: Table, script: Script): Promise<Table> {
    const mounts = [namespace.dir, ...this.dirs()];
    const surroundings = {
      privateFolders: await this.#privateFolders,
      members: this.#members,
      mounts,
      saved,
    };
    return new TableEditor(namespace, surroundings, script).run(saved);
  }

  async #bringUp(dir: string, options: UpOptions, original?: OpenNamespace): Promise<OpenNamespace> {
    const sources = this.#members.all().map(({ source }) => source);
    checkNewNamespace(dir, this.dirs(), sources);
    await checkMountPoint(dir);

    const files = filesOfNamespace(this.home, dir);
    const saved = original?.table ?? (await loadTable(files.table));
    const script = options.script ?? (saved ? { edits: [] } : await this.#homeBeadScript());
    original?.own.copyTo(files.ownFiles);
    const namespace = new OpenNamespace({
      dir,
      tableFile: files.table,
      own: OwnFiles.open(files.ownFiles),
      members: this.#members,
      makeControl: (made) => this.hooks.makeControl(made),
    });
    try {
      const previous = saved ?? EMPTY_TABLE;
      // A table that is about to be cleared may be the very thing that cannot come up.
      const cleared = script.edits[0]?.verb === 'clear';
      if (!cleared) await this.#reopen(previous, dir);
      namespace.show(cleared ? EMPTY_TABLE : previous);
      const table = await this.#edited(namespace, previous, script);
      if (table !== namespace.table) namespace.show(table);
      if (!options.unmounted) await this.#mount(namespace, options);
      if (original || table !== saved) await namespace.save(table, previous);
    } catch (error) {
      await namespace.mount?.unmount({ force: true });
      namespace.close();
      throw error;
    }
    this.#open.set(dir, namespace);
    // A folder may have become a bead while the mount was being made.
    namespace.show(namespace.table);
    log(`${dir} is up`);
    return namespace;
  }

  /** A folder that has vanished or a server that is down is no failure: it shows as offline. */
  async #reopen({ members }: Table, dir: string): Promise<void> {
    for (const { source } of members) {
      if (!isUrl(source)) await resolveSource(source, [dir, ...this.dirs()], await this.#privateFolders);
      await this.#members.open(source, { check: false });
    }
  }

  async #homeBeadScript(): Promise<Script> {
    const source = join(this.home.data, 'home');
    await mkdir(this.home.data, PRIVATE_FOLDER);
    if (!(await isBeadFolder(source))) await createBead(source);
    return { edits: [{ verb: 'mount', source, point: '/', flags: { create: true } }] };
  }

  async #mount(namespace: OpenNamespace, options: MountOptions): Promise<void> {
    const mount = await mountAt(namespace.dir, namespace.store, options);
    namespace.mount = mount;
    // After an unmount from outside, such as `fusermount3 -u`.
    mount.closed
      .then(() => {
        namespace.mount = undefined;
        return this.down(namespace, { force: true });
      })
      .catch((error) => log(`closing ${namespace.dir}`, error));
  }
}

async function checkMountPoint(dir: string): Promise<void> {
  const problem = await mountPointProblem(dir);
  if (problem) throw new StoreError('ENOTEMPTY', `${dir} ${problem}`);
}
