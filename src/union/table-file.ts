// The saved table.
import { type Format, readVersioned, writeVersioned } from '../store/versioned-file.js';
import { type Entry, placementsOf, type Table } from './table.js';

interface SavedTable {
  /** For a person who looks through the daemon's files. */
  dir: string;
  members: Table['members'];
  points: [string, readonly Entry[]][];
}

const FORMAT: Format<SavedTable> = {
  version: 1,
  isValid: ({ members, points }) =>
    members!.every(({ source, name }) => typeof source === 'string' && typeof name === 'string') &&
    placementsOf(points!.flatMap(([, entries]) => entries)).every(
      ({ source, path }) => typeof path === 'string' && members!.some((member) => member.source === source),
    ),
  remedy: 'Remove it, and mount the members again.',
};

export async function loadTable(file: string): Promise<Table | undefined> {
  const saved = await readVersioned(file, FORMAT);
  return saved && { members: saved.members, points: new Map(saved.points) };
}

export function saveTable(file: string, dir: string, { members, points }: Table): Promise<void> {
  return writeVersioned(file, FORMAT, { dir, members, points: [...points] });
}
