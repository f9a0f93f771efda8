import { resolve } from 'node:path';
import type { Command } from 'commander';
import { COPY_MARKER } from '../../bead/layout.js';
import type { NamespaceCalls, Outcome } from '../../daemon/calls.js';
import type { MountOptions } from '../../daemon/mount-point.js';
import type { PointStatus } from '../../daemon/status.js';
import { StoreError } from '../../store/errors.js';
import { type Flags, flagsProblem } from '../../union/table.js';
import { absolute, throughSymlinks, where, workingDirectory } from '../arguments.js';
import { daemonClient } from '../client.js';

const daemon = daemonClient<NamespaceCalls>();
const onProgress = (update: unknown): void => void (typeof update === 'string' && console.error(update));

export async function up(
  dir: string | undefined,
  options: MountOptions & { ns?: string; from?: string; foreground?: boolean },
): Promise<void> {
  const { ns, from, foreground, ...mountOptions } = options;
  const script = await (await import('../namespace-script.js')).scriptOf({ ns, from });
  const parameters = { where: where(dir), script, ...mountOptions };
  const child = foreground ? await (await import('../launch.js')).startForeground() : undefined;
  const outcome = await daemon('up', parameters, { start: !child, onProgress });
  if (!outcome.cameUp) {
    const unchanged =
      Object.keys(mountOptions).length > 0 ? ' To mount it another way, take it down first.' : '';
    console.log(`${outcome.dir} is up already.${unchanged}`);
  }
  report(outcome);
  if (from !== undefined) process.stdout.write(await daemon('ns', { where: where(outcome.dir) }));
  if (child) process.exitCode = await child.ended;
}

export async function down(dir: string | undefined, { force = false }: { force?: boolean }): Promise<void> {
  const parameters = { where: where(dir), force };
  // Or this very command would keep the mount busy. BEADFS_HOME may be relative to the folder that it leaves.
  if (process.env.BEADFS_HOME) process.env.BEADFS_HOME = absolute(process.env.BEADFS_HOME);
  process.chdir('/');
  // A daemon is started even for this, to clear the mount of one that was killed.
  const outcome = await daemon('down', parameters, { start: true, onProgress });
  console.log(`${outcome.dir} ${outcome.wasUp ? 'is down' : 'was not up'}.`);
}

export async function mount(source: string, point: string, flags: Flags, command: Command): Promise<void> {
  checkFlags(flags, command);
  const parameters = { ...typedSource(source), point: absolute(point), flags };
  report(await daemon('mount', parameters, { start: true, onProgress }));
}

export async function bind(source: string, point: string, flags: Flags, command: Command): Promise<void> {
  checkFlags(flags, command);
  report(
    await daemon('bind', { source: throughSymlinks(source), point: absolute(point), flags }, { onProgress }),
  );
}

export async function unmount(first: string, second: string | undefined): Promise<void> {
  const chosen = second === undefined ? {} : typedSource(first);
  report(await daemon('unmount', { ...chosen, point: absolute(second ?? first) }, { onProgress }));
}

export async function ns(dir: string | undefined): Promise<void> {
  process.stdout.write(await daemon('ns', { where: where(dir) }));
}

export async function fork(dir: string, newDir: string, options: MountOptions): Promise<void> {
  report(await daemon('fork', { where: where(dir), dir: absolute(newDir), ...options }));
}

export async function which(path: string): Promise<void> {
  const { copies, exists, own, reason } = await daemon('which', { path: throughSymlinks(path) });
  if (copies.length === 0)
    throw new StoreError(
      'ENOENT',
      exists
        ? `${path} is made by beadfs, and no member has it. See the table with: beadfs ns`
        : `${path} does not exist, and no member would take it. Mount one with -c to take new files.`,
    );
  console.log(copies.join('\n'));
  if (reason !== undefined) console.error(reason);
  if (!exists) console.error(`${path} does not exist; that is where it would land.`);
  else if (own && copies.length > 1)
    console.log('(own file: this namespace created it, so it shadows the other copies whatever their order)');
}

export async function status(dir: string | undefined, { json }: { json?: boolean }): Promise<void> {
  const found = await daemon('status', { where: where(dir) });
  console.log(json ? JSON.stringify(found, null, 2) : (await import('../status-text.js')).statusText(found));
}

export async function start(dir: string, { from }: { from?: string }): Promise<void> {
  const folder = resolve(absolute(dir));
  if (from !== undefined) return copyBead(from, folder);
  await (await import('../../bead/create.js')).createBead(folder);
  const { quote } = await import('../../union/namespace-file-words.js');
  console.log(`Started a bead in ${folder}. Its agent.md says how it answers.`);
  console.log(`Mount it with: beadfs mount -c ${quote(folder)} ~/ctx`);
}

async function copyBead(url: string, dir: string): Promise<void> {
  const onProgress = (files: number): void =>
    void (process.stderr.isTTY && process.stderr.write(`${files} files\r`));
  const count = await daemon('copyBead', { url, dir }, { start: true, onProgress });
  console.log(`Copied ${count} files to ${dir}.`);
  console.log(`It reads only itself until you remove ${dir}/${COPY_MARKER}.`);
}

function checkFlags(flags: Flags, command: Command): void {
  const problem = flagsProblem(flags);
  if (problem) command.error(problem);
}

/** The daemon tells a URL or a member's name from a relative path. */
function typedSource(source: string): { source: string; base?: string } {
  return { source: source === '' ? absolute(source) : source, base: workingDirectory() };
}

function report({ dir, cameUp, point, unsent }: Outcome): void {
  if (cameUp) console.log(`Brought up a namespace at ${dir}.`);
  console.log(`${resolve(dir + point.point)}: ${describe(point)}`);
  if (unsent.length > 0)
    console.error(`Not sent yet, and kept until their server is mounted again:\n  ${unsent.join('\n  ')}`);
}

function describe({ members, keepsBeneath, takesNewFiles, answers }: PointStatus): string {
  if (members.length === 0) return 'nothing is mounted here.';
  const shown = `${members.join(', ')}${keepsBeneath ? ', with what was there' : ''}.`;
  if (takesNewFiles !== undefined && takesNewFiles === answers)
    return `${shown} ${answers} takes new files and answers requests.`;
  const nobody = keepsBeneath
    ? 'New files go where they did.'
    : 'No member takes new files here; mount one with -c.';
  const creator = takesNewFiles === undefined ? nobody : `${takesNewFiles} takes new files.`;
  return [shown, ...(answers === undefined ? [] : [`${answers} answers requests.`]), creator].join(' ');
}
