// Reading a response that is not there yet.
import { pathError, StoreError } from '../../store/errors.js';
import type { Attributes, CallOptions } from '../../store/store.js';
import { BytesHandle } from '../../store/virtual.js';
import type { Draft } from '../draft.js';
import type { Stepper } from '../stepper.js';
import { type Reply, type RequestDock, responsePath } from './requests.js';

const PATIENCE_MS = 60_000;
/** Some disks report no changes. */
const LOOK_AGAIN_MS = 1000;

export type Progress =
  | { state: 'absent' }
  | { state: 'pending'; sha256?: string; draft?: Draft }
  | { state: 'answered'; sha256?: string; reply: Reply; attributes: Attributes; viewIno: number };

export interface WaitingParts {
  requests: RequestDock;
  stepper: Stepper;
  /** Has a server asked for this path often, until the function that it returns is called. */
  followClosely?: (path: string) => () => void;
}

export class Waiting {
  constructor(private readonly parts: WaitingParts) {}

  async progressOf(id: string): Promise<Progress> {
    const { requests, stepper } = this.parts;
    if (stepper.items.peek(requests, id)?.holds) return { state: 'pending' };
    const { request, response } = await requests.pair(id);
    const reply = response && (await requests.readReply(id));
    const sha256 = request?.sha256;
    // The file may have been replaced since `pair` looked.
    if (reply && (!request || (reply.sha256 ?? sha256) === sha256))
      return {
        state: 'answered',
        sha256,
        reply,
        attributes: response.attributes,
        viewIno: response.facts.view.ino,
      };
    if (!request) return { state: 'absent' };
    const job = stepper.items.peek(requests, id)?.job;
    return { state: 'pending', sha256, draft: job?.task.sha256 === sha256 ? job?.draft : undefined };
  }

  /** Calls `look` after each change to the request, until it gives something. */
  async until<T>(id: string, look: (progress: Progress) => T | undefined, options?: CallOptions): Promise<T> {
    const { requests, stepper, followClosely } = this.parts;
    const item = stepper.items.get(requests, id);
    let changes = 0;
    let wake: (() => void) | undefined;
    let stopFollowing: (() => void) | undefined;
    const onChange = (): void => void (changes++, wake?.());
    item.observers.add(onChange);
    try {
      for (let deadline = Date.now() + PATIENCE_MS; ;) {
        const seen = changes;
        const result = look(await this.progressOf(id));
        if (result !== undefined) return result;
        if (stepper.closed)
          throw new StoreError('ECANCELED', `The bead was unmounted before it answered ${id}.`);
        if (options?.signal?.aborted) throw pathError('EINTR', responsePath(id));
        if (seen !== changes) continue;
        if (stepper.isAnswering(item)) deadline = Date.now() + PATIENCE_MS;
        else if (Date.now() >= deadline) throw timedOut(id);
        else stopFollowing ??= followClosely?.(responsePath(id));
        options?.signal?.addEventListener('abort', onChange);
        const timer = setTimeout(onChange, LOOK_AGAIN_MS);
        await new Promise<void>((resolve) => (wake = resolve));
        clearTimeout(timer);
        options?.signal?.removeEventListener('abort', onChange);
      }
    } finally {
      stopFollowing?.();
      item.observers.delete(onChange);
      stepper.forgetIfIdle(item);
    }
  }
}

function timedOut(id: string): StoreError {
  return new StoreError(
    'ETIMEDOUT',
    `Nothing answered request/${id} in 60 s. It stays pending: read again later, or see beadfs status.`,
  );
}

/** The text view of a pending response. It follows the draft, then gives the rest of the answer. */
export class StreamingView extends BytesHandle {
  /** What this reader has had bytes of. Another text's answer cannot continue it. */
  #following?: { draft: Draft; sha256?: string };
  #whole?: Buffer;

  constructor(
    attributes: Attributes,
    private readonly id: string,
    private readonly waiting: Waiting,
  ) {
    super(attributes, Buffer.alloc(0));
  }

  override async read(into: Buffer, position: number, options?: CallOptions): Promise<number> {
    const bytes =
      this.#whole ?? (await this.waiting.until(this.id, (now) => this.#bytesPast(position, now), options));
    return position < bytes.length ? bytes.copy(into, 0, position) : 0;
  }

  override async stat(): Promise<Attributes> {
    return { ...this.attributes, size: this.#whole?.length ?? 0 };
  }

  #bytesPast(position: number, now: Progress): Buffer | undefined {
    const following = this.#following;
    const replaced = now.state !== 'absent' && following && now.sha256 && now.sha256 !== following.sha256;
    if (now.state === 'absent' || replaced)
      throw new StoreError(
        'ECANCELED',
        `request/${this.id} was removed or rewritten before it was answered.`,
      );
    if (now.state === 'answered')
      return (this.#whole = following
        ? Buffer.from(following.draft.endingIn(now.reply.view.toString()))
        : now.reply.view);
    const draft = following?.draft ?? now.draft;
    const shown = draft && Buffer.from(draft.shown);
    if (!shown || shown.length <= position) return undefined;
    this.#following ??= { draft, sha256: now.sha256 };
    return shown;
  }
}
