// Carries out one step on the server. Each is journalled as an attempt first, so that after a crash or a cut
// connection we can find out whether it happened.
import { hasCode, StoreError } from '../../store/errors.js';
import { isOurTemporary, temporaryBeside } from '../../store/files.js';
import { join } from '../../store/paths.js';
import type { Blob } from '../content/blob.js';
import { CHUNK_BYTES, chunkCount, isSmall } from '../content/chunks.js';
import type { Downloads } from '../content/downloads.js';
import { hasStatus } from '../dav/errors.js';
import { Guards } from '../dav/guards.js';
import type { DavServer } from '../dav/server.js';
import { digestOf, digestOfPieces, sameVersion, type Version } from '../dav/versions.js';
import { FRESH_MS, type Listings } from '../tree/listings.js';
import { type Attempt, File, Folder, newId, type Node, type Place, serverPathOf } from '../tree/nodes.js';
import { resetReads } from '../tree/reads.js';
import type { Tree } from '../tree/tree.js';
import { ignore } from '../waiting.js';
import { Theirs } from './conflicts.js';
import type { Step } from './plan.js';
import { copyName, Replacing } from './replacing.js';

/** A larger upload is not copied into the cache, from which it would push much else. */
const LARGEST_CACHED_UPLOAD = 64 * CHUNK_BYTES;
const LATE_UPLOAD_MS = 5000;
const NOT_A_FOLDER = { folder: false };

export interface Transfer {
  /** Ends an upload whose content has been superseded. */
  signal?: AbortSignal;
  sentBytes: number;
}

async function* counted(blob: Blob, transfer: Transfer): AsyncGenerator<Buffer> {
  transfer.sentBytes = 0;
  for await (const piece of blob.pieces()) {
    yield piece;
    transfer.sentBytes += piece.length;
  }
}

export class Steps {
  readonly #guards: Guards;
  readonly #replacing: Replacing;
  /** Attempts that an earlier run left, perhaps with a guard. */
  readonly #inherited = new WeakSet<Attempt>();

  constructor(
    private readonly tree: Tree,
    private readonly server: DavServer,
    private readonly listings: Listings,
    private readonly downloads: Downloads,
    private readonly onSent: (file: File) => void,
  ) {
    this.#guards = new Guards(server);
    this.#replacing = new Replacing(tree, server);
    for (const { attempt } of tree.unsent) if (attempt) this.#inherited.add(attempt);
  }

  async take(node: Node, step: Step, transfer: Transfer): Promise<void> {
    const { kind, place } = step;
    let spent: Blob | undefined;
    if (kind === 'settle') spent = await this.#settle(node, node.attempt as Attempt);
    else if (kind === 'upload') spent = await this.#upload(node as File, place, step.over, transfer);
    else {
      const attempt = { kind, place, temporary: temporaryBeside('') };
      this.#begin(node, attempt);
      if (kind === 'make') await this.#make(node as Folder, place);
      else if (kind === 'move') await this.#whileMoving(node, () => this.#move(node, attempt, step.over));
      else await (node instanceof File ? this.#removeFile(node, place) : this.#removeFolder(node, place));
    }
    this.tree.setAttempt(node, undefined);
    this.tree.retire(spent);
    if (!(node instanceof File) || node.isUnsent) return;
    node.base = undefined;
    this.onSent(node);
  }

  #begin(node: Node, attempt: Attempt): void {
    this.tree.setAttempt(node, attempt);
    this.tree.records.commit();
  }

  #guarded<T>({ folder }: Place, work: () => Promise<T>): Promise<T> {
    return this.#guards.during(folder.serverPath, work);
  }

  async #upload(
    file: File,
    place: Place,
    over: File | undefined,
    transfer: Transfer,
  ): Promise<Blob | undefined> {
    const { server } = this;
    const blob = file.sealed as Blob;
    const bytes = isSmall(blob) ? blob.bytes() : undefined;
    const body = bytes ?? { size: blob.size, open: () => counted(blob, transfer) };
    const sent: Version = { size: blob.size, digest: bytes && digestOf(bytes) };
    const temporary = temporaryBeside('');
    const path = serverPathOf(place);
    const staged = join(place.folder.serverPath, temporary);
    // A large file goes up before the guard is taken, which others would have to wait for.
    if (!server.quirks.areKnown) await server.checkRoot();
    const isDirect = server.quirks.putIsAtomic && (bytes !== undefined || server.quirks.conditionsAreAtomic);
    const attempt = { kind: 'upload', place, temporary, sent, blobId: blob.id } as const;
    this.#begin(file, attempt);
    if (!isDirect) await server.put(staged, body, { signal: transfer.signal });
    // A large file has no digest to be known by after a crash, but a move keeps its ETag and its date.
    if (!isDirect && !bytes)
      this.#begin(file, { ...attempt, sent: (await server.look(staged))?.version ?? sent });
    const version = await this.#guarded(place, async () => {
      let written: Version = {};
      const wasNeeded = await this.#replacing.replace({
        place,
        expected: (over ?? file).base,
        temporary,
        isOurs: (theirs) => this.#holds(theirs, sent, blob),
        apply: async (replacing) =>
          (written = await (isDirect
            ? server.put(path, body, { replacing, signal: transfer.signal })
            : server.move(staged, path, { replacing }))),
      });
      if (!wasNeeded && !isDirect) await server.remove(staged, NOT_A_FOLDER);
      // A small file is known by its digest, which saves asking what the server calls it.
      const isKnown = wasNeeded && (bytes ?? written.etag);
      return { ...(isKnown ? written : (await server.look(path))?.version), ...sent };
    });
    return this.#uploaded(file, place, version, blob, bytes);
  }

  /** Whether the server has exactly what an upload sends. */
  async #holds(theirs: Theirs, sent: Version, blob: Blob): Promise<boolean> {
    if (sent.digest) return theirs.is(sent);
    if (blob.size !== theirs.resource.version.size) return false;
    return theirs.is({ size: blob.size, digest: await digestOfPieces(blob.pieces()) });
  }

  /** `blob` is what was sent, if we still have it. Resolves to it if it is no longer needed. */
  async #uploaded(
    file: File,
    place: Place,
    version: Version,
    blob?: Blob,
    bytes?: Buffer,
  ): Promise<Blob | undefined> {
    const { tree } = this;
    const stored = { contentId: newId(), version };
    if (bytes?.length) await tree.chunks.set(stored, 0, bytes);
    else if (blob && blob === file.sealed && (blob.size <= LARGEST_CACHED_UPLOAD || file.isPinned)) {
      let index = 0;
      for await (const piece of blob.pieces()) await tree.chunks.set(stored, index++, piece);
    }
    this.#takeSlot(file, place);
    tree.chunks.drop(file);
    Object.assign(file, stored, {
      base: version,
      doubtful: isSmall(version) && !this.server.quirks.conditionsAreAtomic,
      comparedAt: performance.now(),
    });
    resetReads(file);
    // A removed file that is still open keeps its blob: the server is about to lose it.
    if (!blob || blob !== file.sealed || !file.parent) return;
    file.sealed = undefined;
    file.opened?.switchTo(this.downloads.contentOf(file, bytes));
    tree.save(file);
    return blob;
  }

  #takeSlot(node: Node, place: Place): void {
    const replaced = place.folder.displaced.get(place.name);
    if (replaced && replaced !== node) this.tree.lose(replaced);
    this.tree.setSlot(node, place);
  }

  async #make(folder: Folder, place: Place): Promise<void> {
    const path = serverPathOf(place);
    const startedAt = performance.now();
    const isNew = await this.server.makeFolder(path);
    const theirs = isNew ? undefined : await Theirs.at(this.server, path);
    if (!isNew && !theirs)
      throw new StoreError('EPERM', `The server will not make the folder ${folder.path} (405).`);
    if (theirs && !theirs.resource.folder) {
      await this.#replacing.keep(place, theirs);
      return this.#make(folder, place);
    }
    // Someone else's folder of the same name is simply shared, and the next listing shows their files.
    folder.freshUntil = isNew && this.server.quirks.mkcolTellsTruth ? startedAt + FRESH_MS : -Infinity;
    this.tree.setSlot(folder, place);
  }

  async #whileMoving(node: Node, move: () => Promise<void>): Promise<void> {
    node.moves++;
    const moving = move().finally(() => (node.moving = undefined));
    node.moving = moving.catch(ignore);
    await moving;
  }

  async #move(node: Node, { place, temporary }: Attempt, over: File | undefined): Promise<void> {
    const from = node.serverPath;
    const folder = node instanceof Folder;
    const source = await Theirs.at(this.server, from);
    if (!source || source.resource.folder !== folder) return this.#sendAnew(node);
    if (node instanceof File && !(await source.is(node.base))) {
      const slot = node.slot as Place;
      // A rename destroys nothing, unless we bring our own text, or it is an editor's way of saving.
      if (node.hasOwnContent || this.#hasBase(node)) {
        await this.#guarded(slot, () => this.#replacing.keep(slot, source));
        return this.#sendAnew(node);
      }
      const isSave = slot.folder.children.has(slot.name);
      if (isSave && !(await this.#replacing.keep(slot, source, temporary))) return this.#sendAnew(node);
      node.base = source.resource.version;
    }
    const apply = (replacing: Theirs['resource'] | undefined): Promise<Version> =>
      this.server.move(from, serverPathOf(place), { replacing, folder });
    await this.#guarded(place, () =>
      this.#replacing.replace({ place, expected: over?.base, temporary, apply }),
    );
    this.#takeSlot(node, place);
  }

  #hasBase(file: File): boolean {
    const { version, base = version } = file;
    const wasRead = file.reads?.some(({ contentId }) => contentId === file.contentId);
    return wasRead === true && sameVersion(base, version) && this.tree.chunks.hasAll(file);
  }

  /** What we renamed is no longer there to be moved, so its new name gets the text that we have, if any. */
  #sendAnew(node: Node): void {
    const { tree } = this;
    const from = node.slot?.folder;
    if (node instanceof File && node.parent && !node.hasOwnContent && this.#hasBase(node)) {
      const blob = tree.blobs.create();
      for (let index = 0; index < chunkCount(node); index++) {
        const chunk = tree.chunks.get(node, index);
        if (chunk) blob.write(chunk, blob.size);
      }
      blob.close();
      if (blob.size === node.version.size) node.sealed = blob;
      else blob.remove();
    }
    tree.lose(node);
    if (from) this.#relist(from);
  }

  async #removeFile(file: File, place: Place): Promise<void> {
    const path = serverPathOf(place);
    await this.#guarded(place, () =>
      this.#replacing.replace({
        place,
        expected: file.base ?? file.version,
        apply: async (found) => found && this.server.remove(path, found),
      }),
    );
    this.tree.setSlot(file, undefined);
  }

  /** DELETE takes all that a folder holds, so one in which others have put something stays, and shows again. */
  async #removeFolder(folder: Folder, place: Place): Promise<void> {
    const path = serverPathOf(place);
    const remove = (): Promise<void> => this.server.remove(path, { folder: true });
    try {
      const isGuardInTheWay = await this.#guards.during(path, async () => {
        const { children } = await this.server.list(path);
        if (![...children.keys()].every(isOurTemporary)) return this.#relist(place.folder);
        // A server that refuses to remove what is not empty makes the check for us.
        return remove().catch((error: unknown) => hasStatus(error, 405) || Promise.reject(error as Error));
      });
      if (isGuardInTheWay) await remove();
    } catch (error) {
      if ((await this.server.look(path))?.folder) throw error;
    }
    this.tree.setSlot(folder, undefined);
  }

  /** After this step has ended, since a listing leaves alone the names that a step is busy with. */
  #relist(folder: Folder): void {
    this.listings.expire(folder);
    setTimeout(() => void this.listings.refreshNow(folder).catch(ignore), 50).unref();
  }

  async #settle(node: Node, attempt: Attempt): Promise<Blob | undefined> {
    const { kind, place, temporary = '', sent = {}, blobId } = attempt;
    const { server } = this;
    const path = serverPathOf(place);
    const guarded = kind === 'remove' && node instanceof Folder ? path : place.folder.serverPath;
    if (this.#inherited.delete(attempt)) this.#guards.suspect(guarded);
    try {
      // Taking the guard clears one that was left. Without its temporary file, a late MOVE can do nothing.
      await this.#guards.during(guarded, async () => {
        for (const name of kind === 'upload' || kind === 'move' ? [temporary, copyName(temporary)] : [])
          if (await server.look(join(guarded, name))) await server.remove(join(guarded, name), NOT_A_FOLDER);
      });
    } catch (error) {
      if ((server.link.outage ?? !hasCode(error, 'ENOENT', 'EACCES')) && (await server.look(guarded))?.folder)
        throw error;
    }
    // A busy server can still be storing an upload whose sender is gone.
    const removeLate = (): Promise<void> =>
      server.remove(join(place.folder.serverPath, temporary), NOT_A_FOLDER);
    if (kind === 'upload' && !sent.digest)
      setTimeout(() => void removeLate().catch(ignore), LATE_UPLOAD_MS).unref();
    const theirs = kind === 'remove' ? undefined : await Theirs.at(server, path);
    if (!theirs) return;
    if (kind === 'make' && theirs.resource.folder) this.tree.setSlot(node, place);
    if (kind === 'move' && !(await server.look(node.serverPath))) this.#takeSlot(node, place);
    if (kind !== 'upload' || !(node instanceof File)) return;
    const blob = node.sealed?.id === blobId ? node.sealed : undefined;
    const isKnown = (sent.digest ?? sent.etag ?? sent.modifiedMs) !== undefined;
    if (!(blob ? await this.#holds(theirs, sent, blob) : isKnown && (await theirs.is(sent)))) return;
    const version = { ...theirs.resource.version, size: sent.size, digest: sent.digest };
    return this.#uploaded(node, place, version, blob, blob && isSmall(blob) ? blob.bytes() : undefined);
  }
}
