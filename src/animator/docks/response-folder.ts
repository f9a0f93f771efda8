import { constants } from 'node:fs';
import { parseResponseName } from '../../bead/names-in-docks.js';
import { isFolder, opensForWriting, virtualAttributes } from '../../store/attributes.js';
import { pathError, StoreError } from '../../store/errors.js';
import { makeFolders } from '../../store/files.js';
import { newInode } from '../../store/inodes.js';
import { nameOf } from '../../store/paths.js';
import type { Attributes, CallOptions, Handle, Store } from '../../store/store.js';
import { BytesHandle } from '../../store/virtual.js';
import { namesIn } from '../bead-files.js';
import type { Stepper } from '../stepper.js';
import { type RequestDock, responsePath } from './requests.js';
import { StreamingView, Waiting, type WaitingParts } from './waiting.js';

const FILE_MODE = constants.S_IFREG | 0o644;
/** `rm response/*` names both files of a pair. The second outlives the first by this long, so that rm finds it. */
const LINGER_MS = 500;

/**
 * `response/` as readers see it: the names of pending requests open but are not listed, an answer to an earlier
 * text is hidden, and each answer has a view for people. All are generated files, so no cache can serve an old one.
 */
export class ResponseFolder {
  readonly #requests: RequestDock;
  readonly #stepper: Stepper;
  readonly #waiting: Waiting;
  readonly #lingering = new Set<string>();
  readonly #folderIno = newInode();
  #listedAt = -Infinity;

  constructor(
    private readonly store: Store,
    parts: WaitingParts,
  ) {
    this.#requests = parts.requests;
    this.#stepper = parts.stepper;
    this.#waiting = new Waiting(parts);
  }

  /** Pending names need a folder to be in, so it seems to exist as soon as `request/` does. */
  async statFolder(): Promise<Attributes | undefined> {
    const real = await this.store.stat('response');
    if (real || !isFolder(await this.store.stat('request'))) return real;
    return virtualAttributes({ ino: this.#folderIno, mode: constants.S_IFDIR | 0o755 });
  }

  made(): Promise<void> {
    return makeFolders(this.store, 'response');
  }

  async stat(path: string): Promise<Attributes | undefined> {
    const name = parseResponseName(nameOf(path));
    if (!name) return this.store.stat(path);
    if (this.#stepper.items.peek(this.#requests, name.id)?.holds) return placeholder();
    const { request, response } = await this.#requests.pair(name.id);
    // A file of someone's own keeps its name, unless a request has that id.
    const other = request ? undefined : await this.store.stat(path);
    if (other && !(name.json && response)) return { ...other, ttl: 0 };
    if (response) return generated({ ...response.attributes, ...(!name.json && response.facts.view) });
    return request || this.#lingering.has(path) ? placeholder() : undefined;
  }

  async list(): Promise<string[]> {
    this.#listedAt = performance.now();
    const listed = new Set<string>();
    for (const file of await namesIn(this.store, 'response')) {
      const name = parseResponseName(file);
      const item = name && this.#stepper.items.peek(this.#requests, name.id);
      if (item?.holds || (item?.found.pending && !(await this.#requests.pair(item.key)).response)) continue;
      listed.add(file);
      if (name?.json) listed.add(`${name.id}.md`);
    }
    return [...listed];
  }

  async open(path: string, flags: number, options?: CallOptions): Promise<Handle> {
    const name = parseResponseName(nameOf(path));
    if (!name) return this.store.open(path, flags, options);
    if (opensForWriting(flags)) return this.#openToWrite(path, flags, options);
    const now = name.json
      ? await this.#waiting.until(
          name.id,
          (progress) => (progress.state === 'pending' ? undefined : progress),
          options,
        )
      : await this.#waiting.progressOf(name.id);
    const isOther = now.state === 'answered' && !now.sha256 && !name.json && (await this.store.stat(path));
    if (now.state === 'absent' || isOther) return this.store.open(path, flags, options);
    if (now.state === 'pending') return new StreamingView(placeholder(), name.id, this.#waiting);
    if (name.json) return new BytesHandle(generated(now.attributes), now.reply.bytes);
    return new BytesHandle(generated({ ...now.attributes, ino: now.viewIno }), now.reply.view);
  }

  async remove(path: string, options?: CallOptions): Promise<void> {
    if (this.#lingering.delete(path)) return;
    const id = await this.#idAt(path);
    if (id === undefined) return this.store.remove(path, options);
    const release = await this.#stepper.hold(this.#stepper.items.get(this.#requests, id));
    await this.#requests.removePair(id).finally(release);
    if (performance.now() - this.#listedAt > LINGER_MS) return;
    this.#listedAt = performance.now();
    const other = path === responsePath(id) ? `response/${id}.md` : responsePath(id);
    this.#lingering.add(other);
    setTimeout(() => this.#lingering.delete(other), LINGER_MS).unref();
  }

  /** Whether this name is a view, which no store holds. */
  async isView(path: string): Promise<boolean> {
    return !path.endsWith('.json') && (await this.#idAt(path)) !== undefined;
  }

  /** The id of the pair that this name belongs to, if there is such a pair. */
  async #idAt(path: string): Promise<string | undefined> {
    const name = parseResponseName(nameOf(path));
    if (!name || (!name.json && (await this.store.stat(path)))) return undefined;
    const { request, response } = await this.#requests.pair(name.id);
    return request || response ? name.id : undefined;
  }

  /** Someone else may answer a pending request, whose name the kernel takes for a file that exists. */
  async #openToWrite(path: string, flags: number, options?: CallOptions): Promise<Handle> {
    if (await this.isView(path))
      throw new StoreError('EACCES', `${path} is a view. Write the answer to the .json file beside it.`);
    if (await this.store.stat(path)) return this.store.open(path, flags, options);
    if ((await this.#idAt(path)) === undefined) throw pathError('ENOENT', path);
    await this.made();
    return this.store.create(path, flags, 0o644, options);
  }
}

function generated(attributes: Attributes): Attributes {
  return { ...attributes, generated: true, ttl: 0 };
}

function placeholder(): Attributes {
  return virtualAttributes({ ino: newInode(), mode: FILE_MODE, generated: true });
}
