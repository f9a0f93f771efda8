import pLimit from 'p-limit';
import { COPY_MARKER } from '../bead/layout.js';
import { StoreError } from '../store/errors.js';
import type { Bead } from './bead.js';
import { SHARED } from './budget.js';
import { ConfigFiles } from './config-files.js';
import { Deposits } from './deposits.js';
import type { Letter } from './docks/dock.js';
import type { Job } from './items.js';
import { handlerPathOf } from './ladder/handler-pins.js';
import { personaOf } from './ladder/persona.js';
import { Evidence } from './ladder/reuse.js';
import type { Inquiry, Setting } from './ladder/rung.js';
import { Transcript } from './ladder/transcript.js';
import { Lazy } from './lazy.js';
import type { NamespaceView } from './mounts.js';
import { type Loan, reachOf } from './reach-rules.js';
import { Search } from './search/search.js';
import type { Origin } from './trust.js';

const MODEL_CALLS_AT_ONCE = 4;

export interface InquiryParts {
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

/** Equips a job for the ladder: its settings, its reach, its chat, and what all jobs share. */
export class Inquiries {
  readonly search = new Search();
  readonly #files: ConfigFiles;
  readonly #whenFree = pLimit(MODEL_CALLS_AT_ONCE);

  constructor(private readonly parts: InquiryParts) {
    this.#files = new ConfigFiles(`${parts.home.config}/settings.json`);
  }

  close(): void {
    this.search.close();
    this.#files.close();
  }

  async settingOf(bead: Bead, origin: Origin): Promise<Setting> {
    const { source } = bead;
    const [card, settings] = await Promise.all([this.#files.card(bead.view), this.#files.settings()]);
    const mounted = this.parts.namespaces().flatMap(({ members }) => members);
    const name = mounted.find(({ member }) => member.source === source)?.name ?? source;
    const payer = origin.via === 'mount' ? SHARED : source;
    const remote = bead.standing.remote || (await bead.view.stat(COPY_MARKER)) !== undefined;
    return { name, source, remote, card, settings, payer };
  }

  async inquiryOf(
    bead: Bead,
    job: Job,
    letter: Letter,
    path: string,
    meter: Inquiry['meter'],
  ): Promise<Inquiry> {
    const { origin, draft, claim, controller } = job;
    const { request, prompt = request.text, hops = 0 } = letter;
    const setting = await this.settingOf(bead, origin);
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
