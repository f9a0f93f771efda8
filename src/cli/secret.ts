// Secrets come from the terminal or standard input, never from an argument, which a process list would show.
import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { StoreError } from '../store/errors.js';

export { openKeystore } from '../daemon/keys.js';

/** One line, without the blank lines around it. Spaces stay, since a password may have them. */
export async function readSecret(prompt: string): Promise<string> {
  const typed = process.stdin.isTTY ? await askHidden(prompt) : await text(process.stdin);
  const [secret, ...more] = typed.split(/\r\n?|\n/).filter((line) => line.trim() !== '');
  if (secret === undefined)
    throw new StoreError('EINVAL', 'Nothing was entered, so nothing was stored. Type it, or pipe it in.');
  if (more.length > 0 || /\p{Cc}|\ufffd/u.test(secret.trim()))
    throw new StoreError('EINVAL', 'That is not one line of UTF-8 text. Give the secret alone.');
  return secret;
}

async function askHidden(prompt: string): Promise<string> {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output: nowhere, terminal: true });
  process.stderr.write(`${prompt}: `);
  // Ctrl-C and Ctrl-D close it.
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')));
  const answer = await Promise.race([terminal.question('').catch(() => ''), closed]);
  terminal.close();
  process.stderr.write('\n');
  return answer;
}
