import type { Command } from 'commander';
import type { Status } from '../../daemon/status.js';

export function addRemoteCommands(_program: Command): void {}

/** What `beadfs status` prints below the members. */
export function remoteStatusLines(_status: Status): string[] {
  return [];
}
