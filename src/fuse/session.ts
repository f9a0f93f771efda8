// The loop on /dev/fuse: takes requests from the kernel, and is the one place where replies leave.
import { closeSync } from 'node:fs';
import { constants } from 'node:os';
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
const settled = Promise.resolve();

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
    this.length = input.u32(0);
    this.opcode = input.u32(4);
    this.low = input.u32(8);
    this.high = input.u32(12);
    this.nodeId = input.u64(16);
    this.uid = input.u32(24);
    this.gid = input.u32(28);
    this.pid = input.u32(32);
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
  /** Must end in `reply`, or in `done` for a request that takes none, or reject. */
  handle(request: Request): Promise<void>;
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
  #pumping = false;
  #turnEnds = 0;
  #open = true;

  constructor(
    readonly fd: number,
    private readonly options: SessionOptions,
  ) {
    this.#stopPolling = whenReadable(fd, () => this.#pumping || this.#startTurn());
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
    out.setU32(0, end);
    out.view.setInt32(4, -errno, true);
    out.setU32(8, request.low);
    out.setU32(12, request.high);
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

  readonly #startTurn = (): void => {
    this.#pumping = true;
    this.#turnEnds = performance.now() + TURN_MS;
    this.#pump();
  };

  /**
   * A tick queued from a microtask runs once all microtasks have: by then a local request has been answered. The
   * second tick lets what the handler put off run first, while the program is still waking.
   */
  readonly #pumpWhenSettled = (): void => process.nextTick(this.#pumpLast);
  readonly #pumpLast = (): void => process.nextTick(this.#pump);

  readonly #pump = (): void => {
    this.#park();
    if (!this.#open) return;
    const start = performance.now();
    if (start > this.#turnEnds) return void setImmediate(this.#startTurn);
    let spun = false;
    while (read.raw(this.fd, this.#input.bytes, BUFFER_BYTES) < 0) {
      const errno = koffi.errno();
      if (errno !== EAGAIN && errno !== EINTR && errno !== ENOENT) return this.close();
      spun = this.#spin.goesOn(performance.now() - start);
      if (!spun) return void (this.#pumping = false);
    }
    if (spun) this.#spin.paidOff();
    this.#take(new Request(this.#input, this.options.namespace));
    void settled.then(this.#pumpWhenSettled);
  };

  #take(request: Request): void {
    if (request.opcode === Op.INTERRUPT)
      return this.#waiting.get(request.input.u32(IN_HEADER_BYTES))?.interrupt();
    this.counts[request.opcode]!++;
    this.#latest = request;
    this.options.handle(request).catch((error: unknown) => {
      const expected = error instanceof StoreError;
      if (!expected || error.code === 'EIO') log(`operation ${request.opcode} failed`, error);
      if (!request.answered) this.fail(request, expected ? error.errno : EIO);
    });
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
