import { spawn } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConsoleCalls } from '../../daemon/areas/console.js';
import type { ServeCalls, ServeStatus } from '../../daemon/areas/serve.js';
import type { NamespaceCalls } from '../../daemon/calls.js';
import { findHome, PRIVATE_FOLDER } from '../../daemon/home.js';
import type { Status } from '../../daemon/status.js';
import { PAGE_FOLDER } from '../../serve/console/protocol.js';
import { ignoring, StoreError } from '../../store/errors.js';
import { where } from '../arguments.js';
import { daemonClient } from '../client.js';
import type { ConsoleOptions } from './console.js';
import { DEFAULT_RATE, LOOPBACK } from './serve.js';

const daemon = daemonClient<NamespaceCalls & ServeCalls & ConsoleCalls>();

export async function openConsole(typedDir: string | undefined, options: ConsoleOptions): Promise<void> {
  const { port, ttl, bead, open } = options;
  const namespace = { where: where(typedDir) };
  const before: (Status & ServeStatus) | undefined = await daemon('status', namespace).catch(
    ignoring('ESRCH', 'ENOENT'),
  );
  const listening = { host: LOOPBACK, port, allowedHosts: [], requestsPerSecond: DEFAULT_RATE };
  const { url } =
    before?.serving ??
    (await daemon(
      'serve',
      { where: where(before?.dir ?? typedDir), listening, unmounted: false },
      { start: true },
    ));
  const { dir, members } = await daemon('status', namespace);
  const names = members.map(({ name }) => name);
  if (bead !== undefined && !names.includes(bead))
    throw new StoreError('ENOENT', `${dir} has no member named ${bead}. Its members: ${names.join(', ')}.`);

  const link = new URL(`${PAGE_FOLDER}/`, url);
  // No browser goes to the address that means every address.
  if (['0.0.0.0', '[::]'].includes(link.hostname)) link.hostname = 'localhost';
  const secret = await daemon('consoleLink', { ...namespace, lifetimeMs: ttl });
  link.hash = new URLSearchParams({ link: secret, ...(bead !== undefined && { bead }) }).toString();
  console.log(link.href);
  console.error(`This link works once, within 5 minutes. Stop serving with: beadfs serve --stop ${dir}`);
  if (open) openInBrowser(link.href);
}

/** By way of a private file, since anyone can read a command's arguments. */
function openInBrowser(link: string): void {
  const { state } = findHome();
  const file = join(state, 'console-link.html');
  mkdirSync(state, PRIVATE_FOLDER);
  const target = link.replaceAll('&', '&amp;');
  writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0;url=${target}">\n`, {
    mode: 0o600,
  });
  const opener = process.env.BROWSER || 'xdg-open';
  spawn(opener, [file], { cwd: '/', detached: true, stdio: 'ignore' })
    .on('error', () => console.error(`${opener} could not be run. Open the link in a browser yourself.`))
    .unref();
}
