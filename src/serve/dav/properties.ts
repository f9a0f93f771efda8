import { lookup } from 'mrmime';
import { type Properties, PropertyIsProtectedError, PropertyNotFoundError, type Resource } from 'nephele';
import { nameOf } from '../../store/paths.js';
import type { Entry } from '../served.js';
import type { DeadProperties, PropertyValues } from './dead-properties.js';

type Instruction = ['set' | 'remove', string, unknown];
type Value = PropertyValues[string];

const SUPPORTED_LOCKS = {
  lockentry: ['exclusive', 'shared'].map((scope) => ({
    lockscope: { [scope]: {} },
    locktype: { write: {} },
  })),
};

/** Each gives undefined where the property does not apply. */
const LIVE: Record<string, (entry: Entry) => Value | undefined> = {
  resourcetype: ({ folder }) => (folder ? { collection: {} } : {}),
  getcontentlength: ({ folder, size }) => (folder ? undefined : String(size)),
  getcontenttype: (entry) => mediaTypeOf(entry) ?? undefined,
  getetag: ({ etag }) => `"${etag}"`,
  getlastmodified: ({ modifiedMs }) => new Date(modifiedMs).toUTCString(),
  supportedlock: () => SUPPORTED_LOCKS,
};

export function mediaTypeOf({ folder, path }: Entry): string | null {
  const name = nameOf(path);
  // Express adds the charset to a text type.
  return folder ? null : ((name.includes('.') ? lookup(name) : undefined) ?? 'application/octet-stream');
}

/** A resource's properties in the shape that Nephele asks for. The token has decided who may see them. */
export class EntryProperties implements Properties {
  constructor(
    readonly resource: Resource,
    private readonly entry: Entry,
    private readonly dead: DeadProperties,
  ) {}

  async get(name: string): Promise<Value> {
    const dead = this.#deadValues();
    const value = Object.hasOwn(LIVE, name)
      ? LIVE[name]!(this.entry)
      : Object.hasOwn(dead, name)
        ? dead[name]
        : undefined;
    if (value === undefined) throw NOT_FOUND;
    return value;
  }

  async getAll(): Promise<PropertyValues> {
    const live = Object.entries(LIVE).map(([name, of]) => [name, of(this.entry)] as const);
    return {
      ...this.#deadValues(),
      ...(Object.fromEntries(live.filter(([, value]) => value !== undefined)) as PropertyValues),
    };
  }

  async runInstructions(instructions: Instruction[]): Promise<undefined | [string, Error][]> {
    const refused = instructions.filter(([, name]) => Object.hasOwn(LIVE, name) || name === 'lockdiscovery');
    if (refused.length > 0)
      return refused.map(([, name]) => [name, new PropertyIsProtectedError(`${name} cannot be set.`)]);
    // Nephele takes an element's attributes for one more property.
    const named = instructions.filter(([, name]) => name !== '$');
    await this.dead.update(
      this.entry.path,
      named.map(([, name, value]) => [name, value as Value | undefined]),
    );
    return undefined;
  }

  async set(name: string, value: Value | undefined): Promise<void> {
    const [failure] = (await this.runInstructions([['set', name, value]])) ?? [];
    if (failure) throw failure[1];
  }
  remove(name: string): Promise<void> {
    return this.set(name, undefined);
  }
  async list(): Promise<string[]> {
    return Object.keys(await this.getAll());
  }
  async listLive(): Promise<string[]> {
    return (await this.list()).filter((name) => Object.hasOwn(LIVE, name));
  }
  async listDead(): Promise<string[]> {
    return Object.keys(this.#deadValues());
  }

  getByUser = (name: string): Promise<Value> => this.get(name);
  getAllByUser = (): Promise<PropertyValues> => this.getAll();
  runInstructionsByUser = (instructions: Instruction[]): ReturnType<Properties['runInstructions']> =>
    this.runInstructions(instructions);
  setByUser = (name: string, value: Value | undefined): Promise<void> => this.set(name, value);
  removeByUser = (name: string): Promise<void> => this.remove(name);
  listByUser = (): Promise<string[]> => this.list();
  listLiveByUser = (): Promise<string[]> => this.listLive();
  listDeadByUser = (): Promise<string[]> => this.listDead();

  #deadValues(): PropertyValues {
    return (this.entry.readable && this.dead.at(this.entry.path)) || {};
  }
}

/** One for all: a listing asks for thousands of properties that are not there, and each new error takes a stack. */
const NOT_FOUND = new PropertyNotFoundError('There is no such property.');
