// Runs on a Thread: serves calls to the functions that one module exports.
import { parentPort, workerData } from 'node:worker_threads';
import {
  type FromThread,
  type Outcome,
  outcomeOf,
  type ThreadCall,
  type ToThread,
  valueOf,
} from './messages.js';

const exported = (await import(workerData as string)) as Record<
  string,
  (input: unknown, call: ThreadCall) => unknown
>;
const running = new Map<number, AbortController>();
const questions = new Map<number, (outcome: Outcome) => void>();
let questionsAsked = 0;

const send = (message: FromThread): void => parentPort!.postMessage(message);

async function serve(call: number, name: string, input: unknown): Promise<void> {
  const controller = new AbortController();
  running.set(call, controller);
  const context: ThreadCall = {
    signal: controller.signal,
    emit: (event) => send({ kind: 'event', call, event }),
    ask: (input) =>
      new Promise<Outcome>((resolve) => {
        questions.set(++questionsAsked, resolve);
        send({ kind: 'question', call, question: questionsAsked, input });
      }).then(valueOf),
  };
  send({ kind: 'end', call, outcome: await outcomeOf(() => exported[name]!(input, context)) });
  running.delete(call);
}

parentPort!.on('message', (message: ToThread) => {
  if (message.kind === 'call') void serve(message.call, message.name, message.input);
  else if (message.kind === 'abort') running.get(message.call)?.abort();
  else {
    questions.get(message.question)?.(message.outcome);
    questions.delete(message.question);
  }
});
