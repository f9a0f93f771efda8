// Builds the gates for one request, from its origin and the daemon's tables.
import { isWithin, relativeTo } from '../store/paths.js';
import { type Exception, Gate } from '../tokens/gate.js';
import { intersect, seenFrom } from '../tokens/scope.js';
import type { Bead } from './bead.js';
import { type NamespaceView, showingsOf } from './mounts.js';
import { Reach } from './reach.js';
import {
  dotFileRefusal,
  lentPathRefusal,
  type Origin,
  ownPathRefusal,
  readsWholeNamespace,
} from './trust.js';

/** Something that `beadfs lend` added to what a bead may read. */
export interface Loan {
  namespace: string;
  path: string;
}

export interface Circumstances {
  origin: Origin;
  namespaces: readonly NamespaceView[];
  loans: readonly Loan[];
  foreign: boolean;
  requireToken: () => Promise<void>;
  /** The deposit that is being answered, which the work may read whoever sent it. */
  subject?: string;
  /** The path of its handler. */
  handler: string;
}

const EVERYTHING = [''];

export function reachOf(bead: Bead, circumstances: Circumstances): Reach {
  const { origin, namespaces, loans } = circumstances;
  const home = origin.via === 'outside' ? undefined : namespaces.find(({ dir }) => dir === origin.namespace);
  const own = ownGate(bead, home, circumstances);
  const lent = loans.flatMap((loan) => lentGate(loan, circumstances) ?? []);
  const shared = { own, bead: bead.store, requireToken: circumstances.requireToken };
  if (!home || !readsWholeNamespace(circumstances.foreign, origin)) {
    const key = JSON.stringify([
      bead.source,
      origin.via,
      own.scope.paths,
      lent.map(({ scope }) => scope.paths),
    ]);
    return new Reach({ ...shared, layers: [own, ...lent], ownRoot: '', key });
  }
  const whole = new Gate(home.store, { paths: EVERYTHING, writePaths: [] }, dotFileRefusal);
  const shown = showingsOf(bead.source, home).find(
    ({ point, root }) => root === '' && !dotFileRefusal(point),
  );
  // A bead that shows at no point has its files at the root, before the namespace's.
  const layers = shown ? [whole, ...lent] : [own, whole, ...lent];
  const key = JSON.stringify([home.dir, layers.length > 1 && bead.source]);
  return new Reach({ ...shared, layers, ownRoot: shown?.point ?? '', key });
}

function ownGate(bead: Bead, home: NamespaceView | undefined, circumstances: Circumstances): Gate {
  const { origin, namespaces, subject, handler } = circumstances;
  const narrowed = (granted: readonly string[]): string[] =>
    home ? showingsOf(bead.source, home).flatMap(({ point, root }) => seenFrom(granted, point, root)) : [];
  const paths =
    origin.via === 'http' ? [...narrowed(origin.scope.paths), ...(subject ? [subject] : [])] : EVERYTHING;
  // Another member's source may lie inside this one's.
  const root = bead.source.replace(/\/$/, '');
  const nested = namespaces
    .flatMap(({ members }) => members.map(({ member }) => member.source.replace(/\/$/, '')))
    .flatMap((source) => (source !== root && isWithin(source, root) ? [relativeTo(source, root)] : []));
  const exception: Exception = (path, access) => {
    if (access === 'read' && path === subject) return undefined;
    if (access === 'write' && !bead.view.isBead) return 'a plain folder is never written to';
    if (access === 'write' && path.toLowerCase() === handler.toLowerCase())
      return 'a bead never changes its own handler';
    if (nested.some((folder) => isWithin(path, folder)) && (access === 'write' || origin.via !== 'mount'))
      return 'it belongs to another member';
    return ownPathRefusal(path, access, origin);
  };
  // What a caller may not read, it may not have the bead replace either.
  return new Gate(bead.store, { paths, writePaths: paths }, exception);
}

function lentGate({ namespace, path }: Loan, { origin, namespaces }: Circumstances): Gate | undefined {
  const lender = namespaces.find(({ dir }) => dir === namespace);
  if (!lender || (origin.via === 'http' && origin.namespace !== namespace)) return undefined;
  const paths = origin.via === 'http' ? intersect([path], origin.scope.paths) : [path];
  // The user may lend a path under .beadfs; the rule on dot files starts below what was lent.
  const exception: Exception = (inside) =>
    dotFileRefusal(relativeTo(inside, path)) ?? lentPathRefusal(inside, origin);
  return new Gate(lender.store, { paths, writePaths: [] }, exception);
}
