// Turns a table into what a Union shows: its points, their docks, and `.beadfs`.
import { isWithin, join, parentOf, relativeTo } from '../store/paths.js';
import type { Store } from '../store/store.js';
import { BENEATH, type Branch, type Point, type Points } from './points.js';
import { CONTROL_FOLDER, dockOwner, type Entry, isUrl, placementsOf, pointOf, type Table } from './table.js';
import { protectFolders } from './table-protection.js';

export interface Materials {
  member(source: string): { store: Store; isBead: boolean };
  /** What `.beadfs` shows. */
  control: Store;
  /** The docks of a bead, and those of them that a plain folder gets too. */
  docks: { ofBead: readonly string[]; ofFolder: readonly string[] };
}

export function compilePoints(table: Table, materials: Materials): Points {
  const branchOf = memberBranches(table, materials);
  const isBead = ({ source }: { source: string }): boolean => materials.member(source).isBead;
  const points = new Map<string, Point>();

  const addDocks = (point: string, owner: Branch, anyBead: boolean): void => {
    const ownerIsBead = isBead({ source: owner.member });
    const { ofBead, ofFolder } = materials.docks;
    for (const dock of anyBead ? ofBead : ofFolder) {
      const path = join(point, dock);
      // What the user mounted on a dock's name wins.
      if (table.points.has(path)) continue;
      points.set(path, {
        branches: [{ ...owner, root: dock, create: !owner.readOnly }],
        builtIn: true,
        unlisted: point !== '' && !ownerIsBead,
        optional: !ownerIsBead && !ofFolder.includes(dock),
      });
    }
  };

  for (const [point, entries] of table.points) {
    const branches = entries.map((entry) =>
      entry === BENEATH ? entry : branchOf(entry.source, entry.path, entry),
    );
    points.set(point, { branches });
    const owner = dockOwner(point, entries);
    if (owner) addDocks(point, branchOf(owner.source, '', owner), placementsOf(entries).some(isBead));
  }
  for (const member of table.members) {
    const branch = branchOf(member.source, '', { create: true, readOnly: false });
    points.set(pointOf(member), { branches: [branch], builtIn: true });
    addDocks(pointOf(member), branch, isBead(member));
  }
  const control = { member: CONTROL_FOLDER, store: materials.control, root: '' };
  points.set(CONTROL_FOLDER, {
    branches: [{ ...control, create: false, readOnly: false, remote: false }],
    builtIn: true,
    unlisted: true,
  });
  return points;
}

/** As much of a table as decides what `paths` are and who holds them, so that a look costs the same in any table. */
export function partBehind(table: Table, paths: readonly string[]): Table {
  const points = new Map<string, readonly Entry[]>();
  const all = [...table.points.keys()];
  for (const path of paths) {
    for (let above = path; ; above = parentOf(above)) {
      // Any one point below it makes it a folder, and a merged one.
      const below = all.find((point) => point !== above && isWithin(point, above));
      for (const point of [above, below ?? above]) {
        const entries = table.points.get(point);
        if (entries) points.set(point, entries);
      }
      if (above === '') break;
    }
  }
  const placed = new Set(placementsOf([...points.values()].flat()).map(({ source }) => source));
  const named = paths.filter((path) => isWithin(path, CONTROL_FOLDER));
  const members = table.members.filter(
    (member) =>
      placed.has(member.source) || member.readOnly || named.some((path) => isWithin(path, pointOf(member))),
  );
  return { members, points };
}

type BranchMaker = (source: string, root: string, flags: Pick<Branch, 'create' | 'readOnly'>) => Branch;

/** `-r` protects a member under every path to it, including a path through a source above or below it. */
function memberBranches(table: Table, materials: Materials): BranchMaker {
  const asPath = (source: string): string => source.replace(/\/$/, '');
  const protectedRoots = table.members.filter(({ readOnly }) => readOnly).map(({ source }) => asPath(source));
  const members = new Map(
    table.members.map(({ source }) => {
      const root = asPath(source);
      const readOnly = protectedRoots.some((folder) => isWithin(root, folder));
      const inside = readOnly ? [] : protectedRoots.filter((folder) => isWithin(folder, root));
      const { store } = materials.member(source);
      const folders = inside.map((location) => ({ location, path: relativeTo(location, root) }));
      return [source, { readOnly, store: folders.length > 0 ? protectFolders(store, folders) : store }];
    }),
  );
  return (source, root, flags) => {
    const member = members.get(source)!;
    const readOnly = member.readOnly || flags.readOnly;
    const create = flags.create && !readOnly;
    return { member: source, store: member.store, root, create, readOnly, remote: isUrl(source) };
  };
}
