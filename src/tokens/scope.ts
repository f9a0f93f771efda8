// What a caller may read and write. Paths are store paths, compared by whole segments; `''` is everything.
import { isWithin, join, relativeTo } from '../store/paths.js';

export interface Scope {
  readonly paths: readonly string[];
  readonly writePaths: readonly string[];
}

export function covers(granted: readonly string[], path: string): boolean {
  return granted.some((folder) => isWithin(path, folder));
}

/** Whether `folder` is on the way to something granted. */
export function leadsTo(granted: readonly string[], folder: string): boolean {
  return granted.some((path) => isWithin(path, folder));
}

/** What both lists grant. */
export function intersect(a: readonly string[], b: readonly string[]): string[] {
  return [...new Set([...a.filter((path) => covers(b, path)), ...b.filter((path) => covers(a, path))])];
}

const commonScopes = new WeakMap<Scope, WeakMap<Scope, Scope>>();

/** What both scopes grant. Every call of a token asks this of each link in its chain, and a scope never changes. */
export function common(one: Scope, other: Scope): Scope {
  const known = commonScopes.get(one) ?? new WeakMap<Scope, Scope>();
  const scope = known.get(other) ?? {
    paths: intersect(one.paths, other.paths),
    writePaths: intersect(one.writePaths, other.writePaths),
  };
  commonScopes.set(one, known.set(other, scope));
  return scope;
}

/** The part of a grant that lies at `point`, as paths of the store whose folder `root` shows there. */
export function seenFrom(granted: readonly string[], point: string, root: string): string[] {
  return intersect(granted, [point]).map((path) => join(root, relativeTo(path, point)));
}
