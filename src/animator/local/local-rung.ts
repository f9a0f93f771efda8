import { existsSync } from 'node:fs';
import pLimit from 'p-limit';
import { messageOf, StoreError } from '../../store/errors.js';
import type { Store } from '../../store/store.js';
import { Thread } from '../../store/threads/thread.js';
import { chooseDistilled } from '../distill/adapter.js';
import type { Attempt, Inquiry, Pass, Rung, Setting } from '../ladder/rung.js';
import { type Choice, choose, declarationOf, noModel, type Shelf } from './choice.js';
import type * as Confidence from './confidence.js';
import { Library } from './library.js';
import { llamaPrefix } from './llama-package.js';
import { LlamaRuntime } from './llama.js';
import type * as Ollama from './ollama.js';
import { promptFor } from './prompt.js';
import {
  type ChatMessage,
  CONTEXT_TOKENS,
  type Generated,
  type Listener,
  MAX_ANSWER_TOKENS,
  OVERFLOW,
} from './runtime.js';

/** Chosen on the calibration questions of scripts/evaluate-local.js. */
const THRESHOLD = 0.6;
/** No text of this length fits the context, so it is not worth loading a model to count its tokens. */
const MAX_PROMPT_CHARACTERS = CONTEXT_TOKENS * 8;
const DOUBT = '\n\n[The local model is not sure of this. Check it against the notes.]';

export interface LocalParts {
  home: { data: string };
  environment: NodeJS.ProcessEnv;
  beadAt(source: string): { view: Store } | undefined;
}

/** The rungs that run on this machine. They share its memory and cores, so their calls take turns. */
export function localRungs(parts: LocalParts): Rung[] {
  const models = new LocalModels(parts);
  const base = (setting: Setting, shelf: Shelf): Promise<Choice | Pass> =>
    choose(setting, declarationOf(setting, 'local'), shelf);
  return [
    {
      level: 1,
      type: 'local',
      obstacle: (setting) => models.obstacle(setting, base),
      async attempt(inquiry, { last }) {
        // A distilled model costs the same and has been shown to be better, so it goes first unless rung 1 is asked for.
        const yields =
          !last && inquiry.request.rung !== 1 && !(await models.obstacle(inquiry, chooseDistilled));
        return yields ? noModel('') : models.attempt(inquiry, base, last);
      },
      close: () => models.close(),
    },
    {
      level: 2,
      type: 'distilled',
      obstacle: (setting) => models.obstacle(setting, chooseDistilled),
      attempt: (inquiry, { last }) => models.attempt(inquiry, chooseDistilled, last),
      close: () => models.close(),
    },
  ];
}

type Chooser = (setting: Setting, shelf: Shelf) => Promise<Choice | Pass>;

class LocalModels {
  readonly #llama: LlamaRuntime;
  readonly #ollama = new Thread<typeof Ollama>(new URL('./ollama.js', import.meta.url));
  readonly #confidence = new Thread<typeof Confidence>(new URL('./confidence.js', import.meta.url));
  readonly #inTurn = pLimit(1);

  constructor(private readonly parts: LocalParts) {
    this.#llama = new LlamaRuntime(parts.home.data);
  }

  async obstacle(setting: Setting, chooser: Chooser): Promise<Pass | undefined> {
    const choice = await this.#choose(setting, chooser);
    return 'pass' in choice ? choice : undefined;
  }

  async attempt(inquiry: Inquiry, chooser: Chooser, last: boolean): Promise<Attempt> {
    const { readOutside } = inquiry.reach;
    const attempt = await this.#attempt(inquiry, chooser, last);
    // The next rung learns nothing of what this one was shown.
    if ('pass' in attempt) inquiry.reach.readOutside = readOutside;
    return attempt;
  }

  /** With a rung above, an answer is held back until it is known to be sure. With none, it streams, and says if it is not. */
  async #attempt(inquiry: Inquiry, chooser: Chooser, last: boolean): Promise<Attempt> {
    const choice = await this.#choose(inquiry, chooser);
    if ('pass' in choice) return choice;
    const { draft, meter, history } = inquiry;
    const threshold = inquiry.settings.local?.threshold ?? THRESHOLD;
    const unsure: Pass = { pass: 'unsure', hint: `${choice.name} is not sure of an answer.` };
    const { system } = await inquiry.persona();
    const search = inquiry.search.bind(inquiry);
    const { messages, passages } = await promptFor({ system, history, question: inquiry.prompt, search });
    const evidence = { question: inquiry.prompt, passages, stockTerms: choice.stockTerms };
    if (!last && (await this.#confidence.call('ceilingOf', evidence)) < threshold) return unsure;

    let generated: Generated;
    try {
      generated = await this.#generate(inquiry, choice, messages, (text) => {
        if (last) draft.say(draft.text === '' ? text.trimStart() : text);
      });
    } catch (error) {
      inquiry.signal.throwIfAborted();
      draft.takeBack(0);
      const next = "See the daemon's log, or choose another with: beadfs model pull";
      return noModel(
        error instanceof StoreError ? error.message : `${choice.name} failed (${messageOf(error)}). ${next}`,
      );
    }
    meter.usage.inputTokens += generated.inputTokens;
    meter.usage.outputTokens += generated.outputTokens;
    if (generated.stop === 'overflow')
      return { ...unsure, hint: `The question and agent.md are too long for ${choice.name}. Shorten them.` };
    const text = generated.text.trim();
    const confidence = await this.#confidence.call('confidenceOf', { ...evidence, answer: generated });
    const sure = confidence >= threshold;
    if (text === '' || !(sure || last)) return unsure;
    for (const { path } of passages) inquiry.reach.sources.add(path);
    if (!last) draft.say(text);
    if (!sure) draft.say(DOUBT);
    return { text: draft.text, model: choice.name, confidence };
  }

  close(): void {
    this.#llama.stop();
    this.#ollama.stop();
    this.#confidence.stop();
  }

  async #choose(setting: Setting, chooser: Chooser): Promise<Choice | Pass> {
    const { home, environment } = this.parts;
    const bead = this.parts.beadAt(setting.source)?.view;
    if (!bead) return noModel('');
    const choice = await chooser(setting, {
      library: new Library(home.data),
      bead,
      ollamaHost: environment.OLLAMA_HOST,
    });
    if ('pass' in choice || choice.model.runtime === 'ollama' || existsSync(llamaPrefix(home.data)))
      return choice;
    return noModel(
      `${choice.name} needs node-llama-cpp. To install it, run: beadfs model pull --runtime-only`,
    );
  }

  async #generate(
    inquiry: Inquiry,
    { model }: Choice,
    messages: ChatMessage[],
    onText: Listener['onText'],
  ): Promise<Generated> {
    if (messages.reduce((sum, { content }) => sum + content.length, 0) > MAX_PROMPT_CHARACTERS)
      return OVERFLOW;
    const { signal, settings } = inquiry;
    const { maxTokens = MAX_ANSWER_TOKENS, threads } = settings.local ?? {};
    const asked = { messages, maxTokens, threads };
    // A call that waits for its turn holds none of the places that cloud calls need too.
    return this.#inTurn(() =>
      inquiry.whenFree(() => {
        signal.throwIfAborted();
        inquiry.transcript.begin();
        return model.runtime === 'llama'
          ? this.#llama.generate({ ...asked, model }, { signal, onText })
          : this.#ollama.call('generate', { ...asked, model }, { signal, onEvent: onText });
      }),
    );
  }
}
