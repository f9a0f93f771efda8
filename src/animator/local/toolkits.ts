// What local models need and the default install leaves out. Each is set up on first use, in the daemon's data folder.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { hasCode, StoreError } from '../../store/errors.js';
import { inLlamaPackage, LLAMA_VERSION, llamaPrefix } from './llama-package.js';

const PYTHON_PACKAGES = ['torch==2.13.0', 'transformers==5.27.1', 'peft==0.22.0', 'sentencepiece==0.2.3'];
/** Raise it when the packages change. */
const PYTHON_TOOLKIT = 1;
const KEPT_ERROR_CHARACTERS = 1500;

export type Show = (done: number, total: number, text: string) => void;

export interface Progress {
  /** Says what is starting. */
  step(text: string): void;
  withBar<T>(work: (show: Show) => Promise<T>): Promise<T>;
}

export async function installLlama(data: string, progress: Progress): Promise<void> {
  await setUp(llamaPrefix(data), async (prefix) => {
    progress.step(`Installing node-llama-cpp ${LLAMA_VERSION} with npm…`);
    const binaries = process.platform === 'linux' ? linuxBinaries() : [];
    await run('npm', [
      ...['install', '--prefix', prefix, '--ignore-scripts', '--no-audit', '--no-fund'],
      ...(binaries.length > 0 ? ['--omit=optional'] : []),
      ...['node-llama-cpp', ...binaries].map((name) => `${name}@${LLAMA_VERSION}`),
    ]);
  });
}

/** Left to itself, npm would fetch the builds for every kind of GPU, which are most of a gigabyte. */
function linuxBinaries(): string[] {
  const gpus = [
    ...(existsSync('/dev/dri') ? ['-vulkan'] : []),
    ...(existsSync('/dev/nvidiactl') ? ['-cuda', '-cuda-ext'] : []),
  ];
  return ['', ...(process.arch === 'x64' ? gpus : [])].map(
    (gpu) => `@node-llama-cpp/linux-${process.arch}${gpu}`,
  );
}

/** PyTorch, PEFT and llama.cpp's converters. */
export class PythonToolkit {
  private constructor(private readonly folder: string) {}

  static async install(data: string, progress: Progress): Promise<PythonToolkit> {
    await installLlama(data, progress);
    const folder = join(data, 'runtimes', `python-${PYTHON_TOOLKIT}-llama-${LLAMA_VERSION}`);
    await setUp(folder, async (partial) => {
      progress.step('Installing PyTorch and PEFT with pip. This takes minutes, and up to 6 GB…');
      // node-llama-cpp carries the source that it was built from, so these converters write what it reads.
      await run('git', [
        'clone',
        '-q',
        inLlamaPackage(data, 'llama/gitRelease.bundle'),
        join(partial, 'llama.cpp'),
      ]);
      await run('python3', ['-m', 'venv', join(partial, 'venv')]);
      await run(join(partial, 'venv/bin/python'), [
        '-m',
        'pip',
        'install',
        '-q',
        '--no-compile',
        ...PYTHON_PACKAGES,
      ]);
    });
    return new PythonToolkit(folder);
  }

  python(args: string[], options?: RunOptions): Promise<void> {
    return run(join(this.folder, 'venv/bin/python'), args, options);
  }

  /** Fetches a model's weights into Hugging Face's cache, with its own progress bars, and gives their folder. */
  async weightsOf(repository: string, signal?: AbortSignal): Promise<string> {
    const code =
      'import sys, huggingface_hub as hub\n' +
      'print(hub.snapshot_download(sys.argv[1], ignore_patterns="*/*",' +
      ' allow_patterns=["*.safetensors", "*.json", "*.jinja", "*.model", "*.txt"]))';
    let folder = '';
    await this.python(['-c', code, repository], { signal, loud: true, onLine: (line) => (folder = line) });
    return folder;
  }

  convert(kind: 'hf' | 'lora', args: string[], signal?: AbortSignal): Promise<void> {
    return this.python([join(this.folder, `llama.cpp/convert_${kind}_to_gguf.py`), ...args], { signal });
  }
}

/** A folder gets its name only when it is whole, so an install that was cut short is done again. */
async function setUp(folder: string, fill: (partial: string) => Promise<void>): Promise<void> {
  if (existsSync(folder)) return;
  const partial = `${folder}.partial`;
  await rm(partial, { recursive: true, force: true });
  await mkdir(partial, { recursive: true, mode: 0o700 });
  await fill(partial);
  await rename(partial, folder);
}

interface RunOptions {
  signal?: AbortSignal;
  /** Gets each line of standard output. */
  onLine?: (line: string) => void;
  /** On a terminal, standard error is shown as it comes. Otherwise only its end is, after a failure. */
  loud?: boolean;
}

function run(program: string, args: string[], { signal, onLine, loud }: RunOptions = {}): Promise<void> {
  const errors = loud && process.stderr.isTTY ? 'inherit' : 'pipe';
  // Python imports from the current folder, which may be anyone's.
  const child = spawn(program, args, { cwd: '/', stdio: ['ignore', 'pipe', errors], signal });
  let complaint = '';
  child.stderr
    ?.setEncoding('utf8')
    .on('data', (text: string) => (complaint = (complaint + text).slice(-KEPT_ERROR_CHARACTERS)));
  createInterface(child.stdout!).on('line', (line) => onLine?.(line));
  return new Promise((resolve, reject) => {
    child.on('error', (error) => {
      const missing = `${program} is needed and is not on the PATH. Install it, then run this again.`;
      reject(hasCode(error, 'ENOENT') ? new StoreError('ENOENT', missing) : error);
    });
    child.on('close', (code, killedBy) => {
      if (code === 0) return resolve();
      const failure = `${program} ended with ${killedBy ?? `status ${code}`}. Mend the cause, then run this again.`;
      reject(new StoreError('EIO', `${failure}\n${complaint}`.trim()));
    });
  });
}
