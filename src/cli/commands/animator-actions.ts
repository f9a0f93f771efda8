import { randomBytes } from 'node:crypto';
import { createReadStream, rmSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { text as readAll } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { faultOfKey, keyNameOf, PROVIDERS } from '../../animator/providers/catalogue.js';
import type { AnimatorCalls } from '../../daemon/areas/animator-calls.js';
import { hasCode, ignoring, messageOf, StoreError } from '../../store/errors.js';
import { where } from '../arguments.js';
import { daemonClient } from '../client.js';
import { openKeystore, readSecret } from '../secret.js';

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
  const folder = await daemon('docksOf', { where: where(options.dir), name: options.bead });
  const id = `ask-${new Date().toISOString().replace(/\D/g, '').slice(0, 14)}-${randomBytes(3).toString('hex')}`;
  const [request, response] = [`${folder}/request/${id}.json`, `${folder}/response/${id}`];
  const op = text.toLowerCase() === 'ping' ? 'ping' : 'ask';
  const body = { op, text, chat: options.chat, rung: options.rung && Number(options.rung) };
  await writeFile(request, `${JSON.stringify(body)}\n`).catch((error) => {
    const cause = hasCode(error, 'ENOENT', 'EROFS', 'EACCES')
      ? 'No bead takes requests there'
      : messageOf(error);
    throw new StoreError(
      'EACCES',
      `Cannot ask in ${folder}: ${cause}. Mount one with: beadfs mount -c BEAD DIR`,
    );
  });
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

export function reportRetried(count = 0): void {
  if (count > 0) console.log(`Asking ${count} deferred question${count === 1 ? '' : 's'} again.`);
}
