import type { SingleBar } from 'cli-progress';

/** Work that ends sooner than this needs no bar. */
const QUIET_MS = 500;

type Show = (done: number, total: number, text: string) => void;

/** Draws a bar on a terminal, and elsewhere a line every few seconds, on standard error. */
export async function withProgressBar<T>(work: (show: Show) => Promise<T>): Promise<T> {
  const startedAt = performance.now();
  let bar: Promise<SingleBar> | undefined;
  const show: Show = (done, total, text) => {
    if (performance.now() - startedAt < QUIET_MS) return;
    bar ??= import('cli-progress').then(({ SingleBar }) => {
      const started = new SingleBar({ format: '[{bar}] {text}', noTTYOutput: true, clearOnComplete: true });
      started.start(total, done, { text });
      return started;
    });
    void bar.then((started) => {
      started.setTotal(total);
      started.update(done, { text });
    });
  };
  try {
    return await work(show);
  } finally {
    (await bar)?.stop();
  }
}
