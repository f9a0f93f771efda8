import { type Answer, answerOf, failureOf } from '../bead/response.js';
import { hasCode, messageOf } from '../store/errors.js';
import { log } from '../store/log.js';
import { Coalescer, forEachPaced } from '../store/pacing.js';
import type { Letter, Task } from './docks/dock.js';
import type { Provenance } from './docks/provenance.js';
import { Draft } from './draft.js';
import { type Item, Items, type Job } from './items.js';
import type { Lease } from './lease.js';
import { LeaseKeeper } from './lease-keeper.js';
import { nothingProcessed, type Records, type Tick, type Trace } from './records.js';
import type { Origin } from './trust.js';

const UNSETTLED_RETRY_MS = 250;
const FAILURE_RETRY_MS = 5000;
/** Further questions wait in their files, so that a flood of them cannot fill the memory. */
const MAX_THINKING = 64;

export interface StepperParts {
  source: string;
  lease: Lease;
  records: Records;
  provenance: Provenance;
  mayAnswer(origin: Origin): boolean;
  /** Whether the lease is kept without work. */
  keepsLease(): boolean;
  /** Everything but the instant ops. It resolves to an answer whatever goes wrong. */
  think(job: Job, letter: Letter): Promise<Answer>;
  onStepComplete(tick: Tick): void;
}

/** Runs one bead's steps. A step looks only at items that were marked, so its cost is that of the work. */
export class Stepper {
  readonly items = new Items();
  /** When a step last finished work, by the steady clock. */
  workedAt = -Infinity;
  readonly #steps: Coalescer;
  readonly #marked = new Set<Item>();
  readonly #keeper: LeaseKeeper;
  readonly #queued = new Set<Item>();
  #thinking = 0;
  #closed = false;

  constructor(private readonly parts: StepperParts) {
    this.#steps = new Coalescer(`a step of ${parts.source}`, () => this.#step());
    this.#keeper = new LeaseKeeper({
      ...parts,
      isNeeded: () => parts.keepsLease() || this.items.all().some(({ job, holds }) => job || holds),
      triggerStep: () => void this.#steps.trigger(),
    });
  }

  get closed(): boolean {
    return this.#closed;
  }

  get isStandingBy(): boolean {
    return this.#keeper.isStandingBy;
  }

  isAnswering(item: Item): boolean {
    return item.job !== undefined || this.#queued.has(item);
  }

  /** The trigger. Resolves once a step has looked at the item. */
  mark(item: Item): Promise<void> {
    this.#marked.add(item);
    item.notify();
    return this.#steps.trigger();
  }

  /** Takes the lease ahead of the work, so that the daemon through which a request is written gets to answer it. */
  wantLease(): void {
    this.#keeper.want();
  }

  /** Keeps steps away from an item until the function that this gives is called. */
  async hold(item: Item): Promise<() => void> {
    item.holds++;
    await item.advancing;
    return () => {
      item.holds--;
      void this.mark(item);
    };
  }

  forgetIfIdle(item: Item): void {
    if (item.isIdle && !this.#marked.has(item)) this.items.forget(item);
  }

  /** Work in progress is dropped: it is still pending in the files. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#keeper.close();
    await this.#steps.idle();
    for (const item of this.items.all()) {
      item.cancelJob();
      item.notify();
      this.items.forget(item);
    }
    await this.parts.records.close();
    await this.parts.provenance.close();
    await this.parts.lease.close();
  }

  async #step(): Promise<void> {
    if (this.#closed) return;
    const startedAt = new Date().toISOString();
    if (this.#keeper.isWanted) for (const item of await this.#keeper.seek()) this.#marked.add(item);
    const batch = [...this.#marked];
    const traces: Trace[] = [];
    await forEachPaced(batch, async (item) => {
      this.#marked.delete(item);
      this.#queued.delete(item);
      if (item.holds > 0 || this.#closed) return;
      const advancing = this.#advance(item).catch((error) => this.#failed(item, error));
      item.advancing = advancing;
      const trace = await advancing;
      item.advancing = undefined;
      if (trace) traces.push(trace);
      this.forgetIfIdle(item);
    });
    this.#callQueued();
    if (traces.length > 0) this.#complete(startedAt, traces);
    await this.#keeper.afterStep(batch.length > 0);
  }

  /** Moves an item on as far as it goes without waiting for a model. Gives a trace if that finished it. */
  async #advance(item: Item): Promise<Trace | undefined> {
    const { provenance, lease } = this.parts;
    const { task, pending, deferredAt, unsettled } = (item.found = await item.dock.find(item.key));
    this.#keeper.removeWaiting(item);
    if (item.job && !(pending && task?.sha256 === item.job.task.sha256)) item.cancelJob();
    if (!task || !pending) {
      if (deferredAt === undefined) provenance.drop(item.id);
      return undefined;
    }
    if (unsettled) return this.#later(item, UNSETTLED_RETRY_MS);
    const origin = item.job?.origin ?? provenance.originOf(item.id, task);
    if (!this.parts.mayAnswer(origin)) item.cancelJob();
    else if (origin.via === 'outside' && !item.job && item.quietAt > Date.now())
      this.#later(item, item.quietAt - Date.now());
    else if (!lease.held) this.#keeper.addWaiting(item);
    else {
      item.job ??= await this.#start(item, task, origin);
      if (item.job?.answer) return this.#publish(item.job, task, item.job.answer);
      item.job?.onClaimed?.();
    }
    provenance.keep(item.id);
    return undefined;
  }

  async #start(item: Item, task: Task, origin: Origin): Promise<Job | undefined> {
    const draft = new Draft(() => job.item.notify());
    const startedAt = new Date().toISOString();
    const claim = { isValid: () => this.parts.lease.held, renew: () => this.#renewClaim(job) };
    const job: Job = { item, task, origin, startedAt, draft, claim, controller: new AbortController() };
    try {
      job.letter = await item.dock.read(item.key, task);
    } catch (error) {
      if (!hasCode(error, 'EINVAL', 'EFBIG')) throw error;
      job.answer = failureOf(hasCode(error, 'EFBIG') ? 'too-large' : 'malformed', messageOf(error));
      return job;
    }
    if (!job.letter) return this.#later(item, 0);
    const { op, text } = job.letter.request;
    if (op === 'ping' || op === 'echo') job.answer = answerOf(op === 'ping' ? 'pong' : text);
    else if (this.#thinking < MAX_THINKING) void this.#think(job, job.letter);
    else return void this.#queued.add(item);
    return job;
  }

  async #think(job: Job, letter: Letter): Promise<void> {
    this.#thinking++;
    job.answer = await this.parts.think(job, letter);
    this.#thinking--;
    if (job.item.job === job) void this.mark(job.item);
    this.#callQueued();
  }

  async #renewClaim(job: Job): Promise<void> {
    if (this.parts.lease.held) return;
    const { signal } = job.controller;
    signal.throwIfAborted();
    await new Promise<void>((resolve) => {
      job.onClaimed = resolve;
      signal.addEventListener('abort', () => resolve());
      void this.mark(job.item);
    });
    signal.throwIfAborted();
  }

  #callQueued(): void {
    let room = MAX_THINKING - this.#thinking;
    for (const item of this.#queued) {
      if (room-- <= 0) return;
      void this.mark(item);
    }
  }

  async #publish({ item, origin, letter, startedAt }: Job, task: Task, answer: Answer): Promise<Trace> {
    const { provenance, records } = this.parts;
    const completion = { tick: records.tick + 1, startedAt, completedAt: new Date().toISOString() };
    await item.dock.settle(item.key, task, answer, completion);
    const { status, rung, model, costUsd, reason } = answer;
    item.job = undefined;
    item.found = { task, deferredAt: status === 'deferred' ? Date.now() : undefined };
    item.notify();
    if (status === 'deferred') provenance.keep(item.id);
    else provenance.drop(item.id);
    if (reason === 'budget') records.dormant = true;
    else if (status === 'done' && rung === 3) records.dormant = false;
    const claimed = origin.via === 'outside' && letter?.from ? `bead:${letter.from}` : origin.via;
    const caller = origin.via === 'http' ? `token:${origin.tokenId}` : claimed;
    const where = { at: completion.completedAt, tick: completion.tick, dock: item.dock.name, id: item.key };
    return { ...where, caller, shape: letter?.request.op ?? 'malformed', status, rung, model, costUsd };
  }

  #complete(startedAt: string, traces: Trace[]): void {
    const processed = nothingProcessed();
    for (const { dock, id } of traces) processed[dock].push(id);
    const tick = { tick: traces[0]!.tick, startedAt, completedAt: new Date().toISOString(), processed };
    this.workedAt = performance.now();
    this.parts.records.add(tick, traces);
    this.parts.onStepComplete(tick);
  }

  #later(item: Item, delay: number): undefined {
    clearTimeout(item.timer);
    item.timer = setTimeout(() => void this.mark(this.items.get(item.dock, item.key)), delay).unref();
  }

  #failed(item: Item, error: unknown): undefined {
    if (!hasCode(error, 'EHOSTUNREACH') && messageOf(error) !== item.lastFailure)
      log(`${this.parts.source}: ${item.id} has to wait:`, error);
    item.lastFailure = messageOf(error);
    item.found = { ...item.found, pending: true };
    this.parts.provenance.keep(item.id);
    this.#later(item, FAILURE_RETRY_MS);
  }
}
