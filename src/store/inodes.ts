// Inode numbers that are distinct across every store of the process.

/** The low bits stay the disk's own number, so git, which keeps 32 of them, sees the same file after a restart. */
const RANGE = 2 ** 40;
let nextOwnNumber = 2;
const devices = new Map<number, number>();
const oversized = new Map<string, number>();

/** A number that no other file has or will have, for a file that is not on a local disk. */
export function newInode(): number {
  return nextOwnNumber++;
}

/** From a device and the two 32-bit halves of its own number. */
export function diskInode(device: number, high: number, low: number): number {
  const number = high * 2 ** 32 + low;
  if (number >= RANGE) return remembered(oversized, `${device}:${high}:${low}`, newInode);
  return remembered(devices, device, nextDeviceBase) + number;
}

function nextDeviceBase(): number {
  return (devices.size + 1) * RANGE;
}

function remembered<Key>(known: Map<Key, number>, key: Key, make: () => number): number {
  let value = known.get(key);
  if (value === undefined) known.set(key, (value = make()));
  return value;
}
