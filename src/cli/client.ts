import type { CallTable } from '../daemon/control/protocol.js';

export interface ClientOptions {
  /** Starts the daemon if none runs. Without this, the call then fails with the code ESRCH. */
  start?: boolean;
  onProgress?: (update: never) => void;
}

export type Client<Calls extends CallTable> = <Name extends keyof Calls & string>(
  call: Name,
  parameters: Parameters<Calls[Name]>[0],
  options?: ClientOptions,
) => Promise<Awaited<ReturnType<Calls[Name]>>>;

/** The typed way to make one area's control calls. A failed call throws the daemon's StoreError. */
export function daemonClient<Calls extends CallTable>(): Client<Calls> {
  return (async (call: string, parameters: unknown, options: ClientOptions = {}) => {
    const { callDaemon } = await import('./connection.js');
    return callDaemon(call, parameters, options);
  }) as Client<Calls>;
}
