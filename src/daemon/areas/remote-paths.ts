// Between paths in a namespace, which users see, and paths in its remote members.
import { posix } from 'node:path';
import type { RemoteStore } from '../../remote/remote-store.js';
import { isWithin, join, relativeTo } from '../../store/paths.js';
import { BENEATH } from '../../union/points.js';
import type { Namespace } from '../area.js';

export interface Remote {
  source: string;
  name: string;
  store: RemoteStore;
  namespace: Namespace;
}

/** A file or folder of a remote member. */
export interface RemotePart extends Remote {
  path: string;
}

/** Each point that shows part of the member, with that part's path in it. `.beadfs/beads/<name>` is always one. */
function viewsOf({ namespace, source }: Remote): { point: string; root: string; builtIn: boolean }[] {
  return [...namespace.points].flatMap(([point, { branches, builtIn = false }]) =>
    branches.flatMap((branch) =>
      branch !== BENEATH && branch.member === source ? [{ point, root: branch.root, builtIn }] : [],
    ),
  );
}

/** The absolute path at which a member's file shows. */
export function shownAt(remote: Remote, path: string): string {
  const views = viewsOf(remote).filter(({ root }) => isWithin(path, root));
  const view = views.find(({ builtIn, point }) => !builtIn && !isWithin(point, '.beadfs')) ?? views[0];
  return posix.join(remote.namespace.dir, view ? join(view.point, relativeTo(path, view.root)) : path);
}

function outermost(remote: Remote, paths: string[]): RemotePart[] {
  const distinct = [...new Set(paths)];
  return distinct
    .filter((path) => !distinct.some((other) => other !== path && isWithin(path, other)))
    .map((path) => ({ ...remote, path }));
}

/** The parts of a member that lie at or below a path of the namespace, whether or not they exist. */
export function partsAt(remote: Remote, path: string): RemotePart[] {
  const paths = viewsOf(remote).flatMap(({ point, root }) => {
    if (isWithin(path, point)) return [join(root, relativeTo(path, point))];
    return isWithin(point, path) ? [root] : [];
  });
  return outermost(remote, paths);
}

/** The same with the copies that the union locates there, which include those in dated folders. */
export function copiesOf(remotes: Remote[], path: string, located: string[]): RemotePart[] {
  return remotes.flatMap((remote) => {
    const urls = located.filter((url) => url.startsWith(remote.source));
    const paths = urls.map((url) => decodeURIComponent(url.slice(remote.source.length)));
    return outermost(remote, [...paths, ...partsAt(remote, path).map((part) => part.path)]);
  });
}
