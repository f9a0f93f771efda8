// In a file of its own, since it stops the thread.
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { Link } from '../../dist/remote/dav/link.js';
import { eventually } from '../support/files.js';

t.test("time for which our own thread stood still is not the server's silence", async (t) => {
  const unanswered = () => new Promise(() => {});
  const link = new Link('http://127.0.0.1/', unanswered, () => {});
  t.teardown(() => link.close());
  const [download, listing] = [link.begin(), link.begin(60_000)];
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
  // Two timers, so that the deadlines have been judged in between.
  for (const pause of [1, 100]) await sleep(pause);
  t.same([link.outage, download.abortedBy, listing.abortedBy], [undefined, undefined, undefined]);
  t.match(await eventually(() => link.outage), { message: /does not answer/ }, 'the time after it is');
});
