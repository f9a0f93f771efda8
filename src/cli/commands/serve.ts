import { readFileSync } from 'node:fs';
import { type Command, InvalidArgumentError } from 'commander';
import type { ServeCalls, ServeStatus } from '../../daemon/areas/serve.js';
import type { Status } from '../../daemon/status.js';
import { messageOf, StoreError } from '../../store/errors.js';
import { where } from '../arguments.js';
import { daemonClient } from '../client.js';
import { DIR_HELP, examples } from '../help.js';

const daemon = daemonClient<ServeCalls>();

export const LOOPBACK = '127.0.0.1';
export const DEFAULT_PORT = 7468;
export const DEFAULT_RATE = 5000;

interface ServeOptions {
  port: number;
  host: string;
  allowHost?: string[];
  cert?: string;
  key?: string;
  rate: number;
  mount: boolean;
  ns?: string;
  foreground?: boolean;
  stop?: boolean;
}

export function wholeNumber(least: number, most: number): (typed: string) => number {
  return (typed) => {
    if (/^\d+$/.test(typed) && Number(typed) >= least && Number(typed) <= most) return Number(typed);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('serve a namespace as WebDAV, to holders of a token')
    .argument('[DIR]', DIR_HELP)
    .option('--port <N>', 'the port, or 0 for any', wholeNumber(0, 65535), DEFAULT_PORT)
    .option('--host <ADDRESS>', 'the address to listen on; 0.0.0.0 is every one', LOOPBACK)
    .option('--allow-host <NAME>', 'a name that callers use for this machine', (name, all: string[] = []) => [
      ...all,
      name,
    ])
    .option('--cert <FILE>', 'a TLS certificate, in PEM')
    .option('--key <FILE>', 'its private key')
    .option(
      '--rate <N>',
      'requests a second for each token and those below it',
      wholeNumber(1, 1e6),
      DEFAULT_RATE,
    )
    .option('--no-mount', 'bring the namespace up without FUSE')
    .option('--ns <FILE>', 'take the table from a namespace file')
    .option('--foreground', 'keep the daemon in this terminal')
    .option('--stop', 'stop serving')
    .addHelpText(
      'after',
      examples(
        'beadfs serve --port 7468',
        'beadfs serve --host 0.0.0.0 --allow-host notes.example --cert cert.pem --key key.pem',
        'beadfs serve /srv/ctx --no-mount --ns beads.ns --foreground    # in a container',
        'beadfs serve --stop',
      ),
    )
    .action((dir: string | undefined, options: ServeOptions, command: Command) =>
      options.stop ? stop(dir) : serve(dir, options, command),
    );
}

async function serve(typedDir: string | undefined, options: ServeOptions, command: Command): Promise<void> {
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

async function stop(typedDir: string | undefined): Promise<void> {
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

export function serveStatusLines({ serving }: Status & ServeStatus): string[] {
  return serving ? [`Served at ${serving.url}`] : [];
}
