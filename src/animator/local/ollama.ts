// An Ollama server as a runtime. In the daemon this module runs on a thread of its own.
import { Ollama } from 'ollama';
import { messageOf, StoreError } from '../../store/errors.js';
import type { ThreadCall } from '../../store/threads/messages.js';
import {
  CONTEXT_TOKENS,
  type Generated,
  type Generation,
  isLooping,
  type OllamaModel,
  OVERFLOW,
} from './runtime.js';

export async function generate(
  { model, messages, maxTokens, threads }: Generation<OllamaModel>,
  call: ThreadCall,
): Promise<Generated> {
  const request = {
    model: model.name,
    messages,
    think: false,
    logprobs: true,
    // By default the server drops the start of a long prompt without saying so.
    truncate: false,
    options: {
      ...{ temperature: 0, repeat_penalty: 1 },
      ...{ num_ctx: CONTEXT_TOKENS, num_predict: maxTokens, num_thread: threads },
    },
  };
  const generated: Generated = { ...OVERFLOW, stop: 'length', probabilities: [] };
  try {
    const stream = await clientOf(model, call.signal).chat({ ...request, stream: true });
    for await (const part of stream) {
      call.emit(part.message.content);
      generated.text += part.message.content;
      generated.probabilities.push(...(part.logprobs ?? []).map(({ logprob }) => Math.exp(logprob)));
      generated.inputTokens = part.prompt_eval_count ?? 0;
      generated.outputTokens = part.eval_count ?? generated.outputTokens + 1;
      if (part.done_reason === 'stop') generated.stop = 'end';
      if (isLooping(generated.text)) break;
    }
    stream.abort();
    return generated;
  } catch (error) {
    if (/context (length|size)/.test(messageOf(error))) return OVERFLOW;
    throw explained(error, model);
  }
}

/** Has the server fetch the model, unless it has it. */
export async function pull(
  model: OllamaModel,
  onProgress: (done: number, total: number) => void,
): Promise<void> {
  const client = clientOf(model);
  try {
    await client.show({ model: model.name }).catch(async (error) => {
      if (!isMissing(error)) throw error;
      for await (const { completed = 0, total } of await client.pull({ model: model.name, stream: true }))
        if (total) onProgress(completed, total);
    });
  } catch (error) {
    throw explained(error, model);
  }
}

function clientOf({ host }: OllamaModel, signal?: AbortSignal): Ollama {
  // The client can abort only a reply that has begun, and a model may take minutes to load.
  const abortable: typeof fetch = (url, init) =>
    fetch(url, { ...init, signal: AbortSignal.any([init?.signal ?? [], signal ?? []].flat()) });
  return new Ollama({ host, fetch: abortable });
}

function isMissing(error: unknown): boolean {
  return (error as { status_code?: number }).status_code === 404;
}

function explained(error: unknown, { name, host = '127.0.0.1:11434' }: OllamaModel): StoreError {
  const cause = messageOf(error);
  const message = isMissing(error)
    ? `Ollama has no model ${name}. Run: beadfs model pull ollama:${name}`
    : cause === 'fetch failed'
      ? `No Ollama server answers at ${host}. Start one with: ollama serve`
      : `Ollama failed with ${name}: ${cause}. Its log has more.`;
  // This goes into a bead, and the host may have a password in it.
  return new StoreError('EIO', message.replace(/\/\/\S*@/g, '//'));
}
