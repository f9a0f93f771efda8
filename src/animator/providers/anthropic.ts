import Anthropic from '@anthropic-ai/sdk';
import type { ThreadCall } from '../../store/threads/messages.js';
import type { Failed, Message, Spoken, Tokens, Turn } from './provider.js';

const CACHED = { cache_control: { type: 'ephemeral' } } as const;
/** These refuse adaptive thinking. */
const WITHOUT_ADAPTIVE_THINKING = /^claude-(3|\w+-4-[015](-|$)|\w+-4-\d{8})/;

const STOPS: Partial<Record<Anthropic.StopReason, Spoken['stop']>> = {
  tool_use: 'tools',
  max_tokens: 'length',
  model_context_window_exceeded: 'length',
  refusal: 'refusal',
};

export async function takeTurn(turn: Turn, call: ThreadCall): Promise<Spoken | Failed> {
  // The explicit key, and a thread with no environment, keep the SDK from any login that it could find by itself.
  const client = new Anthropic({
    apiKey: turn.apiKey,
    baseURL: turn.baseUrl,
    fetchOptions: { redirect: 'manual' },
    logLevel: 'off',
  });
  const stream = client.messages.stream(
    {
      model: turn.model,
      max_tokens: turn.maxOutputTokens,
      ...(!WITHOUT_ADAPTIVE_THINKING.test(turn.model) && { thinking: { type: 'adaptive' } }),
      tools: turn.tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })),
      system: [{ type: 'text', text: turn.system, ...CACHED }],
      messages: turn.messages.map(toAnthropic),
      // The next turn of the loop starts with all of this one.
      ...CACHED,
    },
    { signal: call.signal },
  );
  let usage: Anthropic.Usage | undefined;
  stream.on('streamEvent', (_event, snapshot) => (usage = snapshot.usage));
  stream.on('text', (text) => call.emit(text));
  try {
    const { content, stop_reason, usage } = await stream.finalMessage();
    return {
      stop: STOPS[stop_reason ?? 'end_turn'] ?? 'end',
      text: content.map((block) => (block.type === 'text' ? block.text : '')).join(''),
      calls: content.flatMap((block) =>
        block.type === 'tool_use' ? [{ id: block.id, name: block.name, input: block.input }] : [],
      ),
      native: content,
      tokens: tokensOf(usage),
    };
  } catch (error) {
    return {
      stop: 'failed',
      ...describe(error, stream.response?.ok === true || call.signal.aborted),
      tokens: usage && tokensOf(usage),
    };
  }
}

function toAnthropic(message: Message): Anthropic.MessageParam {
  if (message.role === 'user')
    return { role: 'user', content: message.parts.map((text) => ({ type: 'text', text })) };
  if (message.role === 'assistant')
    return {
      role: 'assistant',
      content: (message.native as Anthropic.ContentBlockParam[] | undefined) ?? message.text,
    };
  return {
    role: 'user',
    content: message.results.map(({ call, text, failed }) => ({
      type: 'tool_result',
      tool_use_id: call.id,
      content: text,
      is_error: failed,
    })),
  };
}

function tokensOf(usage: Anthropic.Usage): Tokens {
  return {
    input: usage.input_tokens,
    cacheWrite: usage.cache_creation_input_tokens ?? 0,
    cacheRead: usage.cache_read_input_tokens ?? 0,
    output: usage.output_tokens,
  };
}

function describe(error: unknown, began: boolean): Pick<Failed, 'cause' | 'message'> {
  const { status, error: body } = error as { status?: number; error?: { error?: { message?: string } } };
  const stated = body?.error?.message;
  const message = stated ? `${stated}${status ? ` (HTTP ${status})` : ''}` : (error as Error).message;
  if (status === 401 || status === 403) return { cause: 'auth', message };
  if (status === 413 || (status === 400 && /too long|context (window|limit)/i.test(message)))
    return { cause: 'overflow', message };
  return { cause: began ? 'cut' : 'rejected', message };
}
