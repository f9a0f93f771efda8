// The loop on /dev/fuse: takes requests from the kernel, and is the one place where replies leave.
import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import { performance } from 'node:perf_hooks';
import { runPutOffTasks } from '../store/after-reply.js';
import { StoreError } from '../store/errors.js';
import { koffi, read, whenReadable, write } from '../store/libc.js';
import { log } from '../store/log.js';
import type { CallOptions, MountCaller } from '../store/store.js';
import { Message } from './message.js';
import { Spin } from './spin.js';
import { IN_HEADER_BYTES, MAX_IO_BYTES, Op, OUT_HEADER_BYTES } from './protocol.js';

const { EAGAIN, EINTR, ENOENT, EIO } = constants.errno;

/** How long the loop may run before timers and sockets get a turn. */
const TURN_MS = 2;
const BUFFER_BYTES = MAX_IO_BYTES + 8192;
const SPARE_BUFFERS = 4;

/**
 * Runs every promise reaction that is due, which answers a local request. Node documents it only as deprecated
 * (DEP0134), but going around through `nextTick` takes as long as a whole lookup.
 */
const runReactions = (process as unknown as { _tickCallback: () => void })._tickCallback;

export class Request implements CallOptions {
  readonly opcode: number;
  readonly nodeId: number;
  readonly uid: number;
  readonly gid: number;
  readonly pid: number;
  readonly length: number;
  /** The two halves of the request's number. */
  readonly low: number;
  readonly high: number;
  answered = false;
  #interruption: AbortController | undefined;

  /** `input` holds the request only until the handler's first wait, except for a WRITE, which keeps it. */
  constructor(
    readonly input: Message,
    private readonly namespace: string,
  ) {
    const { words } = input;
    this.length = words[0]!;
    this.opcode = words[1]!;
    this.low = words[2]!;
    this.high = words[3]!;
    this.nodeId = input.u64(16);
    this.uid = words[6]!;
    this.gid = words[7]!;
    this.pid = words[8]!;
  }

  get caller(): MountCaller {
    return { via: 'mount', namespace: this.namespace, pid: this.pid };
  }

  get signal(): AbortSignal {
    return (this.#interruption ??= new AbortController()).signal;
  }

  interrupt(): void {
    (this.#interruption ??= new AbortController()).abort(
      new StoreError('EINTR', 'The caller was interrupted.'),
    );
  }
}

export interface SessionOptions {
  namespace: string;
  /** Must end in `reply`, or in `done` for a request that takes none, or fail. */
  handle(request: Request): Promise<void> | void;
  /** The kernel has let go of the mount. */
  onEnd(): void;
}

export class Session {
  /** For a reply that is written and sent with no wait in between. Its body starts at OUT_HEADER_BYTES. */
  readonly out = new Message(BUFFER_BYTES);
  /** How many requests have come, by opcode. */
  readonly counts = new Float64Array(64);
  #input = new Message(BUFFER_BYTES);
  readonly #spare: Message[] = [];
  /** Requests that outlived their turn, for INTERRUPT to find. */
  readonly #waiting = new Map<number, Request>();
  readonly #stopPolling: () => void;
  readonly #spin = new Spin();
  #latest: Request | undefined;
  #open = true;

  constructor(
    readonly fd: number,
    private readonly options: SessionOptions,
  ) {
    this.#stopPolling = whenReadable(fd, () => this.#takeTurn());
  }

  get open(): boolean {
    return this.#open;
  }

  /** A buffer for a reply that is filled while waiting. Give it back after the reply. */
  borrow(): Message {
    return this.#spare.pop() ?? new Message(BUFFER_BYTES);
  }

  giveBack(message: Message): void {
    if (this.#spare.length < SPARE_BUFFERS) this.#spare.push(message);
  }

  reply(request: Request, end = OUT_HEADER_BYTES, out = this.out, errno = 0): void {
    const { words } = out;
    words[0] = end;
    words[1] = -errno;
    words[2] = request.low;
    words[3] = request.high;
    if (this.#open && write.raw(this.fd, out.bytes, end) < 0 && koffi.errno() !== ENOENT) {
      log(`the kernel refused the reply to operation ${request.opcode}: errno ${koffi.errno()}`);
    }
    this.done(request);
  }

  fail(request: Request, errno: number): void {
    this.reply(request, OUT_HEADER_BYTES, this.out, errno);
  }

  done(request: Request): void {
    request.answered = true;
    if (request === this.#latest || !this.#waiting.delete(request.low)) return;
    if (request.opcode === Op.WRITE) this.giveBack(request.input);
  }

  /** Lets go of the device, which fails whatever still uses the mount. */
  close(): void {
    if (!this.#open) return;
    this.#open = false;
    this.#park();
    this.#stopPolling();
    closeSync(this.fd);
    for (const request of this.#waiting.values()) request.interrupt();
    this.options.onEnd();
  }

  /** The poll calls it again if requests are left. */
  #takeTurn(): void {
    const turnEnds = performance.now() + TURN_MS;
    while (this.#takeNext() && performance.now() < turnEnds);
  }

  /** False when no request has come. */
  #takeNext(): boolean {
    if (!this.#open || (read.raw(this.fd, this.#input.bytes, BUFFER_BYTES) < 0 && !this.#spinForRequest()))
      return false;
    const request = new Request(this.#input, this.options.namespace);
    if (request.opcode === Op.INTERRUPT) this.#waiting.get(request.input.u32(IN_HEADER_BYTES))?.interrupt();
    else this.#start(request);
    runReactions();
    if (runPutOffTasks()) runReactions();
    this.#park();
    return true;
  }

  #spinForRequest(): boolean {
    const start = performance.now();
    do {
      const errno = koffi.errno();
      if (errno !== EAGAIN && errno !== EINTR && errno !== ENOENT) this.close();
      if (!this.#open || !this.#spin.goesOn(performance.now() - start)) return false;
    } while (read.raw(this.fd, this.#input.bytes, BUFFER_BYTES) < 0);
    this.#spin.paidOff();
    return true;
  }

  #start(request: Request): void {
    this.counts[request.opcode]!++;
    this.#latest = request;
    try {
      this.options.handle(request)?.catch((error: unknown) => this.#onFailure(request, error));
    } catch (error) {
      this.#onFailure(request, error);
    }
  }

  #onFailure(request: Request, error: unknown): void {
    const expected = error instanceof StoreError;
    if (!expected || error.code === 'EIO') log(`operation ${request.opcode} failed`, error);
    if (!request.answered) this.fail(request, expected ? error.errno : EIO);
  }

  /** Sets aside the last request if it is still waiting for something. */
  #park(): void {
    const request = this.#latest;
    this.#latest = undefined;
    if (!request || request.answered) return;
    this.#waiting.set(request.low, request);
    if (request.opcode === Op.WRITE) this.#input = this.borrow();
  }
}
