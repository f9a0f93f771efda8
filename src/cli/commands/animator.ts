import type { Command } from 'commander';
import type { Status } from '../../daemon/status.js';

export function addAnimatorCommands(_program: Command): void {}

/** What `beadfs status` prints below the members. */
export function animatorStatusLines(_status: Status): string[] {
  return [];
}
