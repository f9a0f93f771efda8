// What must happen next on the server for one unsent node, or which other node must go first.
import { File, Folder, type Node, type Place } from '../tree/nodes.js';
import { staysLocal } from '../tree/scratch-names.js';

export type Step =
  /** Find out what an attempt did. */
  | { kind: 'settle'; place: Place }
  | { kind: 'remove'; place: Place }
  | { kind: 'make'; place: Place }
  /** `over` is a removed file that the server still has at the place, and that this one replaces in one step. */
  | { kind: 'move' | 'upload'; place: Place; over?: File };

export interface Wait {
  kind: 'wait';
  for: Node;
  /** It waits for that node to leave its place on the server, to wherever. */
  toLeave?: boolean;
}

/** Undefined when there is nothing to send: it stays local, or is still being written. */
export function plan(node: Node): Step | Wait | undefined {
  if (node.attempt) return { kind: 'settle', place: node.attempt.place };
  if (!node.parent) return node.slot && planRemoval(node, node.slot);
  const place = { folder: node.parent, name: node.name };
  const hasContent = node instanceof File && node.sealed !== undefined;
  if (staysLocal(node) || (node instanceof File && !hasContent && (node.inPlace || !node.slot)))
    return undefined;
  if (node.inPlace) return hasContent ? { kind: 'upload', place } : undefined;
  if (!place.folder.onServer) return { kind: 'wait', for: place.folder };

  const arriving = place.folder.arriving.get(place.name);
  if (arriving) return { kind: 'wait', for: arriving };
  const occupant = place.folder.displaced.get(place.name);
  // Until its attempt is settled, nobody knows whether it is still there.
  if (occupant?.attempt) return { kind: 'wait', for: occupant };
  const over = node instanceof File && occupant instanceof File && !occupant.parent ? occupant : undefined;
  if (occupant && !over) return { kind: 'wait', for: occupant, toLeave: true };
  if (!node.slot) return node instanceof File ? { kind: 'upload', place, over } : { kind: 'make', place };

  const successor = node.slot.folder.children.get(node.slot.name);
  // An editor has renamed the file to a backup and is writing the new one. It may well remove the backup next.
  if (
    node.name.endsWith('~') &&
    successor instanceof File &&
    successor.draftState === 'open' &&
    !successor.sealed
  )
    return { kind: 'wait', for: successor };
  const inTheWay = node instanceof Folder && misplacedBetween(place.folder, node);
  return inTheWay ? { kind: 'wait', for: inTheWay } : { kind: 'move', place, over };
}

function planRemoval(node: Node, place: Place): Step | Wait {
  if (node instanceof Folder) {
    const [leaving] = node.displaced.values();
    const [arriving] = node.arriving.values();
    if (leaving) return { kind: 'wait', for: leaving, toLeave: true };
    return arriving ? { kind: 'wait', for: arriving } : { kind: 'remove', place };
  }
  const successor = place.folder.arriving.get(place.name) ?? place.folder.children.get(place.name);
  // The name is never empty on the server while a file is waiting to take it.
  return successor instanceof File && !staysLocal(successor)
    ? { kind: 'wait', for: successor }
    : { kind: 'remove', place };
}

/** If the server still has `folder` inside `outer`, a folder on the way whose move will take it out. */
function misplacedBetween(folder: Folder, outer: Folder): Folder | undefined {
  let misplaced: Folder | undefined;
  for (let step: Folder | undefined = folder; step; step = step.slot?.folder) {
    if (step === outer) return misplaced;
    if (!step.inPlace) misplaced ??= step;
  }
  return undefined;
}

/**
 * Follows the waiting from `node` to a step that can be taken. Where the waiting goes in a circle, as after two files
 * swap names, the step moves one of them to a name of its own.
 */
export function nextStep(node: Node): { node: Node; step: Step } | undefined {
  const waits = new Map<Node, Wait>();
  let current = node;
  while (!waits.has(current)) {
    const step = plan(current);
    if (step?.kind !== 'wait') return step && { node: current, step };
    waits.set(current, step);
    current = step.for;
  }
  const circle = [...waits.values()].slice([...waits.keys()].indexOf(current));
  const blocker = circle.find((wait) => wait.toLeave && wait.for.parent)?.for;
  let folder = blocker?.slot?.folder;
  while (folder?.slot && !folder.parent) folder = folder.slot.folder;
  if (!blocker || !folder) return undefined;
  // Not one of our temporary names, which others would hide and remove with the folder.
  return { node: blocker, step: { kind: 'move', place: { folder, name: `.beadfs-moving-${blocker.id}` } } };
}
