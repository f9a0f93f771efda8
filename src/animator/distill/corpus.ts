// A bead's chats as training examples: each question with the passages that rung 1 would be shown, and its answer.
import { textOf } from '../../bead/text.js';
import { isFolder } from '../../store/attributes.js';
import { ignoring } from '../../store/errors.js';
import { join } from '../../store/paths.js';
import type { Store } from '../../store/store.js';
import { Gate } from '../../tokens/gate.js';
import { namesIn, readBytes, sha256 } from '../bead-files.js';
import { personaOf } from '../ladder/persona.js';
import { type Exchange, exchangesIn } from '../ladder/transcript.js';
import { promptFor } from '../local/prompt.js';
import type { ChatMessage } from '../local/runtime.js';
import { Reach } from '../reach.js';
import { type Hit, Search } from '../search/search.js';
import { termsOf, termsOfHit } from '../search/terms.js';
import { dotFileRefusal } from '../trust.js';

const STOCK_SHARE = 0.1;
const HELD_OUT = { share: 0.2, most: 50 };
/** Memory for training grows with the longest example. */
const MAX_EXCHANGE_CHARACTERS = 6000;

export interface Example {
  /** All that the model is shown. */
  messages: ChatMessage[];
  passages: Hit[];
  answer: string;
}

export interface Corpus {
  training: Example[];
  heldOut: Example[];
  /** The hash of each chat that gave an example, by its path. */
  chats: Record<string, string>;
  /** `agent.md`. */
  system: string;
  /** How many answers were left out, by the reason in words. */
  leftOut: Map<string, number>;
}

interface Turn extends Exchange {
  history: Exchange[];
  chat: [path: string, sha256: string];
}

export async function corpusOf(bead: Store, includeOthers = false): Promise<Corpus> {
  const { turns, leftOut } = await turnsIn(bead, includeOthers);
  const own = new Gate(bead, { paths: [''], writePaths: [] }, dotFileRefusal);
  const reach = new Reach({
    layers: [own],
    own,
    ownRoot: '',
    bead,
    key: 'own',
    requireToken: async () => {},
  });
  const { system } = await personaOf(reach, {});
  const index = new Search();
  const examples: Example[] = [];
  try {
    for (const { history, question, answer } of turns) {
      const { messages, passages } = await promptFor({
        ...{ system, history, question },
        search: (query, options) => index.find(reach, query, options),
      });
      examples.push({ messages, passages, answer });
    }
  } finally {
    index.close();
  }
  const held = Math.min(Math.floor(examples.length * HELD_OUT.share), HELD_OUT.most);
  const chats = Object.fromEntries(turns.map(({ chat }) => chat).sort());
  return { training: examples.slice(held), heldOut: examples.slice(0, held), chats, system, leftOut };
}

/** The terms that many answers have although their prompt's passages do not: the phrasing, as against the facts. */
export function stockTermsOf(examples: readonly Example[]): string[] {
  const counts = new Map<string, number>();
  for (const { passages, answer } of examples) {
    const shown = new Set(passages.flatMap(termsOfHit));
    for (const term of new Set(termsOf(answer)))
      if (!shown.has(term)) counts.set(term, (counts.get(term) ?? 0) + 1);
  }
  return [...counts.keys()].filter((term) => counts.get(term)! >= examples.length * STOCK_SHARE).sort();
}

/** One line for each, in the `messages` form that most trainers read. */
export function jsonLinesOf(examples: readonly Example[]): string {
  return examples
    .map(({ messages, answer }) => ({ messages: [...messages, { role: 'assistant', content: answer }] }))
    .map((line) => `${JSON.stringify(line)}\n`)
    .join('');
}

/** Each question once, so that none is both trained on and held out, in an order that is arbitrary and stable. */
async function turnsIn(
  bead: Store,
  includeOthers: boolean,
): Promise<Pick<Corpus, 'leftOut'> & { turns: Turn[] }> {
  const byQuestion = new Map<string, Turn>();
  const leftOut = new Map<string, number>();
  const leaveOut = (reason: string): void => void leftOut.set(reason, (leftOut.get(reason) ?? 0) + 1);
  for await (const path of filesUnder(bead, 'chats')) {
    const bytes = await readBytes(bead, path).catch(ignoring('EFBIG'));
    const exchanges = exchangesIn((bytes && textOf(bytes)) ?? '');
    if (!bytes || exchanges.length === 0) continue;
    const chat: Turn['chat'] = [path, sha256(bytes)];
    let drewOnOthers = false;
    for (const [at, exchange] of exchanges.entries()) {
      const { question, answer, rung } = exchange;
      // A later turn is shown the earlier ones.
      drewOnOthers ||= exchange.drewOnOthers;
      if (rung === 1 || rung === 2) leaveOut('came from a local model');
      else if (drewOnOthers && !includeOthers) leaveOut('drew on other beads (--include-others takes them)');
      else if (question.length + answer.length > MAX_EXCHANGE_CHARACTERS)
        leaveOut(`had more than ${MAX_EXCHANGE_CHARACTERS} characters`);
      else {
        const key = sha256(
          question
            .toLowerCase()
            .replace(/[\s\p{P}]+/gu, ' ')
            .trim(),
        );
        if (byQuestion.has(key)) leaveOut('had a later answer to the same question');
        byQuestion.set(key, { question, answer, history: exchanges.slice(0, at), chat });
      }
    }
  }
  return { turns: [...byQuestion.keys()].sort().map((key) => byQuestion.get(key)!), leftOut };
}

/** In the order of their names, which start with the time. */
async function* filesUnder(bead: Store, folder: string): AsyncGenerator<string> {
  for (const name of (await namesIn(bead, folder)).sort()) {
    const path = join(folder, name);
    if (dotFileRefusal(path)) continue;
    if (isFolder(await bead.stat(path))) yield* filesUnder(bead, path);
    else if (/\.md$/i.test(name)) yield path;
  }
}
