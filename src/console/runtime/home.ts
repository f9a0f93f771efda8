import type { MemberFacts, Overview } from '../../serve/console/protocol.js';
import { toStorePath } from '../../store/paths.js';

export const OVERVIEW_PATH = '.beadfs/overview';
const MEMBERS_FOLDER = '.beadfs/beads';

export function memberFolder(name: string): string {
  return `${MEMBERS_FOLDER}/${name}`;
}

function pointAt(folder: string, overview?: Overview): Overview['points'][number] | undefined {
  return overview?.points.find(({ point }) => toStorePath(point) === folder);
}

/** The member whose docks are in a folder, as far as the token may know. */
export function memberAt(folder: string, overview?: Overview): MemberFacts | undefined {
  const point = pointAt(folder, overview);
  const owner = point?.answers ?? point?.members[0];
  return overview?.members.find(({ name }) => name === owner || memberFolder(name) === folder);
}

/** Where the card and handler of the bead that answers in `folder` are. In a union, another member's may hide them. */
export function homeOf(folder: string, overview?: Overview): string {
  const { answers, members, keepsBeneath } = pointAt(folder, overview) ?? {};
  return answers !== undefined && (members!.length > 1 || keepsBeneath) ? memberFolder(answers) : folder;
}
