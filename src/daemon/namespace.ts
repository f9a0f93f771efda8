import { join } from 'node:path';
import { DOCKS, REQUEST_DOCKS } from '../bead/layout.js';
import type { Mount } from '../fuse/mount.js';
import { StoreError } from '../store/errors.js';
import type { Store } from '../store/store.js';
import type { OwnFiles } from '../union/own-files.js';
import type { Points } from '../union/points.js';
import type { Router } from '../union/routing.js';
import { EMPTY_TABLE, memberOf, placementsOf, type Table } from '../union/table.js';
import { saveTable } from '../union/table-file.js';
import { compilePoints } from '../union/table-points.js';
import { Union } from '../union/union.js';
import type { MountedMember, Namespace } from './area.js';
import { EventFeed } from './control-folder/events.js';
import { folderNameFor } from './folder-names.js';
import { FullWatch } from './full-watch.js';
import type { Home } from './home.js';
import type { Members } from './members.js';

export function filesOfNamespace(
  home: Home,
  dir: string,
): Record<'table' | 'ownFiles' | 'properties', string> {
  const folder = join(home.state, 'namespaces', folderNameFor(dir));
  return {
    table: join(folder, 'table.json'),
    ownFiles: join(folder, 'own-files'),
    properties: join(folder, 'properties.json'),
  };
}

export function memberNamed({ dir, members }: Namespace, name: string): MountedMember {
  const found = members.find((member) => member.name === name);
  if (found) return found;
  const known = members.map((member) => member.name).join(', ') || 'none';
  throw new StoreError('ENOENT', `${dir} has no member named ${name}. Its members: ${known}.`);
}

const router: Router = async (...args) => (await import('../bead/keywords.js')).routeByKeywords(...args);

export interface NamespaceParts {
  dir: string;
  tableFile: string;
  own: OwnFiles;
  members: Members;
  makeControl(namespace: OpenNamespace): Store;
}

/** A namespace that is up: its table, the union that shows it, and its mount. */
export class OpenNamespace implements Namespace {
  readonly dir: string;
  readonly own: OwnFiles;
  readonly store: Union;
  readonly events: EventFeed;
  readonly fullWatch: FullWatch = new FullWatch(this);
  table = EMPTY_TABLE;
  members: readonly MountedMember[] = [];
  points: Points = new Map();
  /** Absent while the namespace is only served. */
  mount?: Mount;
  readonly #parts: NamespaceParts;
  readonly #control: Store;

  constructor(parts: NamespaceParts) {
    this.#parts = parts;
    this.dir = parts.dir;
    this.own = parts.own;
    this.store = new Union({ own: parts.own, router });
    this.events = new EventFeed(this.store, this.fullWatch);
    this.#control = parts.makeControl(this);
  }

  has(source: string): boolean {
    return memberOf(this.table, source) !== undefined;
  }

  /** The table's members must be open. */
  compile(table: Table): Points {
    return compilePoints(table, {
      member: (source) => {
        const { store, view } = this.#parts.members.get(source);
        return { store, isBead: view.isBead };
      },
      control: this.#control,
      docks: { ofBead: DOCKS, ofFolder: REQUEST_DOCKS },
    });
  }

  show(table: Table): void {
    const creators = placementsOf([...table.points.values()].flat()).filter(({ create }) => create);
    this.table = table;
    this.points = this.compile(table);
    this.members = table.members.map(({ source, ...flags }) => ({
      ...flags,
      member: this.#parts.members.get(source),
      create: creators.some((placement) => placement.source === source),
    }));
    this.store.setPoints(this.points);
  }

  /** Makes `table` the saved one, in place of `previous`. */
  async save(table: Table, previous: Table): Promise<void> {
    await saveTable(this.#parts.tableFile, this.dir, table);
    for (const { source } of previous.members) if (!memberOf(table, source)) this.own.forgetMember(source);
  }

  close(): void {
    this.events.close();
    this.store.close();
    this.own.close();
  }
}
