// The commands that shape namespaces. What they do is loaded only when one runs.
import type { Command } from 'commander';
import { DIR_HELP, examples } from '../help.js';
import { lazyActions } from '../lazy-actions.js';

const action = lazyActions(() => import('./namespace-actions.js'));

function withOrderFlags(command: Command): Command {
  return command
    .option('-b, --before', 'search it before what is at the point')
    .option('-a, --after', 'search it after what is at the point (with neither, it replaces that)')
    .option('-c, --create', 'it takes new files and answers requests')
    .option('-r, --read-only', 'never change it; a changed file is copied to the -c member');
}

function withMountOptions(command: Command): Command {
  const driver = command
    .createOption('--driver <name>', 'the FUSE driver')
    .choices(['kernel', 'fuse-native']);
  return command.addOption(driver).option('--allow-other', 'let other users enter the mount');
}

export function addNamespaceCommands(program: Command): void {
  const add = (name: string, summary: string, ...lines: string[]): Command =>
    program
      .command(name)
      .description(summary)
      .addHelpText('after', examples(...lines));

  withMountOptions(
    add(
      'up',
      'mount a namespace, with its saved table',
      'beadfs up',
      'beadfs up ~/work --ns work.ns',
      'beadfs up --from ~/beads/router',
    ),
  )
    .argument('[DIR]', DIR_HELP)
    .option('--ns <FILE>', 'take the table from a namespace file (- for standard input)')
    .addOption(
      program.createOption('--from <BEAD>', "build the table from a local bead's names.json").conflicts('ns'),
    )
    .option('--foreground', 'keep the daemon in this terminal')
    .action(action('up'));

  add('down', 'wait for uploads, then unmount a namespace', 'beadfs down', 'beadfs down --force ~/work')
    .argument('[DIR]', DIR_HELP)
    .option('-f, --force', 'do not wait, and detach a mount that is in use')
    .action(action('down'));

  withOrderFlags(
    add(
      'mount',
      'add a folder or a WebDAV URL to a namespace (also bead-mount)',
      'beadfs mount -c ~/beads/mine ~/ctx                  # takes new files, answers requests',
      'beadfs mount -b ~/research ~/ctx                    # searched first',
      'beadfs mount -ar https://dav.example/team/ ~/ctx    # searched last, read-only',
      'beadfs mount ~/code/site ~/ctx/projects/site        # at a point of its own',
    ),
  )
    .argument('<SOURCE>', 'a folder or an http(s) URL')
    .argument('<POINT>', 'where it shows; outside every namespace, one comes up there')
    .option('-x, --import', 'answer the requests of a remote bead here')
    .option('--name <NAME>', "its name in .beadfs/beads (default: its folder's)")
    .action(action('mount'));

  withOrderFlags(
    add(
      'bind',
      'show a file or folder of a namespace at a second path',
      'beadfs bind -a ~/ctx/archive ~/ctx/notes',
    ),
  )
    .argument('<NEW>', 'what is in the namespace now')
    .argument('<OLD>', 'where it is to show as well')
    .action(action('bind'));

  add(
    'unmount',
    'remove one member from a point, or all (also bead-unmount)',
    'beadfs unmount ~/research ~/ctx',
    'beadfs unmount ~/ctx/projects/site',
  )
    .usage('[SOURCE] <POINT>')
    .argument('<SOURCE>', "a member's source or name, or what was bound; without it, all at the point")
    .argument('[POINT]', 'where it is mounted')
    .action(action('unmount'));

  add('ns', 'print the table as a namespace file', 'beadfs ns > work.ns')
    .argument('[DIR]', DIR_HELP)
    .action(action('ns'));

  withMountOptions(
    add('fork', 'start a second namespace with a copy of the table', 'beadfs fork ~/ctx ~/experiment'),
  )
    .argument('<DIR>', 'the namespace to copy')
    .argument('<NEWDIR>', 'an empty or new folder')
    .action(action('fork'));

  add('which', 'print where a file really is, then the copies it hides', 'beadfs which ~/ctx/notes/soil.md')
    .argument('<PATH>', 'a path in a namespace; for a new name, prints where it would land')
    .action(action('which'));

  add(
    'status',
    'show members, uploads, conflicts, requests and spend',
    'beadfs status',
    'beadfs status --json',
  )
    .argument('[DIR]', DIR_HELP)
    .option('--json', 'print it as JSON')
    .action(action('status'));

  add(
    'new',
    'start a bead',
    'beadfs new ~/beads/mine',
    'beadfs new --from https://dav.example/soil/ ~/beads/soil',
  )
    .argument('<DIR>', 'a new folder, or a folder of notes')
    .option('--from <URL>', 'copy a remote bead')
    .action(action('start'));
}
