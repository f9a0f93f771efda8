// A TCP relay on loopback that delays each direction by half a round trip. It runs as a process of its own.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import net from 'node:net';
import { fileURLToPath } from 'node:url';

const MOST_BYTES_UNDER_WAY = 32 * 1024 * 1024;
const thisFile = fileURLToPath(import.meta.url);

function delayed(from, to, delayMs) {
  let underWay = 0;
  const resume = () => underWay < MOST_BYTES_UNDER_WAY && !to.writableNeedDrain && from.resume();
  from.on('data', (data) => {
    if ((underWay += data.length) > MOST_BYTES_UNDER_WAY || to.writableNeedDrain) from.pause();
    setTimeout(() => {
      underWay -= data.length;
      to.write(data);
      resume();
    }, delayMs);
  });
  to.on('drain', resume);
  from.on('end', () => setTimeout(() => to.end(), delayMs));
  from.on('error', () => to.destroy());
}

/** Gives `{ url, close }`, where `url` leads to `target` with a round trip of `roundTripMs`. */
export async function startRelay(target, roundTripMs) {
  const url = new URL(target);
  const child = fork(thisFile, [url.port, String(roundTripMs)], { execArgv: [] });
  [url.port] = await once(child, 'message');
  return { url: url.href, close: () => child.kill() };
}

if (process.argv[1] === thisFile) {
  const [port, roundTripMs] = process.argv.slice(2).map(Number);
  const options = { allowHalfOpen: true, noDelay: true };
  const relay = net.createServer(options, (client) => {
    const server = net.connect({ ...options, host: '127.0.0.1', port });
    delayed(client, server, roundTripMs / 2);
    delayed(server, client, roundTripMs / 2);
  });
  relay.listen(0, '127.0.0.1', () => process.send(relay.address().port));
  process.on('disconnect', () => process.exit());
}
