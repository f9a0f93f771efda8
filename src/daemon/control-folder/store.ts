import { constants } from 'node:fs';
import { opensForWriting, virtualAttributes } from '../../store/attributes.js';
import { pathError } from '../../store/errors.js';
import { newInode } from '../../store/inodes.js';
import { join } from '../../store/paths.js';
import type { Attributes, CallOptions, Handle, Space, Store, Xattrs } from '../../store/store.js';
import { BytesHandle, noXattrs } from '../../store/virtual.js';
import type { Edit } from '../../union/namespace-file.js';
import { CONTROL_FOLDER } from '../../union/table.js';
import { checkMayControl, ControlFile } from './ctl.js';
import type { EventFeed } from './events.js';
import { README } from './readme.js';

const { S_IFDIR, S_IFREG } = constants;

export interface Controlled {
  events: EventFeed;
  table(): string;
  status(): Promise<object>;
  edit(edits: Edit[]): Promise<void>;
}

interface GeneratedFile {
  attributes: Attributes;
  open(attributes: Attributes, flags: number, options?: CallOptions): Promise<Handle>;
}

/** What `.beadfs` shows of its own. The members below `beads` are points of the union. */
export class ControlFolder implements Store {
  readonly #folders = new Map(
    ['', 'beads'].map((path) => [
      path,
      virtualAttributes({ ino: newInode(), mode: S_IFDIR | 0o555, ttl: Infinity }),
    ]),
  );
  readonly #files: Map<string, GeneratedFile>;

  constructor(controlled: Controlled) {
    const file = (permissions: number, open: GeneratedFile['open']): GeneratedFile => ({
      attributes: virtualAttributes({ ino: newInode(), mode: S_IFREG | permissions, generated: true }),
      open,
    });
    const text = (make: () => string | Promise<string>): GeneratedFile =>
      file(0o444, async (attributes) => new BytesHandle(attributes, Buffer.from(await make())));
    const ctl = new ControlFile((edits) => controlled.edit(edits));
    this.#files = new Map([
      ['README.md', text(() => README)],
      ['ns', text(() => controlled.table())],
      ['status.json', text(async () => `${JSON.stringify(await controlled.status(), null, 2)}\n`)],
      ['events', file(0o444, (attributes) => controlled.events.open(attributes))],
      ['ctl', file(0o600, (attributes, flags, options) => ctl.open(attributes, flags, options))],
    ]);
  }

  async stat(path: string): Promise<Attributes | undefined> {
    const attributes = this.#folders.get(path) ?? this.#files.get(path)?.attributes;
    return attributes && { ...attributes };
  }

  async list(folder: string): Promise<string[]> {
    if (!this.#folders.has(folder))
      throw pathError(this.#files.has(folder) ? 'ENOTDIR' : 'ENOENT', shown(folder));
    return folder === '' ? ['beads', ...this.#files.keys()] : [];
  }

  async open(path: string, flags: number, options?: CallOptions): Promise<Handle> {
    const file = this.#files.get(path);
    if (!file) throw pathError(this.#folders.has(path) ? 'EISDIR' : 'ENOENT', shown(path));
    if (opensForWriting(flags) && path !== 'ctl') return refuse(path);
    return file.open(file.attributes, flags, options);
  }

  /** The shell's `>` truncates ctl before it writes. */
  async setAttributes(path: string, _changes: unknown, options?: CallOptions): Promise<void> {
    return path === 'ctl' ? checkMayControl(options) : refuse(path);
  }

  create = refuse;
  make = refuse;
  link = refuse;
  remove = refuse;
  rename = refuse;

  async readLink(path: string): Promise<string> {
    throw pathError('EINVAL', shown(path));
  }
  xattrs(path: string): Xattrs {
    return noXattrs(shown(path));
  }
  async syncFolder(): Promise<void> {}
  async space(): Promise<Space> {
    return { totalBytes: 0, freeBytes: 0, availableBytes: 0, totalFiles: 0, freeFiles: 0 };
  }
  async locate(): Promise<string[]> {
    return [];
  }
  watch(): () => void {
    return () => undefined;
  }
  namesTtl(): number {
    return Infinity;
  }
}

function shown(path: string): string {
  return join(CONTROL_FOLDER, path);
}

function refuse(path: string): Promise<never> {
  return Promise.reject(pathError('EACCES', shown(path)));
}
