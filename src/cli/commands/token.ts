import type { Command } from 'commander';
import { DIR_HELP, examples } from '../help.js';
import { lazyActions } from '../lazy-actions.js';
import { lifetime } from '../option-values.js';

const action = lazyActions(() => import('./token-actions.js'));
const TOKEN_HELP = 'a token, its id or its serial; - reads it from standard input';

export function addTokenCommands(program: Command): void {
  const token = program
    .command('token')
    .description('mint, list, inspect and revoke the tokens that a served namespace takes')
    .addHelpText(
      'after',
      examples(
        'beadfs token mint --read /notes --write /request --ttl 1h',
        'beadfs token mint --read / --write / --renew-for 30d    # for another beadfs to mount',
        'beadfs token list',
        'beadfs token revoke 3f9a1c07b2e4',
      ),
    );
  token
    .command('mint')
    .description('print a new token')
    .argument('[DIR]', DIR_HELP)
    .option('--read <PATH...>', "what it may read, from the namespace's root")
    .option('--write <PATH...>', 'what it may write')
    .addOption(
      token
        .createOption('--ttl <TIME>', 'how long it lives')
        .argParser(lifetime)
        .default(lifetime('1h'), '1h'),
    )
    .option('--renew-for <TIME>', 'for so long, its holder can renew it before it expires', lifetime)
    .addOption(
      token
        .createOption('--bead <NAME>', 'give it to this bead, which writes only while it stands')
        .conflicts(['read', 'write', 'ttl', 'renewFor', 'short', 'json']),
    )
    .option('--short', 'print its id, which works in its place and fits a password field')
    .option('--json', 'print the token, its id and its expiry')
    .addHelpText(
      'after',
      examples(
        'beadfs token mint ~/ctx --read /notes --write /request --ttl 1h',
        'beadfs token mint --read / --short    # for a password field',
      ),
    )
    .action(action('mint'));
  token
    .command('list')
    .description('list the tokens that stand')
    .argument('[DIR]', 'the namespace (default: all)')
    .option('--json', 'print them as JSON')
    .addHelpText('after', examples('beadfs token list', 'beadfs token list ~/ctx --json'))
    .action(action('list'));
  token
    .command('inspect')
    .description('print what a token grants, as JSON')
    .argument('<TOKEN>', TOKEN_HELP)
    .addHelpText('after', examples('beadfs token inspect - < token.txt'))
    .action(action('inspect'));
  token
    .command('revoke')
    .description('end a token and all below it')
    .argument('<TOKEN>', TOKEN_HELP)
    .addHelpText('after', examples('beadfs token revoke 3f9a1c07b2e4', 'beadfs token revoke - < token.txt'))
    .action(action('revoke'));
}
