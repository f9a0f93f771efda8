// The commands about local models. What they do is loaded only when one runs.
import { type Command, InvalidArgumentError } from 'commander';
import { DIR_HELP } from '../help.js';
import { add } from './animator.js';
import type * as Actions from './models-actions.js';
import type { DistillFlags } from './models-distill.js';

const actions = (): Promise<typeof Actions> => import('./models-actions.js');

export function addModelCommands(program: Command): void {
  const model = add(program, 'model', 'fetch, list or remove local models', 'beadfs model pull');
  add(
    model,
    'pull',
    'set up a local model, and answer with it from now on',
    'beadfs model pull',
    'beadfs model pull hf:Qwen/Qwen2.5-1.5B-Instruct-GGUF:Q4_K_M',
    'beadfs model pull ~/Downloads/model.gguf',
    'beadfs model pull ollama:llama3.2',
  )
    .argument('[URI]', 'hf:OWNER/NAME:QUANT, a URL, a GGUF file or ollama:NAME (default: Qwen3 4B, 2.5 GB)')
    .option('--convert', 'make the GGUF from the safetensors weights at hf:OWNER/NAME (installs PyTorch)')
    .option('--runtime-only', 'install node-llama-cpp and no model, for beads that bring their own')
    .action(async (uri: string | undefined, options: Actions.PullFlags) =>
      (await actions()).pull(uri, options),
    );
  add(model, 'list', 'list the local models, the one in use first', 'beadfs model list').action(async () =>
    (await actions()).list(),
  );
  add(model, 'rm', 'remove a local model', 'beadfs model rm model.gguf')
    .argument('<NAME>', 'as in the list')
    .action(async (name: string) => (await actions()).remove(name));

  add(
    program,
    'distill',
    "train the local model on a bead's chats, and keep the result if it is better",
    'beadfs distill ~/beads/mine',
    'beadfs distill mine --export ~/training-set',
  )
    .argument('<BEAD>', "a local bead's folder, or a member's name")
    .option('--export <FOLDER>', 'write the training set there, and train nothing')
    .option('--include-others', 'also learn from answers that drew on other beads')
    .option(
      '--base <WEIGHTS>',
      'OWNER/NAME on Hugging Face, or a folder (default: what the model was made from)',
    )
    .option('--steps <N>', 'training steps of 4 answers each (default: two passes over them all)', countOf)
    .option('--dir <DIR>', DIR_HELP)
    .action(async (bead: string, flags: DistillFlags) =>
      (await import('./models-distill.js')).distill(bead, flags),
    );
}

function countOf(typed: string): number {
  if (/^[1-9]\d{0,6}$/.test(typed)) return Number(typed);
  throw new InvalidArgumentError('Give a whole number above 0.');
}
