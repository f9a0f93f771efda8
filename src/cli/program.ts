import { Command, CommanderError } from 'commander';
import { manifest } from '../daemon/version.js';
import { messageOf } from '../store/errors.js';
import { addAnimatorCommands } from './commands/animator.js';
import { addConsoleCommand } from './commands/console.js';
import { addModelCommands } from './commands/models.js';
import { addNamespaceCommands } from './commands/namespace.js';
import { addOperationCommands } from './commands/operations.js';
import { addRemoteCommands } from './commands/remote.js';
import { addServeCommand } from './commands/serve.js';
import { addTokenCommands } from './commands/token.js';
import { examples } from './help.js';

const USAGE_ERROR = 2;
const COMMAND_GROUPS = [
  addNamespaceCommands,
  addRemoteCommands,
  addAnimatorCommands,
  addModelCommands,
  addServeCommand,
  addTokenCommands,
  addConsoleCommand,
  // Last, since completion needs all the others.
  addOperationCommands,
];

/** Runs the command line. `command` is the one that an entry such as bead-mount stands for. */
export async function run(command?: string): Promise<void> {
  const typed = process.argv.slice(2);
  const args = command && !['-V', '--version'].includes(typed[0] ?? '') ? [command, ...typed] : typed;
  // A reader such as `head` may stop before the output does.
  process.stdout.on('error', () => process.exit());
  try {
    await makeProgram(args[0]).parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode && USAGE_ERROR;
    else {
      console.error(`beadfs: ${messageOf(error)}`);
      process.exitCode = 1;
    }
  }
}

function makeProgram(wanted: string | undefined): Command {
  const program = new Command('beadfs')
    .description(manifest.description)
    .version(manifest.version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(`beadfs: ${text.replace(/^error: /, '')}`) })
    .showHelpAfterError('Run it with --help to see what it takes.')
    .addHelpText(
      'after',
      examples(
        'beadfs new ~/beads/mine',
        'beadfs mount -c ~/beads/mine ~/ctx',
        'beadfs mount -b ~/research ~/ctx',
        "echo 'What do we know about soil?' > ~/ctx/request/q1; cat ~/ctx/response/q1",
      ),
    );

  // Declaring commands takes a tenth of a start, so it stops at the one that is wanted.
  for (const addGroup of COMMAND_GROUPS) {
    addGroup(program);
    if (program.commands.some((command) => command.name() === wanted)) break;
  }
  return program;
}
