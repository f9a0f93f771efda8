import { once } from 'node:events';
import { chmodSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { messageOf, StoreError } from '../../store/errors.js';
import { log } from '../../store/log.js';
import { manifest } from '../version.js';
import {
  type CallContext,
  type CallTable,
  type Reply,
  type Request,
  SOCKET_NAME,
  withSocketAddress,
} from './protocol.js';

/** Answers control calls on a socket in a folder that only the user can enter. */
export class ControlServer {
  #callers = 0;
  #stopped = false;

  /** `afterCaller` learns whether a connection made a call, and may stop the server. */
  constructor(
    private readonly folder: string,
    private readonly calls: CallTable,
    private readonly afterCaller: (called: boolean) => void,
  ) {}

  get isIdle(): boolean {
    return this.#callers === 0;
  }

  /** The caller holds the daemon's lock, so a socket that is there was left by a crash. */
  async listen(): Promise<void> {
    this.#removeSocket();
    const server = createServer((socket) => void this.#serve(socket));
    await withSocketAddress(this.folder, (address) => once(server.listen(address), 'listening'));
    chmodSync(join(this.folder, SOCKET_NAME), 0o600);
  }

  /** Open connections are left for the process's exit to close, so a `down` returns once the daemon has gone. */
  stop(): void {
    this.#stopped = true;
    this.#removeSocket();
  }

  #removeSocket(): void {
    rmSync(join(this.folder, SOCKET_NAME), { force: true });
  }

  async #serve(socket: Socket): Promise<void> {
    const gone = new AbortController();
    socket.on('error', () => undefined).on('close', () => gone.abort());
    if (this.#stopped) return;
    const send = (reply: Reply): void => void socket.write(`${JSON.stringify(reply)}\n`);
    this.#callers++;
    try {
      const [line] = (await once(createInterface(socket), 'line', { signal: gone.signal })) as [string];
      const context = { signal: gone.signal, progress: (progress: unknown) => send({ progress }) };
      send({ done: { result: await this.#call(JSON.parse(line) as Request, context) } });
    } catch (error) {
      const expected = error instanceof StoreError;
      if (!expected && !gone.signal.aborted) log('a control call failed', error);
      const message = expected
        ? error.message
        : `${messageOf(error)}. The daemon's log is in ${this.folder}.`;
      send({ error: { code: expected ? error.code : 'EIO', message } });
    }
    this.#callers--;
    this.afterCaller(socket.bytesRead > 0);
    if (!this.#stopped) socket.end();
  }

  #call({ release, call, parameters }: Request, context: CallContext): Promise<unknown> {
    const handler = Object.hasOwn(this.calls, call) ? this.calls[call] : undefined;
    if (release === manifest.version && handler) return handler(parameters as never, context);
    throw new StoreError(
      'EPROTO',
      `The running daemon is beadfs ${manifest.version}, and this command is ${release}. ` +
        `End it with \`kill ${process.pid}\` (it unmounts and keeps unsent files), then run: beadfs up`,
    );
  }
}
