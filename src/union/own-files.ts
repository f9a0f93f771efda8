import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { StoreError } from '../store/errors.js';
import { log } from '../store/log.js';
import { PathMap } from '../store/path-map.js';
import { join, relativeTo } from '../store/paths.js';

const VERSION = 1;
/** How many more lines than files the log may hold before it is written afresh. */
const SLACK_LINES = 50_000;

type Line =
  | [op: 'add' | 'remove', member: string, path: string]
  | [op: 'move', member: string, from: string, to: string];

/**
 * What a namespace has created, by member and path within it. On disk it is a `{"version"}` line and then one JSON
 * line for each change, so that a create costs one small append.
 */
export class OwnFiles {
  readonly #members = new Map<string, PathMap<true>>();
  readonly #unsaved: Line[] = [];
  #log: number | undefined;
  #linesUntilRewrite = 0;

  private constructor(private readonly file: string) {}

  static open(file: string): OwnFiles {
    const own = new OwnFiles(file);
    if (!existsSync(file)) return own;
    const [header, ...lines] = readFileSync(file, 'utf8').split('\n').flatMap(parseUnlessCut);
    const { version = VERSION } = (header ?? {}) as { version?: number };
    if (version > VERSION) throw new StoreError('ENOTSUP', `${file} is from a newer beadfs. Upgrade beadfs.`);
    for (const line of lines) own.#apply(line as Line);
    return own;
  }

  has(member: string, path: string): boolean {
    return this.#members.get(member)?.get(path) === true;
  }

  add(member: string, path: string): void {
    this.#record(['add', member, path]);
  }

  /** Also forgets what lay below it. */
  remove(member: string, path: string): void {
    if (this.#members.get(member)?.hasTree(path)) this.#record(['remove', member, path]);
  }

  move(member: string, from: string, to: string): void {
    if (this.#members.get(member)?.hasTree(from)) this.#record(['move', member, from, to]);
  }

  forgetMember(member: string): void {
    this.remove(member, '');
  }

  copyTo(file: string): void {
    const lines = [JSON.stringify({ version: VERSION })];
    for (const [member, paths] of this.#members) {
      for (const [path] of paths.entries()) lines.push(JSON.stringify(['add', member, path]));
    }
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(`${file}.new`, `${lines.join('\n')}\n`, { mode: 0o600, flush: true });
    renameSync(`${file}.new`, file);
  }

  close(): void {
    this.#save();
    this.#closeLog();
  }

  #closeLog(): void {
    if (this.#log !== undefined) closeSync(this.#log);
    this.#log = undefined;
  }

  #record(line: Line): void {
    this.#apply(line);
    // The call need not wait for it, and a burst of calls shares one write.
    if (this.#unsaved.push(line) === 1) setImmediate(() => this.#save());
  }

  #save(): void {
    const lines = this.#unsaved.splice(0);
    if (lines.length === 0) return;
    try {
      if (this.#log !== undefined && (this.#linesUntilRewrite -= lines.length) > 0)
        writeSync(this.#log, lines.map((line) => `${JSON.stringify(line)}\n`).join(''));
      else this.#rewrite();
    } catch (error) {
      // The file operation itself has succeeded. The next change tries again, with everything.
      log(`cannot save ${this.file}`, error);
      this.#closeLog();
    }
  }

  #rewrite(): void {
    this.#closeLog();
    this.copyTo(this.file);
    this.#log = openSync(this.file, 'a');
    this.#linesUntilRewrite = [...this.#members.values()].reduce(
      (sum, paths) => sum + paths.size,
      SLACK_LINES,
    );
  }

  #apply(line: Line): void {
    const member = line[1];
    const path = line[2];
    let paths = this.#members.get(member);
    if (!paths) this.#members.set(member, (paths = new PathMap()));
    if (line[0] === 'add') return paths.set(path, true);
    if (line[0] !== 'move') return paths.deleteTree(path);
    const moved: string[] = [];
    paths.deleteTree(path, (_, old) => moved.push(join(line[3], relativeTo(old, path))));
    for (const now of moved) paths.set(now, true);
  }
}

/** A power cut can leave the last line unfinished. */
function parseUnlessCut(line: string): unknown[] {
  try {
    return [JSON.parse(line)];
  } catch {
    return [];
  }
}
