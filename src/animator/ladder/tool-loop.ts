// The one loop of model turns and tool calls, for every cloud provider.
import type { Failed, Message, Spoken, Turn } from '../providers/provider.js';
import type { Attempt, Inquiry, Pass } from './rung.js';
import { runTools, TOOL_SPECS } from './tools.js';

const MAX_TURNS = 32;
const MAX_CUTS = 2;
const DROPPED = '[Dropped to make room. Read a smaller part if you still need it.]';

export type Conversation = Pick<Turn, 'tools' | 'system' | 'messages'>;

export interface CloudModel {
  provider: string;
  name: string;
  /** One paid call, or the reason why it cannot be paid for. */
  takeTurn(conversation: Conversation, onText: (text: string) => void): Promise<Spoken | Failed | Pass>;
}

export async function converse(inquiry: Inquiry, model: CloudModel): Promise<Attempt> {
  const { draft, meter } = inquiry;
  const { system, context } = await inquiry.persona();
  const failure = (code: string, message: string): Attempt => ({
    status: 'error',
    text: message,
    error: { code, message },
    model: model.name,
  });
  let history = inquiry.history;
  let work: Message[] = [];
  let cuts = 0;

  while (meter.turns++ < MAX_TURNS) {
    const before = draft.text.length;
    const messages = [...opening(context, history, inquiry.prompt), ...work];
    const reply = await model.takeTurn({ tools: TOOL_SPECS, system, messages }, (text) =>
      draft.say(before > 0 && draft.text.length === before ? `\n\n${text}` : text),
    );
    inquiry.signal.throwIfAborted();
    if ('pass' in reply) return reply;
    if (reply.stop === 'tools' && reply.calls.length > 0) {
      const results = await runTools(inquiry, reply.calls);
      work.push({ role: 'assistant', text: reply.text, native: reply.native }, { role: 'tools', results });
    } else if (reply.stop === 'refusal')
      return failure('refusal', `${model.name} declined to answer. Reword the question.`);
    else if (reply.stop !== 'failed') {
      if (draft.text.trim() === '')
        return failure('empty', `${model.name} stopped without an answer. Ask again, or ask for less.`);
      if (reply.stop === 'length') draft.say('\n\n[The answer stops here, at the limit on its length.]');
      return { text: draft.text, model: model.name };
    } else if (reply.cause === 'cut' && ++cuts <= MAX_CUTS) draft.takeBack(before);
    else if (reply.cause === 'overflow' && history.length > 0)
      history = history.slice(Math.ceil(history.length / 2));
    else {
      const shorter = reply.cause === 'overflow' ? withLessToolOutput(work) : undefined;
      if (!shorter) return failure(reply.cause, explain(reply, model));
      work = shorter;
    }
  }
  return failure(
    'too-many-turns',
    `${model.name} had no answer within the limit of ${MAX_TURNS} turns. Ask something narrower.`,
  );
}

/** The context goes first, so that it is cached with the system prompt for as long as it stays the same. */
function opening(context: string, history: Inquiry['history'], prompt: string): Message[] {
  return [...history, { question: prompt, answer: undefined }].flatMap(
    ({ question, answer }, at): Message[] => [
      { role: 'user', parts: at === 0 && context ? [context, question] : [question] },
      ...(answer === undefined ? [] : [{ role: 'assistant' as const, text: answer }]),
    ],
  );
}

/** Drops the older half, by size, of what tools returned. Undefined when nothing is left to drop. */
function withLessToolOutput(work: Message[]): Message[] | undefined {
  const savingOf = (text: string): number => Math.max(text.length - DROPPED.length, 0);
  const results = work.flatMap((message) => (message.role === 'tools' ? message.results : []));
  let toSave = results.reduce((sum, { text }) => sum + savingOf(text), 0) / 2;
  if (toSave === 0) return undefined;
  return work.map((message) => {
    if (message.role !== 'tools') return message;
    const results = message.results.map((result) => {
      if (toSave <= 0 || savingOf(result.text) === 0) return result;
      toSave -= savingOf(result.text);
      return { ...result, text: DROPPED };
    });
    return { ...message, results };
  });
}

function explain({ cause, message }: Failed, { provider, name }: CloudModel): string {
  const said = message.replace(/\.$/, '');
  if (cause === 'auth')
    return `${provider} refused the key: ${said}. Store a valid one with: beadfs key set ${provider}`;
  if (cause === 'overflow')
    return `The question and agent.md are too long for ${name}: ${said}. Shorten them.`;
  return `${provider} ${cause === 'cut' ? 'kept breaking off' : 'did not answer'}: ${said}. Write the request again to retry.`;
}
