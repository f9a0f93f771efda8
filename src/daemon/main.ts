// The daemon's process. The command line starts it, with standard error going to the log.
import { log } from '../store/log.js';
import { ControlServer } from './control/server.js';
import { Daemon } from './daemon.js';
import { findHome, logFile } from './home.js';
import { becomeTheDaemon } from './lock.js';
import { keepLogSmall } from './log-rotation.js';

/** How long a new daemon waits for the call that it was started for. */
const FIRST_CALL_MS = 10_000;
/** A disk or server that hangs must not keep the daemon from ending. Its journals make that safe. */
const CLOSING_MS = 10_000;

const home = findHome();
if (!(await becomeTheDaemon(home))) process.exit(0);
keepLogSmall(logFile(home));

let ending = false;
let called = false;
const daemon = new Daemon(home, endIfIdle);
const server = new ControlServer(home.state, daemon.calls, (answered) => {
  called ||= answered;
  endIfIdle();
});

function endIfIdle(): void {
  if (called && server.isIdle && daemon.namespaces().length === 0) end(0);
}

function end(exitCode: number): void {
  if (ending) return;
  ending = true;
  server.stop();
  setTimeout(() => process.exit(1), CLOSING_MS);
  daemon
    .close()
    .catch((error) => log('closing', error))
    .finally(() => process.exit(exitCode));
}

for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => end(0));
// In the foreground, the command that started the daemon holds a channel to it, and the daemon ends with it.
process.on('disconnect', () => end(0));
process.on('unhandledRejection', (error) => log('an error that nothing handled', error));
process.on('uncaughtException', (error) => {
  log('ending after an unexpected error', error);
  end(1);
});

await server.listen();
setTimeout(() => {
  called = true;
  endIfIdle();
}, FIRST_CALL_MS);
