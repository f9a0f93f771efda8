import { type Command, InvalidArgumentError } from 'commander';
import type { TokenCalls, TokenFacts } from '../../daemon/areas/tokens.js';
import { messageOf } from '../../store/errors.js';
import { parseLifetime } from '../../tokens/attenuation.js';
import { where } from '../arguments.js';
import { daemonClient } from '../client.js';
import { columns, DIR_HELP, examples } from '../help.js';

const daemon = daemonClient<TokenCalls>();
/** Tokens outlive the daemon, so these commands start one if they must. */
const START = { start: true };
const TOKEN_HELP = 'a token, its id or its serial; - reads it from standard input';

interface MintOptions {
  read?: string[];
  write?: string[];
  ttl: number;
  renewFor?: number;
  bead?: string;
  short?: boolean;
  json?: boolean;
}

export function lifetime(typed: string): number {
  try {
    return parseLifetime(typed);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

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
    .action(mint);
  token
    .command('list')
    .description('list the tokens that stand')
    .argument('[DIR]', 'the namespace (default: all)')
    .option('--json', 'print them as JSON')
    .addHelpText('after', examples('beadfs token list', 'beadfs token list ~/ctx --json'))
    .action(list);
  token
    .command('inspect')
    .description('print what a token grants, as JSON')
    .argument('<TOKEN>', TOKEN_HELP)
    .addHelpText('after', examples('beadfs token inspect - < token.txt'))
    .action(inspect);
  token
    .command('revoke')
    .description('end a token and all below it')
    .argument('<TOKEN>', TOKEN_HELP)
    .addHelpText('after', examples('beadfs token revoke 3f9a1c07b2e4', 'beadfs token revoke - < token.txt'))
    .action(revoke);
}

async function mint(dir: string | undefined, options: MintOptions, command: Command): Promise<void> {
  const { read = [], write = [], ttl, renewFor, bead } = options;
  if (bead !== undefined) {
    const serial = await daemon('equipBead', { where: where(dir), name: bead });
    return console.log(`${bead} holds the token ${serial}, and writes for as long as it stands.`);
  }
  if (read.length + write.length === 0)
    command.error('Say what it grants, with --read PATH or --write PATH.');
  const minted = await daemon(
    'mintToken',
    { where: where(dir), read, write, lifetimeMs: ttl, renewForMs: renewFor },
    START,
  );
  console.log(options.json ? JSON.stringify(minted, null, 2) : options.short ? minted.id : minted.token);
}

async function list(dir: string | undefined, { json }: { json?: boolean }): Promise<void> {
  const tokens = await daemon('listTokens', { where: dir === undefined ? undefined : where(dir) }, START);
  if (json) return console.log(JSON.stringify(tokens, null, 2));
  if (tokens.length === 0) return console.log('No token stands. Mint one with: beadfs token mint');
  const heading = ['SERIAL', 'PARENT', 'EXPIRES', 'READ', 'WRITE', 'NAMESPACE'];
  console.log(columns([heading, ...tokens.map(rowOf)]).join('\n'));
}

function rowOf({
  serial,
  parent = '-',
  expiresAt = '',
  scope,
  namespace = '',
  holder,
}: TokenFacts): string[] {
  // Callers choose these paths, and must not be able to steer the terminal with them.
  const shown = (paths: readonly string[] = []): string => paths.join(' ').replace(/\p{Cc}/gu, '?') || '-';
  return [
    serial,
    parent,
    holder ? 'renewed by its bead' : expiresAt,
    shown(scope?.paths),
    shown(scope?.writePaths),
    namespace,
  ];
}

async function tokenFrom(typed: string): Promise<{ token: string }> {
  return { token: (typed === '-' ? await (await import('../secret.js')).readSecret('Token') : typed).trim() };
}

async function inspect(typed: string): Promise<void> {
  const facts = await daemon('inspectToken', await tokenFrom(typed), START);
  console.log(JSON.stringify(facts, null, 2));
  if (facts.refusal !== undefined) process.exitCode = 1;
}

async function revoke(typed: string): Promise<void> {
  const count = await daemon('revokeToken', await tokenFrom(typed), START);
  const below = count > 1 ? `, and the ${count - 1} below it` : '';
  console.log(count === 0 ? 'That token had ended already.' : `Revoked the token${below}.`);
}
