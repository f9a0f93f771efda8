// A scripted Messages API on loopback, for the real SDK.
//
//   const model = await fakeAnthropic(t, [
//     { tools: [['dav_get', { path: 'notes/a.md' }]] },
//     (call) => ({ text: `It says: ${call.results[0].text}` }),
//   ]);
//   const box = sandbox(t, model.env);
//
// A script is a list with an entry for each turn of a conversation, whose last entry repeats, or one entry for
// every turn. An entry is a reply, a string (its text), or a function from the call to either. A reply has:
//
//   text     a string, or a list of pieces; a promise among them holds the stream until it resolves
//   tools    [name, input] pairs to call
//   stop     a stop_reason other than the natural one
//   usage    token counts other than the usual 100 in and 20 out
//   status   with `message`: an HTTP error instead
//   cut      drop the connection after the text
//
// A call has `body`, `headers`, `turn` (from 0), `question` (the last text from the user), `results` (this turn's
// tool results, as `{ text, failed }`) and `closed` (true once its connection has ended). `model.calls` has them all.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

export const FAKE_KEY = 'sk-ant-api03-made-up-for-tests-0123456789';

/** A promise with `open()`, to hold a reply back. */
export function latch() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open: () => open() });
}

export async function fakeAnthropic(t, script = 'An answer.') {
  const model = { calls: [], script, running: 0, mostAtOnce: 0 };
  const server = createServer((request, response) => {
    serve(model, request, response).catch((error) =>
      refuse(response, 400, `The script failed: ${error.stack}`),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  t.teardown(() => void server.close().closeAllConnections());
  return Object.assign(model, { url, env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: FAKE_KEY } });
}

async function serve(model, request, response) {
  const { headers } = request;
  if (request.method !== 'POST' || !request.url.startsWith('/v1/messages'))
    return refuse(response, 404, 'Not found');
  const call = callOf(await json(request), headers);
  model.calls.push(call);
  model.mostAtOnce = Math.max(model.mostAtOnce, ++model.running);
  response.on('close', () => {
    model.running--;
    call.closed = true;
  });
  const key = headers['x-api-key'] ?? headers.authorization?.replace('Bearer ', '');
  if (key !== FAKE_KEY) return refuse(response, 401, `invalid API key ${key}`);
  const fault = faultIn(call.body);
  if (fault) return refuse(response, 400, fault);

  const { script } = model;
  const entry = Array.isArray(script) ? script[Math.min(call.turn, script.length - 1)] : script;
  const scripted = typeof entry === 'function' ? await entry(call) : entry;
  const reply = typeof scripted === 'string' ? { text: scripted } : scripted;
  if (reply.status) return refuse(response, reply.status, reply.message ?? 'Scripted failure');
  await stream(response, call, reply);
}

function callOf(body, headers) {
  const blocksOf = ({ content }) =>
    typeof content === 'string' ? [{ type: 'text', text: content }] : content;
  const asked = body.messages.findLastIndex(
    (message) => message.role === 'user' && blocksOf(message).at(-1).type === 'text',
  );
  const results = blocksOf(body.messages.at(-1)).filter(({ type }) => type === 'tool_result');
  return {
    body,
    headers,
    turn: (body.messages.length - 1 - asked) / 2,
    question: blocksOf(body.messages[asked]).at(-1).text,
    results: results.map(({ content, is_error }) => ({ text: content, failed: is_error === true })),
    closed: false,
  };
}

/** Some of what the real service refuses. */
function faultIn({ messages, max_tokens }) {
  if (!Number.isInteger(max_tokens) || max_tokens < 1) return 'max_tokens: must be a positive integer';
  for (const [at, { role, content }] of messages.entries()) {
    if (role !== (at % 2 ? 'assistant' : 'user')) return 'messages: roles must alternate';
    const blocks = Array.isArray(content) ? content : [];
    const used = blocks.filter(({ type }) => type === 'tool_use').map(({ id }) => id);
    if (used.length === 0) continue;
    if (blocks[0].signature !== SIGNATURE)
      return 'messages: a turn with tool_use must keep its thinking block';
    const answered = messages[at + 1]?.content.map((block) => block.tool_use_id) ?? [];
    if (used.some((id) => !answered.includes(id))) return 'messages: tool_use without a tool_result';
  }
  return undefined;
}

const SIGNATURE = 'c2lnbmF0dXJl';
let idsGiven = 0;

async function stream(response, call, { text = [], tools = [], stop, usage, cut }) {
  const send = (type, fields) =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  let index = 0;
  const block = async (content_block, deltas) => {
    send('content_block_start', { index, content_block });
    for (const delta of deltas) {
      if (delta instanceof Promise) await delta;
      else send('content_block_delta', { index, delta });
    }
    send('content_block_stop', { index: index++ });
  };
  const { output_tokens = 20, ...input } = { input_tokens: 100, ...usage };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const message = {
    id: `msg_${++idsGiven}`,
    type: 'message',
    role: 'assistant',
    model: call.body.model,
    content: [],
  };
  send('message_start', {
    message: { ...message, stop_reason: null, usage: { ...input, output_tokens: 1 } },
  });
  await block({ type: 'thinking', thinking: '', signature: '' }, [
    { type: 'thinking_delta', thinking: 'Private thoughts.' },
    { type: 'signature_delta', signature: SIGNATURE },
  ]);
  const pieces = [text]
    .flat()
    .map((piece) => (piece instanceof Promise ? piece : { type: 'text_delta', text: piece }));
  if (pieces.length > 0) await block({ type: 'text', text: '' }, pieces);
  if (cut) return response.write('\n', () => response.destroy());
  for (const [name, input] of tools) {
    const delta = { type: 'input_json_delta', partial_json: JSON.stringify(input) };
    await block({ type: 'tool_use', id: `toolu_${++idsGiven}`, name, input: {} }, [delta]);
  }
  const stop_reason = stop ?? (tools.length > 0 ? 'tool_use' : 'end_turn');
  send('message_delta', { delta: { stop_reason, stop_sequence: null }, usage: { output_tokens } });
  send('message_stop');
  response.end();
}

function refuse(response, status, message) {
  if (response.headersSent) return response.destroy();
  response.writeHead(status, { 'content-type': 'application/json', 'retry-after-ms': '10' });
  response.end(JSON.stringify({ type: 'error', error: { type: 'api_error', message } }));
}
