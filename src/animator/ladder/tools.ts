// The tools of a cloud model. Their order and wording are part of the cached prompt.
import { isJsonObject, type JsonObject } from '../../bead/text.js';
import { StoreError } from '../../store/errors.js';
import type { ToolCall, ToolResult, ToolSpec } from '../providers/provider.js';
import { describe, listFolder, readPart, transfer } from './file-tools.js';
import { closeToBest, quotePassages, withSearchLimit } from './passage-text.js';
import type { Inquiry } from './rung.js';

const PAGE_BYTES = 48 * 1024;

interface Parameter {
  type: 'string' | 'integer';
  description: string;
  optional?: boolean;
}

interface Tool {
  description: string;
  parameters: Record<string, Parameter>;
  /** Calls that only read run together. */
  changesFiles?: boolean;
  /** `input` has been checked against `parameters`, and its `path` is a store path. */
  run(inquiry: Inquiry, input: Input): Promise<string>;
}

type Input = Record<'path' | 'content' | 'destination' | 'query', string> & {
  offset?: number;
  depth?: number;
  bead?: string;
};

const text = (description: string, optional = false): Parameter => ({
  type: 'string',
  description,
  optional,
});
const integer = (description: string): Parameter => ({ type: 'integer', description, optional: true });
const path = text('A path from the root of what you may read, such as /notes/soil.md.');
const KEEPS_OLD = 'A file that is replaced is kept for the user to restore.';

function transferTool(verb: string, move: boolean): Tool {
  return {
    description: `${verb} a file or folder to a place inside your own bead. ${KEEPS_OLD}`,
    parameters: { path, destination: text('Its new path.') },
    changesFiles: true,
    async run({ reach }, { path, destination }) {
      await transfer(reach, path, reach.pathOf(destination), { move });
      return `It is now at ${destination}.`;
    },
  };
}

const TOOLS: Record<string, Tool> = {
  dav_get: {
    description: 'Read a text file. A long one comes in parts.',
    parameters: { path, offset: integer('The byte to start at.') },
    async run({ reach }, { path, offset = 0 }) {
      const { text, next } = await readPart(reach, path, offset, PAGE_BYTES);
      return next === undefined
        ? text || '[The file is empty.]'
        : `${text}\n[It goes on: read it with offset ${next}.]`;
    },
  },
  dav_head: {
    description: "A file's or folder's type, size and time of change.",
    parameters: { path },
    run: async ({ reach }, { path }) => JSON.stringify(await describe(reach, await reach.find(path))),
  },
  dav_propfind: {
    description: 'List a folder. The root is /.',
    parameters: { path, depth: integer('0 for the folder alone, or 1, the default, for what is in it too.') },
    async run({ reach }, { path, depth = 1 }) {
      if (depth > 1)
        throw new StoreError('EINVAL', 'The depth is 0 or 1. List one folder at a time, or use search.');
      const folder = await reach.find(path);
      const { entries, more } = depth === 1 ? await listFolder(reach, folder) : { entries: [], more: 0 };
      const lines = [await describe(reach, folder), ...entries].map((entry) => JSON.stringify(entry));
      return [...lines, ...(more > 0 ? [`[${more} more. Use search to find one.]`] : [])].join('\n');
    },
  },
  dav_put: {
    description: `Write a text file inside your own bead, making its folders. ${KEEPS_OLD}`,
    parameters: { path, content: text('The whole text of the file.') },
    changesFiles: true,
    run: ({ reach }, { path, content }) => reach.write(path, content).then(() => `Wrote /${path}.`),
  },
  dav_mkcol: {
    description: 'Make a folder inside your own bead.',
    parameters: { path },
    changesFiles: true,
    run: ({ reach }, { path }) => reach.makeFolder(path).then(() => `Made /${path}.`),
  },
  dav_move: transferTool('Move', true),
  dav_copy: transferTool('Copy', false),
  dock_deposit: {
    description:
      "Leave a file in another bead's uploads, for it to act on later. Only beads named in your names.json take one.",
    parameters: {
      path: text("The bead's name from names.json, then the file's name, such as /soil-lab/question.md."),
      content: text('The whole text of the file.'),
      bead: text("The bead's name, if the path is only the file's name.", true),
    },
    changesFiles: true,
    async run(inquiry, { path, content, bead }) {
      const [first = '', ...rest] = path.split('/');
      const left = await inquiry.deposit(
        bead ?? first,
        rest.at(-1) ?? (bead ? first : 'message.md'),
        content,
      );
      return `Left at ${left} in ${bead ?? first}.`;
    },
  },
  search: {
    description: 'Find the passages that best match some words, in all the notes that you may read.',
    parameters: { query: text('The words to look for.'), path: text('Search below this folder only.', true) },
    async run(inquiry, { query, path }) {
      const hits = await inquiry.search(query, { within: path, limit: 8 });
      for (const hit of closeToBest(hits)) inquiry.reach.sources.add(hit.path);
      return withSearchLimit(quotePassages(hits) || 'Nothing matches. Try other words.', inquiry.reach);
    },
  },
};

export const TOOL_SPECS: ToolSpec[] = Object.entries(TOOLS).map(([name, { description, parameters }]) => {
  const all = Object.entries(parameters);
  const properties = Object.fromEntries(
    all.map(([key, { type, description }]) => [key, { type, description }]),
  );
  const required = all.filter(([, { optional }]) => !optional).map(([key]) => key);
  return { name, description, parameters: { type: 'object', properties, required } };
});

export function isReadOnly(name: string): boolean {
  return Object.hasOwn(TOOLS, name) && !TOOLS[name]!.changesFiles;
}

export async function runTools(inquiry: Inquiry, calls: ToolCall[]): Promise<ToolResult[]> {
  const results: ToolResult[] = [];
  if (calls.every(({ name }) => isReadOnly(name)))
    results.push(...(await Promise.all(calls.map((call) => runTool(inquiry, call)))));
  else for (const call of calls) results.push(await runTool(inquiry, call));
  for (const result of results) inquiry.evidence.add(result);
  inquiry.transcript.toolsUsed(results.map(lineOf));
  return results;
}

/** A refusal or a bad input is the model's to read and act on, so it is a result like any other. */
export async function runTool(inquiry: Inquiry, call: ToolCall): Promise<ToolResult> {
  inquiry.signal.throwIfAborted();
  try {
    if (!Object.hasOwn(TOOLS, call.name)) throw new StoreError('EINVAL', `There is no tool ${call.name}.`);
    const tool = TOOLS[call.name]!;
    const input = checked(isJsonObject(call.input) ? call.input : {}, tool);
    const path = inquiry.reach.pathOf(input.path ?? '');
    return { call, failed: false, text: await tool.run(inquiry, { ...input, path }) };
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    return { call, failed: true, text: error.message };
  }
}

function checked(input: JsonObject, { parameters }: Tool): Input {
  const given = Object.entries(parameters).flatMap(([key, { type, optional }]) => {
    const value =
      type === 'integer' && typeof input[key] === 'string' ? Number(input[key]) : (input[key] ?? undefined);
    if (value === undefined && optional) return [];
    if (type === 'string' ? typeof value === 'string' : Number.isSafeInteger(value) && (value as number) >= 0)
      return [[key, value]];
    throw new StoreError('EINVAL', `"${key}" must be ${type === 'string' ? 'a string' : 'a whole number'}.`);
  });
  return Object.fromEntries(given) as Input;
}

/** Paths only: a query or a file's content may quote another bead. */
function lineOf({ call: { name, input }, failed }: ToolResult): string {
  const { bead, path, destination } = isJsonObject(input) ? input : ({} as JsonObject);
  const named = [name, bead, path, destination]
    .filter((word) => typeof word === 'string')
    .map((word) => word.slice(0, 300));
  return `${named.join(' ')}${failed ? ' (failed)' : ''}`;
}
