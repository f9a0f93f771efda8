// What the animator needs to know of the daemon's namespaces.
import type { Store } from '../store/store.js';

export interface NamespaceView {
  readonly dir: string;
  readonly store: Store;
  readonly members: readonly {
    readonly member: { readonly source: string };
    readonly name: string;
    readonly create: boolean;
    readonly imported: boolean;
  }[];
  readonly points: ReadonlyMap<
    string,
    { branches: (string | { member: string; root: string; readOnly: boolean })[] }
  >;
}

/** A place where a member's folder `root` shows. */
export interface Showing {
  point: string;
  root: string;
  readOnly: boolean;
}

/** The shallowest first. */
export function showingsOf(source: string, namespace: NamespaceView): Showing[] {
  const showings = [...namespace.points].flatMap(([point, { branches }]) =>
    branches.flatMap((branch) =>
      typeof branch !== 'string' && branch.member === source
        ? [{ point, root: branch.root, readOnly: branch.readOnly }]
        : [],
    ),
  );
  return showings.sort((a, b) => a.point.length - b.point.length);
}

export function flagsOf(
  source: string,
  namespaces: readonly NamespaceView[],
): { writable: boolean; create: boolean; imported: boolean } {
  const writers = namespaces
    .filter((namespace) => showingsOf(source, namespace).some(({ readOnly }) => !readOnly))
    .flatMap(({ members }) => members.filter(({ member }) => member.source === source));
  return {
    writable: writers.length > 0,
    create: writers.some(({ create }) => create),
    imported: writers.some(({ imported }) => imported),
  };
}
