// The text and JSON of a bead's files.
import { StoreError } from '../store/errors.js';

export type JsonObject = Record<string, unknown>;

const MAX_NESTING = 64;
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** The text without a byte order mark and with plain line ends, or undefined for what is not UTF-8 text. */
export function textOf(bytes: Uint8Array): string | undefined {
  try {
    return bytes.includes(0) ? undefined : utf8.decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    return undefined;
  }
}

export function requireText(bytes: Uint8Array, name: string): string {
  const text = textOf(bytes);
  if (text === undefined)
    throw new StoreError('EINVAL', `${name} is not UTF-8 text, or holds a NUL byte. Save it as plain UTF-8.`);
  return text;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** EINVAL, naming `name`, unless the text is JSON. */
export function parseJson(text: string, name: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const cause = (error as Error).message.replaceAll('\n', ' ');
    throw new StoreError('EINVAL', `${name} is not valid JSON (${cause}). Correct it and write it again.`);
  }
  if (isDeeperThan(value, MAX_NESTING))
    throw new StoreError('EINVAL', `${name} is nested deeper than the limit of ${MAX_NESTING}. Flatten it.`);
  return value;
}

export function parseJsonObject(text: string, name: string): JsonObject {
  const value = parseJson(text, name);
  if (isJsonObject(value)) return value;
  throw new StoreError('EINVAL', `${name} must hold one JSON object, in braces.`);
}

export function formatJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeperThan(inner, levels - 1));
}
