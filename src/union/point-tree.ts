import { newInode } from '../store/inodes.js';
import { isWithin, join, nameOf, parentOf, relativeTo } from '../store/paths.js';
import type { Change, Store } from '../store/store.js';
import { below, type Place, rootOf } from './places.js';
import { BENEATH, type Branch, type Point, type Points } from './points.js';

/** A point, or a folder on the way to one. */
export interface PointNode {
  point?: Point;
  readonly children: Map<string, PointNode>;
  /** At or below a point that beadfs made. */
  builtIn: boolean;
  /** The user has mounted something below it. */
  holdsUserPoints: boolean;
  /** It lies below an unlisted point, and no path has led through it yet. */
  unseen: boolean;
  /** For when no member has the folder. */
  readonly ino: number;
}

interface Attachment {
  pointPath: string;
  node: PointNode;
  root: string;
}

/** The points of a union as a tree, and the way back from a member's paths to the union's. */
export class PointTree {
  readonly root: PointNode;
  readonly #nodes = new Map<string, PointNode>();
  readonly #attachments = new Map<Store, Attachment[]>();

  constructor(points: Points, earlier?: PointTree) {
    this.root = this.#grow('', earlier);
    for (const [pointPath, point] of points) {
      const node = this.#grow(pointPath, earlier);
      node.point = point;
      for (const { store, root } of branchesOf(point)) {
        this.#attachments.set(store, [...(this.#attachments.get(store) ?? []), { pointPath, node, root }]);
      }
    }
    mark(this.root, false, false);
  }

  nodeAt(path: string): PointNode | undefined {
    return this.#nodes.get(path);
  }

  /** Every place that the table puts behind a path, in no order. */
  placesAt(path: string): Place[] {
    const places: Place[] = [];
    for (let above = path; ; above = parentOf(above)) {
      const point = this.nodeAt(above)?.point;
      for (const branch of branchesOf(point)) places.push(below(rootOf(branch), relativeTo(path, above)));
      if (above === '' || (point && !point.branches.includes(BENEATH))) return places;
    }
  }

  stores(): Store[] {
    return [...this.#attachments.keys()];
  }

  /** Reports a member's change under every path of the union that it may affect. */
  translate(
    store: Store,
    change: Change,
    unseenToo: boolean,
    report: (path: string, kind: Change['kind']) => void,
  ): void {
    const { path, kind } = change;
    const initial = path.charCodeAt(0);
    for (const { pointPath, node, root } of this.#attachments.get(store) ?? []) {
      if (node.unseen && !unseenToo) continue;
      // Most attachments are docks, which most changes have nothing to do with.
      if (root !== '' && path !== '' && root.charCodeAt(0) !== initial) continue;
      if (isWithin(path, root)) {
        const within = relativeTo(path, root);
        if (!isCovered(node, within)) report(join(pointPath, within), kind);
      } else if (kind !== 'changed' && kind !== 'written' && isWithin(root, path)) report(pointPath, 'reset');
    }
  }

  /** The topmost paths that show something else than they did in `earlier`. */
  differencesFrom(earlier: PointTree): string[] {
    const differing = [...new Set([...this.#nodes.keys(), ...earlier.#nodes.keys()])].filter((path) => {
      const [now, before] = [this.nodeAt(path), earlier.nodeAt(path)];
      return now?.holdsUserPoints !== before?.holdsUserPoints || !samePoint(now?.point, before?.point);
    });
    return differing.filter((path) => !differing.some((other) => other !== path && isWithin(path, other)));
  }

  #grow(path: string, earlier?: PointTree): PointNode {
    let node = this.#nodes.get(path);
    if (!node) {
      const ino = earlier?.nodeAt(path)?.ino ?? newInode();
      node = {
        children: new Map(),
        builtIn: false,
        holdsUserPoints: false,
        unseen: earlier?.nodeAt(path)?.unseen ?? true,
        ino,
      };
      this.#nodes.set(path, node);
      if (path !== '') this.#grow(parentOf(path), earlier).children.set(nameOf(path), node);
    }
    return node;
  }
}

export function branchesOf(point: Point | undefined): Branch[] {
  return point?.branches.filter((branch) => branch !== BENEATH) ?? [];
}

function mark(node: PointNode, belowBuiltIn: boolean, belowUnlisted: boolean): void {
  node.unseen &&= belowUnlisted;
  node.builtIn = belowBuiltIn || node.point?.builtIn === true;
  for (const child of node.children.values()) {
    mark(child, node.builtIn, belowUnlisted || node.point?.unlisted === true);
    node.holdsUserPoints ||= !child.builtIn && (child.point !== undefined || child.holdsUserPoints);
  }
}

/** Whether a deeper point has replaced what `node` shows at `path`. */
function isCovered(node: PointNode, path: string): boolean {
  if (path === '' || node.children.size === 0) return false;
  const slash = path.indexOf('/');
  const child = node.children.get(slash < 0 ? path : path.slice(0, slash));
  if (!child) return false;
  if (child.point && !child.point.branches.includes(BENEATH)) return true;
  return slash >= 0 && isCovered(child, path.slice(slash + 1));
}

function samePoint(a: Point | undefined, b: Point | undefined): boolean {
  if (!a || !b) return a === b;
  const [aBranches, bBranches] = [branchesOf(a), branchesOf(b)];
  const withoutStores = (key: string, value: unknown): unknown => (key === 'store' ? undefined : value);
  return (
    JSON.stringify(a, withoutStores) === JSON.stringify(b, withoutStores) &&
    aBranches.every((branch, index) => branch.store === bBranches[index]?.store)
  );
}
