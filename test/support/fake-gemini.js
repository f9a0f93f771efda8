// A scripted Gemini API on loopback, for the real SDK. Scripts are as in fake-anthropic.js, but a list has an
// entry for each call. A reply has `text`, `tools`, `cut`, `status` with `message` and `headers`, and:
//
//   finish   a finishReason other than STOP, or null for a stream that ends without one
//   blocked  the prompt is refused, with this blockReason
//   usage    fields of usageMetadata other than the usual 100 in and 20 out
import { fakeServer, piecesOf, replyOf, sendJson } from './fake-server.js';

export const FAKE_GEMINI_KEY = 'made-up-gemini-key-for-tests';
const SIGNATURE = 'c2lnbmF0dXJl';

export async function fakeGemini(t, script = 'An answer.') {
  const model = await fakeServer(t, async (call, response) => {
    const entries = [model.script].flat();
    const reply = faultIn(call) ?? (await replyOf(entries[model.calls.length - 1] ?? entries.at(-1), call));
    const { status, message = 'Scripted failure', headers } = reply;
    if (status) sendJson(response, status, { error: { code: status, message } }, headers);
    else await stream(response, reply);
  });
  const env = { GOOGLE_GEMINI_BASE_URL: model.url, GEMINI_API_KEY: FAKE_GEMINI_KEY };
  return Object.assign(model, { script, env });
}

/** Some of what the real service refuses. */
function faultIn({ url, headers, body }) {
  const refusal = (message) => ({ status: 400, message });
  if (!/^\/v1beta\/models\/[\w.-]+:streamGenerateContent\?alt=sse$/.test(url)) return { status: 404 };
  const key = headers['x-goog-api-key'];
  if (key !== FAKE_GEMINI_KEY) return refusal(`API key not valid: ${key}`);
  for (const [at, { parts }] of body.contents.entries()) {
    const calls = parts.filter((part) => part.functionCall);
    if (calls.length === 0) continue;
    if (calls[0].thoughtSignature !== SIGNATURE)
      return refusal('Function call is missing a thought_signature');
    if (body.contents[at + 1]?.parts.length !== calls.length)
      return refusal('The number of function response parts must equal the number of function call parts');
  }
  return undefined;
}

async function stream(response, { text, tools = [], finish = 'STOP', blocked, usage, cut }) {
  const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\r\n\r\n`);
  const say = (parts, finishReason, usageMetadata = { promptTokenCount: 100 }) =>
    send({ candidates: [{ content: { role: 'model', parts }, finishReason }], usageMetadata });
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if (blocked) {
    send({ promptFeedback: { blockReason: blocked }, usageMetadata: { promptTokenCount: 100 } });
    return response.end();
  }
  say([{ text: 'Private thoughts.', thought: true }]);
  for await (const piece of piecesOf(text)) say([{ text: piece }]);
  if (cut) return response.write('\n', () => response.destroy());
  const calls = tools.map(([name, args], at) => ({
    functionCall: { name, args },
    thoughtSignature: at === 0 ? SIGNATURE : undefined,
  }));
  say(calls, finish ?? undefined, { promptTokenCount: 100, candidatesTokenCount: 20, ...usage });
  response.end();
}
