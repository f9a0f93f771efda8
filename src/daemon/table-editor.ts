// Applies edits to a table. The table's own rules are pure; this resolves what was typed and opens the members.
import { isFolder } from '../store/attributes.js';
import { StoreError } from '../store/errors.js';
import { pacer } from '../store/pacing.js';
import { nameOf, toStorePath } from '../store/paths.js';
import type { Edit } from '../union/namespace-file.js';
import { lineError } from '../union/namespace-file-words.js';
import type { Branch } from '../union/points.js';
import * as tables from '../union/table.js';
import { isSamePlace, isUrl, memberOf, type Place, type Placement, type Table } from '../union/table.js';
import { partBehind } from '../union/table-points.js';
import { urlSource } from '../union/table-source.js';
import { Union } from '../union/union.js';
import { checkIsFolder, resolveSource } from './boundaries.js';
import type { Members } from './members.js';
import type { OpenNamespace } from './namespace.js';
import { liesIn, realPath } from './real-path.js';

export interface Script {
  edits: Edit[];
  /** The folder that relative sources start from. Without one they are refused. */
  base?: string;
  /** The namespace file, for messages. */
  file?: string;
}

export interface Surroundings {
  privateFolders: readonly string[];
  members: Members;
  /** The directories of all namespaces, this one included. */
  mounts: readonly string[];
  /** Its servers have answered before, so they need not now. */
  saved: Table;
}

/** Makes a new table, and changes nothing that shows. Members that it opens stay open, even if it fails. */
export class TableEditor {
  /** By what was typed, so that a long file asks the disk about each source once. */
  readonly #sources = new Map<string, string>();

  constructor(
    private readonly namespace: OpenNamespace,
    private readonly surroundings: Surroundings,
    private readonly script: Script,
  ) {}

  async run(table: Table): Promise<Table> {
    const { file, edits } = this.script;
    // Such as a failed `beadfs ns > FILE` leaves. Its only edit is the clear that every file starts with.
    if (file !== undefined && edits.length === 1 && table.members.length > 0)
      throw new StoreError(
        'EINVAL',
        `${file} has no lines, so the table was kept. To empty it, write: clear`,
      );
    const pace = pacer();
    for (const edit of edits) {
      await pace();
      try {
        table = await this.#apply(table, edit);
      } catch (error) {
        if (edit.line === undefined || !(error instanceof StoreError)) throw error;
        const { message } = lineError(edit.line, error.message);
        throw new StoreError(error.code, file ? `${file}, ${message}` : message);
      }
    }
    return table;
  }

  async #apply(table: Table, edit: Edit): Promise<Table> {
    if (edit.verb === 'clear') return tables.EMPTY_TABLE;
    const point = this.#pathInNamespace(edit.point);
    if (edit.verb === 'unmount')
      return tables.unmount(
        table,
        point,
        edit.source ? await this.#choose(table, edit.source, point) : undefined,
      );
    if (edit.verb === 'bind')
      return tables.bind(table, await this.#boundPlaces(table, edit.source, point), point, edit.flags);

    const { members, saved } = this.surroundings;
    const source = this.#sources.get(edit.source) ?? (await this.#checkedSource(edit.source));
    this.#sources.set(edit.source, source);
    const edited = tables.mount(table, source, point, edit.flags);
    await members.open(source, { check: !memberOf(saved, source) });
    return edited;
  }

  #pathInNamespace(typed: string): string {
    const { dir } = this.namespace;
    // In a namespace at /notes, a point of that name is as likely to be meant.
    if (liesIn(typed, dir) && dir.lastIndexOf('/') > 0) {
      const meant = typed.slice(dir.length) || '/';
      throw new StoreError('EINVAL', `Paths in a namespace start at its root. Write ${meant} for ${typed}.`);
    }
    const path = toStorePath(typed);
    if (path === undefined)
      throw new StoreError(
        'EINVAL',
        `${typed} leads out of the namespace. Write it from the root, as in /notes.`,
      );
    if (path.split('/').some((name) => Buffer.byteLength(name) > 255))
      throw new StoreError('ENAMETOOLONG', 'A name holds at most 255 bytes. Choose a shorter one.');
    return path;
  }

  #absolute(typed: string): string | undefined {
    const { base } = this.script;
    return typed.startsWith('/') ? typed : base && `${base}/${typed}`;
  }

  async #checkedSource(typed: string): Promise<string> {
    if (isUrl(typed)) return urlSource(typed);
    const folder = this.#absolute(typed);
    if (!folder) throw new StoreError('EINVAL', `${typed} is a relative path. Start it with / or ~/.`);
    const source = await resolveSource(folder, this.surroundings.mounts, this.surroundings.privateFolders);
    await checkIsFolder(source);
    return source;
  }

  /** Runs `use` on a union that shows `paths` as `table` does, which earlier lines may have changed. */
  async #looking<T>(table: Table, paths: string[], use: (union: Union) => Promise<T>): Promise<T> {
    if (table === this.namespace.table) return use(this.namespace.store);
    const scratch = new Union();
    try {
      scratch.setPoints(this.namespace.compile(partBehind(table, paths)));
      return await use(scratch);
    } finally {
      scratch.close();
    }
  }

  #boundPlaces(table: Table, typed: string, point: string): Promise<Parameters<typeof tables.bind>[1]> {
    const path = this.#pathInNamespace(typed);
    return this.#looking(table, [path, point], async (union) => {
      const [found, replaced] = [await union.stat(path), await union.stat(point)];
      const holders = found ? await union.branchesAt(path) : [];
      const branches = holders.filter(({ member }) => memberOf(table, member));
      if (branches.length === 0)
        throw new StoreError(
          'ENOENT',
          `No member has /${path}. bind takes what is in the namespace already; for a folder outside it, use mount.`,
        );
      if (replaced && isFolder(replaced) !== isFolder(found))
        throw new StoreError(
          'ENOTDIR',
          `One of /${path} and /${point} is a folder and the other is not. Bind it at a new name, such as /${nameOf(path)}-2.`,
        );
      return branches.slice(0, isFolder(found) ? undefined : 1).map(({ member, root, create, readOnly }) => ({
        source: member,
        path: root,
        takesNewFiles: create,
        readOnly,
      }));
    });
  }

  /** What `unmount SOURCE` means: a source, a member's name, or what was bound. */
  async #choose(table: Table, typed: string, point: string): Promise<(placement: Placement) => boolean> {
    const { dir } = this.namespace;
    const folder = isUrl(typed) ? undefined : this.#absolute(typed);
    const real = folder && (await realPath(folder, this.surroundings.mounts)).path;
    const source = isUrl(typed) ? urlSource(typed) : real;
    const named = table.members.find(({ name }) => name === typed)?.source;
    const byItself = table.members.find((member) => tables.pointOf(member) === point);
    const present: Place[] = byItself
      ? [{ ...byItself, path: '' }]
      : tables.placementsOf(table.points.get(point));

    for (const meant of [source, named])
      if (present.length === 0 || present.some((place) => place.source === meant))
        return (placement) => placement.source === meant;

    const path = toStorePath(real && liesIn(real, dir) ? real.slice(dir.length) : typed);
    const holdersIn = async (union: Union): Promise<Branch[]> =>
      path !== undefined && (await union.stat(path)) ? union.branchesAt(path) : [];
    const branches = await this.#looking(table, path === undefined ? [] : [path], holdersIn);
    const wasBound = (place: Place): boolean =>
      branches.some(({ member, root }) => isSamePlace(place, { source: member, path: root }));
    if (present.some(wasBound)) return wasBound;
    const sources = [...new Set(present.map((place) => place.source))].join(', ');
    throw new StoreError('ENOENT', `${source ?? typed} is not mounted at /${point}. Name one of: ${sources}`);
  }
}
