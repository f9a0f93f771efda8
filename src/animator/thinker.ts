// Everything past ping and echo. It is loaded when the first such request comes.
import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { COPY_MARKER } from '../bead/layout.js';
import type { BeadRequest, HttpRequest } from '../bead/request.js';
import { type Answer, answerOf, failureOf } from '../bead/response.js';
import { hasCode, messageOf, StoreError } from '../store/errors.js';
import { log } from '../store/log.js';
import type { Bead } from './bead.js';
import { slugOf, timeInName } from './bead-files.js';
import { SHARED } from './budget.js';
import { ConfigFiles } from './config-files.js';
import { Deposits } from './deposits.js';
import type { Letter } from './docks/dock.js';
import type { Job } from './items.js';
import { type CloudParts, CloudRung } from './ladder/cloud-rung.js';
import { runHandler } from './ladder/handler.js';
import { handlerPathOf } from './ladder/handler-pins.js';
import { answerHttp } from './ladder/http.js';
import { Ladder, type Span } from './ladder/ladder.js';
import { closeToBest, quotePassages, sourcesOf, withSearchLimit } from './ladder/passage-text.js';
import { personaOf } from './ladder/persona.js';
import { Evidence, recordAnswer, reusedAnswer } from './ladder/reuse.js';
import type { Inquiry, Setting } from './ladder/rung.js';
import { Transcript } from './ladder/transcript.js';
import { localRungs } from './local/local-rung.js';
import { Lazy } from './lazy.js';
import type { NamespaceView } from './mounts.js';
import { roundUsd } from './prices.js';
import { type Loan, reachOf } from './reach-rules.js';
import { Sandbox } from './sandbox/sandbox.js';
import { Search } from './search/search.js';
import type { Origin } from './trust.js';

const MODEL_CALLS_AT_ONCE = 4;
const QUESTION_OPS = ['ask', 'upload', 'channel'];

export interface ThinkerParts extends CloudParts {
  /** The daemon's folders: `settings.json` is in `config`, and model files belong in `data`. */
  home: { config: string; data: string };
  namespaces(): readonly NamespaceView[];
  beadAt(source: string): Bead | undefined;
  loansOf(source: string): readonly Loan[];
  beadTokens: {
    /** False once the bead's token, or one above it, is revoked. */
    mayWrite(source: string): Promise<boolean>;
    hatch(source: string, child: { name: string; instructions: string }): Promise<unknown>;
  };
}

export class Thinker {
  readonly search = new Search();
  readonly #files: ConfigFiles;
  readonly #ladder: Ladder;
  readonly #sandbox = new Sandbox();
  readonly #whenFree = pLimit(MODEL_CALLS_AT_ONCE);
  /** The last turn of each chat that is being answered. */
  readonly #chats = new Map<string, Promise<unknown>>();

  constructor(private readonly parts: ThinkerParts) {
    this.#files = new ConfigFiles(`${parts.home.config}/settings.json`);
    this.#ladder = new Ladder([...localRungs(parts), new CloudRung(parts)]);
  }

  /** Whatever goes wrong becomes the answer. */
  async think(bead: Bead, job: Job, letter: Letter): Promise<Answer> {
    const transcript = transcriptPathOf(job, letter.request);
    const chat = `${bead.source}\0${transcript}`;
    const meter = { usage: { inputTokens: 0, outputTokens: 0 }, costUsd: 0, turns: 0 };
    const turn = (this.#chats.get(chat) ?? Promise.resolve())
      .then(async () =>
        this.#answerOnRecord(bead, await this.#inquiryOf(bead, job, letter, transcript, meter), letter),
      )
      .catch((error) => failureFrom(error, job.controller.signal));
    this.#chats.set(chat, turn);
    const answer = await turn;
    if (this.#chats.get(chat) === turn) this.#chats.delete(chat);
    return { ...answer, usage: meter.usage, costUsd: roundUsd(meter.costUsd) };
  }

  async canThink(bead: Bead, origin: Origin): Promise<boolean> {
    return this.#ladder.isReady(await this.#settingOf(bead, origin));
  }

  async close(): Promise<void> {
    this.search.close();
    this.#files.close();
    this.#sandbox.close();
    await this.#ladder.close();
  }

  async #answerOnRecord(bead: Bead, inquiry: Inquiry, { maxRung = 3 }: Letter): Promise<Answer> {
    const { transcript, signal, request, reach } = inquiry;
    const span = { lowest: request.rung ?? 0, highest: maxRung };
    const answer = await this.#answer(bead, inquiry, span).catch((error) => failureFrom(error, signal));
    const kept = await transcript.end(answer, reach.readOutside);
    return kept && bead.view.isBead ? { ...answer, transcript: transcript.path } : answer;
  }

  async #answer(bead: Bead, inquiry: Inquiry, span: Span): Promise<Answer> {
    const { request, reach, transcript } = inquiry;
    const { op, text } = request;
    if (op === 'search') {
      const hits = closeToBest(await inquiry.search(text, { limit: 10 }));
      return answerOf(withSearchLimit(quotePassages(hits) || 'No note matches.', reach), {
        sources: sourcesOf(hits),
      });
    }
    const isQuestion = QUESTION_OPS.includes(op);
    const handled = isQuestion && span.lowest > 0 ? undefined : await this.#handle(bead, inquiry, span);
    if (handled && op === 'ask' && handled.status === 'done') transcript.begin();
    if (handled) return handled;
    if (op === 'http') return answerHttp(request as HttpRequest, reach);
    if (!isQuestion)
      return failureOf(
        'unknown-op',
        `This bead has no op "${op}". Use ping, echo, search or ask, or add it to handler.mjs.`,
      );
    // A payload of data alone is acknowledged, and costs nothing.
    if (text.trim() === '') return answerOf('');
    const records = await bead.records.store();
    const reused = await reusedAnswer(records, inquiry);
    if (reused) return reused;
    const answer = await this.#ladder.climb(inquiry, span);
    await recordAnswer(records, inquiry, answer);
    return answer;
  }

  async #handle(bead: Bead, inquiry: Inquiry, span: Span): Promise<Answer | undefined> {
    if (!bead.view.isBead) return undefined;
    return runHandler(inquiry, {
      sandbox: this.#sandbox,
      climb: (question) => this.#ladder.climb(question, span),
      hatch: async (name, instructions) => {
        inquiry.reach.parts.own.require('write', `beads/${name}`);
        return this.parts.beadTokens.hatch(bead.source, { name, instructions });
      },
    });
  }

  async #settingOf(bead: Bead, origin: Origin): Promise<Setting> {
    const { source } = bead;
    const [card, settings] = await Promise.all([this.#files.card(bead.view), this.#files.settings()]);
    const mounted = this.parts.namespaces().flatMap(({ members }) => members);
    const name = mounted.find(({ member }) => member.source === source)?.name ?? source;
    const payer = origin.via === 'mount' ? SHARED : source;
    const remote = bead.standing.remote || (await bead.view.stat(COPY_MARKER)) !== undefined;
    return { name, source, remote, card, settings, payer };
  }

  async #inquiryOf(
    bead: Bead,
    job: Job,
    letter: Letter,
    path: string,
    meter: Inquiry['meter'],
  ): Promise<Inquiry> {
    const { origin, draft, claim, controller } = job;
    const { request, prompt = request.text, hops = 0 } = letter;
    const setting = await this.#settingOf(bead, origin);
    const namespaces = this.parts.namespaces();
    const subject = job.item.dock.name === 'uploads' ? job.task.path : undefined;
    const requireToken = async (): Promise<void> => {
      if (!(await this.parts.beadTokens.mayWrite(bead.source)))
        throw new StoreError('EACCES', "This bead's token is revoked, so it may not write.");
    };
    const reach = reachOf(bead, {
      ...{ origin, namespaces, subject, requireToken },
      loans: this.parts.loansOf(bead.source),
      foreign: setting.remote,
      handler: handlerPathOf(setting.card),
    });
    const evidence = new Evidence();
    const persona = new Lazy(async () => personaOf(reach, await names()));
    const transcript = new Transcript(await bead.records.store(), path, prompt);
    const history = request.chat === undefined ? [] : await transcript.history();
    // Earlier answers may hold anything that could be read then.
    reach.readOutside = history.length > 0 && reach.parts.layers.some((layer) => layer !== reach.parts.own);
    const names = (): Promise<Record<string, string>> => this.#files.names(bead.view);
    const deposits = new Deposits({
      bead,
      name: setting.name,
      hops,
      names,
      requireToken,
      hasReadOutside: () => reach.readOutside,
      namespaces: namespaces.filter(({ members }) =>
        members.some(({ member }) => member.source === bead.source),
      ),
      beadAt: (source) => this.parts.beadAt(source),
    });
    return {
      ...setting,
      ...{ request, prompt, history, reach, draft, claim, transcript, evidence, meter },
      signal: controller.signal,
      persona: () => persona.get(),
      search: (query, options) => this.search.find(reach, query, options),
      deposit: (name, file, content) => deposits.leave(name, file, content),
      whenFree: (call) => this.#whenFree(call),
    };
  }
}

/** Each kind of caller has chats of its own, so that naming a chat is no way to read another's. */
function transcriptPathOf({ origin, item }: Job, { chat }: BeadRequest): string {
  if (chat === undefined) return `chats/${timeInName()}-${slugOf(item.key)}.md`;
  if (origin.via === 'mount') return `chats/${chat}.md`;
  const caller =
    origin.via === 'http'
      ? createHash('sha256').update(origin.tokenId).digest('hex').slice(0, 16)
      : 'outside';
  return `chats/${chat}@${caller}.md`;
}

function failureFrom(error: unknown, signal: AbortSignal): Answer {
  if (signal.aborted) return failureOf('cancelled', 'The request was cancelled.');
  if (error instanceof StoreError)
    return failureOf(hasCode(error, 'EINVAL') ? 'bad-setting' : error.code, error.message);
  log('a request failed:', error);
  return failureOf(
    'internal',
    `beadfs failed while answering (${messageOf(error)}). The daemon's log has more.`,
  );
}
