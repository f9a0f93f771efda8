import { constants } from 'node:fs';
import { StoreError } from '../../../dist/store/errors.js';
import { readFile, withHandle } from '../../../dist/store/files.js';

export const { O_RDONLY, O_WRONLY, O_RDWR, O_TRUNC, O_APPEND } = constants;
export const FOLDER = { kind: 'folder', mode: 0o755 };

export function put(store, path, content = '', mode = 0o644) {
  return withHandle(store.create(path, O_WRONLY, mode), (handle) => handle.write(Buffer.from(content), 0));
}

export function rewrite(store, path, content) {
  return withHandle(store.open(path, O_WRONLY | O_TRUNC), (handle) => handle.write(Buffer.from(content), 0));
}

export async function textOf(store, path) {
  return (await readFile(store, path)).toString();
}

export async function readAt(handle, position, length) {
  const into = Buffer.alloc(length);
  return into.toString('utf8', 0, await handle.read(into, position));
}

export async function namesIn(store, folder) {
  return (await store.list(folder)).sort();
}

/** Asserts that a call fails with a StoreError that has one of `codes`. */
export async function fails(t, call, ...codes) {
  const outcome = await call.then(
    () => 'success',
    (error) => (error instanceof StoreError ? error.code : error),
  );
  t.equal(outcome, codes.includes(outcome) ? outcome : codes[0], `fails with ${codes.join(' or ')}`);
}

export function unsupported(t, call) {
  return fails(t, call, 'ENOTSUP', 'EOPNOTSUPP', 'EPERM');
}
