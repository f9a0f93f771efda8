// The cloud providers, in order of preference. The command line loads this file too, so it imports nothing.

export interface Provider {
  /** As typed in `beadfs key set` and in agent.json. */
  name: string;
  /** A ProviderModule in this folder. */
  module: string;
  defaultModel: string;
  keyVariable: string;
  baseUrlVariable: string;
}

export const PROVIDERS: readonly Provider[] = [
  {
    name: 'anthropic',
    module: 'anthropic.js',
    defaultModel: 'claude-opus-4-8',
    keyVariable: 'ANTHROPIC_API_KEY',
    baseUrlVariable: 'ANTHROPIC_BASE_URL',
  },
  {
    name: 'gemini',
    module: 'gemini.js',
    defaultModel: 'gemini-3.5-flash',
    keyVariable: 'GEMINI_API_KEY',
    baseUrlVariable: 'GOOGLE_GEMINI_BASE_URL',
  },
];

/** A provider's entry in the keystore. */
export function keyNameOf(provider: string): string {
  return `model:${provider}`;
}

/** Says what is wrong with a key, without repeating it. */
export function faultOfKey(key: string): string | undefined {
  if (/^(sk-ant-(oat|ort|sid)|ya29\.)/.test(key))
    return "is a subscription's login, and beadfs uses API keys only";
  return /^[\x21-\x7e]+$/.test(key) ? undefined : 'is empty, or has spaces or characters that no key has';
}
