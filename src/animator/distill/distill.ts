// `beadfs distill`. It runs in the command's process, and touches the bead only once it has a better model.
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { COPY_MARKER } from '../../bead/layout.js';
import { parseCard } from '../../bead/schemas.js';
import { StoreError } from '../../store/errors.js';
import type { Store } from '../../store/store.js';
import { readText, sha256 } from '../bead-files.js';
import { choose, declarationOf } from '../local/choice.js';
import { Library, type Pulled } from '../local/library.js';
import { LlamaRuntime } from '../local/llama.js';
import { sha256Of, weightsBehind } from '../local/pull.js';
import { type GgufModel, MAX_ANSWER_TOKENS } from '../local/runtime.js';
import { type Progress, PythonToolkit } from '../local/toolkits.js';
import { addAdapter } from './adapter.js';
import { type Corpus, corpusOf, type Example, jsonLinesOf, stockTermsOf } from './corpus.js';
import { compare, type Scores, wordF1 } from './scores.js';

/** A fifth are held out, and fewer than ten cannot tell a gain from chance. */
const MIN_EXCHANGES = 50;
const BATCH = 4;
const EPOCHS = 2;

export interface Distillation {
  /** The bead as a namespace shows it, with its dated folders' chats and notes. */
  bead: Store;
  /** Its folder. */
  source: string;
  home: { data: string; cache: string };
  progress: Progress;
  signal: AbortSignal;
  includeOthers?: boolean;
  /** The weights to train on: OWNER/NAME or a folder. */
  base?: string;
  steps?: number;
  threads?: number;
}

/** Writes the training set into `folder`, for a trainer elsewhere. */
export async function exportSet(job: Distillation, folder: string): Promise<Corpus> {
  const corpus = await gather(job, 1);
  const files = { 'train.jsonl': corpus.training, 'held-out.jsonl': corpus.heldOut };
  const taken = Object.keys(files).find((name) => existsSync(join(folder, name)));
  if (taken)
    throw new StoreError('EEXIST', `${join(folder, taken)} exists. Remove it, or give another folder.`);
  await mkdir(folder, { recursive: true });
  for (const [name, examples] of Object.entries(files))
    await writeFile(join(folder, name), jsonLinesOf(examples), { mode: 0o600 });
  return corpus;
}

/** `path` is the adapter's in the bead, if it was better. */
export async function distill(job: Distillation): Promise<{ scores: Scores; path?: string }> {
  const { bead, home, progress, signal, threads, includeOthers = false } = job;
  if (await bead.stat(COPY_MARKER))
    throw new StoreError(
      'EPERM',
      `A copy of someone else's bead runs no model of its own. If you trust it, remove ${join(job.source, COPY_MARKER)}.`,
    );
  const corpus = await gather(job, MIN_EXCHANGES);
  const base = await baseOf(job);
  const { file } = base;
  const weights = job.base ?? weightsBehind(base);
  if (!weights)
    throw new StoreError(
      'EINVAL',
      `Training needs the weights that ${base.name} was made from. Name them with --base OWNER/NAME, or give their folder.`,
    );
  const toolkit = await PythonToolkit.install(home.data, progress);
  await mkdir(home.cache, { recursive: true, mode: 0o700 });
  const work = await mkdtemp(join(home.cache, 'distill-'));
  const runtime = new LlamaRuntime(home.data);
  try {
    const examples = corpus.training.length;
    const steps = job.steps ?? Math.ceil((examples * EPOCHS) / BATCH);
    const started = Date.now();
    const adapter = await train(job, { toolkit, weights, work, steps, examples: corpus.training });
    const seconds = Math.round((Date.now() - started) / 1000);

    progress.step(`Asking both models the ${corpus.heldOut.length} held-out questions…`);
    const scoresOf = (model: GgufModel): Promise<number[]> =>
      score(job, runtime, { model, threads }, corpus.heldOut);
    const scores = compare(
      await scoresOf({ runtime: 'llama', file }),
      await scoresOf({ runtime: 'llama', file, adapter }),
    );
    if (!scores.better) return { scores };
    const provenance = {
      createdAt: new Date().toISOString(),
      sha256: await sha256Of(adapter),
      base: {
        name: base.name,
        sha256: base.sha256,
        weights: existsSync(weights) ? basename(weights) : weights,
      },
      agentMdSha256: sha256(corpus.system),
      chats: corpus.chats,
      training: { examples, steps, seconds, includeOthers },
      scores,
      stockTerms: stockTermsOf(corpus.training),
    };
    signal.throwIfAborted();
    return { scores, path: await addAdapter(bead, adapter, provenance) };
  } finally {
    runtime.stop();
    await rm(work, { recursive: true, force: true });
  }
}

async function gather(
  { bead, source, includeOthers, progress }: Distillation,
  least: number,
): Promise<Corpus> {
  const corpus = await corpusOf(bead, includeOthers);
  for (const [reason, count] of corpus.leftOut) progress.step(`Left out: ${count} that ${reason}.`);
  const usable = corpus.training.length + corpus.heldOut.length;
  if (usable >= least) return corpus;
  throw new StoreError(
    'ENODATA',
    `${source}/chats has ${usable} answers to learn from, and this needs ${least}. ` +
      `Have a cloud model answer ${least - usable} more, each to a different question: beadfs ask --rung 3 TEXT`,
  );
}

/** The model that rung 1 of this bead runs. */
async function baseOf({
  bead,
  source,
  home,
}: Distillation): Promise<Pulled & { sha256: string; file: string }> {
  const card = parseCard((await readText(bead, 'agent.json')) ?? '');
  const library = new Library(home.data);
  const choice = await choose({ source }, declarationOf({ card, remote: false }, 'local'), { library, bead });
  if ('pass' in choice) throw new StoreError('ENOENT', `There is no model to train. ${choice.hint}`);
  const base = (await library.list()).find(({ name }) => name === choice.name);
  if (base?.sha256 && choice.model.runtime === 'llama')
    return { ...base, sha256: base.sha256, file: choice.model.file };
  throw new StoreError(
    'ENOTSUP',
    `${choice.name} is not a GGUF from "beadfs model pull", so it cannot be trained here. Pull one, or use --export.`,
  );
}

interface Training {
  toolkit: PythonToolkit;
  weights: string;
  /** A scratch folder. */
  work: string;
  steps: number;
  examples: Example[];
}

/** Gives the adapter's GGUF. */
async function train({ progress, signal }: Distillation, training: Training): Promise<string> {
  const { toolkit, weights, work, steps, examples } = training;
  progress.step(`Training on ${weights} with ${examples.length} answers, for ${steps} steps…`);
  const folder = existsSync(weights) ? resolve(weights) : await toolkit.weightsOf(weights, signal);
  const [set, lora, adapter] = [join(work, 'train.jsonl'), join(work, 'lora'), join(work, 'adapter.gguf')];
  await writeFile(set, jsonLinesOf(examples));
  const trainer = fileURLToPath(new URL('./train.py', import.meta.url));
  await progress.withBar((show) => {
    let done = 0;
    const onLine = (loss: string): void =>
      show(++done, steps, `step ${done} of ${steps}, loss ${Number(loss).toFixed(3)}`);
    return toolkit.python([trainer, folder, set, lora, `${steps}`, `${BATCH}`], { signal, onLine });
  });
  await toolkit.convert('lora', [lora, '--base', folder, '--outtype', 'f16', '--outfile', adapter], signal);
  return adapter;
}

/** Runs the very files that the daemon would, so that a fault in the conversion shows in the score. */
function score(
  { progress, signal }: Distillation,
  runtime: LlamaRuntime,
  run: { model: GgufModel; threads?: number },
  examples: Example[],
): Promise<number[]> {
  return progress.withBar(async (show) => {
    const scores: number[] = [];
    for (const { messages, answer } of examples) {
      // A token is about four characters, so this leaves room for four times the recorded answer.
      const maxTokens = Math.min(Math.max(answer.length, 32), MAX_ANSWER_TOKENS);
      const { text } = await runtime.generate({ ...run, messages, maxTokens }, { signal });
      scores.push(wordF1(text, answer));
      show(
        scores.length,
        examples.length,
        `${run.model.adapter ? 'adapter' : 'base'}: ${scores.length} of ${examples.length}`,
      );
    }
    return scores;
  });
}
