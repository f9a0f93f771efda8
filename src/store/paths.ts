// Store paths: relative, `/`-separated, with `''` for the root.

export function join(folder: string, path: string): string {
  if (folder === '') return path;
  return path === '' ? folder : `${folder}/${path}`;
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(lastSlash(path), 0));
}

export function nameOf(path: string): string {
  return path.slice(lastSlash(path) + 1);
}

/** lastIndexOf leaves compiled code for the runtime, and this runs a dozen times in every call. */
function lastSlash(path: string): number {
  let index = path.length - 1;
  while (index >= 0 && path.charCodeAt(index) !== 47) index--;
  return index;
}

/** Whether `path` is `folder` or lies below it, by whole segments. */
export function isWithin(path: string, folder: string): boolean {
  if (folder === '') return true;
  return path.startsWith(folder) && (path.length === folder.length || path[folder.length] === '/');
}

/** `path` as seen from `folder`, which it must be within. */
export function relativeTo(path: string, folder: string): string {
  return folder === '' ? path : path.slice(folder.length + 1);
}

/** The store path for what someone typed (`/notes//a/../b/`), or undefined if it climbs out of the root. */
export function toStorePath(typed: string): string | undefined {
  const segments: string[] = [];
  for (const segment of typed.split('/')) {
    if (segment === '..') {
      if (segments.pop() === undefined) return undefined;
    } else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  return segments.join('/');
}
