import type { Method } from 'nephele';
import { hashOf } from '../../tokens/hash.js';

interface Element {
  $ns: { uri: string; local: string };
}

const mended = new WeakSet<Method>();

/**
 * Nephele groups sibling elements by their written name, when it reads and when it replies, so
 * `<a xmlns="x"/><a xmlns="y"/>` would be one property. This gives each namespace a prefix.
 */
export function keepNamespacesApart(method: Method): void {
  if (mended.has(method)) return;
  mended.add(method);
  const parser = method.xmlParser as { parseStringPromise(xml: string): Promise<object> };
  const parse = parser.parseStringPromise.bind(parser);
  parser.parseStringPromise = async (xml) => regroup(await parse(xml));
}

function regroup(element: object): object {
  const groups = new Map<string, unknown>();
  for (const [name, value] of Object.entries(element) as [string, unknown][]) {
    if (name === '$' || name === '$ns' || name === '_') groups.set(name, value);
    else if (!Array.isArray(value)) groups.set(name, regroup(value as object));
    else
      for (const child of value as Element[]) {
        const { uri, local } = child.$ns;
        const key =
          uri === 'DAV:'
            ? name
            : uri === ''
              ? `${local} without a namespace`
              : `n${hashOf(uri).slice(0, 8)}:${local}`;
        if (!groups.has(key)) groups.set(key, []);
        (groups.get(key) as object[]).push(regroup(child));
      }
  }
  return Object.fromEntries(groups);
}
