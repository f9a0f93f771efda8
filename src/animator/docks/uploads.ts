import { isDatedFolder } from '../../bead/layout.js';
import { isScratchName, LONGEST_NAME_BYTES, SIDECAR } from '../../bead/names-in-docks.js';
import { REQUEST_LIMIT_BYTES } from '../../bead/request.js';
import { type Answer, viewOf } from '../../bead/response.js';
import { textOf } from '../../bead/text.js';
import { isFile, isFolder } from '../../store/attributes.js';
import { StoreError } from '../../store/errors.js';
import { makeFolders, publishFile } from '../../store/files.js';
import { forEachPaced } from '../../store/pacing.js';
import { isWithin, nameOf, relativeTo } from '../../store/paths.js';
import type { Store } from '../../store/store.js';
import { namesIn, readLedger, slugOf, writeJson } from '../bead-files.js';
import { type Completion, deferredAtOf, type Dock, type Found, type Letter, type Task } from './dock.js';
import { digestOf, type FileFacts, hashesIn } from './file-facts.js';

/** A model reads the rest of a longer deposit with its tools. */
const QUOTED_CHARACTERS = 32_000;

/** `uploads/`. Each file in it, at any depth, is one turn, whose outcome is in its sidecar. */
export class UploadDock implements Dock {
  readonly name = 'uploads';
  readonly folders = ['uploads'];
  readonly inPlainFolders = false;
  readonly #hashes: FileFacts<string | undefined>;

  constructor(private readonly store: Store) {
    this.#hashes = hashesIn(store);
  }

  async keys(): Promise<string[]> {
    const keys: string[] = [];
    const walk = async (folder: string): Promise<void> =>
      forEachPaced(await namesIn(this.store, folder), async (name) => {
        const key = this.arrivalAt(`${folder}/${name}`);
        if (key === undefined) return;
        if (isFolder(await this.store.stat(`uploads/${key}`))) await walk(`uploads/${key}`);
        else keys.push(key);
      });
    await walk('uploads');
    return keys;
  }

  polled(): string[] {
    return this.folders;
  }

  changed(path: string): string | undefined {
    this.#hashes.forget(path);
    return this.arrivalAt(path.endsWith(SIDECAR) ? path.slice(0, -SIDECAR.length) : path);
  }

  arrivalAt(path: string): string | undefined {
    const key = isWithin(path, 'uploads') ? relativeTo(path, 'uploads') : '';
    return key === '' || key.endsWith(SIDECAR) || key.split('/').some(isScratchName) ? undefined : key;
  }

  async requireChangeable(key: string): Promise<void> {
    const path = `uploads/${key}`;
    const found = await this.store.stat(path);
    if (!found && !hasRoomForSidecar(key))
      throw new StoreError('ENAMETOOLONG', 'That name leaves no room for a sidecar. Use a shorter one.');
    if (isFolder(found) ? (await namesIn(this.store, path)).length > 0 : isFile(found) && found!.size > 0)
      throw new StoreError(
        'EPERM',
        `${path} is deposited, and cannot be changed. Deposit it under another name.`,
      );
  }

  async find(key: string): Promise<Found> {
    const path = `uploads/${key}`;
    const attributes = await this.store.stat(path);
    if (!attributes || !isFile(attributes) || attributes.size === 0 || !hasRoomForSidecar(key)) return {};
    const sidecar = await readLedger(this.store, path + SIDECAR);
    const sha256 = await this.#hashes.get(path, attributes);
    if (sha256 === undefined) return {};
    const pending = (sidecar.status ?? 'pending') === 'pending' || (sidecar.sha256 ?? sha256) !== sha256;
    return { task: { path, sha256 }, pending, deferredAt: pending ? undefined : deferredAtOf(sidecar) };
  }

  async read(key: string, { path, sha256 }: Task): Promise<Letter | undefined> {
    const digest = await digestOf(this.store, path);
    if (digest?.sha256 !== sha256) return undefined;
    const { from, hops } = await readLedger(this.store, path + SIDECAR);
    const text = digest.size > REQUEST_LIMIT_BYTES ? undefined : textOf(digest.head);
    const sender = typeof from === 'string' ? from.slice(0, 100) : undefined;
    const about = `A file of ${digest.size} bytes was left in your uploads, at ${path}${sender ? `, by ${sender}` : ''}.`;
    const quote =
      text &&
      `${text.length > QUOTED_CHARACTERS ? 'It begins' : 'It says'}:\n\n${text.slice(0, QUOTED_CHARACTERS).toWellFormed()}`;
    return {
      request: { op: 'upload', text: text ?? key, name: key, path, size: digest.size },
      prompt: `${about} Answer it, or say what it is. ${quote ?? ''}`.trim(),
      from: sender,
      hops: typeof hops === 'number' ? Math.max(hops, 0) : 0,
    };
  }

  async settle(key: string, { path, sha256 }: Task, answer: Answer, completion: Completion): Promise<void> {
    const note = answer.status === 'done' ? await this.#writeNote(key, sha256, answer) : null;
    const { size } = (await this.store.stat(path)) ?? {};
    const outcome = { error: undefined, reason: undefined, ...answer, text: note ? undefined : answer.text };
    await this.#amend(key, { ...outcome, answer: note, sha256, size, ...completion });
  }

  reopen(key: string): Promise<void> {
    return this.#amend(key, { status: 'pending' });
  }

  async #amend(key: string, fields: object): Promise<void> {
    const path = `uploads/${key}${SIDECAR}`;
    await writeJson(this.store, path, { ...(await readLedger(this.store, path)), ...fields });
  }

  /** Its name follows from the deposit, so a step that is repeated after a crash leaves one note. */
  async #writeNote(key: string, sha256: string, answer: Answer): Promise<string> {
    const path = `notes/answer-${slugOf(key)}-${sha256.slice(0, 8)}.md`;
    await makeFolders(this.store, 'notes');
    await publishFile(
      this.store,
      path,
      `# Answer to ${key.replace(/\s+/g, ' ')}\n\n${viewOf({ ...answer })}`,
    );
    // Whoever reads the bead without beadfs needs the dated folder that the note went to.
    const above = (await this.store.locate(path))[0]?.split('/').at(-3) ?? '';
    return isDatedFolder(above) && (await this.store.stat(`${above}/${path}`)) ? `${above}/${path}` : path;
  }
}

function hasRoomForSidecar(key: string): boolean {
  return Buffer.byteLength(nameOf(key) + SIDECAR) <= LONGEST_NAME_BYTES;
}
