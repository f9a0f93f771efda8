// Rung 0: a bead's own code.
import { REQUEST_LIMIT_BYTES } from '../../bead/request.js';
import { type Answer, answerOf, failureOf, type HttpReply } from '../../bead/response.js';
import { isJsonObject, type JsonObject } from '../../bead/text.js';
import { hasCode, messageOf, StoreError } from '../../store/errors.js';
import { Draft } from '../draft.js';
import type { BeadObject, Sandbox } from '../sandbox/sandbox.js';
import { listFolder, readPart } from './file-tools.js';
import { handlerOf } from './handler-code.js';
import type { Inquiry } from './rung.js';

const TEXT_LIMIT_BYTES = 4 * REQUEST_LIMIT_BYTES;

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
  if (thrown)
    return failureOf('handler', `${code.name} failed: ${explain(thrown.message)}. Correct it and ask again.`);
  if (value === undefined || value === null) return undefined;
  if (Buffer.byteLength(JSON.stringify(value)) > TEXT_LIMIT_BYTES)
    return failureOf(
      'handler',
      `${code.name} returned more than the limit of 4 MiB. Write it to a file instead.`,
    );
  const fields = isJsonObject(value)
    ? value
    : { text: typeof value === 'string' ? value : JSON.stringify(value) };
  const model = thought?.status === 'done' ? thought.model : null;
  return answerFrom(fields, request.op === 'http', { model, sources: [...reach.sources] });
}

function explain(message: string): string {
  return /out of memory/i.test(message)
    ? 'it used more than the limit of 64 MiB'
    : message.slice(0, 1000).replace(/\.$/, '');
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

/** A handler says what the answer is, and never what it cost or which rung gave it. */
function answerFrom(returned: JsonObject, isHttp: boolean, known: Partial<Answer>): Answer {
  const { text, status, error, http, ...rest } = returned;
  if (status === 'error' || error) {
    const { code, message = text } = isJsonObject(error)
      ? error
      : { code: undefined, message: error ?? text };
    return failureOf(
      typeof code === 'string' ? code : 'handler',
      typeof message === 'string' ? message : 'The handler refused.',
      known,
    );
  }
  if (isHttp || isJsonObject(http)) {
    const reply = httpReplyFrom(isJsonObject(http) ? http : { body: text, ...returned });
    return answerOf(typeof text === 'string' ? text : reply.body, { ...known, http: reply });
  }
  const data = Object.keys(rest).length > 0 ? rest : undefined;
  return answerOf(typeof text === 'string' ? text : JSON.stringify(text ?? rest), { ...known, data });
}

function httpReplyFrom({ status, headers, body = '' }: JsonObject): HttpReply {
  const pairs = Object.entries(isJsonObject(headers) ? headers : {}).map(([name, value]) => [
    name.toLowerCase(),
    String(value),
  ]);
  return {
    status:
      Number.isInteger(status) && (status as number) >= 200 && (status as number) <= 599
        ? (status as number)
        : 200,
    headers: Object.fromEntries(pairs) as HttpReply['headers'],
    body: typeof body === 'string' ? body : JSON.stringify(body),
  };
}
