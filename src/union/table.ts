// A namespace's table, and the edits to it. Each edit returns a new table.
import { unescape } from 'node:querystring';
import { StoreError } from '../store/errors.js';
import { isWithin, join, nameOf, parentOf } from '../store/paths.js';
import { BENEATH } from './points.js';

export const CONTROL_FOLDER = '.beadfs';
export const MEMBERS_FOLDER = `${CONTROL_FOLDER}/beads`;
const MAX_MEMBERS = 256;
const MAX_PLACEMENTS = 1024;
/** Leaves room for the number that makes a name unique. */
const MAX_NAME_BYTES = 250;

export interface TableMember {
  readonly source: string;
  readonly name: string;
  /** While any mount of it has `-r`. */
  readonly readOnly: boolean;
  readonly imported: boolean;
}

/** A file or folder of a member. */
export interface Place {
  readonly source: string;
  readonly path: string;
}

/** What one mount or bind put at a point. */
export interface Placement extends Place {
  readonly bound: boolean;
  readonly create: boolean;
  readonly readOnly: boolean;
}

export type Entry = Placement | typeof BENEATH;

export interface Table {
  /** In the order in which they first appear in `points`. */
  readonly members: readonly TableMember[];
  /** Parents first. A point's entries are in search order. */
  readonly points: ReadonlyMap<string, readonly Entry[]>;
}

export interface Flags {
  before?: boolean;
  after?: boolean;
  create?: boolean;
  readOnly?: boolean;
  /** For mount only, as is `name`. */
  import?: boolean;
  name?: string;
}

export const EMPTY_TABLE: Table = { members: [], points: new Map() };

export function isUrl(source: string): boolean {
  return /^[a-z][a-z\d+.-]*:\/\//i.test(source);
}

export function placementsOf(entries: readonly Entry[] = []): Placement[] {
  return entries.filter((entry) => entry !== BENEATH);
}

export function memberOf(table: Table, source: string): TableMember | undefined {
  return table.members.find((member) => member.source === source);
}

/** Where a member is reachable by itself. */
export function pointOf({ name }: Pick<TableMember, 'name'>): string {
  return join(MEMBERS_FOLDER, name);
}

/** The name that a source has unless it is taken or `--name` gives another. */
export function usualName(source: string): string {
  let name = nameOf(source.replace(/\/$/, ''));
  if (isUrl(source)) name = unescape(name);
  return isMemberName(name) ? name : 'bead';
}

function isMemberName(name: string): boolean {
  return !/^\.{0,2}$|[/\0]/.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES;
}

/** What is wrong with these flags together, if anything. */
export function flagsProblem({ before, after, create, readOnly, name }: Flags): string | undefined {
  if (before && after) return '-b (before) and -a (after) exclude each other. Give one of them.';
  if (create && readOnly) return 'A read-only member (-r) cannot take new files (-c). Give one of them.';
  if (name !== undefined && !isMemberName(name))
    return `"${name}" cannot name a member. Give --name a file name, without a slash.`;
  return undefined;
}

/** At `.beadfs/beads/<name>`, this makes a member that shows nowhere else. */
export function mount(table: Table, source: string, point: string, flags: Flags): Table {
  const byItself = parentOf(point) === MEMBERS_FOLDER;
  const { create = false, readOnly = false, import: imported = false } = flags;
  const known = memberOf(table, source);
  const placement = { source, path: '', bound: false, create, readOnly };
  const { members, points } = byItself ? table : place(table, point, [placement], flags);

  const others = members.filter((member) => member.source !== source);
  const name =
    (byItself ? nameOf(point) : flags.name) ?? known?.name ?? unusedName(others, usualName(source));
  const holder = others.find((member) => member.name === name);
  if (holder)
    throw new StoreError('EEXIST', `${holder.source} already has the name "${name}". Give --name another.`);
  if (others.length >= MAX_MEMBERS)
    throw new StoreError('ENOSPC', `A namespace holds at most ${MAX_MEMBERS} members. Unmount one first.`);
  const edited = settle(table, [...others, { source, name, readOnly, imported }], points);
  if (create && memberOf(edited, source)?.readOnly)
    throw new StoreError(
      'EROFS',
      `${source} is mounted with -r at another point. Unmount it there, or leave out -c.`,
    );
  return edited;
}

/** `places` are what NEW stood for, in order. With `-c`, the one that `takesNewFiles` gets the bit. */
export function bind(
  table: Table,
  places: readonly (Place & { readOnly: boolean; takesNewFiles: boolean })[],
  point: string,
  flags: Flags,
): Table {
  const writable = places.filter(({ readOnly }) => !readOnly);
  const creator = writable.find(({ takesNewFiles }) => takesNewFiles) ?? writable[0];
  if (flags.create && !creator)
    throw new StoreError('EROFS', 'What you bind is read-only, so it cannot take new files. Leave out -c.');
  const placements = places.map((found) => ({
    source: found.source,
    path: found.path,
    bound: true,
    create: flags.create === true && found === creator,
    // A member's own -r is not copied, so that mounting it again without -r frees every path to it.
    readOnly: flags.readOnly === true || (found.readOnly && !memberOf(table, found.source)?.readOnly),
  }));
  return place(table, point, placements, flags);
}

/** Removes what `chosen` picks at a point, or all that is there. At `.beadfs/beads/<name>`, removes that member. */
export function unmount(table: Table, point: string, chosen?: (placement: Placement) => boolean): Table {
  const member = table.members.find((candidate) => pointOf(candidate) === point);
  if (member) return withoutMember(table, member);

  const entries = table.points.get(point);
  if (!entries) {
    const points = [...table.points.keys()].map((path) => `/${path}`).join(' ');
    const next = points ? `The points are: ${points}` : 'The table is empty; add to it with: beadfs mount';
    throw new StoreError('ENOENT', `Nothing is mounted at /${point}. ${next}`);
  }
  const kept = chosen ? entries.filter((entry) => entry === BENEATH || !chosen(entry)) : [];
  return settle(table, table.members, new Map(table.points).set(point, kept));
}

function withoutMember(table: Table, member: TableMember): Table {
  const stays = (entry: Entry): boolean => entry === BENEATH || entry.source !== member.source;
  const points = new Map([...table.points].map(([point, entries]) => [point, entries.filter(stays)]));
  const members = table.members.filter((other) => other !== member);
  return settle(table, members, points);
}

function place(table: Table, point: string, added: Placement[], { before, after }: Flags): Table {
  if (isWithin(point, CONTROL_FOLDER))
    throw new StoreError('EPERM', `/${CONTROL_FOLDER} belongs to beadfs. Choose a point outside it.`);
  const present = before || after ? (table.points.get(point) ?? (point === '' ? [] : [BENEATH])) : [];
  const takesCreateBit = added.some(({ create }) => create);
  const kept = present
    .filter((entry) => entry === BENEATH || !added.some((placement) => isSamePlace(placement, entry)))
    .map((entry) => (entry !== BENEATH && takesCreateBit ? { ...entry, create: false } : entry));
  const entries = before ? [...added, ...kept] : [...kept, ...added];
  return settle(table, table.members, new Map(table.points).set(point, entries));
}

export function isSamePlace(one: Place, other: Place): boolean {
  return one.source === other.source && one.path === other.path;
}

export function unusedName(members: readonly TableMember[], usual: string): string {
  const taken = new Set(members.map(({ name }) => name));
  let name = usual;
  for (let count = 2; taken.has(name); count++) name = `${usual}-${count}`;
  return name;
}

/** Drops empty points and the members that have just lost their last placement, and puts the rest in order. */
function settle(previous: Table, members: Table['members'], edited: Table['points']): Table {
  const points = new Map(
    [...edited]
      .filter(([, entries]) => placementsOf(entries).length > 0)
      .sort(([one], [other]) => (one < other ? -1 : 1)),
  );
  const placements = placementsOf([...points.values()].flat());
  if (placements.length > MAX_PLACEMENTS)
    throw new StoreError(
      'ENOSPC',
      `A namespace holds at most ${MAX_PLACEMENTS} mounts and binds. Unmount some first.`,
    );

  const mountedReadOnly = new Map<string, boolean>();
  for (const { source, bound, readOnly } of placements)
    if (!bound) mountedReadOnly.set(source, readOnly || mountedReadOnly.get(source) === true);
  const wasPlaced = new Set(placementsOf([...previous.points.values()].flat()).map(({ source }) => source));
  const neverPlaced = members.map(({ source }) => source).filter((source) => !wasPlaced.has(source));
  const order = new Set([...placements.map(({ source }) => source), ...neverPlaced.sort()]);
  const bySource = new Map(members.map((member) => [member.source, member]));
  const settled = [...order].flatMap((source) => {
    const member = bySource.get(source);
    return member ? [{ ...member, readOnly: mountedReadOnly.get(source) ?? member.readOnly }] : [];
  });
  return {
    members: settled,
    points: withoutCreateBits(
      points,
      settled.filter(({ readOnly }) => readOnly),
    ),
  };
}

function withoutCreateBits(points: Table['points'], members: Table['members']): Table['points'] {
  const sources = new Set(members.map(({ source }) => source));
  const cleared = (entry: Entry): Entry =>
    entry !== BENEATH && entry.create && sources.has(entry.source) ? { ...entry, create: false } : entry;
  return new Map([...points].map(([point, entries]) => [point, entries.map(cleared)]));
}

/** The placement whose member owns a point's docks: the create member, else the first. */
export function dockOwner(point: string, entries: readonly Entry[] | undefined): Placement | undefined {
  // Below the root, a bound folder of a member is only a folder.
  const candidates = placementsOf(entries).filter(({ path }) => point === '' || path === '');
  return candidates.find(({ create }) => create) ?? candidates[0];
}
