// The one interface between the tool loop and a cloud model's SDK.
import type { ThreadCall } from '../../store/threads/messages.js';

export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema for an object. */
  parameters: { type: 'object'; properties: Record<string, object>; required: string[] };
}

export interface ToolCall {
  id: string;
  name: string;
  /** As the model wrote it: nothing has checked it. */
  input: unknown;
}

export interface ToolResult {
  call: ToolCall;
  text: string;
  failed: boolean;
}

export type Message =
  | { role: 'user'; parts: string[] }
  /** `native` is the turn as its provider must be given it back, signatures included. Chat history has none. */
  | { role: 'assistant'; text: string; native?: unknown }
  | { role: 'tools'; results: ToolResult[] };

/** One call to a model. `tools`, then `system`, are the same bytes at every call, and should be cached. */
export interface Turn {
  model: string;
  apiKey: string;
  /** From the daemon's environment, never from a bead. */
  baseUrl?: string;
  tools: ToolSpec[];
  system: string;
  messages: Message[];
  /** A bound on all that is billed as output, thinking included. */
  maxOutputTokens: number;
}

/** The four are billed at different rates, and do not overlap. */
export interface Tokens {
  input: number;
  cacheWrite: number;
  cacheRead: number;
  output: number;
}

export interface Spoken {
  stop: 'end' | 'tools' | 'length' | 'refusal';
  text: string;
  calls: ToolCall[];
  native: unknown;
  tokens: Tokens;
}

export interface Failed {
  stop: 'failed';
  /**
   * `auth`: the key was refused. `overflow`: the conversation is too long. `cut`: the reply began and did not end,
   * or was cancelled, so it may be billed. `rejected`: anything else, after the SDK's own retries.
   */
  cause: 'auth' | 'overflow' | 'cut' | 'rejected';
  message: string;
  /** What the provider had reported by then. */
  tokens?: Tokens;
}

/** A provider's module, which runs on a thread of its own. `takeTurn` emits each piece of the reply's text. */
export interface ProviderModule {
  takeTurn(turn: Turn, call: ThreadCall): Promise<Spoken | Failed>;
}
