import pLimit from 'p-limit';
import { StoreError } from '../../store/errors.js';
import { isWithin, join, relativeTo } from '../../store/paths.js';
import { type Format, readVersioned, writeVersioned } from '../../store/versioned-file.js';

/** By Nephele's name for each, such as `http://example.com/ns%%colour`. */
export type PropertyValues = Record<string, string | object>;

const MAX_CHARACTERS = 8 * 1024 * 1024;
const FORMAT: Format<{ properties: [string, PropertyValues][] }> = {
  version: 1,
  isValid: ({ properties }) => properties!.every(([path]) => typeof path === 'string'),
  remedy: 'Remove it; only the properties that WebDAV clients set are lost.',
};

/** What clients set with PROPPATCH, by path. It stays with the daemon, so serving writes nothing extra into a member. */
export class DeadProperties {
  readonly #turn = pLimit(1);

  private constructor(
    private readonly file: string,
    private byPath: ReadonlyMap<string, PropertyValues>,
  ) {}

  static async open(file: string): Promise<DeadProperties> {
    return new DeadProperties(file, new Map((await readVersioned(file, FORMAT))?.properties));
  }

  at(path: string): PropertyValues | undefined {
    return this.byPath.get(path);
  }

  /** An undefined value removes the property. */
  update(path: string, changes: [name: string, value: string | object | undefined][]): Promise<void> {
    return this.#change((all) => {
      const values = [...new Map([...Object.entries(all.get(path) ?? {}), ...changes])].filter(
        ([, value]) => value !== undefined,
      );
      if (values.length > 0) all.set(path, Object.fromEntries(values) as PropertyValues);
      else all.delete(path);
    });
  }

  /** Follows a DELETE, or with `to` a MOVE or COPY. */
  async follow(from: string, { to, keep = false }: { to?: string; keep?: boolean } = {}): Promise<void> {
    const isReplaced = (path: string): boolean => to !== undefined && isWithin(path, to);
    if (![...this.byPath.keys()].some((path) => isWithin(path, from) || isReplaced(path))) return;
    await this.#change((all) => {
      const carried = [...all].filter(([path]) => isWithin(path, from));
      for (const path of all.keys())
        if (isReplaced(path) || (!keep && isWithin(path, from))) all.delete(path);
      if (to !== undefined)
        for (const [path, values] of carried) all.set(join(to, relativeTo(path, from)), values);
    });
  }

  #change(edit: (all: Map<string, PropertyValues>) => void): Promise<void> {
    return this.#turn(async () => {
      const edited = new Map(this.byPath);
      edit(edited);
      if (JSON.stringify([...edited]).length > MAX_CHARACTERS)
        throw new StoreError('ENOSPC', 'A namespace keeps at most 8 MiB of properties. Remove some.');
      await writeVersioned(this.file, FORMAT, { properties: [...edited] });
      this.byPath = edited;
    });
  }
}
