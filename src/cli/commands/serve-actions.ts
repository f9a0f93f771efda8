import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import type { ServeCalls } from '../../daemon/areas/serve.js';
import { messageOf, StoreError } from '../../store/errors.js';
import { where } from '../arguments.js';
import { daemonClient } from '../client.js';
import type { ServeOptions } from './serve.js';

const daemon = daemonClient<ServeCalls>();

export async function serve(
  typedDir: string | undefined,
  options: ServeOptions,
  command: Command,
): Promise<void> {
  const { host, port, cert, key, allowHost = [], rate, ns } = options;
  if ((cert === undefined) !== (key === undefined)) command.error('--cert and --key go together. Give both.');
  // Node would take an empty address for every one.
  if (host.trim() === '') command.error('--host is empty. Give an address, such as 127.0.0.1.');
  const tls =
    cert !== undefined && key !== undefined ? { cert: readPem(cert), key: readPem(key) } : undefined;
  const listening = { host, port, tls, allowedHosts: allowHost, requestsPerSecond: rate };
  const script = await (await import('../namespace-script.js')).scriptOf({ ns });
  const child = options.foreground ? await (await import('../launch.js')).startForeground() : undefined;
  const parameters = { where: where(typedDir), listening, unmounted: !options.mount, script };
  const { dir, url } = await daemon('serve', parameters, { start: !child });
  console.log(`Serving ${dir} at ${url}`);
  console.log(`Every call needs a token, such as: beadfs token mint ${dir} --read / --write /request`);
  if (!tls && !/^(127\.|::1$|localhost$)/.test(host))
    console.error(
      'Tokens and notes cross the network unencrypted. Give --cert and --key, or put a TLS proxy in front.',
    );
  if (child) process.exitCode = await child.ended;
}

export async function stop(typedDir: string | undefined): Promise<void> {
  const { dir, wasServed } = await daemon('stopServing', { where: where(typedDir) });
  console.log(`${dir} ${wasServed ? 'is no longer' : 'was not'} served.`);
}

function readPem(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw new StoreError('ENOENT', `Cannot read ${file} (${messageOf(error)}). Give a PEM file.`);
  }
}
