import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/**
 * A JSON API on loopback. `serve(call, response)` gets `{ url, headers, body, closed }`, which is also added to
 * `calls`; `closed` turns true once its connection has ended.
 */
export async function fakeServer(t, serve) {
  const fake = { calls: [] };
  const server = createServer(async (request, response) => {
    const { url, headers } = request;
    const call = { url, headers, body: JSON.parse((await text(request)) || '{}'), closed: false };
    fake.calls.push(call);
    response.on('close', () => (call.closed = true));
    await serve(call, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => void server.close().closeAllConnections();
  t.teardown(stop);
  return Object.assign(fake, { url: `http://127.0.0.1:${server.address().port}`, stop });
}

export function sendJson(response, status, body, headers) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

/** A script's entry is a reply, a string (its text), or a function from the call to either. */
export async function replyOf(entry, call) {
  const reply = typeof entry === 'function' ? await entry(call) : entry;
  return typeof reply === 'string' ? { text: reply } : reply;
}

/** The pieces of a reply's text. A promise among them holds back the rest until it resolves. */
export async function* piecesOf(text = []) {
  for (const piece of [text].flat()) {
    if (piece instanceof Promise) await piece;
    else yield piece;
  }
}
