import { once } from 'node:events';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { HttpsProxyAgent } from 'https-proxy-agent';

/** Since version 22, Node hangs up on a socket that has bytes waiting, even when they belong to its TLS handshake. */
export class TunnelAgent extends HttpsProxyAgent<string> {
  override async connect(...call: Parameters<HttpsProxyAgent<string>['connect']>): Promise<Socket> {
    const socket = await super.connect(...call);
    if (socket instanceof TLSSocket) await once(socket, 'secureConnect');
    return socket;
  }
}
