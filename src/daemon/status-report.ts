import { BENEATH } from '../union/points.js';
import { dockOwner, memberOf, type Placement, placementsOf } from '../union/table.js';
import type { Area } from './area.js';
import type { OpenNamespace } from './namespace.js';
import type { MemberStatus, PointStatus, Status } from './status.js';

export function pointStatus({ table, points }: OpenNamespace, point: string): PointStatus {
  const entries = table.points.get(point) ?? [];
  const nameOf = (source: string): string => memberOf(table, source)!.name;
  // The compiled point knows of every -r that reaches a member.
  const branches = (points.get(point)?.branches ?? []).filter((branch) => branch !== BENEATH);
  const creator = entries.length > 0 ? branches.find(({ create }) => create) : undefined;
  const owner: Placement | undefined = dockOwner(point, entries);
  const answers = owner && branches.some(({ member, readOnly }) => member === owner.source && !readOnly);
  return {
    point: `/${point}`,
    members: [...new Set(placementsOf(entries).map(({ source }) => nameOf(source)))],
    keepsBeneath: entries.includes(BENEATH),
    takesNewFiles: creator && nameOf(creator.member),
    answers: answers ? nameOf(owner.source) : undefined,
  };
}

export async function statusOf(namespace: OpenNamespace, areas: readonly Area[]): Promise<Status> {
  const points = [...namespace.table.points.keys()].map((point) => pointStatus(namespace, point));
  const members = namespace.members.map(async ({ member, name, ...flags }): Promise<MemberStatus> => ({
    name,
    source: member.source,
    ...(await member.backing.status()),
    remote: member.remote,
    kind: member.view.isBead ? 'bead' : 'folder',
    points: points.filter(({ members }) => members.includes(name)).map(({ point }) => point),
    ...flags,
  }));
  const { dir, mount } = namespace;
  const status = {
    pid: process.pid,
    dir,
    mounted: mount !== undefined,
    members: await Promise.all(members),
    points,
    kernel: mount?.activity?.(),
  };
  const added = await Promise.all(areas.map(async (area) => area.status?.(namespace)));
  return Object.assign(status, ...added) as Status;
}
