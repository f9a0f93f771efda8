// The WebDAV verbs, on store paths, straight to the server.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { ignoring, pathError, StoreError } from '../../store/errors.js';
import { temporaryBeside } from '../../store/files.js';
import type { Credentials } from '../login.js';
import { ignore } from '../waiting.js';
import { DavClient, type Payload, type Request } from './client.js';
import { hasStatus, StatusError, statusError } from './errors.js';
import { type Listing, toListing } from './hrefs.js';
import { Link } from './link.js';
import { readMultistatus, type Resource } from './multistatus.js';
import { Quirks } from './quirks.js';
import { NetworkError, type Reply } from './reply.js';
import { READ_TRIES, UPLOAD_TRIES } from './retry.js';
import { bareEtag, type Version, versionOf } from './versions.js';

const PROPERTIES = Buffer.from(
  '<?xml version="1.0" encoding="utf-8"?><propfind xmlns="DAV:"><prop>' +
    '<resourcetype/><getcontentlength/><getlastmodified/><getetag/></prop></propfind>',
);
/** No cache on the way may answer. */
const AS_STORED = { 'cache-control': 'no-cache' };

export interface WriteOptions {
  /** What was just seen at the name. Without it the name must be free. Either way, ESTALE if it is otherwise. */
  replacing?: Resource;
  signal?: AbortSignal;
}

function asFolder(path: string): string {
  return path && `${path}/`;
}

export class DavServer {
  readonly quirks = new Quirks();
  readonly link: Link;
  readonly client: DavClient;
  /** For small uploads. A large one would keep those waiting that hold a guard. */
  readonly #lanes = pLimit(1);

  constructor(source: string, credentials: Credentials, onLinkChange: () => void) {
    this.link = new Link(source, () => this.checkRoot(), onLinkChange);
    this.client = new DavClient(source, credentials, this.link);
  }

  /** Throws, in words for the user, unless the source is a WebDAV folder that we may read. */
  async checkRoot(): Promise<void> {
    const { source } = this.client;
    try {
      const { resources } = await this.#propfind('', '0', true);
      if (!resources[0]?.folder)
        throw new StoreError('ENOTDIR', `${source} is a file. Mount the folder that holds it.`);
    } catch (error) {
      if (hasStatus(error, 404, 410))
        throw new StoreError('ENOENT', `The server has no folder ${source} (404). Check the address.`);
      if (hasStatus(error, 403))
        throw new StatusError(
          403,
          `${source} may not be read (403). Check the address, or run: beadfs login ${source}`,
        );
      if (!hasStatus(error, 400, 405, 501)) throw error;
      throw new StoreError(
        'ENOTDIR',
        `${(error as Error).message} It is no WebDAV folder: check the address.`,
      );
    }
  }

  async list(folder: string): Promise<Listing> {
    const { resources, reply } = await this.#propfind(asFolder(folder), '1');
    const listing = await toListing(resources, reply.url, folder);
    if (listing.self && !listing.self.folder) throw pathError('ENOENT', folder);
    this.quirks.listsDotFiles ||= [...listing.children.keys()].some((name) => name.startsWith('.'));
    return { ...listing, watched: reply.header('bead-watched') === 'true' };
  }

  /** What is at one name now. */
  async look(path: string): Promise<Resource | undefined> {
    const found = await this.#propfind(path, '0').catch(ignoring('ENOENT'));
    return found?.resources.find(({ status }) => status !== 404);
  }

  async head(path: string): Promise<Version> {
    const reply = await this.client.send({ method: 'HEAD', path, headers: () => AS_STORED });
    await reply.skip();
    return versionOf(reply);
  }

  /** The content from `start` on; or from its beginning, with status 200, if the server ignores ranges. */
  get(path: string, start = 0): Promise<Reply> {
    const headers = start === 0 ? AS_STORED : { ...AS_STORED, range: `bytes=${start}-` };
    return this.client.send({ method: 'GET', path, headers: () => headers });
  }

  /** Resolves to what the reply tells of the new version. */
  put(path: string, body: Payload, { replacing, signal }: WriteOptions = {}): Promise<Version> {
    const headers: Request['headers'] = (urlOf) => ({
      'content-type': 'application/octet-stream',
      ...(replacing ? this.quirks.conditionOn(replacing, urlOf(path), 'target') : { 'if-none-match': '*' }),
    });
    const send = (): Promise<Version> => this.#write({ method: 'PUT', path, headers, body, signal });
    if (this.#lanes.concurrency !== this.link.width) this.#lanes.concurrency = this.link.width;
    return Buffer.isBuffer(body) ? this.#lanes(send) : send();
  }

  /** Resolves to false if the name is taken, on servers that tell. */
  async makeFolder(path: string): Promise<boolean> {
    try {
      await this.#write({ method: 'MKCOL', path: asFolder(path) });
      if (this.quirks.mkcolTellsTruth || (await this.look(path))) return true;
      // SeaweedFS does make the folders above a file.
      const inside = temporaryBeside(asFolder(path));
      await this.put(inside, Buffer.alloc(0));
      await this.remove(inside, { folder: false });
      return true;
    } catch (error) {
      if (hasStatus(error, 405)) return false;
      // Of two that make it at once, Apache answers the loser with 403 and Nephele with 500.
      if (hasStatus(error, 403, 500) && (await this.look(path).catch(ignore))) return false;
      throw hasStatus(error, 409) ? new StatusError(404, (error as Error).message) : error;
    }
  }

  /** Makes something at `path`. Of all who try at once, exactly one gets true. */
  async claim(path: string): Promise<boolean> {
    try {
      if (!this.quirks.areKnown) await this.checkRoot();
      return await (this.quirks.mkcolTellsTruth ? this.makeFolder(path) : this.#claimByMove(path));
    } catch (error) {
      if (hasStatus(error, 412, 423)) return false;
      throw error;
    }
  }

  async unclaim(path: string): Promise<void> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.remove(path, { folder: this.quirks.mkcolTellsTruth });
      } catch (error) {
        // Go's server locks the name for the moment in which it refuses someone else's claim.
        if (!hasStatus(error, 423) || tries === UPLOAD_TRIES) throw error;
        await sleep(tries);
      }
    }
  }

  /** Removes a file, or a folder with all that is in it. That it is gone already is no failure. */
  async remove(path: string, what: Pick<Resource, 'folder'> | Resource): Promise<void> {
    const headers: Request['headers'] = (urlOf) =>
      'version' in what && !what.folder ? this.quirks.conditionOn(what, urlOf(path), 'target') : {};
    const request = { method: 'DELETE', path: what.folder ? asFolder(path) : path, headers };
    await this.#write(request).catch(ignoring('ENOENT'));
  }

  /** Resolves to what the reply tells of the new version. */
  async move(from: string, to: string, options: WriteOptions & { folder?: boolean } = {}): Promise<Version> {
    const { replacing, folder } = options;
    const [path, target] = folder ? [asFolder(from), asFolder(to)] : [from, to];
    const send = (rewrite: (url: string) => string): Promise<Version> => {
      const headers: Request['headers'] = (urlOf) => ({
        destination: rewrite(urlOf(target)),
        overwrite: replacing ? 'T' : 'F',
        ...(replacing && this.quirks.conditionOn(replacing, rewrite(urlOf(target)), 'destination')),
      });
      return this.#write({ method: 'MOVE', path, headers });
    };
    // A server behind a proxy that ends TLS takes an https destination for another server's, and answers 502.
    const rewrites = this.client.source.startsWith('https:') ? [String, withoutTls] : [String];
    for (const rewrite of rewrites) {
      try {
        return await send(rewrite);
      } catch (error) {
        if (!hasStatus(error, 502)) throw error;
      }
    }
    if (!folder) return this.#moveByCopying(from, to, replacing);
    throw new StatusError(
      501,
      `The server's proxy fails MOVE (502), so ${from} cannot be renamed. Copy it instead.`,
    );
  }

  async close(): Promise<void> {
    this.link.close();
    await this.client.agents.close();
  }

  async #claimByMove(path: string): Promise<boolean> {
    const temporary = temporaryBeside(path);
    await this.put(temporary, Buffer.alloc(0));
    try {
      await this.move(temporary, path);
      return true;
    } catch (error) {
      await this.remove(temporary, { folder: false }).catch(ignore);
      throw error;
    }
  }

  async #moveByCopying(from: string, to: string, replacing?: Resource): Promise<Version> {
    // The 502 may have come after the server did move it, and not every server honours If-None-Match.
    const [source, target] = await Promise.all([this.look(from), this.look(to)]);
    if (!source) throw statusError(404, 'MOVE', this.client.urlOf(from));
    if (target && !replacing) throw statusError(412, 'MOVE', this.client.urlOf(from));
    const download = (): Promise<Reply> => this.get(from);
    async function* open(): AsyncGenerator<Buffer> {
      yield* (await download()).body();
    }
    const written = await this.put(to, { size: source.version.size, open }, { replacing });
    await this.remove(from, { folder: false });
    return written;
  }

  async #propfind(
    path: string,
    depth: '0' | '1',
    probe = false,
  ): Promise<{ resources: Resource[]; reply: Reply }> {
    const headers = { depth, 'content-type': 'application/xml; charset=utf-8' };
    const request = { method: 'PROPFIND', path, headers: () => headers, body: PROPERTIES, probe };
    for (let tries = 1; ; tries++) {
      const reply = await this.client.send(request);
      try {
        const { resources, opening } = await readMultistatus(reply);
        this.quirks.noteListing(opening, reply.header('bead-events') !== undefined);
        return { resources, reply };
      } catch (error) {
        const isCutShort = error instanceof NetworkError || hasStatus(error, 500);
        if (!isCutShort || tries === READ_TRIES) throw error;
      }
    }
  }

  async #write(request: Request): Promise<Version> {
    const reply = await this.client.send(request);
    if (reply.status === 207) {
      const { resources } = await readMultistatus(reply);
      const failed = resources.find(({ status = 200 }) => status >= 300);
      if (failed?.status) throw statusError(failed.status, request.method, reply.url.href);
    } else await reply.skip();
    const etag =
      this.quirks.conditionsAreAtomic && request.method === 'PUT' && bareEtag(reply.header('etag'));
    return etag ? { etag } : { sentMs: reply.time('date') ?? Date.now() };
  }
}

function withoutTls(url: string): string {
  return url.replace(/^https:/, 'http:');
}
