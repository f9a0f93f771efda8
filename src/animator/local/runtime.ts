// The one interface between a local rung and what runs its model.

export interface ChatMessage {
  role: 'system' | 'user' | 'assistant';
  content: string;
}

export interface GgufModel {
  runtime: 'llama';
  file: string;
  /** A LoRA adapter for `file`. */
  adapter?: string;
}

export interface OllamaModel {
  runtime: 'ollama';
  name: string;
  /** From the user's environment, never from a bead. */
  host?: string;
}

/** Decoding is greedy, so that one question over the same notes has one answer. */
export interface Generation<Model> {
  model: Model;
  messages: ChatMessage[];
  maxTokens: number;
  threads?: number;
}

export interface Generated {
  /** `overflow`: the messages do not fit the model's context, and nothing was generated. */
  stop: 'end' | 'length' | 'overflow';
  text: string;
  /** The probability that the model gave each token of `text`. Empty if the runtime does not tell. */
  probabilities: number[];
  inputTokens: number;
  outputTokens: number;
}

export interface Listener {
  signal?: AbortSignal;
  onText?: (text: string) => void;
}

export const CONTEXT_TOKENS = 8192;
export const MAX_ANSWER_TOKENS = 768;
export const OVERFLOW: Generated = {
  stop: 'overflow',
  text: '',
  probabilities: [],
  inputTokens: 0,
  outputTokens: 0,
};

const LOOP_CHARACTERS = 120;

/** A small model that has said a long stretch twice will go on saying it. */
export function isLooping(text: string): boolean {
  return text.indexOf(text.slice(-LOOP_CHARACTERS)) < text.length - LOOP_CHARACTERS;
}
