// One handler call in a fresh QuickJS, whose only way out is `send`. The console's service worker runs this too.
import { EvalFlags, QuickJS } from 'quickjs-wasi';
import { messageOf, StoreError } from '../../store/errors.js';
import type { ThreadCall } from '../../store/threads/messages.js';
import { MEMORY_BYTES, OUT_OF_TIME, OWN_TIME_MS } from './limits.js';

export interface HandlerRun {
  name: string;
  source: string;
  request: object;
  /** The names of the functions on `bead`. */
  methods: string[];
}

/** A call on the `bead` object. */
export interface BeadCall {
  method: string;
  args: unknown[];
}

/** What the handler returned, or what it threw. */
export interface HandlerEnd {
  value?: unknown;
  thrown?: { code?: string; message: string };
}

type Sent = { call: number; asked: BeadCall } | { end: HandlerEnd };

const HANDLER = '<handler>';
const PRELUDE = `
const { send } = globalThis;
const { parse, stringify } = JSON;
const { request, methods } = parse(globalThis.given);
const waiting = new Map();
let calls = 0;
delete globalThis.send;
delete globalThis.given;
globalThis.console = { log() {}, info() {}, warn() {}, error() {}, debug() {} };
globalThis.receive = (text) => {
  const { call, value, error } = parse(text);
  const [resolve, reject] = waiting.get(call);
  error ? reject(Object.assign(new Error(error.message), { code: error.code })) : resolve(value);
};
const method = (method) => (...args) => new Promise((...ends) => {
  waiting.set(++calls, ends);
  send(stringify({ call: calls, asked: { method, args } }));
});
const bead = Object.fromEntries(methods.map((name) => [name, method(name)]));
import('${HANDLER}')
  .then((module) => {
    if (typeof module.default !== 'function') throw new TypeError('it must export default a function');
    return module.default(request, bead);
  })
  .then((value) => send(stringify({ end: { value } })))
  .catch((error) => {
    const place = /\\S+:\\d+/.exec(error?.stack ?? '')?.[0].replace(/^\\(/, '');
    const message = String(error?.message ?? error) + (place?.startsWith('${HANDLER}') ? ' (line ' + place.split(':')[1] + ')' : '');
    send(stringify({ end: { thrown: { code: error?.code, message } } }));
  });
`;

/** Emits the time that is left before each stretch of the handler's own running, and 0 after it. */
export async function evaluate(
  /** The compiled module. */
  wasm: object,
  { name, source, request, methods }: HandlerRun,
  call: Pick<ThreadCall, 'emit' | 'ask' | 'signal'>,
): Promise<HandlerEnd> {
  let timeLeft = OWN_TIME_MS;
  let deadline = Infinity;
  const vm = await QuickJS.create({
    wasm,
    memoryLimit: MEMORY_BYTES,
    interruptHandler: () => performance.now() > deadline,
    moduleLoader: {
      normalize: (_from: string, specifier: string) => specifier,
      load(specifier: string) {
        if (specifier === HANDLER) return source;
        throw new Error(`${name} cannot import ${specifier}: it has only the bead object`);
      },
    },
  });
  const sent: Sent[] = [];
  const enter = (code: string, flags?: number): void => {
    call.emit(timeLeft);
    deadline = performance.now() + timeLeft;
    try {
      vm.evalCode(code, '<prelude>', flags).dispose();
      vm.executePendingJobs();
    } catch (error) {
      sent.unshift({ end: { thrown: { message: messageOf(error) } } });
    }
    timeLeft = deadline - performance.now();
    call.emit(0);
    if (timeLeft <= 0) throw new StoreError('ETIME', OUT_OF_TIME);
  };
  try {
    const send = vm.newFunction('send', (text) => {
      sent.push(JSON.parse(text.toString()) as Sent);
      return vm.undefined;
    });
    vm.setProp(vm.global, 'send', send);
    vm.setProp(vm.global, 'given', vm.newString(JSON.stringify({ request, methods })));
    enter(PRELUDE, EvalFlags.TYPE_MODULE);
    // Calls are served one at a time, in order, so a write that was not awaited still happens.
    for (let next = sent.shift(); next; next = sent.shift()) {
      if ('end' in next) return next.end;
      const reply = await call.ask(next.asked).then(
        (value) => ({ value }),
        (error: StoreError) => ({ error: { message: error.message, code: error.code } }),
      );
      call.signal.throwIfAborted();
      enter(`receive(${JSON.stringify(JSON.stringify({ call: next.call, ...reply }))})`);
    }
    return { thrown: { message: 'it waits for something that will never happen' } };
  } finally {
    vm.dispose();
  }
}
