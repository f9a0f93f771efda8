// What a handler's result means. The console's service worker uses this too.
import { REQUEST_LIMIT_BYTES } from '../../bead/request.js';
import { type Answer, answerOf, failureOf, type HttpReply } from '../../bead/response.js';
import { isJsonObject, type JsonObject } from '../../bead/text.js';
import type { HandlerEnd } from '../sandbox/engine.js';

export const TEXT_LIMIT_BYTES = 4 * REQUEST_LIMIT_BYTES;

/** Undefined when the handler leaves the request to the next rung. */
export function answerOfEnd(
  name: string,
  { value, thrown }: HandlerEnd,
  isHttp: boolean,
  known: Partial<Answer>,
): Answer | undefined {
  if (thrown)
    return failureOf('handler', `${name} failed: ${explain(thrown.message)}. Correct it and ask again.`);
  if (value === undefined || value === null) return undefined;
  if (new TextEncoder().encode(JSON.stringify(value)).length > TEXT_LIMIT_BYTES)
    return failureOf('handler', `${name} returned more than the limit of 4 MiB. Write it to a file instead.`);
  const fields = isJsonObject(value)
    ? value
    : { text: typeof value === 'string' ? value : JSON.stringify(value) };
  return answerFrom(fields, isHttp, known);
}

function explain(message: string): string {
  return /out of memory/i.test(message)
    ? 'it used more than the limit of 64 MiB'
    : message.slice(0, 1000).replace(/\.$/, '');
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
