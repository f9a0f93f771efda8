import { type Adapter, type Method, MethodNotSupportedError, ResourceNotFoundError } from 'nephele';
import { ignoring } from '../../store/errors.js';
import { preferredWaitMs } from '../http/bodies.js';
import { pathOf } from '../http/urls.js';
import type { DeskClient, Visit } from '../http/visit.js';
import type { Entry } from '../served.js';
import type { DeadProperties } from './dead-properties.js';
import type { Locks } from './locks.js';
import { StoreResource } from './resource.js';

const WRITING_METHODS = ['PUT', 'DELETE', 'MOVE', 'MKCOL', 'PROPPATCH', 'LOCK', 'UNLOCK'];

/** Nephele's view of the namespace during one request. */
export class StoreAdapter implements Adapter {
  readonly desk: DeskClient;
  /** Nephele asks for the same few paths many times over. */
  readonly #found = new Map<string, Promise<StoreResource | undefined>>();

  constructor(
    readonly visit: Visit,
    readonly locks: Locks,
    readonly properties: DeadProperties,
  ) {
    this.desk = visit.desk;
  }

  header(name: string): string | undefined {
    return this.visit.request.headers[name]?.toString().trim().toLowerCase();
  }

  get mayOverwrite(): boolean {
    return this.header('overwrite') !== 'f';
  }

  /** A refusal is thrown, to be a 403: Nephele would answer `false` with 401. Reads are judged as they happen. */
  async isAuthorized(url: URL, method: string): Promise<boolean> {
    if (WRITING_METHODS.includes(method)) await this.desk.call('requireWrite', pathOf(url.pathname));
    return true;
  }

  async getResource(url: URL, baseUrl: URL): Promise<StoreResource> {
    const path = pathOf(url.pathname);
    const finding = this.#found.get(path) ?? this.#find(path, baseUrl);
    this.#found.set(path, finding);
    const resource = await finding;
    if (!resource) throw new ResourceNotFoundError(`Nothing is at /${path}.`);
    return resource;
  }

  async newResource(url: URL, baseUrl: URL): Promise<StoreResource> {
    return new StoreResource(this, baseUrl, pathOf(url.pathname), false);
  }
  async newCollection(url: URL, baseUrl: URL): Promise<StoreResource> {
    return new StoreResource(this, baseUrl, pathOf(url.pathname), true);
  }

  async list(folder: string): Promise<Entry[]> {
    const { entries, watched } = await this.desk.call('list', folder);
    if (watched && folder === this.visit.path) this.visit.response.setHeader('Bead-Watched', 'true');
    return entries;
  }

  async getComplianceClasses(): Promise<string[]> {
    return ['2'];
  }
  async getAllowedMethods(): Promise<string[]> {
    return [];
  }
  async getOptionsResponseCacheControl(): Promise<string> {
    return 'no-store';
  }
  getMethod(method: string): typeof Method {
    throw new MethodNotSupportedError(`${method} is not a WebDAV method.`);
  }

  async #find(path: string, baseUrl: URL): Promise<StoreResource | undefined> {
    const { request, response } = this.visit;
    if (path !== this.visit.path || (request.method !== 'GET' && request.method !== 'HEAD')) {
      const entry = await this.desk.call('stat', path);
      return entry && new StoreResource(this, baseUrl, path, entry.folder, entry);
    }
    const opened = await this.desk.call('open', path, preferredWaitMs(request)).catch(ignoring('ENOENT'));
    if (!opened) return undefined;
    const { entry, key } = opened;
    const release = (): void => void (key !== undefined && this.desk.release(key));
    if (response.destroyed) release();
    else response.on('close', release);
    return Object.assign(new StoreResource(this, baseUrl, path, entry.folder, entry), { content: opened });
  }
}
