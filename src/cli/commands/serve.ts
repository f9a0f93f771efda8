import type { Command } from 'commander';
import type { ServeStatus } from '../../daemon/areas/serve.js';
import type { Status } from '../../daemon/status.js';
import { DIR_HELP, examples } from '../help.js';
import { wholeNumber } from '../option-values.js';

export const LOOPBACK = '127.0.0.1';
export const DEFAULT_PORT = 7468;
export const DEFAULT_RATE = 5000;

export interface ServeOptions {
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
        'beadfs serve --no-mount --ns beads.ns --foreground    # in a container',
        'beadfs serve --stop',
      ),
    )
    .action(async (dir: string | undefined, options: ServeOptions, command: Command) => {
      const { serve, stop } = await import('./serve-actions.js');
      await (options.stop ? stop(dir) : serve(dir, options, command));
    });
}

export function serveStatusLines({ serving }: Status & ServeStatus): string[] {
  return serving ? [`Served at ${serving.url}`] : [];
}
