import type { MemberStatus, Status } from '../daemon/status.js';
import { animatorStatusLines } from './commands/animator.js';
import { remoteStatusLines } from './commands/remote.js';
import { serveStatusLines } from './commands/serve.js';
import { columns } from './help.js';

export function statusText(status: Status): string {
  const { dir, pid, mounted, members } = status;
  return [
    `${dir} is up${mounted ? '' : ' without a mount'} (daemon ${pid})`,
    ...(members.length > 0
      ? columns(members.map(memberRow))
      : ['It has no members. Add one with: beadfs mount']),
    ...remoteStatusLines(status),
    ...animatorStatusLines(status),
    ...serveStatusLines(status),
  ].join('\n');
}

function memberRow({
  name,
  kind,
  online,
  points,
  create,
  readOnly,
  imported,
  source,
}: MemberStatus): string[] {
  const flags = [create && '-c', readOnly && '-r', imported && '-x'].filter(Boolean).join(' ');
  return [`  ${name}`, kind, online ? 'online' : 'OFFLINE', points.join(' '), flags, source];
}
