// Each command against `node -e 0`, with a daemon that is up. Its work, such as a flush to the disk, counts against it.
// `up` and `ns` are timed in daemon.js.
import { cannotMount } from '../../test/support/daemon.js';
import { FAKE_KEY, fakeAnthropic } from '../../test/support/fake-anthropic.js';
import { startServer } from '../../test/support/webdav-servers.js';
import { atMostTimes, interleave, timeShell, under } from './measure.js';
import { beadsWithNotes } from './notes.js';

/** Commands that mount or unmount, or start or stop a server, have the same half second as `up`. */
const HEAVY_MS = 500;

/** Only `line` is timed. `before` and `after` leave things as they were for the next run. */
const COMMANDS = {
  version: { line: 'beadfs --version' },
  help: { line: 'beadfs --help' },
  completion: { line: 'beadfs completion bash' },
  complete: { line: 'beadfs complete -- beadfs mo' },
  status: { line: 'beadfs status' },
  which: { line: 'beadfs which ctx/notes/topic-0/note-0.md' },
  mount: { line: 'bead-mount -a extra ctx', after: 'bead-unmount extra ctx' },
  unmount: { before: 'bead-mount -a extra ctx', line: 'bead-unmount extra ctx' },
  bind: { line: 'beadfs bind ctx/notes ctx/bound', after: 'bead-unmount ctx/bound' },
  fork: { line: 'beadfs fork ctx copy', after: 'beadfs down copy', heavy: true },
  down: { before: 'beadfs fork ctx copy', line: 'beadfs down copy', heavy: true },
  new: { line: 'beadfs new fresh', after: 'rm -r fresh' },
  ask: { line: 'beadfs ask ping' },
  retry: { line: 'beadfs retry' },
  trails: { line: 'beadfs trails' },
  budget: { line: 'beadfs budget bead-0 1' },
  lend: { line: 'beadfs lend bead-0 ctx/notes', after: 'beadfs lend --undo bead-0 ctx/notes' },
  restore: { line: 'beadfs restore bead-0' },
  'key-set': { line: 'beadfs key set anthropic <<< $KEY', after: 'beadfs key rm anthropic' },
  'key-rm': { before: 'beadfs key set anthropic <<< $KEY', line: 'beadfs key rm anthropic' },
  'model-list': { line: 'beadfs model list' },
  login: { line: 'beadfs login $URL <<< secret', after: 'beadfs logout $URL' },
  logout: { before: 'beadfs login $URL <<< secret', line: 'beadfs logout $URL' },
  sync: { line: 'beadfs sync' },
  uploads: { line: 'beadfs uploads' },
  pin: { line: 'beadfs pin ctx/team', after: 'beadfs unpin ctx/team' },
  unpin: { before: 'beadfs pin ctx/team', line: 'beadfs unpin ctx/team' },
  'token-mint': { line: 'beadfs token mint --read /' },
  'token-list': { line: 'beadfs token list' },
  'token-inspect': { before: 'beadfs token mint --read / > token', line: 'beadfs token inspect - < token' },
  'token-revoke': { before: 'beadfs token mint --read / > token', line: 'beadfs token revoke - < token' },
  serve: { line: 'beadfs serve --port 0', after: 'beadfs serve --stop', heavy: true },
  'serve-stop': { before: 'beadfs serve --port 0', line: 'beadfs serve --stop', heavy: true },
  console: { line: 'beadfs console --port 0 --no-open', after: 'beadfs serve --stop', heavy: true },
  logs: { line: 'beadfs logs' },
  doctor: { line: 'beadfs doctor', heavy: true },
};

async function measure(box, runs, workload, { before, line, after, heavy }) {
  const { time } = await interleave(['node -e 0', line], runs, async (timed) => {
    const isOurs = timed === line;
    if (isOurs && before) await box.sh(before);
    const time = await timeShell(box, timed);
    if (isOurs && after) await box.sh(after);
    return { time };
  });
  return heavy ? under(HEAVY_MS, workload, time[line]) : atMostTimes(2, workload, time);
}

export const suite = {
  name: 'commands',
  workloads: Object.keys(COMMANDS).map((name) => `cli-${name}`),
  skip: cannotMount,
  async *run({ box, runs, wanted }) {
    const server = await startServer('nephele');
    const stops = [() => server.close()];
    try {
      const model = await fakeAnthropic({ teardown: (stop) => stops.push(stop) });
      Object.assign(box.env, { ANTHROPIC_BASE_URL: model.url, KEY: FAKE_KEY, URL: server.url });
      beadsWithNotes(box, 'bead', 3, { files: 10_000, folders: 200 });
      await box.sh(`mkdir extra; bead-mount -c bead-0 ctx; bead-mount -a bead-1 ctx; bead-mount -a bead-2 ctx
        bead-mount $URL ctx/team`);
      for (const [name, command] of Object.entries(COMMANDS))
        if (wanted.has(`cli-${name}`)) yield await measure(box, runs, `cli-${name}`, command);
    } finally {
      for (const stop of stops) await stop();
    }
  },
};
