import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Grant } from '../../tokens/grant.js';
import type { DeskCalls, DeskQuestion } from '../desk.js';

export type AskDesk = (question: DeskQuestion) => Promise<unknown>;

type Arguments<Name extends keyof DeskCalls> =
  Parameters<DeskCalls[Name]> extends [unknown, ...infer Rest] ? Rest : never;

/** The way to the main thread for one token. */
export class DeskClient {
  constructor(
    private readonly ask: AskDesk,
    private readonly secret: string,
  ) {}

  call<Name extends keyof DeskCalls>(
    call: Name,
    ...args: Arguments<Name>
  ): Promise<Awaited<ReturnType<DeskCalls[Name]>>> {
    return this.ask({ secret: this.secret, call, args }) as Promise<Awaited<ReturnType<DeskCalls[Name]>>>;
  }

  async release(key: number): Promise<void> {
    await this.ask({ release: key }).catch(() => undefined);
  }
}

/** A request that has been let in. */
export interface Admitted {
  readonly request: IncomingMessage;
  /** The store path that the URL names. */
  readonly path: string;
  readonly desk: DeskClient;
  readonly grant: Grant;
}

export interface Visit extends Admitted {
  readonly response: ServerResponse;
}
