// Which version of a file a program last read. It is kept for each process, so that a search that reads the
// server's new text does not vouch for an editor that still shows the old.
import { existsSync, readFileSync } from 'node:fs';
import type { CallOptions } from '../../store/store.js';
import type { Version } from '../dav/versions.js';
import type { File } from './nodes.js';

const MOST_READS = 8;
/** The daemon itself, for its animator and its server. */
const DAEMON = -1;
/** A reader from before a restart, or the writer of an upload. */
const ANYONE = 0;
/** These read a file again as they save it, to copy it to a backup, without showing that text to anyone. */
const EDITORS = /^(n?vim?(\..*)?|gvim|view|ex|emacs.*)$/;
const BACKUP_MS = 1000;

export interface Read {
  /** A thread id. */
  pid: number;
  contentId: number;
  version: Version;
  at: number;
}

export function pidOf(options: CallOptions | undefined): number {
  const caller = options?.caller;
  return caller && 'pid' in caller ? caller.pid : DAEMON;
}

/** Returns whether that is news. */
export function noteRead(file: File, options: CallOptions | undefined): boolean {
  const pid = pidOf(options);
  const reads = (file.reads ??= []);
  const isNews = reads.at(-1)?.contentId !== file.contentId;
  if (reads.some((read) => read.pid === pid && read.contentId === file.contentId)) return false;
  if (reads.length >= MOST_READS) {
    const ended = reads.findIndex((read) => read.pid !== DAEMON && !existsSync(`/proc/${read.pid}`));
    reads.splice(Math.max(ended, 0), 1);
  }
  reads.push({ pid, contentId: file.contentId, version: file.version, at: performance.now() });
  return isNews;
}

/** From now on this version is the one that every program is taken to know. */
export function resetReads(file: File, version = file.version, contentId = file.contentId): void {
  file.reads = [{ pid: ANYONE, contentId, version, at: -Infinity }];
}

/** The version that a change by this caller is meant to replace. */
export function versionReadBy(file: File, options: CallOptions | undefined): Version {
  const reads = file.reads ?? [];
  if (reads.every(({ contentId }) => contentId === file.contentId)) return file.version;
  const pid = pidOf(options);
  const writer = processOf(pid);
  const own = reads.filter((read) => read.pid === pid || processOf(read.pid).id === writer.id);
  const madeBackup = own.length > 1 && performance.now() - (own.at(-1)?.at ?? 0) < BACKUP_MS;
  if (madeBackup && EDITORS.test(writer.name)) own.pop();
  const read = own.at(-1) ?? reads.findLast((other) => other.pid !== DAEMON);
  return read && read.contentId !== file.contentId ? read.version : file.version;
}

function processOf(thread: number): { id: number; name: string } {
  try {
    const status = readFileSync(`/proc/${thread}/status`, 'latin1');
    return { id: Number(/^Tgid:\s*(\d+)/m.exec(status)?.[1]), name: /^Name:\s*(.*)/.exec(status)?.[1] ?? '' };
  } catch {
    return { id: thread, name: '' };
  }
}
