// The child process that holds one GGUF model, and generates for one message at a time.
import { availableParallelism } from 'node:os';
import { type Outcome, outcomeOf } from '../../store/threads/messages.js';
import { type ChatWrapper, importLlama, type LlamaModel, type Sequence } from './llama-package.js';
import {
  CONTEXT_TOKENS,
  type Generated,
  type Generation,
  type GgufModel,
  isLooping,
  OVERFLOW,
} from './runtime.js';

export type ToProcess = Generation<GgufModel> | 'abort';
export type FromProcess = { text: string } | { outcome: Outcome };

/** A prompt is read in parts of this size, between which it can be cancelled. */
const READ_TOKENS = 256;

interface Loaded {
  model: LlamaModel;
  template: ChatWrapper;
  sequence: Sequence;
}

let loaded: Promise<Loaded> | undefined;
let aborted = false;

const send = (message: FromProcess): void => void process.send!(message);

async function load({ model: { file, adapter }, threads }: Generation<GgufModel>): Promise<Loaded> {
  const library = await importLlama(process.argv[2]!);
  const llama = await library.getLlama({ build: 'never', progressLogs: false, logLevel: 'error' });
  const model = await llama.loadModel({ modelPath: file });
  const context = await model.createContext({
    contextSize: { max: CONTEXT_TOKENS },
    // One core is left for the mount.
    threads: threads ?? Math.max(1, Math.min(llama.cpuMathCores, availableParallelism() - 1)),
    lora: adapter,
  });
  // The file's own template is the one that the model, and any adapter for it, was trained with.
  const template = library.resolveChatWrapper(model, {
    type: 'jinjaTemplate',
    customWrapperSettings: { jinjaTemplate: { reasoning: false } },
  });
  return { model, template, sequence: context.getSequence() };
}

async function generate(generation: Generation<GgufModel>): Promise<Generated> {
  const { model, template, sequence } = await (loaded ??= load(generation));
  const chatHistory = generation.messages.map(({ role, content }) =>
    role === 'assistant' ? { type: 'model', response: [content] } : { type: role, text: content },
  );
  // Text is tokenized as text, so a note cannot spell the tokens that end a turn.
  const prompt = template
    .generateContextState({ chatHistory: [...chatHistory, { type: 'model', response: [] }] })
    .contextText.tokenize(model.tokenizer);
  const maxTokens = Math.min(generation.maxTokens, Math.floor(sequence.contextSize / 4));
  if (prompt.length + maxTokens >= sequence.contextSize) return OVERFLOW;

  // What the last prompt shares with this one, agent.md at least, is not read again.
  await sequence.adaptStateToTokens(prompt.slice(0, -1), false);
  const unread = prompt.slice(sequence.nextTokenIndex);
  while (unread.length > READ_TOKENS && !aborted)
    await sequence.evaluateWithoutGeneratingNewTokens(unread.splice(0, READ_TOKENS));

  const tokens: number[] = [];
  const probabilities: number[] = [];
  let text = '';
  const ending = (stop: Generated['stop']): Generated => ({
    ...{ stop, text, probabilities },
    ...{ inputTokens: prompt.length, outputTokens: tokens.length },
  });
  if (aborted) return ending('length');
  for await (const { token, confidence } of sequence.evaluateWithMetadata(unread, { confidence: true })) {
    tokens.push(token);
    probabilities.push(confidence);
    // A character may take several tokens.
    const whole = model.detokenize(tokens).replace(/\uFFFD+$/, '');
    if (whole.length > text.length) send({ text: whole.slice(text.length) });
    text = whole;
    if (aborted || tokens.length >= maxTokens || isLooping(text)) return ending('length');
  }
  return ending('end');
}

process.on('message', (message: ToProcess) => {
  aborted = message === 'abort';
  if (message !== 'abort') void outcomeOf(() => generate(message)).then((outcome) => send({ outcome }));
});
// An orderly exit would wait for the native call that is running.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
