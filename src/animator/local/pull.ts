// `beadfs model pull`. It runs in the command's process, never in the daemon.
import { createHash } from 'node:crypto';
import { constants, createReadStream } from 'node:fs';
import { copyFile, link, mkdir, realpath, rename, rm } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { ignoring, messageOf, StoreError } from '../../store/errors.js';
import { sha256 } from '../bead-files.js';
import { Library, OLLAMA, type Pulled } from './library.js';
import { importLlama } from './llama-package.js';
import { LlamaRuntime } from './llama.js';
import { installLlama, type Progress, PythonToolkit, type Show } from './toolkits.js';

/** Apache-2.0, 2.5 GB. It answers without thinking aloud first, and llama.cpp takes LoRA adapters for it. */
export const DEFAULT_MODEL = 'hf:unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M';
const REPOSITORY = /^hf:([\w.-]+\/[\w.-]+)/;

export interface PullOptions {
  data: string;
  progress: Progress;
  /** The repository has safetensors weights, to be converted. */
  convert?: boolean;
}

/** Makes a model the one in use, once it has been seen to run. */
export async function pull(typed: string, options: PullOptions): Promise<Pulled> {
  const library = new Library(options.data);
  const uri = /^[a-z]+:/.test(typed) ? typed : resolve(typed);
  const known = (await library.list()).find((model) => model.uri === uri);
  if (options.convert && REPOSITORY.exec(uri)?.[0] !== uri)
    throw new StoreError('EINVAL', '--convert takes a whole repository. Give it as hf:OWNER/NAME.');
  const pulled = uri.startsWith(OLLAMA)
    ? await pullIntoOllama(uri, options.progress)
    : await pullFile(uri, known, library, options);
  await library.use(pulled);
  return pulled;
}

/** The repository that holds the weights that a pulled GGUF was made from, going by the usual naming. */
export function weightsBehind({ uri }: Pulled): string | undefined {
  return REPOSITORY.exec(uri)?.[1]!.replace(/-GGUF$/i, '');
}

export async function sha256Of(file: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file, { highWaterMark: 1024 * 1024 }), hash);
  return hash.digest('hex');
}

async function pullIntoOllama(uri: string, progress: Progress): Promise<Pulled> {
  const host = process.env.OLLAMA_HOST;
  const ollama = await import('./ollama.js');
  const name = uri.slice(OLLAMA.length);
  await progress.withBar((show) => ollama.pull({ runtime: 'ollama', name, host }, inMegabytes(show)));
  return { name: uri, uri, host };
}

async function pullFile(
  uri: string,
  known: Pulled | undefined,
  library: Library,
  options: PullOptions,
): Promise<Pulled> {
  const { data, progress } = options;
  const isLocal = uri.startsWith('/');
  if (isLocal) await requireGguf(uri, uri);
  else if (!REPOSITORY.test(uri) && !/^https?:/.test(uri))
    throw new StoreError(
      'EINVAL',
      `${uri} names no model. Give hf:OWNER/NAME:QUANT, a URL, ollama:NAME or a file.`,
    );
  await installLlama(data, progress);
  if (known && !isLocal && (await startOf(join(library.folder, known.name)))) return known;

  // A download that is cut short stays here, and the next one goes on from it.
  const incoming = join(library.folder, 'incoming', sha256(uri).slice(0, 16));
  await mkdir(incoming, { recursive: true, mode: 0o700 });
  const file = await (isLocal ? take : options.convert ? convert : download)(uri, incoming, options);
  try {
    await requireGguf(file, uri);
    if (/-\d{5}-of-\d{5}\.gguf$/.test(file))
      throw new StoreError(
        'EINVAL',
        `${uri} is in several parts. Join them with llama-gguf-split --merge, and pull that file.`,
      );
    progress.step('Trying the model…');
    await tryOut(file, uri, data);
    const pulled = { name: basename(file), uri, sha256: await sha256Of(file) };
    // Models of one file name are common, and the earlier one may be an adapter's base.
    const taken = (await library.list()).some(
      (other) => other.name === pulled.name && other.sha256 !== pulled.sha256,
    );
    if (taken || !/\.gguf$/i.test(pulled.name))
      pulled.name = `${basename(file, '.gguf')}-${pulled.sha256.slice(0, 8)}.gguf`;
    await rename(file, join(library.folder, pulled.name));
    return pulled;
  } finally {
    await rm(incoming, { recursive: true, force: true });
  }
}

/** The daemon keeps a name of its own for the file, so the user's can be moved, or lie in the mount. */
async function take(path: string, folder: string): Promise<string> {
  const [from, file] = [await realpath(path), join(folder, basename(path))];
  await rm(file, { force: true });
  await link(from, file).catch(() => copyFile(from, file, constants.COPYFILE_FICLONE));
  return file;
}

async function download(uri: string, folder: string, { data, progress }: PullOptions): Promise<string> {
  progress.step(`Fetching ${uri}…`);
  const llama = await importLlama(data);
  try {
    return await progress.withBar(async (show) => {
      const downloader = await llama.createModelDownloader({
        modelUri: uri,
        dirPath: folder,
        deleteTempFileOnCancel: false,
        onProgress: ({ downloadedSize, totalSize }) => inMegabytes(show)(downloadedSize, totalSize),
      });
      return downloader.download();
    });
  } catch (error) {
    throw new StoreError(
      'EIO',
      `Cannot fetch ${uri}: ${messageOf(error)}\nCheck the name and the network, and run this again. ` +
        'A gated model needs HF_TOKEN, and a repository with no GGUF file needs --convert.',
    );
  }
}

async function convert(uri: string, folder: string, { data, progress }: PullOptions): Promise<string> {
  const toolkit = await PythonToolkit.install(data, progress);
  progress.step(`Fetching ${uri}…`);
  const weights = await toolkit.weightsOf(uri.slice('hf:'.length));
  const file = join(folder, `${basename(uri)}-Q8_0.gguf`);
  progress.step('Converting it to GGUF…');
  await toolkit.convert('hf', [weights, '--outtype', 'q8_0', '--outfile', file]);
  return file;
}

async function startOf(file: string): Promise<string | undefined> {
  const start = await buffer(createReadStream(file, { end: 3 })).catch(
    ignoring('ENOENT', 'ENOTDIR', 'EISDIR'),
  );
  return start?.toString();
}

async function requireGguf(file: string, uri: string): Promise<void> {
  const start = await startOf(file);
  if (start === undefined)
    throw new StoreError(
      'ENOENT',
      `There is no file at ${uri}. For a model on Hugging Face, write hf:OWNER/NAME:QUANT.`,
    );
  if (start !== 'GGUF')
    throw new StoreError('EINVAL', `${uri} is not a GGUF file. Give a model in that format.`);
}

async function tryOut(file: string, uri: string, data: string): Promise<void> {
  const runtime = new LlamaRuntime(data);
  try {
    await runtime.generate({
      model: { runtime: 'llama', file },
      messages: [{ role: 'user', content: 'Hello' }],
      maxTokens: 1,
    });
  } catch (error) {
    throw new StoreError(
      'EINVAL',
      `${uri} does not run here (${messageOf(error)}). Pull another, or a smaller one.`,
    );
  } finally {
    runtime.stop();
  }
}

function inMegabytes(show: Show): (done: number, total: number) => void {
  const megabytes = (bytes: number): number => Math.round(bytes / 1e6);
  return (done, total) => show(done, total, `${megabytes(done)} of ${megabytes(total)} MB`);
}
