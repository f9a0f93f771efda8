// Which model a bead's local rung runs. What agent.json says is checked, since a bead may have come from anyone.
import { join } from 'node:path';
import type { DeclaredRung } from '../../bead/schemas.js';
import { isFile } from '../../store/attributes.js';
import { toStorePath } from '../../store/paths.js';
import type { Store } from '../../store/store.js';
import type { Pass, Setting } from '../ladder/rung.js';
import { type Library, OLLAMA } from './library.js';
import type { GgufModel, OllamaModel } from './runtime.js';

export type LocalDeclaration = Extract<DeclaredRung, { runtime?: string }> & { type: 'local' | 'distilled' };

export interface Choice {
  /** For the response's `model`. */
  name: string;
  model: GgufModel | OllamaModel;
  /** Of an adapter, from its provenance. */
  stockTerms?: string[];
}

export interface Shelf {
  library: Library;
  /** The bead's own files. */
  bead: Store;
  ollamaHost?: string;
}

/** Ollama sends a model of such a name, and so the notes, to its makers' servers. */
const HOSTED = /[:-]cloud$/i;

export function noModel(hint: string): Pass {
  return { pass: 'no-model', hint };
}

/** A remote bead has no say: it would choose what native code on this machine parses. */
export function declarationOf(
  { card, remote }: Pick<Setting, 'card' | 'remote'>,
  type: LocalDeclaration['type'],
): LocalDeclaration | undefined {
  const declared = remote ? undefined : card.cognition?.rungs;
  return declared?.find((rung): rung is LocalDeclaration => rung.type === type);
}

/** The model that a rung of agent.json names, or else the one that the user pulled last. */
export async function choose(
  { source }: Pick<Setting, 'source'>,
  declared: LocalDeclaration | undefined,
  shelf: Shelf,
): Promise<Choice | Pass> {
  const { library } = shelf;
  const pulled = await library.list();
  const wanted = declared?.model?.trim();
  // A card may offer several runtimes, as in "ollama|webgpu".
  const onOllama = /\bollama\b/i.test(declared?.runtime ?? '');
  if (!wanted) {
    const model = pulled.find(({ name }) => !onOllama || name.startsWith(OLLAMA));
    if (model) return { name: model.name, model: library.runnable(model) };
    return noModel(`For a local model, run: beadfs model pull${onOllama ? ` ${OLLAMA}NAME` : ''}`);
  }
  const known = pulled.find(({ name, uri }) => [wanted, OLLAMA + wanted].includes(name) || uri === wanted);
  if (known) return { name: known.name, model: library.runnable(known) };
  if (wanted.startsWith('hf:'))
    return noModel(`agent.json names a model that has not been pulled. If you trust it, pull it: ${wanted}`);
  if (!wanted.startsWith(OLLAMA) && (!onOllama || /\.gguf$/i.test(wanted)))
    return fileIn(source, wanted, shelf);
  const name = wanted.replace(OLLAMA, '');
  if (HOSTED.test(name))
    return noModel(`agent.json names ${name}, which does not run on this machine. Name a local model.`);
  return { name: OLLAMA + name, model: { runtime: 'ollama', name, host: shelf.ollamaHost } };
}

async function fileIn(source: string, typed: string, { bead }: Shelf): Promise<Choice | Pass> {
  const path = typed.startsWith('/') ? undefined : toStorePath(typed);
  // No store looks through a symlink, so what it calls a file lies inside the bead.
  if (path && isFile(await bead.stat(path)))
    return { name: path, model: { runtime: 'llama', file: join(source, path) } };
  return noModel(
    `agent.json names the model ${typed}, which is neither a plain file in the bead nor in "beadfs model list". ` +
      'Correct it, then run: beadfs retry',
  );
}
