// A proxy on loopback, before a real server, that records every request and breaks the ones that a test picks.
//
//   const proxy = await startProxy(server.url);
//   proxy.rule = (call) => (call.method === 'PUT' ? call.answer(403) : call.forward());
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';

/** One request that came to the proxy. A rule that calls neither `answer` nor `forward` leaves it waiting for ever. */
class Call {
  constructor(request, response, upstream) {
    this.request = request;
    this.response = response;
    this.upstream = upstream;
    this.method = request.method;
    this.headers = request.headers;
    /** Decoded, from the server's root. */
    this.path = decodeURIComponent(request.url);
    this.at = performance.now();
  }

  answer(status, headers = {}, body = '') {
    this.request.resume().on('end', () => this.response.writeHead(status, headers).end(body));
  }

  /** Closes the connection without a word. */
  cut() {
    this.request.socket.destroy();
  }

  /**
   * Passes it on. `url` and `headers` replace those of the request. `edit(reply)` gets `{ status, headers, body }`
   * with the whole body; it may change them, or set `stallAt` or `cutAt` to a number of bytes, or `lost` to true.
   */
  forward({ url = this.request.url, headers = this.headers, edit } = {}) {
    const outgoing = http.request({ ...this.upstream, method: this.method, path: url, headers }, (reply) => {
      if (edit) return this.#sendEdited(reply, edit).catch(() => this.cut());
      pipeline(reply, this.response.writeHead(reply.statusCode, reply.headers), () => {});
    });
    this.request.pipe(outgoing).on('error', () => this.cut());
    this.response.on('close', () => this.response.writableFinished || outgoing.destroy());
  }

  async #sendEdited(incoming, edit) {
    const reply = {
      status: incoming.statusCode,
      headers: { ...incoming.headers },
      body: await buffer(incoming),
    };
    delete reply.headers['transfer-encoding'];
    await edit(reply);
    if (reply.lost) return this.cut();
    const body = Buffer.from(reply.body);
    if (this.method !== 'HEAD' && 'content-length' in reply.headers)
      reply.headers['content-length'] = body.length;
    this.response.writeHead(reply.status, reply.headers);
    const stopAt = reply.stallAt ?? reply.cutAt;
    if (stopAt === undefined) this.response.end(body);
    else this.response.write(body.subarray(0, stopAt), () => reply.cutAt !== undefined && this.cut());
  }
}

/** `proxy.url` stands for `target`. With `tls: { key, cert }` the proxy speaks https, and the server still does not. */
export async function startProxy(target, { tls } = {}) {
  const { port, pathname } = new URL(target);
  const upstream = { host: '127.0.0.1', port, agent: new http.Agent({ keepAlive: true }) };
  const onRequest = (request, response) => {
    const call = new Call(request, response, upstream);
    proxy.calls.push(call);
    if (proxy.rule) proxy.rule(call);
    else call.forward();
  };
  const listener = tls ? https.createServer(tls, onRequest) : http.createServer(onRequest);
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const origin = `${tls ? 'https' : 'http'}://127.0.0.1:${listener.address().port}`;
  const proxy = {
    origin,
    url: origin + pathname,
    calls: [],
    rule: undefined,
    /** How many requests there have been with this method, and a path that matches. */
    count: (method, pattern = /./) =>
      proxy.calls.filter((call) => call.method === method && pattern.test(call.path)).length,
    close() {
      upstream.agent.destroy();
      listener.close().closeAllConnections();
    },
  };
  return proxy;
}
