import { parentOf } from './paths.js';

/** A map keyed by store path that can drop a whole subtree in time proportional to it. */
export class PathMap<Value> {
  readonly #values = new Map<string, Value>();
  readonly #children = new Map<string, Set<string>>();

  get size(): number {
    return this.#values.size;
  }

  get(path: string): Value | undefined {
    return this.#values.get(path);
  }

  set(path: string, value: Value): void {
    this.#values.set(path, value);
    for (let child = path; child !== ''; child = parentOf(child)) {
      const siblings = this.#children.get(parentOf(child));
      if (siblings) return void siblings.add(child);
      this.#children.set(parentOf(child), new Set([child]));
    }
  }

  /** Whether anything is at or below `path`. */
  hasTree(path: string): boolean {
    return this.#values.has(path) || this.#children.has(path);
  }

  /** Removes `path` and everything below it, and hands each value that was there to `removed`. */
  deleteTree(path: string, removed?: (value: Value, path: string) => void): void {
    if (!this.hasTree(path)) return;
    this.#deleteDown(path, removed);
    this.#unlink(path);
  }

  entries(): IterableIterator<[string, Value]> {
    return this.#values.entries();
  }

  #deleteDown(path: string, removed?: (value: Value, path: string) => void): void {
    const value = this.#values.get(path);
    const children = this.#children.get(path);
    if (this.#values.delete(path)) removed?.(value!, path);
    if (!children) return;
    this.#children.delete(path);
    for (const child of children) this.#deleteDown(child, removed);
  }

  #unlink(path: string): void {
    const parent = parentOf(path);
    const siblings = this.#children.get(parent);
    if (path === '' || !siblings?.delete(path) || siblings.size > 0) return;
    this.#children.delete(parent);
    if (!this.#values.has(parent)) this.#unlink(parent);
  }
}
