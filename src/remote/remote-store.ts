// A folder on a WebDAV server: its files, and what commands and the animator ask of it besides.
import { StoreError } from '../store/errors.js';
import { isOurTemporary } from '../store/files.js';
import { Parts, type RemoteOptions } from './parts.js';
import type { PinOptions, PinProgress } from './pins.js';
import { RemoteFiles } from './remote-files.js';
import type { Backlog, SyncOptions } from './upload/backlog.js';

export class RemoteStore extends RemoteFiles {
  /** Never waits for the network. */
  static async open(options: RemoteOptions): Promise<RemoteStore> {
    return new RemoteStore(new Parts(options));
  }

  get backlog(): Backlog {
    return this.parts.backlog;
  }

  get online(): boolean {
    return !this.parts.server.link.outage;
  }

  /** Why it is offline. */
  get problem(): string | undefined {
    return this.parts.server.link.outage?.message;
  }

  /** The paths of conflict copies that have not been removed or renamed yet. */
  get conflicts(): string[] {
    return [...this.parts.tree.conflicts].map(({ path }) => path);
  }

  get pinned(): string[] {
    return [...this.parts.tree.pins].map(({ path }) => path);
  }

  /** Throws, with the cause and the next step, unless the server lists the source. */
  check(): Promise<void> {
    return this.parts.server.link.whileWaking(async () => {
      await this.parts.server.checkRoot();
      await this.parts.listings.refresh(this.parts.tree.root);
    });
  }

  /** Finds out whether the server is there, unless it has just shown that. */
  probe(): Promise<void> {
    return this.parts.server.link.testIfQuiet();
  }

  /** Waits until the server holds every closed write. Resolves to a line for each change that it does not hold. */
  async sync(options?: SyncOptions): Promise<string[]> {
    await this.backlog.sync(options);
    return this.backlog
      .list()
      .map(
        ({ path, reason }) => `${this.parts.server.client.source}${path}: ${reason ?? 'It is not sent yet.'}`,
      );
  }

  /** Goes on with the login that is stored now. */
  async loginChanged(): Promise<void> {
    this.parts.server.client.forgetLogin();
    this.parts.peer.reset();
    await this.parts.server.link.testAnew();
    this.parts.uploader.retryFailed();
  }

  async pin(path: string, options?: PinOptions): Promise<PinProgress> {
    return this.parts.pins.pin(await this.existing(path), options);
  }

  async unpin(path: string): Promise<void> {
    const node = await this.existing(path);
    if (node.parent?.isPinned)
      throw new StoreError('EINVAL', `${path} is pinned with a folder above it. Unpin that.`);
    await this.parts.pins.unpin(node);
    this.parts.tree.records.commit();
  }

  /** Asks the server now about a folder's children, or about one other name. `watch` reports what differs. */
  refresh(path: string): Promise<void> {
    return this.parts.listings.refreshPath(path);
  }

  /** Puts a folder first among those that are polled while the member is idle. Returns the way to stop. */
  follow(folder: string): () => void {
    return this.parts.polling.follow(folder);
  }

  /** Polls one name quickly, for someone who is waiting for it. Returns the way to stop. */
  followClosely(path: string): () => void {
    return this.parts.polling.followClosely(path);
  }

  /** Past the cache and the journal, for leases. Of all who call `makeFolder` at once, exactly one gets true. */
  readonly direct = {
    makeFolder: (path: string): Promise<boolean> => this.parts.server.claim(path),
    list: async (folder: string): Promise<string[]> =>
      [...(await this.parts.server.list(folder)).children.keys()].filter((name) => !isOurTemporary(name)),
    remove: (path: string): Promise<void> => this.parts.server.unclaim(path),
  };

  close(): Promise<void> {
    return this.parts.close();
  }
}
