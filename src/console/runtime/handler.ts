// Runs a bead's pinned handler while the server is away, in the sandbox that the daemon uses.
import { answerOfEnd } from '../../animator/ladder/handler-answer.js';
import { matches } from '../../animator/ladder/handler-pins.js';
import { type BeadCall, evaluate } from '../../animator/sandbox/engine.js';
import { MAX_CALLS } from '../../animator/sandbox/limits.js';
import { OUTSIDE, ownPathRefusal } from '../../animator/trust.js';
import { requestIdOf } from '../../bead/names-in-docks.js';
import { type BeadRequest, parseRequest } from '../../bead/request.js';
import { formatJson, parseJsonObject, requireText } from '../../bead/text.js';
import { type Overview, PAGE_FOLDER } from '../../serve/console/protocol.js';
import { join, nameOf, parentOf, toStorePath } from '../../store/paths.js';
import { homeOf, OVERVIEW_PATH } from './home.js';
import { urlOf } from './network.js';
import { pinnedHandlerOf } from './pinned.js';
import { copyOf } from './storage.js';

/** The daemon answers these before any handler sees them. */
const BUILT_IN_OPS = ['ping', 'echo', 'search'];
const METHODS = ['read', 'list', 'search', 'write', 'deposit', 'think', 'hatch'];

/** Undefined unless the handler has a whole answer. The daemon then gets the request, and reports any failure. */
export function answerByHandler(requestPath: string, body: Blob): Promise<string | undefined> {
  return answer(requestPath, body).catch((error) => void console.info('Left for the server:', error));
}

async function answer(requestPath: string, body: Blob): Promise<string | undefined> {
  const name = nameOf(requestPath);
  const request = parseRequest(name, new Uint8Array(await body.arrayBuffer()));
  if (BUILT_IN_OPS.includes(request.op) || request.rung) return undefined;
  const overview = await copyOf(urlOf(OVERVIEW_PATH));
  const home = homeOf(
    parentOf(parentOf(requestPath)),
    overview && ((await new Response(overview.body).json()) as Overview),
  );
  const handler = pinnedHandlerOf(parseJsonObject(await textAt(home, 'agent.json'), 'agent.json'));
  if (!handler) return undefined;
  const bytes = await bytesAt(home, handler.path);
  for (const pin of handler.pins) if (!(await matches(bytes, pin))) return undefined;

  const startedAt = new Date().toISOString();
  const sources = new Set<string>();
  const end = await run(handler.path, requireText(bytes, handler.path), request, async (path) => {
    if (ownPathRefusal(path, 'read', OUTSIDE)) throw new Error(`${path} is out of a handler's reach`);
    sources.add(path);
    return textAt(home, path);
  });
  const answered = end.thrown
    ? undefined
    : answerOfEnd(handler.path, end, request.op === 'http', { sources: [...sources] });
  const completedAt = new Date().toISOString();
  return (
    answered && formatJson({ id: requestIdOf(name), ...answered, runtime: 'browser', startedAt, completedAt })
  );
}

/** Any call but a read of a copy ends the run, so that the handler cannot take a missing server for a missing file. */
async function run(
  name: string,
  source: string,
  request: BeadRequest,
  read: (path: string) => Promise<string>,
): ReturnType<typeof evaluate> {
  const wasm = await WebAssembly.compileStreaming((await caches.match(`/${PAGE_FOLDER}/quickjs.wasm`))!);
  const ending = new AbortController();
  let calls = 0;
  const serve = async ({ method, args: [typed] }: BeadCall): Promise<string> => {
    const path = method === 'read' && typeof typed === 'string' ? toStorePath(typed) : undefined;
    if (path === undefined || ++calls > MAX_CALLS) throw new Error(`bead.${method} needs the server`);
    return read(path);
  };
  const ask = (call: unknown): Promise<unknown> =>
    serve(call as BeadCall).catch((error) => ending.abort(error));
  return evaluate(
    wasm,
    { name, source, request, methods: METHODS },
    { emit() {}, ask, signal: ending.signal },
  );
}

async function bytesAt(home: string, path: string): Promise<Uint8Array> {
  const copy = await copyOf(urlOf(join(home, path)));
  if (!copy) throw new Error(`this browser has no copy of ${path}`);
  return new Uint8Array(copy.body);
}

async function textAt(home: string, path: string): Promise<string> {
  return requireText(await bytesAt(home, path), path);
}
