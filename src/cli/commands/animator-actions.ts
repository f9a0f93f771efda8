import { createReadStream, rmSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { text as readAll } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { faultOfKey, keyNameOf, PROVIDERS } from '../../animator/providers/catalogue.js';
import type { AnimatorCalls } from '../../daemon/areas/animator-calls.js';
import { hasCode, ignoring, StoreError } from '../../store/errors.js';
import { absolute, where } from '../arguments.js';
import { daemonClient } from '../client.js';
import { columns } from '../help.js';
import { putQuestion } from '../question.js';
import { openKeystore, readSecret } from '../secret.js';
import { spendingText } from './animator.js';

const daemon = daemonClient<AnimatorCalls>();

interface AskOptions {
  bead?: string;
  chat?: string;
  rung?: string;
  json?: boolean;
  dir?: string;
}

export async function ask(words: string[], options: AskOptions, command: Command): Promise<void> {
  const text = (words.join(' ') === '-' ? await readAll(process.stdin) : words.join(' ')).trim();
  if (text === '') command.error('The question is empty.');
  const rung = options.rung === undefined ? undefined : Number(options.rung);
  const { request, response } = await putQuestion({ ...options, text, rung });
  // Removing the request stops the model, and so the spending.
  process.once('SIGINT', () => {
    rmSync(request, { force: true });
    process.kill(process.pid, 'SIGINT');
  });
  try {
    if (!options.json) await pipeline(createReadStream(response), process.stdout, { end: false });
    const json = await readFile(`${response}.json`, 'utf8');
    if (options.json) process.stdout.write(json);
    if ((JSON.parse(json) as { status?: string }).status === 'error') process.exitCode = 1;
  } catch (error) {
    if (!hasCode(error, 'ETIMEDOUT')) throw error;
    throw new StoreError(
      'ETIMEDOUT',
      `No animator answered in 60 s. The question stays pending: read ${response} later.`,
    );
  }
}

export async function setKey(provider: string): Promise<void> {
  const key = (await readSecret(`API key for ${provider}`)).trim();
  const fault = faultOfKey(key);
  if (fault)
    throw new StoreError(
      'EINVAL',
      `That key ${fault}. Make an API key in ${provider}'s console, and give that.`,
    );
  const place = await openKeystore().set(keyNameOf(provider), key);
  console.log(
    `The ${provider} key is stored in ${place === 'file' ? 'a file that only you can read' : 'the OS keychain'}.`,
  );
  reportRetried(await daemon('modelsChanged', {}).catch(ignoring('ESRCH')));
}

export async function removeKey(provider: string): Promise<void> {
  const existed = await openKeystore().delete(keyNameOf(provider));
  console.log(existed ? `The ${provider} key is removed.` : `No ${provider} key was stored.`);
  const { keyVariable } = PROVIDERS.find(({ name }) => name === provider)!;
  if (process.env[keyVariable])
    console.log(`${keyVariable} is set: a daemon that is started with it still has a key.`);
}

export async function budget(
  name: string | undefined,
  typed: string | undefined,
  options: { shared?: string; dir?: string },
  command: Command,
): Promise<void> {
  if (name !== undefined && options.shared !== undefined) command.error('Give a NAME or --shared, not both.');
  const amount = typed ?? options.shared;
  if (amount !== undefined && !/^\$?(\d{1,9}(\.\d*)?|\.\d+)$/.test(amount))
    command.error(`${amount} is no amount. Give US dollars as a plain number, such as 2 or 0.50.`);
  const usd = amount === undefined ? undefined : Number(amount.replace('$', ''));
  const { retried, ...spending } = await daemon('budget', { where: where(options.dir), name, usd });
  const whose =
    name === undefined
      ? 'Requests written through the mount have'
      : `For requests that arrive any other way, ${name} has`;
  console.log(`${whose} spent ${spendingText(spending)} today.`);
  reportRetried(retried);
}

export async function lend(
  name: string,
  typed: string | undefined,
  { undo, dir }: { undo?: boolean; dir?: string },
  command: Command,
): Promise<void> {
  if (undo && typed === undefined) command.error('Give the PATH to take back.');
  const lent = await daemon('lend', {
    where: where(dir),
    name,
    path: typed === undefined ? undefined : absolute(typed),
    undo,
  });
  console.log(
    lent.length > 0 ? [`${name} may also read:`, ...lent].join('\n  ') : `Nothing is lent to ${name}.`,
  );
}

export async function retry(dir?: string): Promise<void> {
  const { retried, left } = await daemon('retry', { where: where(dir) });
  reportRetried(retried);
  if (left > 0)
    console.log(
      `${left} still deferred: no model may answer now. Each response names the command that would help.`,
    );
  else if (retried === 0) console.log('Nothing is deferred.');
}

export async function restore(
  name: string,
  path: string | undefined,
  { at, dir }: { at?: string; dir?: string },
): Promise<void> {
  const copies = await daemon('restore', { where: where(dir), name, path, time: at });
  if (path !== undefined)
    console.log(`Restored ${path} as it was until ${copies[0]!.time}. What it held is kept too.`);
  else
    printTable(
      copies.map(({ time, path }) => [time, path]),
      `${name} has overwritten nothing.`,
    );
}

export async function trails(
  dir: string | undefined,
  { days, json }: { days: string; json?: boolean },
  command: Command,
): Promise<void> {
  if (!/^[1-9]\d{0,3}$/.test(days)) command.error('--days takes a whole number from 1 to 9999.');
  const beads = await daemon('trails', { where: where(dir), days: Number(days) });
  if (json) return console.log(JSON.stringify(beads, null, 2));
  const callers = beads.flatMap(({ bead, callers }) =>
    callers.map(({ caller, count, costUsd, lastAt }) => [
      caller,
      bead,
      `${count}`,
      costUsd.toFixed(4),
      lastAt,
    ]),
  );
  if (callers.length === 0) return console.log(`Nothing was asked in the last ${days} days.`);
  const spend = beads.flatMap(({ bead, days }) =>
    days.map(({ day, rung, count, costUsd }) => [day, bead, `${rung}`, `${count}`, costUsd.toFixed(4)]),
  );
  printTable([['CALLER', 'BEAD', 'ASKED', 'USD', 'LAST'], ...callers]);
  console.log();
  printTable([['DAY (UTC)', 'BEAD', 'RUNG', 'ASKED', 'USD'], ...spend.sort()]);
}

/** Cells come from a bead's files, so they may not steer the terminal. */
function printTable(rows: string[][], whenEmpty = ''): void {
  console.log(
    columns(rows.map((row) => row.map((cell) => cell.replace(/\p{Cc}/gu, '?')))).join('\n') || whenEmpty,
  );
}

export function reportRetried(count = 0): void {
  if (count > 0) console.log(`Asking ${count} deferred question${count === 1 ? '' : 's'} again.`);
}
