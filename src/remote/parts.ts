// The parts of one remote member, wired together.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Blobs } from './content/blob.js';
import { Cache, chunksFolder } from './content/cache.js';
import { Chunks } from './content/chunks.js';
import { Downloads } from './content/downloads.js';
import { Opening } from './content/opening.js';
import { DavServer } from './dav/server.js';
import type { Credentials } from './login.js';
import { Peer } from './peer.js';
import { Pins } from './pins.js';
import { Polling } from './polling.js';
import { Prefetch } from './prefetch.js';
import { Listings } from './tree/listings.js';
import type { File } from './tree/nodes.js';
import { Records } from './tree/records.js';
import { Tree } from './tree/tree.js';
import { Backlog } from './upload/backlog.js';
import { Steps } from './upload/steps.js';
import { Uploader } from './upload/uploader.js';

export interface RemoteOptions {
  /** Ends with a slash. */
  url: string;
  /** For what can be fetched again. */
  cacheDir: string;
  /** For the journal, listings and pinned files. */
  stateDir: string;
  credentials?: Credentials;
  /** Stores the secret that replaces the login's, when a beadfs server has renewed it. */
  storeSecret?: (secret: string) => Promise<void>;
  /** Members that are given the same cache share its limit. */
  cache?: Cache;
}

export class Parts {
  readonly stateDir: string;
  readonly tree: Tree;
  readonly server: DavServer;
  readonly listings: Listings;
  readonly downloads: Downloads;
  readonly pins: Pins;
  readonly uploader: Uploader;
  readonly prefetch: Prefetch;
  readonly polling: Polling;
  readonly peer: Peer;
  readonly backlog: Backlog;
  readonly opening: Opening;

  constructor(options: RemoteOptions) {
    const { url, cacheDir, stateDir, credentials = async () => undefined, cache = new Cache() } = options;
    this.stateDir = stateDir;
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    const blobs = new Blobs(join(stateDir, 'unsent'));
    const chunks = new Chunks(cache, chunksFolder(cacheDir), join(stateDir, 'pinned'));
    const tree = (this.tree = new Tree(new Records(stateDir, blobs), blobs, chunks));
    const server = (this.server = new DavServer(url, credentials, () => this.#onLinkChange()));
    const listings = (this.listings = new Listings(tree, server));
    const downloads = (this.downloads = new Downloads(tree, server, listings));
    const pins = (this.pins = new Pins(tree, listings, downloads));
    const steps = new Steps(tree, server, listings, downloads, (file) => pins.update(file));
    const uploader = (this.uploader = new Uploader(tree, server.link, listings, steps));
    this.prefetch = new Prefetch(tree, server.link, listings, downloads);
    this.polling = new Polling(tree, server.link, listings);
    this.peer = new Peer(tree, server, listings, options.storeSecret);
    this.backlog = new Backlog(tree, server.link, listings, uploader);
    const onSealed = (file: File): void => uploader.sealed(file);
    this.opening = new Opening({ tree, listings, downloads, onSealed }, this.prefetch);
    pins.resume();
  }

  async close(): Promise<void> {
    this.polling.close();
    this.peer.close();
    await Promise.all([this.server.close(), this.uploader.close()]);
    await Promise.all([this.tree.records.close(), this.tree.chunks.flush()]);
  }

  #onLinkChange(): void {
    this.uploader.wake();
    if (this.server.link.outage) return;
    this.uploader.retryFailed();
    this.pins.resume();
    // Those above us took what they could not reach for absent.
    this.tree.changes.report('', 'reset');
  }
}
