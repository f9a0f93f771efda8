// Which files a search covers, and which of them have changed.
import { isDatedFolder } from '../../bead/layout.js';
import { isFile, isFolder } from '../../store/attributes.js';
import { ignoring } from '../../store/errors.js';
import { forEachPaced, pacer } from '../../store/pacing.js';
import { join, nameOf, parentOf } from '../../store/paths.js';
import type { Store } from '../../store/store.js';
import { stampOf } from '../bead-files.js';
import type { Entry, Reach } from '../reach.js';
import { BEAD_SETTINGS, CALLERS_RECORDS, isDistilled, isInConversations } from '../trust.js';

const MIB = 1024 * 1024;
export const MAX_FILE_BYTES = MIB;
const MAX_NAMES = 250_000;
const MAX_BYTES = 512 * MIB;
/** Of the files whose changes are not reported. Those are on a server as a rule, and have to be fetched. */
const MAX_UNWATCHED_BYTES = 64 * MIB;
const TEXT_NAME =
  /^[^.]+$|\.(md|markdown|mdx|txt|text|org|rst|adoc|tex|html?|csv|tsv|json|ya?ml|toml|[cm]?[jt]s|py|sh)$/i;
const NOT_NOTES = new Set([...BEAD_SETTINGS, 'keywords.json', 'package-lock.json', 'node_modules']);

/** A member that is offline, or a file that went away, is left out of this search and looked for in the next. */
export const unavailable = ignoring(
  'ENOENT',
  'ENOTDIR',
  'EHOSTUNREACH',
  'EACCES',
  'EAGAIN',
  'EFBIG',
  'EISDIR',
);

export interface SearchedFile {
  readonly path: string;
  readonly layer: Store;
  readonly ino: number;
  readonly size: number;
  readonly watched: boolean;
  /** Undefined once the index is known not to hold this content. */
  stamp?: string;
  /** Other paths to the same file, such as its dated one. */
  aliases?: string[];
}

/** After the first walk, it looks only at what was reported to have changed and at what nobody would report. */
export class SearchedFiles {
  /** Whether the limits left files out. */
  partial = false;
  readonly #files = new Map<string, SearchedFile>();
  readonly #byInode = new Map<number, SearchedFile>();
  /** The names that were seen in each folder. */
  readonly #folders = new Map<string, Set<string>>();
  readonly #used = { names: 0, bytes: 0, unwatchedBytes: 0 };
  readonly #changed = new Set(['']);
  /** When to look again at a path whose changes are not reported. */
  readonly #expiries = new Map<string, number>();
  /** In a refresh: the paths to look at, by depth. */
  readonly #levels: Set<string>[] = [];
  /** In a refresh: what was at each path that it has touched. */
  #before = new Map<string, SearchedFile | undefined>();
  readonly #stopWatching: (() => void)[];

  constructor(private readonly reach: Reach) {
    this.#stopWatching = reach.parts.layers.map((layer) => layer.watch(({ path }) => this.changed(path)));
  }

  get(path: string): SearchedFile | undefined {
    return this.#files.get(path);
  }

  /** Has the next refresh give this path, even if its stamp is the same: two writes can fall in one tick of a clock. */
  changed(path: string): void {
    if (!isSearched(path, this.reach.parts.ownRoot)) return;
    this.#changed.add(path);
    const file = this.#files.get(path);
    if (file) file.stamp = undefined;
  }

  /** Gives the paths of the files that came, went or changed since the last call. */
  async refresh(): Promise<string[]> {
    const now = performance.now();
    const expired: string[] = [];
    for (const [path, expiry] of this.#expiries) if (expiry <= now) expired.push(path);
    // Any change may alter which files are the shallowest.
    if (this.partial && this.#changed.size + expired.length > 0) this.#changed.add('');
    const changed = this.#changed.has('') ? [''] : [...this.#changed];
    this.#changed.clear();
    if (changed[0] === '') this.partial = false;
    await forEachPaced(changed, (path) => this.#lookAfresh(path));
    await forEachPaced(expired, async (path) =>
      this.#folders.has(path) ? this.#enqueue(path) : this.#lookAfresh(path),
    );
    // Level by level, so that the limits cut off the deepest files, and `notes/a.md` wins over its dated path.
    for (let level; (level = this.#levels.find((paths) => paths?.size));) {
      const paths = [...level];
      level.clear();
      await forEachPaced(paths, (path) => this.#visit(path));
    }
    const differing: string[] = [];
    for (const [path, before] of this.#before) {
      const file = this.#files.get(path);
      if (before && file ? !file.stamp || file.stamp !== before.stamp : before || file) differing.push(path);
    }
    this.#before = new Map();
    return differing;
  }

  close(): void {
    for (const stop of this.#stopWatching) stop();
  }

  #enqueue(path: string): void {
    (this.#levels[path === '' ? 0 : path.split('/').length] ??= new Set()).add(path);
  }

  /** Forgets all that is at or below a path, and has it looked at. */
  async #lookAfresh(path: string): Promise<void> {
    this.#enqueue(path);
    await this.#forget(path);
  }

  async #forget(top: string): Promise<void> {
    const pace = pacer();
    const paths = [top];
    for (const path of paths) {
      for (const name of this.#folders.get(path) ?? []) paths.push(join(path, name));
      if (this.#folders.get(parentOf(path))?.delete(nameOf(path))) this.#used.names--;
      this.#expiries.delete(path);
      const file = this.#files.get(path);
      if (file) this.#removeFile(file);
      await pace();
    }
    for (const path of paths) this.#folders.delete(path);
  }

  async #visit(path: string): Promise<void> {
    if (path !== '' && !this.#admit(path)) return;
    try {
      const entry = await this.reach.entryAt(path);
      if (isFolder(entry?.attributes)) return await this.#list(path);
      if (!entry || this.#folders.has(path)) await this.#forget(path);
      if (!entry) return this.#expireIn(path, path === '' ? 0 : Infinity);
      const ttl = this.#ttlOf(entry);
      this.#expireIn(path, ttl);
      if (isFile(entry.attributes) && TEXT_NAME.test(nameOf(path))) await this.#addFile(entry, ttl);
    } catch (error) {
      unavailable(error);
      await this.#forget(path);
      this.#expireIn(path, 0);
    }
  }

  /** Records a name in its folder, if that is one that is searched and there is room. */
  #admit(path: string): boolean {
    const siblings = this.#folders.get(parentOf(path));
    if (!siblings || siblings.has(nameOf(path))) return siblings !== undefined;
    if (this.#used.names >= MAX_NAMES) {
      this.partial = true;
      return false;
    }
    siblings.add(nameOf(path));
    this.#used.names++;
    return true;
  }

  async #list(folder: string): Promise<void> {
    const names = new Set(await this.reach.namesIn(folder));
    const known = this.#folders.get(folder) ?? new Set();
    this.#folders.set(folder, known);
    this.#expireIn(folder, Math.min(...this.reach.parts.layers.map((layer) => layer.namesTtl(folder))));
    for (const name of [...known]) if (!names.has(name)) await this.#forget(join(folder, name));
    const pace = pacer();
    for (const name of names) {
      if (known.has(name)) continue;
      const path = join(folder, name);
      if (isSearched(path, this.reach.parts.ownRoot) && this.#admit(path)) this.#enqueue(path);
      await pace();
    }
  }

  async #addFile({ path, layer, attributes }: Entry, ttl: number): Promise<void> {
    const { ino, size, generated } = attributes;
    if (generated || size > MAX_FILE_BYTES || this.#files.has(path)) return;
    const stamp = stampOf(attributes);
    const same = this.#byInode.get(ino);
    if (same) {
      if (!same.aliases?.includes(path)) same.aliases = [...(same.aliases ?? []), path];
      // A write through a hard link is reported under that name only.
      if (same.stamp !== stamp && !this.#before.has(same.path)) await this.#lookAfresh(same.path);
      return;
    }
    const used = this.#used;
    const watched = ttl === Infinity;
    if (used.bytes + size > MAX_BYTES || (!watched && used.unwatchedBytes + size > MAX_UNWATCHED_BYTES))
      return void (this.partial = true);
    const file = { path, layer, ino, size, watched, stamp, aliases: undefined };
    if (!this.#before.has(path)) this.#before.set(path, undefined);
    this.#files.set(path, file);
    this.#byInode.set(ino, file);
    this.#charge(file, size);
  }

  #removeFile(file: SearchedFile): void {
    if (!this.#before.has(file.path)) this.#before.set(file.path, file);
    this.#files.delete(file.path);
    this.#byInode.delete(file.ino);
    this.#charge(file, -file.size);
    for (const alias of file.aliases ?? []) this.#enqueue(alias);
  }

  #charge({ watched }: SearchedFile, bytes: number): void {
    this.#used.bytes += bytes;
    if (!watched) this.#used.unwatchedBytes += bytes;
  }

  /** It shows only for as long as the layers before its own lack the name. */
  #ttlOf({ path, layer, attributes }: Entry): number {
    const { layers } = this.reach.parts;
    const before = layers.slice(0, layers.indexOf(layer));
    return Math.min(attributes.ttl, ...before.map((other) => other.namesTtl(parentOf(path))));
  }

  #expireIn(path: string, ttl: number): void {
    if (ttl === Infinity) this.#expiries.delete(path);
    else this.#expiries.set(path, performance.now() + ttl);
  }
}

/** Questions and transcripts would match every question that is like them, so only notes are searched. */
function isSearched(path: string, ownRoot: string): boolean {
  const names = (ownRoot && path.startsWith(`${ownRoot}/`) ? path.slice(ownRoot.length + 1) : path).split(
    '/',
  );
  const top = isDatedFolder(names[0]!) ? names[1] : names[0];
  return (
    !CALLERS_RECORDS.includes(top ?? '') &&
    !isInConversations(path) &&
    !isDistilled(path) &&
    !names.some((name) => NOT_NOTES.has(name))
  );
}
