// Does the same random reads, writes, truncations and mappings to a file under test and to a plain one.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { temporaryFolder } from '../support/files.js';
import { withMapping } from '../support/system-calls.js';

const PAGE = 4096;
/** Mostly a few bytes either side of a page boundary, where caches go wrong. */
const extent = (pages) =>
  fc
    .tuple(fc.nat(pages), fc.oneof(fc.integer({ min: -2, max: 2 }), fc.nat(PAGE)))
    .map(([page, off]) => Math.max(page * PAGE + off, 1));

const sizeOf = (file) => fs.fstatSync(file.fd).size;

/** Each returns what it saw, which must be the same for both files. */
const OPERATIONS = {
  read(file, position, data) {
    const into = Buffer.alloc(data.length);
    return into.subarray(0, fs.readSync(file.fd, into, 0, into.length, position));
  },
  write: (file, position, data) => fs.writeSync(file.fd, data, 0, data.length, position),
  append: (file, _position, data) => fs.appendFileSync(file.path, data),
  truncate: (file, position) => fs.ftruncateSync(file.fd, position),
  truncateByName: (file, position) => fs.truncateSync(file.path, position),
  readMapped(file, position, data) {
    const end = Math.min(position + data.length, sizeOf(file));
    return end > position && withMapping(file.fd, end, (mapping) => mapping.read(position, end - position));
  },
  writeMapped(file, position, data) {
    const end = position + data.length;
    if (end > sizeOf(file)) fs.ftruncateSync(file.fd, end);
    withMapping(file.fd, end, (mapping) => void mapping.write(data, position));
  },
  reopen(file) {
    fs.closeSync(file.fd);
    file.fd = fs.openSync(file.path, 'r+');
    return fs.readFileSync(file.path);
  },
};

const step = fc.tuple(fc.constantFrom(...Object.keys(OPERATIONS)), extent(64), extent(40));

/** Throws at the first difference. Returns how many operations agreed. */
export function exercise(path, { seed, operations }) {
  const scratch = temporaryFolder();
  const files = [path, join(scratch, 'plain')].map((path) => ({ path, fd: fs.openSync(path, 'w+') }));
  const steps = fc.sample(step, { seed, numRuns: operations, unbiased: true });
  try {
    for (const [index, [name, position, length]] of [...steps, ['reopen', 0, 0]].entries()) {
      const data = Buffer.alloc(length, `<${index}>`);
      const [actual, expected] = files.map((file) => ({
        seen: OPERATIONS[name](file, position, data),
        size: sizeOf(file),
      }));
      if (!isDeepStrictEqual(actual, expected))
        throw new Error(
          `Seed ${seed}, step ${index}: ${name} of ${length} bytes at ${position} differs (size ${actual.size}, expected ${expected.size}).`,
        );
    }
    return steps.length;
  } finally {
    for (const { fd } of files) fs.closeSync(fd);
    fs.rmSync(scratch, { recursive: true });
  }
}
