import { constants } from 'node:fs';
import { copyFile, mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { RemoteCalls, Scope } from '../../daemon/areas/remote.js';
import { checkSafeToSend, deleteLogin, saveLogin } from '../../remote/login.js';
import type { PinProgress } from '../../remote/pins.js';
import type { SyncProgress, Unsent } from '../../remote/upload/backlog.js';
import { hasCode, ignoring, StoreError } from '../../store/errors.js';
import { urlSource } from '../../union/table-source.js';
import { absolute, throughSymlinks, where } from '../arguments.js';
import { daemonClient } from '../client.js';
import { openKeystore, readSecret } from '../secret.js';
import { withProgressBar } from './remote-progress.js';
import { FAILED_ADVICE } from './remote.js';

const daemon = daemonClient<RemoteCalls>();

export interface LoginOptions {
  user?: string;
  allowHttp?: boolean;
}

export async function login(typed: string, { user, allowHttp }: LoginOptions): Promise<void> {
  const url = new URL(urlSource(typed));
  checkSafeToSend(url, allowHttp);
  if (user === '' || user?.includes(':'))
    throw new StoreError(
      'EINVAL',
      'A user name cannot be empty or hold a colon. Give the name alone to --user.',
    );
  const entered = await readSecret(user ? `Password of ${user} at ${url.origin}` : `Token for ${url.origin}`);
  const secret = user ? entered : entered.trim().replace(/^Bearer\s+/i, '');
  if (!user && !/^[!-~]+$/.test(secret))
    throw new StoreError('EINVAL', 'A token has no spaces or accents. For a password, add --user NAME.');
  const place = await saveLogin(openKeystore(), url.href, { user, secret, allowHttp });
  await daemon('loginChanged', { url: url.href }).catch(ignoring('ESRCH'));
  console.log(
    `Stored the login for ${url.origin} in ${place === 'file' ? 'a private file' : 'the keychain'}.`,
  );
}

export async function logout(typed: string): Promise<void> {
  const url = new URL(urlSource(typed));
  const existed = await deleteLogin(openKeystore(), url.href);
  await daemon('loginChanged', { url: url.href }).catch(ignoring('ESRCH'));
  console.log(existed ? `Forgot the login for ${url.origin}.` : `There was no login for ${url.origin}.`);
}

function scopeOf(path: string | undefined): Scope {
  return { where: where(), path: path === undefined ? undefined : throughSymlinks(path) };
}

function describe({ path, change, reason }: Unsent): string {
  return `${path} (${change})${reason ? `: ${reason}` : ''}`;
}

function count(number: number, what: string): string {
  return `${number} ${what}${number === 1 ? '' : 's'}`;
}

function megabytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(1)} MB`;
}

/** Weighs a change as a block of bytes, so that the bar moves for many small files and for one large one. */
function weight(changes: number, bytes: number): number {
  return changes * 65_536 + bytes;
}

function sending<T>(call: (options: { onProgress: (left: SyncProgress) => void }) => Promise<T>): Promise<T> {
  let most = 0;
  return withProgressBar((show) => {
    const onProgress = ({ changes, bytes }: SyncProgress): void => {
      const left = weight(changes, bytes);
      most = Math.max(most, left);
      show(most - left, most, `${count(changes, 'change')} and ${megabytes(bytes)} to send`);
    };
    return call({ onProgress });
  });
}

function checkAllSent(left: Unsent[]): void {
  if (left.length === 0) return console.log('The servers hold every write.');
  const advice = left.some(({ failed }) => failed)
    ? FAILED_ADVICE
    : 'They are kept, and sent as soon as they can be.';
  const lines = left.map((unsent) => `  ${describe(unsent)}`);
  throw new StoreError(
    'EIO',
    [`${count(left.length, 'change')} could not be sent:`, ...lines, advice].join('\n'),
  );
}

export async function sync(dir?: string): Promise<void> {
  checkAllSent(await sending((options) => daemon('sync', { where: where(dir) }, options)));
}

export async function pin(path: string): Promise<void> {
  const { files, bytes } = await withProgressBar((show) => {
    const onProgress = ({ files, bytes, totalFiles, totalBytes }: PinProgress): void =>
      show(
        weight(files, bytes),
        weight(totalFiles, totalBytes),
        `${files} of ${totalFiles} files, ${megabytes(bytes)}`,
      );
    return daemon('pin', { path: throughSymlinks(path) }, { onProgress });
  });
  console.log(`${path} is available offline: ${count(files, 'file')}, ${megabytes(bytes)}.`);
}

export async function unpin(path: string): Promise<void> {
  await daemon('unpin', { path: throughSymlinks(path) });
  console.log(`${path} is no longer pinned.`);
}

export async function listUploads(path?: string): Promise<void> {
  const unsent = await daemon('uploads', scopeOf(path));
  for (const one of unsent) console.log(`${one.failed ? 'failed ' : 'pending'}  ${describe(one)}`);
  if (unsent.length === 0) checkAllSent(unsent);
}

export async function retryUploads(path?: string): Promise<void> {
  const result = await sending((options) => daemon('retryUploads', scopeOf(path), options));
  console.log(`Tried ${count(result.count, 'failed change')} again.`);
  checkAllSent(result.left);
}

export async function exportUploads(folder: string, path?: string): Promise<void> {
  const contents = await daemon('unsentContents', scopeOf(path));
  for (const content of contents) {
    const target = join(absolute(folder), content.path);
    await mkdir(dirname(target), { recursive: true });
    try {
      await copyFile(content.file, target, constants.COPYFILE_EXCL);
      console.log(target);
    } catch (error) {
      if (hasCode(error, 'EEXIST'))
        throw new StoreError('EEXIST', `${target} exists already. Export to a new folder.`);
      if (!hasCode(error, 'ENOENT')) throw error;
      console.error(`${content.path} was sent or written again meanwhile.`);
    }
  }
  if (contents.length === 0) console.log('No file is unsent.');
}

export async function discardUploads(path: string): Promise<void> {
  const discarded = await daemon('discardUploads', scopeOf(path));
  if (discarded.length === 0)
    throw new StoreError('ENOENT', `No change at ${path} has failed. List them with: beadfs uploads`);
  for (const one of discarded) console.log(`Discarded ${one}`);
}
