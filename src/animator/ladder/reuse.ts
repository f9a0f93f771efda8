// Answers a repeated question from the bead's own record, when nothing that the answer rested on has changed.
import { REQUEST_LIMIT_BYTES } from '../../bead/request.js';
import { type Answer, answerOf } from '../../bead/response.js';
import { log } from '../../store/log.js';
import type { Store } from '../../store/store.js';
import { readJson, sha256, writeJson } from '../bead-files.js';
import { digestOf } from '../docks/file-facts.js';
import type { ToolCall, ToolResult } from '../providers/provider.js';
import { RUNNING } from '../trust.js';
import type { Inquiry } from './rung.js';
import { isReadOnly, runTool } from './tools.js';

const VERSION = 1;
const KEPT_MS = 30 * 24 * 3600_000;

/** Something that a model was told, by the way to find it out again. */
type Look = { tool: Omit<ToolCall, 'id'> } | { file: string };

interface Recorded extends Pick<Answer, 'text' | 'model' | 'rung' | 'sources'> {
  version: number;
  answeredAt: string;
  seen: { look: Look; sha256?: string }[];
}

/** All that a model learnt while it answered one question. */
export class Evidence {
  readonly seen: Recorded['seen'] = [];
  /** An answer that did something cannot stand in for doing it again. */
  hadEffects = false;

  add({ call: { name, input }, text }: ToolResult): void {
    if (isReadOnly(name)) this.seen.push({ look: { tool: { name, input } }, sha256: sha256(text) });
    else this.hadEffects = true;
  }
}

/**
 * Each look is taken again with the new caller's reach. If all come out the same, the sources are unchanged and
 * the answer holds nothing that this caller could not read.
 */
export async function reusedAnswer(records: Store, inquiry: Inquiry): Promise<Answer | undefined> {
  if (!isRepeatable(inquiry) || inquiry.request.rung) return undefined;
  const path = await recordPathOf(inquiry);
  try {
    const record = (await readJson(records, path)) as Partial<Recorded>;
    const { version, answeredAt = '', seen, text, model, rung, sources } = record;
    if (version !== VERSION || typeof text !== 'string' || !(Date.now() - Date.parse(answeredAt) < KEPT_MS))
      return undefined;
    for (const then of seen!) if ((await take(then.look, inquiry)) !== then.sha256) return undefined;
    return answerOf(text, { model, sources, reused: { answeredAt, rung: rung! } });
  } catch {
    // A source is out of reach, or the record is damaged. Either way a model is asked.
    return undefined;
  } finally {
    inquiry.reach.sources.clear();
  }
}

/** Only paid answers: a local model costs nothing to ask again, and a better one may be set up by then. */
export async function recordAnswer(records: Store, inquiry: Inquiry, answer: Answer): Promise<void> {
  const { status, text, model, rung, sources } = answer;
  if (
    status !== 'done' ||
    rung < 3 ||
    sources.length === 0 ||
    inquiry.evidence.hadEffects ||
    !isRepeatable(inquiry)
  )
    return;
  try {
    const path = await recordPathOf(inquiry);
    if (Number((await readJson(records, path).catch(() => undefined))?.version) > VERSION) return;
    const files = sources.map(async (file) => ({ look: { file }, sha256: await take({ file }, inquiry) }));
    const seen = [...(await Promise.all(files)), ...inquiry.evidence.seen];
    const answeredAt = new Date().toISOString();
    await writeJson(records, path, { version: VERSION, answeredAt, text, model, rung, sources, seen });
  } catch (error) {
    log('cannot record an answer for reuse:', error);
  }
}

function isRepeatable({ request }: Inquiry): boolean {
  return request.op === 'ask' && request.chat === undefined;
}

async function recordPathOf(inquiry: Inquiry): Promise<string> {
  const question = inquiry.request.text
    .toLowerCase()
    .replace(/\s+/g, ' ')
    .replace(/[\s?]+$/, '')
    .trim();
  const key = [question, await inquiry.persona(), inquiry.card.cognition, inquiry.settings.models];
  return `${RUNNING}/answers/${sha256(JSON.stringify(key)).slice(0, 32)}.json`;
}

async function take(look: Look, inquiry: Inquiry): Promise<string | undefined> {
  if ('file' in look) {
    const { layer, path, attributes } = await inquiry.reach.find(inquiry.reach.pathOf(look.file));
    // The digest of a large file covers only its start.
    const time = attributes.size > REQUEST_LIMIT_BYTES ? attributes.mtimeNs : '';
    return attributes.generated ? 'generated' : `${(await digestOf(layer, path))?.sha256}${time}`;
  }
  if (!isReadOnly(look.tool.name)) return undefined;
  return sha256((await runTool(inquiry, { id: '', ...look.tool })).text);
}
