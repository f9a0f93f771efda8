/** Each piece of work is a fraction of a millisecond. */
const PIECES_PER_TURN = 4;
const waiting: (() => void)[] = [];

/**
 * Resolves when a piece of an HTTP caller's work may run on the main thread. Only a few pass on each turn of the
 * event loop, however many callers there are, so the kernel's requests are answered in between.
 */
export function takeTurn(): Promise<void> {
  return new Promise((resolve) => {
    if (waiting.push(resolve) === 1) setImmediate(letThrough);
  });
}

function letThrough(): void {
  for (const pass of waiting.splice(0, PIECES_PER_TURN)) pass();
  if (waiting.length > 0) setImmediate(letThrough);
}
