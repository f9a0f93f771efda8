// A served namespace, and plain HTTP calls to it.
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import WebSocket from 'ws';
import { sandbox } from '../support/daemon.js';

/** Serves `~/ctx`, whose create member is the bead `~/bead` with these files. */
export async function served(t, files = {}, { flags = '', env, before = '' } = {}) {
  const box = sandbox(t, env);
  const bead = box.folder('bead', { 'agent.md': 'Be brief.', ...files });
  const site = new Site(box, bead);
  await box.sh(`echo 'mount -c ~/bead /' > table.ns\n${before}`);
  await site.serve(`--ns table.ns ${flags}`);
  site.owner = await site.mint('--read / --write /');
  return site;
}

class Site {
  constructor(box, bead) {
    this.box = box;
    this.bead = bead;
  }

  async serve(flags = '') {
    this.url = /https?:\S+/.exec(await this.box.sh(`beadfs serve --port 0 ${flags}`))[0];
  }

  async mint(flags) {
    return (await this.box.sh(`beadfs token mint ${flags}`)).trim();
  }

  /** The path is sent exactly as it is written, which fetch would not do. */
  start(method, path, { token = this.owner, headers } = {}) {
    const all = { ...(token && { authorization: `Bearer ${token}` }), ...headers };
    const outgoing = request(this.url, { method, path, headers: all, agent: false });
    outgoing.reply = once(outgoing, 'response').then(async ([response]) => {
      outgoing.on('error', () => {});
      return { status: response.statusCode, headers: response.headers, body: await text(response) };
    });
    return outgoing;
  }

  call(method, path, { body = '', headers, ...options } = {}) {
    const all = { 'content-length': Buffer.byteLength(body), ...headers };
    return this.start(method, path, { ...options, headers: all }).end(body).reply;
  }

  async status(method, path, options) {
    return (await this.call(method, path, options)).status;
  }

  async createToken(token, wish) {
    const reply = await this.call('POST', '/auth/create-token', { token, body: JSON.stringify(wish) });
    return { status: reply.status, ...(reply.status === 200 && JSON.parse(reply.body)) };
  }

  /** The paths in a folder, itself included. */
  async list(path, token) {
    const { body } = await this.call('PROPFIND', path, { token, headers: { depth: 1 } });
    return [...body.matchAll(/href>(?:http:\/\/[^/]+)?([^<]+)</g)]
      .map(([, href]) => decodeURIComponent(href))
      .sort();
  }

  /** A WebSocket that is ready, with `events` (growing) and `closed`, which gives the close code. */
  async listen(token) {
    const socket = new WebSocket(`${this.url}.beadfs/events`, {
      headers: { authorization: `Bearer ${token}` },
    });
    socket.events = [];
    socket.closed = new Promise((resolve) => socket.on('close', resolve));
    socket.on('message', (data) => socket.events.push(JSON.parse(data)));
    await new Promise((resolve, reject) => {
      socket.once('message', resolve).on('error', reject);
      socket.on('close', (code) => reject(new Error(`Closed with ${code} before it was ready`)));
    });
    return socket;
  }
}
