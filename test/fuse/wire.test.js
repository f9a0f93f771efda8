import fc from 'fast-check';
import t from 'tap';
import { listedBytes, putListed } from '../../dist/fuse/encode.js';
import { Message } from '../../dist/fuse/message.js';
import { virtualAttributes } from '../../dist/store/attributes.js';
import { decodeName, encodeName } from '../../dist/store/names.js';

const SEEDED = { seed: 9, numRuns: 500 };
const anyBytes = fc.uint8Array({ minLength: 1, maxLength: 255, min: 1 }).map((bytes) => Buffer.from(bytes));
const anyText = fc.string({ unit: 'binary', minLength: 1, maxLength: 60 }).map((text) => Buffer.from(text));
const nameBytes = fc.oneof(anyBytes, anyText).filter((bytes) => !bytes.includes(0));

const holds = (t, ...property) => t.doesNotThrow(() => fc.assert(fc.property(...property), SEEDED));

t.test('any name comes back byte for byte, also joined to another', async (t) => {
  holds(t, nameBytes, nameBytes, (a, b) => {
    const path = `${decodeName(a)}/${decodeName(b)}`;
    return Buffer.from(encodeName(path)).equals(Buffer.concat([a, Buffer.from('/'), b]));
  });
});

t.test('the two names of a request are told apart', async (t) => {
  holds(t, nameBytes, nameBytes, (a, b) => {
    const message = new Message(1024);
    Buffer.concat([a, Buffer.of(0), b, Buffer.of(0)]).copy(message.bytes.fill(0xff), 40);
    return message.name(40) === decodeName(a) && message.name(message.afterName(40)) === decodeName(b);
  });
});

t.test('a listed entry is laid out as the kernel reads it, within the room reserved', async (t) => {
  const time = fc.bigInt({ min: -(10n ** 19n), max: 10n ** 20n });
  holds(t, nameBytes, fc.maxSafeNat(), fc.maxSafeNat(), time, (bytes, size, offset, mtimeNs) => {
    const name = decodeName(bytes);
    const out = new Message(2048);
    const attributes = virtualAttributes({ ino: 7, mode: 0o100644, size, mtimeNs });
    const end = putListed(out, 0, name, offset, { id: 2, ino: 7, attributes, ttl: 1500 });
    const raw = out.bytes;
    return (
      end % 8 === 0 &&
      end <= listedBytes(name) &&
      raw.readBigUInt64LE(16) === 1n &&
      raw.readUInt32LE(32) === 5e8 &&
      raw.readBigUInt64LE(48) === BigInt(size) &&
      raw.readUInt32LE(92) < 1e9 &&
      raw.readBigInt64LE(72) * 10n ** 9n + BigInt(raw.readUInt32LE(92)) === mtimeNs &&
      raw.readBigUInt64LE(136) === BigInt(offset) &&
      raw.subarray(152, 152 + raw.readUInt32LE(144)).equals(bytes)
    );
  });
});
