import type { Command } from 'commander';
import type { RemoteStatus } from '../../daemon/areas/remote.js';
import type { Status } from '../../daemon/status.js';
import { examples } from '../help.js';
import type * as Actions from './remote-actions.js';

const MOST_LISTED = 10;

const actions = (): Promise<typeof Actions> => import('./remote-actions.js');

export function addRemoteCommands(program: Command): void {
  program
    .command('login')
    .description("store a server's bearer token, or a password, read from the terminal or standard input")
    .argument('<url>', 'any address on the server; the login is for its whole origin')
    .option('--user <name>', 'store a password for this user instead of a token')
    .option('--allow-http', 'let it go unencrypted to a server that is not on this machine')
    .addHelpText(
      'after',
      examples(
        'beadfs login https://dav.example/ < token.txt',
        'beadfs login https://dav.example/ --user ana',
      ),
    )
    .action(async (url: string, options: Actions.LoginOptions) => (await actions()).login(url, options));

  program
    .command('logout')
    .description("forget a server's login")
    .argument('<url>', 'any address on the server')
    .option('--user <name>', 'accepted, as for login; a server has one login at a time')
    .addHelpText('after', examples('beadfs logout https://dav.example/'))
    .action(async (url: string) => (await actions()).logout(url));

  program
    .command('sync')
    .description('wait until the servers hold every write')
    .argument('[dir]', 'the namespace')
    .addHelpText('after', examples('beadfs sync ~/ctx'))
    .action(async (dir?: string) => (await actions()).sync(dir));

  program
    .command('pin')
    .description('keep a remote folder or file available offline')
    .argument('<path>', 'a path in a namespace')
    .addHelpText('after', examples('beadfs pin ~/ctx/notes'))
    .action(async (path: string) => (await actions()).pin(path));

  program
    .command('unpin')
    .description('let the cache drop what was pinned')
    .argument('<path>', 'a path in a namespace')
    .addHelpText('after', examples('beadfs unpin ~/ctx/notes'))
    .action(async (path: string) => (await actions()).unpin(path));

  const path = ['[path]', 'only at or below this path in a namespace'] as const;
  const uploads = program
    .command('uploads')
    .description('list the changes that servers do not have yet; retry, export or discard failed ones')
    .argument(...path)
    .addHelpText(
      'after',
      examples(
        'beadfs uploads retry',
        'beadfs uploads export ~/rescued',
        'beadfs uploads discard ~/ctx/notes/a.md',
      ),
    )
    .action(async (path?: string) => (await actions()).listUploads(path));
  uploads
    .command('retry')
    .description('send failed changes again, and interrupted files as they are')
    .argument(...path)
    .addHelpText('after', examples('beadfs uploads retry ~/ctx/notes'))
    .action(async (path?: string) => (await actions()).retryUploads(path));
  uploads
    .command('export')
    .description('copy every unsent file into a folder')
    .argument('<folder>', 'where the copies go, under the name of their member')
    .argument(...path)
    .addHelpText('after', examples('beadfs uploads export ~/rescued'))
    .action(async (folder: string, path?: string) => (await actions()).exportUploads(folder, path));
  uploads
    .command('discard')
    .description("give up failed changes, so that the server's version shows again")
    .argument('<path>', path[1])
    .addHelpText('after', examples('beadfs uploads discard ~/ctx/notes/a.md'))
    .action(async (path: string) => (await actions()).discardUploads(path));
}

export const FAILED_ADVICE = 'They are kept. Deal with them by: beadfs uploads retry|export|discard';

function indented(lines: string[]): string[] {
  const more = lines.length > MOST_LISTED ? [`and ${lines.length - MOST_LISTED} more`] : [];
  return [...lines.slice(0, MOST_LISTED), ...more].map((line) => `  ${line}`);
}

/** What `beadfs status` prints below the members. */
export function remoteStatusLines(status: Status): string[] {
  const { members, uploads, conflicts, pinned } = status as unknown as RemoteStatus;
  const lines = members.flatMap(({ name, problem }) => (problem ? [`${name} is offline: ${problem}`] : []));
  if (uploads.pending + uploads.failed > 0)
    lines.push(`Uploads: ${uploads.pending} pending, ${uploads.failed} failed`);
  if (uploads.failed > 0)
    lines.push(
      ...indented(uploads.failures.map(({ path, reason }) => `${path}: ${reason}`)),
      `  ${FAILED_ADVICE}`,
    );
  if (conflicts.length > 0)
    lines.push("Conflicts (someone else's versions; merge each, then remove it):", ...indented(conflicts));
  if (pinned.length > 0) lines.push('Pinned:', ...indented(pinned));
  return lines;
}
