// Runs the real commands against a daemon of the test's own.
import { spawn, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { eventually, temporaryFolder, writeTree } from './files.js';

export const repository = fileURLToPath(new URL('../..', import.meta.url));
const { bin } = JSON.parse(readFileSync(join(repository, 'package.json'), 'utf8'));

/** Why this machine cannot mount, or false: `t.test('…', { skip: cannotMount }, …)`. */
export const cannotMount = !existsSync('/dev/fuse') && 'this machine has no /dev/fuse';

/** Why a test that needs these programs cannot run, or false. */
export function lacks(...programs) {
  const missing = programs.filter((name) => spawnSync('sh', ['-c', 'command -v "$0"', name]).status !== 0);
  return missing.length > 0 && `not installed: ${missing.join(', ')}`;
}

/** A Sandbox that is cleared away when `t` ends. `env` adds to the environment of all it runs. */
export function sandbox(t, env) {
  const box = new Sandbox(env);
  t.teardown(() => box.destroy());
  return box;
}

/**
 * A temporary folder that is HOME and the working directory, with a BEADFS_HOME in it and the beadfs commands
 * on the PATH. Nothing of the caller's environment gets in but PATH.
 *
 * Runners resolve to `{ code, signal, stdout, stderr }`, and take `{ input, env, cwd, timeout }`.
 */
export class Sandbox {
  #children = new Set();

  constructor(env = {}) {
    this.root = temporaryFolder();
    /** BEADFS_HOME. */
    this.home = this.path('.beadfs-home');
    /** `~/ctx`, the default namespace. It is not made or mounted for you. */
    this.ctx = this.path('ctx');
    const commands = this.path('.bin');
    mkdirSync(commands);
    for (const [name, entry] of Object.entries(bin))
      symlinkSync(join(repository, entry), join(commands, name));
    this.env = {
      PATH: [commands, dirname(process.execPath), process.env.PATH].join(':'),
      HOME: this.root,
      BEADFS_HOME: this.home,
      LANG: 'C.UTF-8',
      ...env,
    };
  }

  path(...segments) {
    return join(this.root, ...segments);
  }

  /** Makes `~/name` holding `files` (see `writeTree`) and returns its path. */
  folder(name, files) {
    return writeTree(this.path(name), files);
  }

  /** Starts a program and returns the child, with `output` (growing) and `done` (the runners' result). */
  start(program, args = [], { input, env, cwd = this.root, timeout = 120_000 } = {}) {
    // tap puts NODE_OPTIONS into every child, whatever environment it is given.
    const child = spawn('/usr/bin/env', ['-u', 'NODE_OPTIONS', program, ...args], {
      cwd,
      env: { ...this.env, ...env },
      timeout,
      killSignal: 'SIGKILL',
    });
    this.#children.add(child);
    child.output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'])
      child[name].setEncoding('utf8').on('data', (text) => (child.output[name] += text));
    // A program may end without reading its input.
    child.stdin.on('error', () => {}).end(input);
    child.done = new Promise((resolve, reject) => {
      child.on('error', reject).on('close', (code, signal) => resolve({ code, signal, ...child.output }));
      // What a killed shell started may keep its pipes open.
      child.on(
        'exit',
        () => child.killed && setTimeout(() => child.stdio.forEach((s) => s.destroy()), 500).unref(),
      );
    }).finally(() => this.#children.delete(child));
    return child;
  }

  run(program, args, options) {
    return this.start(program, args, options).done;
  }

  /** `beadfs('mount', '-c', a, b)`. A last argument that is an object holds the options. */
  beadfs(...args) {
    const options = typeof args.at(-1) === 'object' ? args.pop() : undefined;
    return this.run('beadfs', args, options);
  }

  /** Runs bash lines. A failure is a result like any other. */
  trySh(lines, options) {
    return this.run('bash', ['-c', lines], options);
  }

  /** Runs bash lines under `set -e -o pipefail`, and resolves to their output. A failure throws. */
  async sh(lines, options) {
    const { code, signal, stdout, stderr } = await this.trySh(`set -e -o pipefail\n${lines}`, options);
    if (code !== 0) throw new Error(`Ended with ${signal ?? code}: ${lines}\n${stdout}${stderr}`);
    return stdout;
  }

  /** The pid of this sandbox's daemon, which must be up. */
  async daemonPid(directory = this.ctx) {
    return JSON.parse(await this.sh('beadfs status --json "$DIR"', { env: { DIR: directory } })).pid;
  }

  /** Ends the daemon as a crash would, leaving its mounts stale. */
  async killDaemon(directory) {
    const pid = await this.daemonPid(directory);
    process.kill(pid, 'SIGKILL');
    await eventually(() => !this.#processes().includes(pid));
  }

  /** What is mounted below the sandbox, deepest first. */
  mounts() {
    const unescape = (path) =>
      path.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8)));
    const lines = readFileSync('/proc/self/mounts', 'utf8').trim().split('\n');
    const points = lines.map((line) => unescape(line.split(' ')[1]));
    return points.filter((point) => point.startsWith(`${this.root}/`)).reverse();
  }

  /** Ends every process of the sandbox, unmounts and removes it. It relies on no help from the daemon. */
  async destroy() {
    for (const child of this.#children) child.kill('SIGKILL');
    await eventually(() => {
      const left = this.#processes();
      for (const pid of left) process.kill(pid, 'SIGKILL');
      return left.length === 0;
    });
    const [program, ...flags] = process.getuid() === 0 ? ['umount', '-l', '-c'] : ['fusermount3', '-uz'];
    for (const point of this.mounts()) spawnSync(program, [...flags, point]);
    rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }

  /** The daemon is detached, so it is known by the BEADFS_HOME that only this sandbox hands out. */
  #processes() {
    const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
    const isOurs = (pid) => {
      try {
        return readFileSync(`/proc/${pid}/environ`).includes(`BEADFS_HOME=${this.root}/`);
      } catch {
        return false;
      }
    };
    return pids.filter(isOurs).map(Number);
  }
}
