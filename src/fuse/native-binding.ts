// The fuse-native package, with what it drops between libfuse and JavaScript put back.
// This relies on the insides of version 2.2.6 for x86-64, which package.json pins.
import { createRequire } from 'node:module';
import { constants } from 'node:os';
import { promisify } from 'node:util';
import { messageOf, StoreError } from '../store/errors.js';
import { koffi } from '../store/libc.js';
import { log } from '../store/log.js';

/** Offsets in the package's `fuse_thread_locals_t`, the record of one call. */
const CALL = { fileInfo: 48, mtimeMs: 112 };
/** Offsets in libfuse 2.9's `fuse_file_info`. The lowest bit of `bits` is `direct_io`. */
const FILE_INFO = { flags: 0, bits: 20 };

/** One call from libfuse. It is valid until it is answered. */
export class NativeCall {
  constructor(
    private readonly record: Buffer,
    private readonly rawArguments: unknown[],
  ) {}

  /** For utimens, where the package passes the access time twice. */
  get mtimeMs(): number {
    return Number(this.record.readBigInt64LE(CALL.mtimeMs));
  }

  /** For create and write, where it passes no flags. */
  get openFlags(): number {
    return koffi.decode(this.#fileInfo(), FILE_INFO.flags, 'int') as number;
  }

  /** For getxattr and listxattr, where it would overrun the caller's buffer. Zero asks for the size. */
  get room(): number {
    return this.rawArguments.find((argument) => Buffer.isBuffer(argument))?.length ?? 0;
  }

  /** For open: reads of this file go around the kernel's cache, and are not cut at its size. */
  useDirectIo(): void {
    koffi.encode(this.#fileInfo(), FILE_INFO.bits, 'uint32_t', 1);
  }

  #fileInfo(): unknown {
    return koffi.decode(this.record, CALL.fileInfo, 'void *');
  }
}

/** Each takes the package's arguments for that operation, after the call and without the callback. */
export type NativeOperations = Record<string, (call: NativeCall, ...args: never[]) => Promise<unknown>>;

type Reply = (result: number, value?: unknown) => void;
type Dispatcher = (record: Buffer, opcode: number, ...args: unknown[]) => void;

interface Fuse {
  mount(done: (error?: Error) => void): void;
  _handlers: Dispatcher[];
  _fuseOptions(): string;
  _op_getattr(reply: Reply, file: string | number): void;
  _op_fgetattr(reply: Reply, path: string, fd: number): void;
}
type FuseClass = new (dir: string, operations: object, options: { timeout: false }) => Fuse;

function loadPackage(): FuseClass {
  try {
    if (process.arch !== 'x64') throw new Error('it is for x86-64 only');
    return createRequire(import.meta.url)('fuse-native') as FuseClass;
  } catch (error) {
    throw new StoreError(
      'ENOTSUP',
      `The optional package fuse-native cannot be loaded (${messageOf(error).split('\n')[0]}). Use --driver kernel.`,
    );
  }
}

/** Mounts `dir` with libfuse's `options`. `getattr` gets a path, or the number of an open file. */
export async function mountWithLibfuse(
  dir: string,
  operations: NativeOperations,
  options: string[],
  beforeRequest: () => void,
): Promise<void> {
  let call: NativeCall;
  const withCallbacks = Object.entries(operations).map(([name, operation]) => {
    const repliesWithCount = name === 'read' || name === 'write';
    const run = (...args: unknown[]): void => {
      const reply = args.pop() as Reply;
      beforeRequest();
      operation(call, ...(args as never[])).then(
        (value) => (repliesWithCount ? reply(value as number) : reply(0, value)),
        (error) => reply(-errnoOf(name, error)),
      );
    };
    return [name, run] as const;
  });
  const fuse = new (loadPackage())(
    dir,
    { ...Object.fromEntries(withCallbacks), fgetattr: true },
    { timeout: false },
  );
  fuse._fuseOptions = () => `-o${options.join(',')}`;
  fuse._op_fgetattr = (reply, _path, fd) => fuse._op_getattr(reply, fd);
  // A dispatcher starts its operation before it returns, so `call` is always the right one.
  fuse._handlers = fuse._handlers.map((dispatch) => (record, opcode, ...args) => {
    call = new NativeCall(record, args);
    dispatch(record, opcode, ...args);
  });
  await promisify(fuse.mount.bind(fuse))();
}

function errnoOf(operation: string, error: unknown): number {
  if (error instanceof StoreError) return error.errno;
  log(`${operation} failed`, error);
  return constants.errno.EIO;
}
