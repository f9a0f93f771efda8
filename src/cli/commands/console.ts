import type { Command } from 'commander';
import { DIR_HELP, examples } from '../help.js';
import { lifetime, wholeNumber } from '../option-values.js';
import { DEFAULT_PORT } from './serve.js';

export interface ConsoleOptions {
  port: number;
  ttl: number;
  bead?: string;
  open: boolean;
}

export function addConsoleCommand(program: Command): void {
  program
    .command('console')
    .description('serve a namespace and open its web page, with a one-time link')
    .argument('[DIR]', DIR_HELP)
    .option('--bead <NAME>', "open this member's page")
    .option(
      '--port <N>',
      'the port, or 0 for any, unless it is served already',
      wholeNumber(0, 65535),
      DEFAULT_PORT,
    )
    .addOption(
      program
        .createOption('--ttl <TIME>', 'how long the browser stays signed in')
        .argParser(lifetime)
        .default(lifetime('7d'), '7d'),
    )
    .option('--no-open', 'only print the link')
    .addHelpText('after', examples('beadfs console', 'beadfs console --bead soil --no-open'))
    .action(async (dir: string | undefined, options: ConsoleOptions) =>
      (await import('./console-actions.js')).openConsole(dir, options),
    );
}
