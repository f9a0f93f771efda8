// Work that a program need not wait for. It is done while the program is waking, before its next call is taken.

const tasks: (() => void)[] = [];
let timer: NodeJS.Immediate | undefined;

/** Where no reply follows at once, the task runs at the end of this turn of the event loop. */
export function afterReply(task: () => void): void {
  if (!tasks.includes(task)) tasks.push(task);
  timer ??= setImmediate(() => {
    timer = undefined;
    runPutOffTasks();
  });
}

/** Returns whether there were any. */
export function runPutOffTasks(): boolean {
  if (tasks.length === 0) return false;
  for (let task; (task = tasks.shift());) task();
  return true;
}
