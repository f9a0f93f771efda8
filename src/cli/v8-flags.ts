// How the daemon's V8 is tuned. A new daemon is put to work at once, and shares few cores with those who wait for it.

const MEASURED = [
  // Compile straight away, and optimise in small pieces.
  '--always-sparkplug',
  '--no-lazy-feedback-allocation',
  '--max-inlined-bytecode-size-cumulative=300',
  // Garbage collection must not queue behind the compiler, nor run often while the tables fill.
  '--single-threaded-gc',
  '--min-semi-space-size=8',
  '--initial-old-space-size=64',
];

/** V8 renames its flags freely and Node refuses one that it does not know, so other versions get none. */
const BY_MAJOR_VERSION: Record<number, string[]> = {
  20: [...MEASURED, '--interrupt-budget=16000'],
  22: [...MEASURED, '--invocation-count-for-turbofan=500'],
  // This one also sets how many spent buffers may wait for a collection, which a large transfer makes by the thousand.
  24: [...MEASURED, '--scavenger-max-new-space-capacity-mb=4'],
};

export function v8Flags(): string[] {
  // More compiler threads would take turns with the program that is waiting for us.
  return ['--v8-pool-size=1', ...(BY_MAJOR_VERSION[parseInt(process.versions.node)] ?? [])];
}
