import {
  ApiError,
  type Content,
  FinishReason,
  type GenerateContentResponseUsageMetadata as Usage,
  GoogleGenAI,
  type Part,
} from '@google/genai';
import { messageOf } from '../../store/errors.js';
import type { ThreadCall } from '../../store/threads/messages.js';
import type { Failed, Message, Spoken, Tokens, Turn } from './provider.js';

const REFUSALS = new Set([
  FinishReason.SAFETY,
  FinishReason.RECITATION,
  FinishReason.LANGUAGE,
  FinishReason.BLOCKLIST,
  FinishReason.PROHIBITED_CONTENT,
  FinishReason.SPII,
]);

/** Gemini caches a repeated prefix by itself, so the request has nothing to mark. */
export async function takeTurn(turn: Turn, call: ThreadCall): Promise<Spoken | Failed> {
  const client = new GoogleGenAI({
    apiKey: turn.apiKey,
    vertexai: false,
    httpOptions: {
      baseUrl: turn.baseUrl,
      retryOptions: { attempts: 3, initialDelay: 0.5 },
      // A redirect would take the key's header to another origin.
      fetch: (url: string | URL | Request, init?: RequestInit) => fetch(url, { ...init, redirect: 'manual' }),
    },
  });
  const parts: Part[] = [];
  let usage: Usage | undefined;
  let finish: FinishReason | undefined;
  let began = false;
  try {
    const stream = await client.models.generateContentStream({
      model: turn.model,
      contents: turn.messages.map(toGemini),
      config: {
        abortSignal: call.signal,
        systemInstruction: turn.system,
        maxOutputTokens: turn.maxOutputTokens,
        tools: [
          {
            functionDeclarations: turn.tools.map(({ parameters, ...tool }) => ({
              ...tool,
              parametersJsonSchema: parameters,
            })),
          },
        ],
      },
    });
    began = true;
    for await (const { candidates: [candidate] = [], usageMetadata, promptFeedback } of stream) {
      usage = usageMetadata ?? usage;
      finish = promptFeedback?.blockReason ? FinishReason.SAFETY : (candidate?.finishReason ?? finish);
      for (const part of candidate?.content?.parts ?? []) {
        parts.push(part);
        if (spokenText(part)) call.emit(part.text);
      }
    }
    const stop = stopOf(finish);
    // A garbled tool call ends this way too, and is worth another try like any reply that broke off.
    if (!stop) throw new Error(`The reply ended ${finish ? `with ${finish}` : 'early'}`);
    // Without a count the call would look free. As a cut it is charged by its length.
    if (!usage && stop !== 'refusal') throw new Error('The reply has no token count');
    const calls = parts.flatMap(({ functionCall: called }) =>
      called ? [{ id: called.id ?? '', name: called.name ?? '', input: called.args ?? {} }] : [],
    );
    return {
      stop: stop === 'end' && calls.length > 0 ? 'tools' : stop,
      text: parts.map(spokenText).join(''),
      calls,
      native: parts,
      tokens: tokensOf(usage ?? {}),
    };
  } catch (error) {
    return {
      stop: 'failed',
      ...describe(error, began || call.signal.aborted),
      tokens: usage && tokensOf(usage),
    };
  }
}

function spokenText({ text = '', thought }: Part): string {
  return thought ? '' : text;
}

function stopOf(finish: FinishReason | undefined): Spoken['stop'] | undefined {
  if (finish === FinishReason.STOP) return 'end';
  if (finish === FinishReason.MAX_TOKENS) return 'length';
  return finish && REFUSALS.has(finish) ? 'refusal' : undefined;
}

function toGemini(message: Message): Content {
  if (message.role === 'user') return { role: 'user', parts: message.parts.map((text) => ({ text })) };
  if (message.role === 'assistant')
    return { role: 'model', parts: (message.native as Part[] | undefined) ?? [{ text: message.text }] };
  return {
    role: 'user',
    parts: message.results.map(({ call: { id, name }, text, failed }) => ({
      functionResponse: { id: id || undefined, name, response: failed ? { error: text } : { output: text } },
    })),
  };
}

/** The prompt's count includes what was cached. */
function tokensOf(usage: Usage): Tokens {
  const { promptTokenCount = 0, cachedContentTokenCount: cacheRead = 0 } = usage;
  const output = (usage.candidatesTokenCount ?? 0) + (usage.thoughtsTokenCount ?? 0);
  return { input: promptTokenCount - cacheRead, cacheWrite: 0, cacheRead, output };
}

function describe(error: unknown, began: boolean): Pick<Failed, 'cause' | 'message'> {
  const status = error instanceof ApiError ? error.status : undefined;
  // The SDK's message is the whole JSON body.
  const stated = /"message":\s*("(?:[^"\\]|\\.)*")/.exec(messageOf(error))?.[1];
  const message = `${stated ? (JSON.parse(stated) as string) : messageOf(error)}${status ? ` (HTTP ${status})` : ''}`;
  // A key that is wrong gets a 400.
  if (status === 401 || status === 403 || (status === 400 && /API key/i.test(message)))
    return { cause: 'auth', message };
  if (status === 413 || (status === 400 && /exceeds the (maximum number of tokens|limit)/i.test(message)))
    return { cause: 'overflow', message };
  return { cause: began ? 'cut' : 'rejected', message };
}
