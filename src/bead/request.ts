// What the body of a request means.
import { StoreError } from '../store/errors.js';
import { isJsonObject, type JsonObject, parseJsonObject, requireText } from './text.js';

export const REQUEST_LIMIT_BYTES = 1024 * 1024;

/** A request as rungs and handlers get it. Fields that beadfs does not know are kept for the handler. */
export interface BeadRequest extends JsonObject {
  /** `ping`, `echo`, `search`, `ask`, `http`, `upload`, `channel`, or one of the handler's own. */
  op: string;
  text: string;
  /** The lowest rung that may answer. */
  rung?: number;
  chat?: string;
}

export interface HttpRequest extends BeadRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body: string;
}

const BUILT_IN_OPS = ['ping', 'echo', 'search', 'ask'];
/** A question may start with a brace, but hardly with one and then a key. */
const STARTS_AS_JSON = /^\{\s*(["'“}]|$|\w+\s*:)/;

/** EINVAL or EFBIG, with a message for the caller, when the body is no request. */
export function parseRequest(name: string, body: Uint8Array): BeadRequest {
  const text = withoutFence(textWithinLimit(name, body));
  if (text === '') throw malformed(name, 'holds only blanks. Write a question, or ping');
  if (text.toLowerCase() === 'ping') return { op: 'ping', text: '' };
  if (!/\.json$/i.test(name) && !STARTS_AS_JSON.test(text)) return { op: 'ask', text };
  return requestFrom(name, parseJsonObject(text, name));
}

export function parseFields(name: string, body: Uint8Array): JsonObject {
  return parseJsonObject(withoutFence(textWithinLimit(name, body)), name);
}

/** Models, and people who copy from a manual, leave JSON in its Markdown fence. Any other fence is part of the text. */
function withoutFence(text: string): string {
  const lines = text.split('\n');
  const fence = /^(`{3,}|~{3,}) *(json\w?)? *$/i.exec(lines[0]!)?.[1];
  const closing = fence ? lines.findIndex((line, at) => at > 0 && line.trim().startsWith(fence)) : -1;
  const inside = closing === lines.length - 1 ? lines.slice(1, -1).join('\n').trim() : '';
  return STARTS_AS_JSON.test(inside) ? inside : text;
}

function textWithinLimit(name: string, body: Uint8Array): string {
  if (body.length <= REQUEST_LIMIT_BYTES) return requireText(body, name).trim();
  throw new StoreError(
    'EFBIG',
    `${name} is larger than the limit of 1 MiB. Save it as a note and ask about that.`,
  );
}

export function requestFrom(name: string, fields: JsonObject): BeadRequest {
  const op = opOf(name, fields);
  const text = fields.text ?? '';
  const rung =
    typeof fields.rung === 'string' && /^\d$/.test(fields.rung)
      ? Number(fields.rung)
      : (fields.rung ?? undefined);
  const chat = typeof fields.chat === 'number' ? String(fields.chat) : (fields.chat ?? undefined);
  if (typeof text !== 'string') throw malformed(name, 'has a "text" that is no string. Put it in quotes');
  if ((op === 'ask' || op === 'search') && text.trim() === '')
    throw malformed(name, `has no "text". Write it as {"op": "${op}", "text": "…"}`);
  if (rung !== undefined && rung !== 0 && rung !== 1 && rung !== 2 && rung !== 3)
    throw malformed(name, `has "rung": ${JSON.stringify(rung)}. Use the number 0, 1, 2 or 3`);
  if (
    chat !== undefined &&
    !(typeof chat === 'string' && /^[\p{L}\p{N}][\p{L}\p{N} _.:-]{0,63}$/u.test(chat))
  )
    throw malformed(name, 'has a "chat" that cannot name a file. Use up to 64 letters, digits and dashes');
  return { ...fields, ...(op === 'http' && httpFields(name, fields)), op, text, rung, chat };
}

function opOf(name: string, { op, method }: JsonObject): string {
  if (op === undefined || op === null) return method === undefined ? 'ask' : 'http';
  if (typeof op !== 'string')
    throw malformed(name, `has an "op" that is no string. Use ${BUILT_IN_OPS.join(', ')}`);
  return BUILT_IN_OPS.find((known) => known === op.trim().toLowerCase()) ?? op;
}

function httpFields(name: string, { method, path, headers = {}, body = '' }: JsonObject): JsonObject {
  if (
    typeof method !== 'string' ||
    typeof path !== 'string' ||
    !isJsonObject(headers) ||
    typeof body !== 'string'
  )
    throw malformed(
      name,
      'is no HTTP request. Write {"method": "GET", "path": "/about.md", "headers": {}, "body": ""}',
    );
  const lowered = Object.entries(headers).map(([header, value]) => [header.toLowerCase(), String(value)]);
  return { method: method.toUpperCase(), path, headers: Object.fromEntries(lowered) as JsonObject, body };
}

function malformed(name: string, problem: string): StoreError {
  return new StoreError('EINVAL', `${name} ${problem}.`);
}
