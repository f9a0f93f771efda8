import { StoreError } from '../../store/errors.js';
import { type Budget, SHARED } from '../budget.js';
import { costOf, greatestCostOf, type Price, priceOf } from '../prices.js';
import { faultOfKey, keyNameOf, type Provider, PROVIDERS } from '../providers/catalogue.js';
import type { Failed, ProviderModule, Spoken, Tokens, Turn } from '../providers/provider.js';
import { Thread } from '../../store/threads/thread.js';
import type { Attempt, Inquiry, Pass, Rung, Setting } from './rung.js';
import { type Conversation, converse } from './tool-loop.js';

const OUTPUT_TOKENS = { least: 1024, most: 16_000 };
/** What a provider adds to a prompt for its own purposes, such as explaining tools. */
const PROMPT_OVERHEAD_TOKENS = 1000;
/** No model writes faster, so this bounds what a reply that broke off can have cost. */
const TOKENS_PER_SECOND = 400;

export interface CloudParts {
  budget: Budget;
  keystore: { get(name: string): Promise<string | undefined> };
  environment: NodeJS.ProcessEnv;
}

interface Choice {
  provider: Provider;
  price: Price;
  access: Pick<Turn, 'model' | 'apiKey' | 'baseUrl'>;
}

/** Rung 3: the first provider that has a key, within the budget. Keys go no further than its thread. */
export class CloudRung implements Rung {
  readonly level = 3;
  readonly type = 'cloud';
  readonly #threads = new Map(
    PROVIDERS.map((provider) => [
      provider,
      new Thread<ProviderModule>(new URL(`../providers/${provider.module}`, import.meta.url)),
    ]),
  );

  constructor(private readonly parts: CloudParts) {}

  async obstacle(setting: Setting): Promise<Pass | undefined> {
    const choice = await this.#choose(setting);
    if ('pass' in choice) return choice;
    const least = greatestCostOf(PROMPT_OVERHEAD_TOKENS, OUTPUT_TOKENS.least, choice.price);
    return this.parts.budget.mayAfford(setting.payer, least)
      ? undefined
      : unaffordable(setting, this.parts.budget);
  }

  async attempt(inquiry: Inquiry): Promise<Attempt> {
    const choice = await this.#choose(inquiry);
    if ('pass' in choice) return choice;
    const bound = new InputBound();
    return converse(inquiry, {
      provider: choice.provider.name,
      name: choice.access.model,
      takeTurn: async (conversation, onText) => {
        for (;;) {
          await inquiry.claim.renew();
          const reply = await inquiry.whenFree(() =>
            this.#takeTurn(inquiry, choice, bound, conversation, onText),
          );
          if (reply) return reply;
        }
      },
    });
  }

  close(): void {
    for (const thread of this.#threads.values()) thread.stop();
  }

  async #choose({ card, settings }: Setting): Promise<Choice | Pass> {
    const { keystore, environment } = this.parts;
    const declared = (card.cognition?.rungs ?? []).flatMap((rung) =>
      rung.type === 'cloud'
        ? (rung.providers ?? (rung.provider ? [{ provider: rung.provider, model: rung.model }] : []))
        : [],
    );
    const wanted =
      declared.length > 0 ? declared : PROVIDERS.map(({ name }) => ({ provider: name, model: undefined }));
    const known = wanted.flatMap(({ provider: name, model }) =>
      PROVIDERS.filter((provider) => provider.name === name).map((provider) => ({ provider, model })),
    );
    for (const { provider, model = settings.models?.[provider.name] ?? provider.defaultModel } of known) {
      const apiKey =
        (await keystore.get(keyNameOf(provider.name))) ?? environment[provider.keyVariable]?.trim();
      if (!apiKey) continue;
      const fault = faultOfKey(apiKey);
      if (fault)
        return {
          pass: 'no-model',
          hint: `${provider.keyVariable} ${fault}. Store one with: beadfs key set ${provider.name}`,
        };
      const baseUrl = environment[provider.baseUrlVariable]?.trim() || undefined;
      if (baseUrl) requireSafe(baseUrl, provider, settings.allowInsecureHttp);
      return { provider, price: priceOf(model, settings), access: { model, apiKey, baseUrl } };
    }
    const hint = known[0]
      ? `For a cloud model, run: beadfs key set ${known[0].provider.name}`
      : `agent.json names no provider that beadfs has. Name one of: ${PROVIDERS.map(({ name }) => name).join(', ')}`;
    return { pass: 'no-model', hint };
  }

  /** Undefined when the claim lapsed while the turn waited. */
  async #takeTurn(
    inquiry: Inquiry,
    { provider, price, access }: Choice,
    bound: InputBound,
    conversation: Conversation,
    onText: (text: string) => void,
  ): Promise<Spoken | Failed | Pass | undefined> {
    const { payer, signal, meter } = inquiry;
    signal.throwIfAborted();
    const input = bound.of(conversation);
    const [least, most] = [
      greatestCostOf(input, OUTPUT_TOKENS.least, price),
      greatestCostOf(input, OUTPUT_TOKENS.most, price),
    ];
    const reservation = await this.parts.budget.reserve(payer, least, most, signal);
    if (!reservation) return unaffordable(inquiry, this.parts.budget);
    if (!inquiry.claim.isValid()) return void reservation.settle(0);
    const affordable = Math.floor(
      OUTPUT_TOKENS.most - ((most - reservation.usd) * 1e6) / (price.output || 1),
    );
    const turn = { ...access, ...conversation, maxOutputTokens: affordable };
    const started = Date.now();
    let cost = signal.aborted ? 0 : reservation.usd;
    try {
      inquiry.transcript.begin();
      const reply = await this.#threads.get(provider)!.call('takeTurn', turn, { signal, onEvent: onText });
      const tokens =
        reply.stop === 'failed' ? billedFor(reply, input, affordable, Date.now() - started) : reply.tokens;
      // A count that is missing from a reply must not make the call free.
      if (Number.isFinite(costOf(tokens, price))) cost = costOf(tokens, price);
      meter.usage.inputTokens += tokens.input + tokens.cacheWrite + tokens.cacheRead;
      meter.usage.outputTokens += tokens.output;
      if (reply.stop !== 'failed') bound.learn(conversation, tokens);
      // A server may repeat the key in its complaint.
      return reply.stop === 'failed'
        ? { ...reply, message: reply.message.replaceAll(access.apiKey, '[key]') }
        : reply;
    } finally {
      reservation.settle(cost);
      meter.costUsd += cost;
    }
  }
}

/** The most tokens that a conversation can be. A token is at least a byte, and a reply tells the count so far. */
class InputBound {
  #counted?: { messages: Conversation['messages']; tokens: number };

  of(conversation: Conversation): number {
    const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));
    const { messages = [], tokens } = this.#counted ?? {};
    // Between turns a conversation only grows at its end, or loses parts.
    const grown = tokens !== undefined && conversation.messages.length > messages.length;
    return (
      PROMPT_OVERHEAD_TOKENS +
      (grown ? tokens + bytesOf(conversation.messages.slice(messages.length)) : bytesOf(conversation))
    );
  }

  learn({ messages }: Conversation, { input, cacheWrite, cacheRead, output }: Tokens): void {
    this.#counted = { messages, tokens: input + cacheWrite + cacheRead + output };
  }
}

function billedFor({ cause, tokens }: Failed, input: number, maxOutput: number, elapsedMs: number): Tokens {
  const none = { input: 0, cacheWrite: 0, cacheRead: 0, output: 0 };
  if (cause !== 'cut') return none;
  const output = Math.min(maxOutput, Math.ceil((elapsedMs / 1000) * TOKENS_PER_SECOND));
  return { ...(tokens ?? { ...none, input }), output: Math.max(output, tokens?.output ?? 0) };
}

function unaffordable({ name, payer }: Setting, budget: Budget): Pass {
  const { dailyUsd } = budget.spendingOf(payer);
  const left = `Too little is left of today's ${dailyUsd} USD for a paid model`;
  if (payer === SHARED)
    return { pass: 'budget', hint: `${left}. To raise it, run: beadfs budget --shared USD` };
  if (dailyUsd > 0) return { pass: 'budget', hint: `${left}. To raise it, run: beadfs budget ${name} USD` };
  const hint = `Only requests written through the mount spend money by default. To let others, run: beadfs budget ${name} USD`;
  return { pass: 'no-budget', hint };
}

function requireSafe(baseUrl: string, { baseUrlVariable }: Provider, allowInsecureHttp = false): void {
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url?.hostname ?? '');
  if (url?.protocol === 'https:' || (url?.protocol === 'http:' && (isLoopback || allowInsecureHttp))) return;
  throw new StoreError(
    'EINVAL',
    `${baseUrlVariable} is not an https URL, so the key is not sent there. Correct it and restart the daemon, ` +
      'or for plain http set "allowInsecureHttp": true in settings.json.',
  );
}
