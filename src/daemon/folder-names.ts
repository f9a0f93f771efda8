import { createHash } from 'node:crypto';
import { basename } from 'node:path';

/** The name of the folder in which the daemon keeps what belongs to a source or a namespace. */
export function folderNameFor(location: string): string {
  const hint = basename(location)
    .replace(/[^\w-]/g, '')
    .slice(0, 32);
  return `${hint}-${createHash('sha256').update(location).digest('hex').slice(0, 16)}`;
}
