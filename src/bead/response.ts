// What is in `response/<id>.json`, and how it reads for people.
import { isJsonObject, type JsonObject } from './text.js';

export interface Usage {
  inputTokens: number;
  outputTokens: number;
}

export interface HttpReply {
  status: number;
  headers: Record<string, string>;
  body: string;
  /** Present when the body is not text. */
  bodyEncoding?: 'base64';
}

/** What came of a request, a deposit or a channel's payload. */
export interface Answer {
  status: 'done' | 'error' | 'deferred';
  text: string;
  rung: number;
  model: string | null;
  sources: string[];
  usage: Usage;
  costUsd: number;
  error?: { code: string; message: string };
  /** Why it is deferred. `budget` is one that ran out. */
  reason?: 'no-model' | 'no-budget' | 'budget' | 'unsure';
  http?: HttpReply;
  /** From 0 to 1, where the rung can tell. */
  confidence?: number;
  /** Present when an earlier answer to the same question was given again: the time and rung of that one. */
  reused?: { answeredAt: string; rung: number };
  /** Whatever else a handler returned. */
  data?: unknown;
  /** The path of the conversation in `chats/`. */
  transcript?: string;
}

/** A finished answer from rung 0, unless `fields` say otherwise. */
export function answerOf(text: string, fields?: Partial<Answer>): Answer {
  const usage = { inputTokens: 0, outputTokens: 0 };
  return { status: 'done', text, rung: 0, model: null, sources: [], usage, costUsd: 0, ...fields };
}

export function failureOf(code: string, message: string, fields?: Partial<Answer>): Answer {
  return answerOf(message, { ...fields, status: 'error', error: { code, message } });
}

/** Others write responses too, so any field may be missing or of another type. */
export function viewOf(response: JsonObject): string {
  const { status, text, error, sources, reused } = response;
  const failure = isJsonObject(error) ? error.message : (error ?? text);
  if (status === 'error' && typeof failure === 'string') return `Error: ${failure}\n`;
  const body = typeof text === 'string' ? text : JSON.stringify(response, null, 2);
  const ended = body.endsWith('\n') ? body : `${body}\n`;
  // Passages name their own files.
  const cites = Array.isArray(sources) && sources.length > 0 && typeof response.model === 'string';
  const again = isJsonObject(reused)
    ? `Reused: answered ${String(reused.answeredAt)}, and its sources are unchanged.\n`
    : '';
  return cites ? `${ended}\nSources: ${sources.join(', ')}\n${again}` : ended;
}
