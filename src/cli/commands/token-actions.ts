import type { Command } from 'commander';
import type { TokenCalls, TokenFacts } from '../../daemon/areas/tokens.js';
import { where } from '../arguments.js';
import { daemonClient } from '../client.js';
import { columns } from '../help.js';

const daemon = daemonClient<TokenCalls>();
/** Tokens outlive the daemon, so these commands start one if they must. */
const START = { start: true };

interface MintOptions {
  read?: string[];
  write?: string[];
  ttl: number;
  renewFor?: number;
  bead?: string;
  short?: boolean;
  json?: boolean;
}

export async function mint(dir: string | undefined, options: MintOptions, command: Command): Promise<void> {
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

export async function list(dir: string | undefined, { json }: { json?: boolean }): Promise<void> {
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

export async function inspect(typed: string): Promise<void> {
  const facts = await daemon('inspectToken', await tokenFrom(typed), START);
  console.log(JSON.stringify(facts, null, 2));
  if (facts.refusal !== undefined) process.exitCode = 1;
}

export async function revoke(typed: string): Promise<void> {
  const count = await daemon('revokeToken', await tokenFrom(typed), START);
  const below = count > 1 ? `, and the ${count - 1} below it` : '';
  console.log(count === 0 ? 'That token had ended already.' : `Revoked the token${below}.`);
}
