// A scripted Ollama server on loopback. `script` is one entry, as in fake-anthropic.js. A reply has `text`, `cut`,
// `status` with `message`, `probability` (of every token; 0.95 unless given) and `stop` (a done_reason).
import { fakeServer, piecesOf, replyOf, sendJson } from './fake-server.js';

export async function fakeOllama(t, script = 'An answer.') {
  const server = await fakeServer(t, async (call, response) => {
    const { name, model = name } = call.body;
    const send = (line) => response.write(`${JSON.stringify(line)}\n`);
    if (call.url === '/api/pull') {
      if (model.includes('unknown')) send({ error: 'pull model manifest: file does not exist' });
      else {
        server.models.add(model);
        send({ status: 'pulling', total: 2e6, completed: 1e6 });
        send({ status: 'success' });
      }
      return response.end();
    }
    if (!server.models.has(model)) return sendJson(response, 404, { error: `model '${model}' not found` });
    if (call.url === '/api/show') return sendJson(response, 200, {});

    const {
      text,
      probability = 0.95,
      stop = 'stop',
      cut,
      status,
      message,
    } = await replyOf(server.script, call);
    if (status) return sendJson(response, status, { error: message });
    for await (const content of piecesOf(text))
      send({
        message: { content },
        logprobs: [{ token: content, logprob: Math.log(probability) }],
        done: false,
      });
    if (cut) return response.write('\n', () => response.destroy());
    send({ message: { content: '' }, done: true, done_reason: stop, prompt_eval_count: 50, eval_count: 7 });
    response.end();
  });
  return Object.assign(server, { script, models: new Set(), env: { OLLAMA_HOST: server.url } });
}
