// Input far past each limit is refused by name, by a daemon with too little memory to hold it.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { fakeAnthropic, latch } from '../support/fake-anthropic.js';
import { eventually } from '../support/files.js';

const HEAP_MB = 192;
/** Buffers lie outside the heap, so the peak of the whole process is checked as well. */
const PEAK_MB = 512;

/** A WebDAV server whose one folder lists five million files. */
async function hugeListing(t) {
  const entry = (href, type = '') =>
    `<response><href>${href}</href><propstat><prop><resourcetype>${type}</resourcetype></prop></propstat></response>`;
  function* body({ headers }) {
    yield `<multistatus xmlns="DAV:">${entry('/', '<collection/>')}`;
    for (let batch = 0; batch < 5000 && headers.depth === '1'; batch++)
      yield Array.from({ length: 1000 }, (_, file) => entry(`/${batch}-${file}`)).join('');
    yield '</multistatus>';
  }
  const server = createServer((request, response) => {
    // The client hangs up part of the way through.
    pipeline(
      Readable.from(body(request)),
      response.writeHead(207, { 'content-type': 'application/xml' }),
    ).catch(() => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}

t.test('limits', { skip: cannotMount }, async (t) => {
  const model = await fakeAnthropic(t);
  const box = sandbox(t, { ...model.env, NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}` });
  box.folder('bead', {
    'agent.md': '',
    'handler.mjs': `export default ({ op }) => {
      for (const kept = []; op === 'hoard'; ) kept.push(new ArrayBuffer(2e7));
      while (op === 'spin');
    };`,
  });
  await box.sh('bead-mount -c bead ctx');
  const pid = await box.daemonPid();
  const refuses = async (what, lines, message) => {
    const { stdout, stderr } = await box.trySh(lines, { timeout: 60_000 });
    t.match(stdout + stderr, message, what);
  };

  await refuses(
    'a request of 8 GiB',
    'truncate -s 8G big; mkdir -p bead/request; mv big bead/request/; cat ctx/response/big',
    /limit of 1 MiB/,
  );
  await refuses(
    'JSON nested 400,000 deep',
    `node -p "'{\\"a\\":' + '['.repeat(4e5) + ']'.repeat(4e5) + '}'" > ctx/request/deep; cat ctx/response/deep`,
    /limit of 64/,
  );
  await refuses('a namespace file without end', 'yes "# comment" | beadfs up --ns - ctx', /1 MiB/);
  await refuses(
    '300 members',
    'mkdir m{1..300}; printf "mount -a %s /\\n" m{1..300} > many.ns; beadfs up --ns many.ns ctx',
    /at most 256 members/,
  );
  await refuses(
    '50,000 binds',
    '{ echo mount bead /; printf "bind / /b%s\\n" {1..50000}; } > binds.ns; beadfs up --ns binds.ns ctx',
    /line 1025: .*at most 1024 mounts and binds/,
  );
  await refuses(
    'a handler that hoards',
    `echo '{"op": "hoard"}' > ctx/request/h; cat ctx/response/h`,
    /64 MiB/,
  );
  await refuses('a handler that spins', `echo '{"op": "spin"}' > ctx/request/s; cat ctx/response/s`, /2 s/);
  await refuses(
    'a listing of five million',
    `bead-mount ${await hugeListing(t)} ctx/huge && ls ctx/huge; beadfs status; beadfs logs`,
    /limit of 200,000/,
  );

  model.script = { tools: [['dav_head', { path: 'agent.md' }]] };
  await refuses(
    'a model that never ends its work',
    'echo Why? > ctx/request/loop; cat ctx/response/loop',
    /32 turns/,
  );

  const rest = latch();
  model.script = { text: [rest, 'Done.'] };
  await box.sh('beadfs budget --shared 100; for n in {1..12}; do echo "Why $n?" > ctx/request/c$n; done');
  await eventually(() => model.running >= 4);
  rest.open();
  t.equal(await box.sh('cat ctx/response/c{1..12}'), 'Done.\n'.repeat(12));
  t.equal(model.mostAtOnce, 4, 'twelve questions make four model calls at once');

  t.equal(await box.daemonPid(), pid, 'the daemon lived through it');
  const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024;
  t.ok(peak < PEAK_MB, `at a peak of ${Math.round(peak)} MB`);
});
