// Decides when each unsent change goes to the server: in parallel, in order where paths overlap, and again after failures.
import { hasCode, messageOf } from '../../store/errors.js';
import { log } from '../../store/log.js';
import { isWithin } from '../../store/paths.js';
import type { Blob } from '../content/blob.js';
import { isSmall } from '../content/chunks.js';
import { StatusError } from '../dav/errors.js';
import type { Link } from '../dav/link.js';
import { delayAfter, isPassing, UPLOAD_TRIES } from '../dav/retry.js';
import type { Listings } from '../tree/listings.js';
import { File, Folder, type Node, serverPathOf } from '../tree/nodes.js';
import { staysLocal } from '../tree/scratch-names.js';
import type { Tree } from '../tree/tree.js';
import { ignore, Pulse } from '../waiting.js';
import { nextStep, plan, type Step } from './plan.js';
import type { Steps, Transfer } from './steps.js';

/** A rename, removal or new folder is often half of a save, which is better sent as one replacement. */
const SETTLE_MS = 200;
/** A new file among other members' files may be the temporary file of a save into one of those. */
const SHARED_FOLDER_MS = 2000;
/** How often a failure that may pass is tried again once it is listed. */
const LATE_RETRY_MS = 60_000;
/** A shorter upload is left to finish, since one that is cut off needs clearing up. */
const WORTH_STOPPING_BYTES = 32 * 1024 * 1024;
const MOST_LARGE_UPLOADS = 4;
/** While one step sends, the next makes its folder or waits for its guard. */
const STEPS_A_REQUEST = 2;

interface Timing {
  /** Nothing is sent before this, unless someone is waiting for it. */
  settledAt?: number;
  /** Nothing at all is sent before this. */
  heldUntil?: number;
  retryAt?: number;
  failures: number;
  /** Why it is listed as failed. */
  failure?: string;
  /** Its first close starts the wait for a shared folder. */
  shared?: boolean;
}

interface Job {
  paths: string[];
  /** What a large upload is sending. */
  large?: Blob;
  controller?: AbortController;
  transfer: Transfer;
  done: Promise<void>;
}

export class Uploader {
  /** Fires after each look at the journal. */
  readonly progress = new Pulse();
  readonly #timings = new WeakMap<Node, Timing>();
  readonly #jobs = new Map<Node, Job>();
  #timer?: NodeJS.Timeout;
  #isScheduled = false;
  #waiters = 0;
  #closed = false;

  constructor(
    private readonly tree: Tree,
    private readonly link: Link,
    private readonly listings: Listings,
    private readonly steps: Steps,
  ) {
    const watch = (): void => {
      this.wake();
      void tree.unsentChanged.next().then(watch);
    };
    watch();
  }

  /** A node was renamed, removed or made. */
  settle(node: Node): void {
    const timing = this.#timingOf(node);
    timing.settledAt = performance.now() + SETTLE_MS;
    this.retry(node);
  }

  markShared(file: File): void {
    this.#timingOf(file).shared = true;
  }

  /** It has taken the name of a file that was there, so it is nobody's temporary file. */
  unmarkShared(file: File): void {
    Object.assign(this.#timingOf(file), { shared: false, heldUntil: undefined });
  }

  sealed(file: File): void {
    const timing = this.#timingOf(file);
    if (timing.shared) timing.heldUntil = performance.now() + SHARED_FOLDER_MS;
    timing.shared = false;
    this.retry(file);
  }

  /** Gives it all its tries anew. */
  retry(node: Node): void {
    Object.assign(this.#timingOf(node), { failures: 0, failure: undefined, retryAt: undefined });
    this.wake();
  }

  /** Gives each failed change one more try. */
  retryFailed(): void {
    for (const node of this.tree.unsent) {
      const timing = this.#timings.get(node);
      if (timing?.failure) Object.assign(timing, { failure: undefined, retryAt: undefined });
    }
    this.wake();
  }

  /** Why it, or what it waits for, has failed. */
  failureOf(node: Node): string | undefined {
    const blocker = nextStep(node)?.node ?? node;
    const failure = this.#timings.get(blocker)?.failure;
    return failure && (blocker === node ? failure : `It waits for ${blocker.path}: ${failure}`);
  }

  /** Whether time and the server will bring it any further. */
  isMoving(node: Node): boolean {
    const next = nextStep(node);
    return next !== undefined && !this.#timings.get(next.node)?.failure;
  }

  /** Whether it is no change to the server for now: a scratch file, or a new folder that holds nothing else. */
  isDormant(node: Node): boolean {
    if (node instanceof File) return !node.attempt && staysLocal(node);
    const children = [...node.children.values()];
    return !node.slot && children.length > 0 && children.every((child) => this.isDormant(child));
  }

  sentBytes(node: Node): number {
    return this.#jobs.get(node)?.transfer.sentBytes ?? 0;
  }

  /** While `work` runs, nothing waits to settle. */
  async hurrying<T>(work: () => Promise<T>): Promise<T> {
    this.#waiters++;
    this.wake();
    return work().finally(() => this.#waiters--);
  }

  /** Resolves once no step of this node is under way. */
  async idle(node: Node): Promise<void> {
    for (let job; (job = this.#jobs.get(node));) await job.done;
  }

  wake(): void {
    if (this.#isScheduled || this.#closed) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      if (!this.#closed) this.#schedule();
      this.progress.fire();
    });
  }

  /** The link must be closed too, which ends what is under way. */
  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await Promise.all([...this.#jobs.values()].map(({ done }) => done));
    this.progress.fire();
  }

  #timingOf(node: Node): Timing {
    let timing = this.#timings.get(node);
    if (!timing) this.#timings.set(node, (timing = { failures: 0 }));
    return timing;
  }

  #dueAt(node: Node): number {
    const { settledAt = 0, heldUntil = 0, retryAt = 0 } = this.#timings.get(node) ?? {};
    return Math.max(this.#waiters > 0 ? 0 : settledAt, heldUntil, retryAt);
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    for (const [node, { large, controller, transfer }] of this.#jobs) {
      const isSuperseded = large !== (node as File).sealed || !node.parent;
      if (large && isSuperseded && large.size - transfer.sentBytes > WORTH_STOPPING_BYTES)
        controller?.abort();
    }
    if (this.link.outage) return;
    const now = performance.now();
    let soonest = Infinity;
    for (const node of this.tree.unsent) {
      if (this.#jobs.size >= this.link.width * STEPS_A_REQUEST) return;
      if (this.#jobs.has(node)) continue;
      // A new folder is made when something in it is sent, so that a save into another member leaves none behind.
      if (node instanceof Folder && !node.slot && node.children.size > 0 && this.#waiters === 0) continue;
      const next = this.#dueAt(node) > now ? { node, step: undefined } : nextStep(node);
      if (!next) continue;
      const isNeededFolder = next.node !== node && next.step?.kind === 'make';
      const dueAt = isNeededFolder ? (this.#timings.get(next.node)?.retryAt ?? 0) : this.#dueAt(next.node);
      if (dueAt > now) soonest = Math.min(soonest, dueAt);
      else if (next.step && !this.#jobs.has(next.node)) this.#start(next.node, next.step);
    }
    if (soonest < Infinity) this.#timer = setTimeout(() => this.wake(), soonest - now + 1);
  }

  #start(node: Node, step: Step): void {
    const paths = [serverPathOf(step.place), ...(node.slot && !node.inPlace ? [node.serverPath] : [])];
    const large =
      step.kind === 'upload' && node instanceof File && !isSmall(node.sealed ?? {}) ? node.sealed : undefined;
    let largeUploads = 0;
    for (const job of this.#jobs.values()) {
      if (job.paths.some((busy) => paths.some((path) => isWithin(path, busy) || isWithin(busy, path))))
        return;
      if (large && job.large && ++largeUploads >= MOST_LARGE_UPLOADS) return;
    }
    const controller = large && new AbortController();
    const transfer = { signal: controller?.signal, sentBytes: 0 };
    const done = this.#run(node, step, transfer).finally(() => {
      this.#jobs.delete(node);
      this.wake();
    });
    this.#jobs.set(node, { paths, large, controller, transfer, done });
  }

  async #run(node: Node, step: Step, transfer: Transfer): Promise<void> {
    try {
      await this.steps.take(node, step, transfer);
      if (step.kind !== 'settle') this.retry(node);
    } catch (error) {
      if (this.link.outage || transfer.signal?.aborted) return;
      // Clear up now, so that a refused change leaves nothing on the server and blocks no other.
      const cleanup = step.kind === 'settle' ? undefined : plan(node);
      if (cleanup?.kind === 'settle') await this.steps.take(node, cleanup, transfer).catch(ignore);
      // Servers have many ways to say that the folder is gone. If it is, it will be made again.
      const { folder } = step.place;
      if (folder.parent) await this.listings.refreshName(folder.parent, folder.name).catch(ignore);
      if (folder.onServer && this.tree.unsent.has(node) && !this.link.outage) this.#failed(node, error);
    }
  }

  #failed(node: Node, error: unknown): void {
    const timing = this.#timingOf(node);
    const mayPass = error instanceof StatusError ? isPassing(error.status) : !hasCode(error, 'EPERM');
    if (mayPass && ++timing.failures < UPLOAD_TRIES) {
      timing.retryAt = performance.now() + delayAfter(timing.failures);
      return;
    }
    if (!timing.failure) log(`Cannot send ${node.path}:`, error);
    timing.failure = messageOf(error);
    timing.retryAt = mayPass ? performance.now() + LATE_RETRY_MS : Infinity;
  }
}
