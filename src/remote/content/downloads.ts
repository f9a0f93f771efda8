// Gets a file's content from the cache or the server, and finds out which version the server gave.
import { hasCode, pathError, StoreError } from '../../store/errors.js';
import { loginError } from '../dav/errors.js';
import { NetworkError, type Reply } from '../dav/reply.js';
import { READ_TRIES } from '../dav/retry.js';
import type { DavServer } from '../dav/server.js';
import { combined, differ, digestOf, isRacy, sameVersion, type Version, versionOf } from '../dav/versions.js';
import { FRESH_MS, type Listings } from '../tree/listings.js';
import { type File, newId } from '../tree/nodes.js';
import type { Tree } from '../tree/tree.js';
import { ignore } from '../waiting.js';
import { CHUNK_BYTES, isSmall, type Stored } from './chunks.js';
import { Content } from './content.js';

const EMPTY = Buffer.alloc(0);

export class Downloads {
  readonly #fetching = new Map<File, Promise<Content | undefined>>();

  constructor(
    private readonly tree: Tree,
    private readonly server: DavServer,
    private readonly listings: Listings,
  ) {}

  /** The content of the file's version, if enough of it is here to open the file. */
  cached(file: File): Content | undefined {
    const { size, digest } = file.version;
    if (size === 0) return this.contentOf(file, EMPTY);
    if (!isSmall(file.version)) return this.tree.chunks.get(file, 0) && this.contentOf(file);
    const whole = digest === undefined ? undefined : this.tree.chunks.get(file, 0);
    return whole && this.contentOf(file, whole);
  }

  /** Whether the cache must be compared with the server before it is believed. */
  isInDoubt(file: File): boolean {
    return file.doubtful && performance.now() - file.comparedAt > FRESH_MS;
  }

  contentOf(file: File, whole?: Buffer): Content {
    const stored = { contentId: file.contentId, version: file.version };
    return new Content(
      stored,
      this.tree.chunks,
      (position) => this.#requestRest(file, stored, position),
      whole,
    );
  }

  /**
   * Asks the server for the file, which takes on whatever version comes. Resolves once a small file is whole or a
   * large one has begun, and to nothing if the file was changed from here meanwhile.
   */
  fetch(file: File): Promise<Content | undefined> {
    let fetching = this.#fetching.get(file);
    if (!fetching) {
      fetching = this.#fetchWithRetries(file).finally(() => this.#fetching.delete(file));
      this.#fetching.set(file, fetching);
    }
    return fetching;
  }

  /** Asks for the size of a file that its listing gave none for. */
  async learnSize(file: File): Promise<void> {
    const known = file.version;
    const seen = await this.tree.atServerPath(file, (path) => this.server.head(path));
    if (file.version !== known) return;
    if (seen.size === undefined) return (await this.fetch(file))?.close();
    file.version = { ...known, size: seen.size };
    this.tree.save(file);
  }

  async #fetchWithRetries(file: File): Promise<Content | undefined> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#fetchOnce(file);
      } catch (error) {
        if (hasCode(error, 'ENOENT') && file.parent) await this.listings.refreshNow(file.parent);
        const isPassing = error instanceof NetworkError || hasCode(error, 'EAGAIN', 'ENOENT');
        if (!file.parent) throw pathError('ENOENT', file.name);
        if (!isPassing || tries === READ_TRIES) throw error;
      }
    }
  }

  async #fetchOnce(file: File): Promise<Content | undefined> {
    const { contentId } = file;
    const startedAt = performance.now();
    const reply = await this.#get(file, 0);
    let version = await this.#identify(file, file.version, reply);
    let whole: Buffer | undefined;
    let spooledId: number | undefined;
    if (isSmall(version) || version.size === undefined)
      ({ version, whole, spooledId } = await this.#drain(reply, version));
    const isSame = sameVersion(file.version, version);
    const isOvertaken = file.hasOwnContent || (file.contentId !== contentId && !isSame);
    if (isOvertaken || (!isSame && file.opened?.hasWriters)) {
      if (!whole) reply.cancel();
      return undefined;
    }
    if (isSame) file.version = combined(file.version, version);
    else {
      // A listing that is older than this answer must not undo it.
      file.slot?.folder.changedAt.set(file.slot.name, startedAt);
      this.tree.replaceVersion(file, version);
    }
    file.contentId = spooledId ?? file.contentId;
    file.doubtful =
      whole !== undefined && version.modifiedMs !== undefined && isRacy(version, reply.time('date'));
    file.doubtful ||= whole !== undefined && !version.etag && !version.modifiedMs;
    file.comparedAt = startedAt;
    this.tree.save(file);
    if (whole?.length && !(isSame && this.tree.chunks.get(file, 0)))
      void this.tree.chunks.set(file, 0, whole);
    const content = this.contentOf(file, whole);
    return whole || spooledId ? content : content.streamFrom(reply);
  }

  /** Reads a reply to its end. One that is larger than a chunk goes to the cache under an id of its own. */
  async #drain(
    reply: Reply,
    version: Version,
  ): Promise<{ version: Version; whole?: Buffer; spooledId?: number }> {
    const spool = { contentId: newId(), version };
    let pieces: Buffer[] = [];
    let size = 0;
    let index = 0;
    for (let more; (more = await reply.read());) {
      pieces.push(...more);
      for (const piece of more) size += piece.length;
      while (size > (index + 1) * CHUNK_BYTES) {
        const held = Buffer.concat(pieces);
        await this.tree.chunks.set(spool, index++, held.subarray(0, CHUNK_BYTES));
        pieces = [held.subarray(CHUNK_BYTES)];
      }
    }
    const last = Buffer.concat(pieces);
    if (index === 0) return { version: { ...version, size, digest: digestOf(last) }, whole: last };
    await this.tree.chunks.set(spool, index, last);
    return { version: { ...version, size }, spooledId: spool.contentId };
  }

  async #requestRest(file: File, { version }: Stored, position: number): Promise<Reply> {
    const changed = (): StoreError => {
      if (file.parent) this.listings.refreshNow(file.parent).catch(ignore);
      return new StoreError('ESTALE', `${file.path} changed on the server while it was open. Open it again.`);
    };
    if (!file.slot) throw changed();
    const reply = await this.#get(file, position).catch((error: unknown) => {
      throw hasCode(error, 'ENOENT') || (error as { status?: number }).status === 416 ? changed() : error;
    });
    if (sameVersion(version, await this.#identify(file, version, reply))) return reply;
    reply.cancel();
    throw changed();
  }

  #get(file: File, position: number): Promise<Reply> {
    const cancel = (reply: Reply): void => reply.cancel();
    return this.tree.atServerPath(file, (path) => this.server.get(path, position), cancel);
  }

  /** The version in a reply, in the terms of the listing where it is the one that was listed. */
  async #identify(file: File, listed: Version, reply: Reply): Promise<Version> {
    const given = versionOf(reply);
    const proves = (known: Version): boolean =>
      sameVersion(known, given) &&
      (!reply.isHtml || !!(known.etag && given.etag) || known.size === given.size);
    const adopting = (known: Version): Version => ({ ...combined(given, known), digest: undefined });
    if (proves(listed)) return listed.sentMs === undefined ? adopting(listed) : given;
    const onlyEtagDiffers = !differ(listed.size, given.size) && !differ(listed.modifiedMs, given.modifiedMs);
    if (!reply.isHtml && !onlyEtagDiffers) return given;
    // A page may be a login form, and a proxy may give its own ETags. A listing knows neither.
    try {
      const now = await this.tree.atServerPath(file, (path) => this.server.look(path));
      if (!now) throw pathError('ENOENT', file.path);
      const isUnchanged = sameVersion(listed, now.version);
      if (!reply.isHtml) return isUnchanged ? adopting(listed) : given;
      if (proves(now.version) || (onlyEtagDiffers && given.modifiedMs)) return adopting(now.version);
      if (!isUnchanged)
        throw new StoreError('EAGAIN', `${file.path} keeps changing on the server. Try again.`);
      throw loginError(this.server.client.source, `answered with a web page in place of ${file.path}`);
    } catch (error) {
      reply.cancel();
      throw error;
    }
  }
}
