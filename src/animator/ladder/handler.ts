// Rung 0: a bead's own code.
import { type Answer, failureOf } from '../../bead/response.js';
import { hasCode, messageOf, StoreError } from '../../store/errors.js';
import { Draft } from '../draft.js';
import type { BeadObject, Sandbox } from '../sandbox/sandbox.js';
import { listFolder, readPart } from './file-tools.js';
import { answerOfEnd, TEXT_LIMIT_BYTES } from './handler-answer.js';
import { handlerOf } from './handler-code.js';
import type { Inquiry } from './rung.js';

export interface HandlerParts {
  sandbox: Sandbox;
  /** Asks the models. */
  climb(inquiry: Inquiry): Promise<Answer>;
  hatch(name: string, instructions: string): Promise<unknown>;
}

/** Undefined when there is no handler, or it leaves the request to the next rung. */
export async function runHandler(inquiry: Inquiry, parts: HandlerParts): Promise<Answer | undefined> {
  const { request, reach, signal } = inquiry;
  const code = await handlerOf(reach.parts.bead, inquiry.card).catch((error) => {
    if (hasCode(error, 'EBADMSG')) return failureOf('integrity', messageOf(error));
    throw error;
  });
  if (!code || 'status' in code) return code;

  let thought: Answer | undefined;
  const think = async (text: string): Promise<string> => {
    thought = await parts.climb({
      ...inquiry,
      request: { op: 'ask', text },
      prompt: text,
      history: [],
      draft: new Draft(),
    });
    if (thought.status === 'done') return thought.text;
    throw new StoreError(
      thought.status === 'deferred' ? 'EAGAIN' : 'EIO',
      thought.error?.message ?? 'No model can answer now.',
    );
  };
  const { value, thrown } = await parts.sandbox.run(
    { ...code, request },
    beadObject(inquiry, think, parts),
    signal,
  );
  signal.throwIfAborted();
  // It is asked again, from the start, once a model can answer.
  if (thrown?.code === 'EAGAIN' && thought?.status === 'deferred') return thought;
  const model = thought?.status === 'done' ? thought.model : null;
  return answerOfEnd(code.name, { value, thrown }, request.op === 'http', {
    model,
    sources: [...reach.sources],
  });
}

function beadObject(
  inquiry: Inquiry,
  think: (text: string) => Promise<string>,
  parts: HandlerParts,
): BeadObject {
  const { reach } = inquiry;
  const text = (value: unknown): string => {
    if (typeof value === 'string' && Buffer.byteLength(value) <= TEXT_LIMIT_BYTES) return value;
    throw new StoreError('EINVAL', 'The bead object takes strings of up to 4 MiB.');
  };
  const pathOf = (value: unknown): string => reach.pathOf(text(value));
  return {
    async read(path) {
      const part = await readPart(reach, pathOf(path), 0, TEXT_LIMIT_BYTES);
      if (part.next === undefined) return part.text;
      throw new StoreError('EFBIG', `${text(path)} is larger than the limit of 4 MiB.`);
    },
    list: async (path = '/') => (await listFolder(reach, await reach.find(pathOf(path)))).entries,
    search: async (query) => inquiry.search(text(query)),
    write: async (path, content) => reach.write(pathOf(path), text(content)),
    deposit: async (name, file, content) => inquiry.deposit(text(name), text(file), text(content)),
    think: async (prompt) => think(text(prompt)),
    hatch: async (name, instructions) => parts.hatch(text(name), text(instructions)),
  };
}
