import { readFileSync } from 'node:fs';
import { decodeName } from './names.js';

export interface SystemMount {
  point: string;
  type: string;
}

/** The system's mounts. Reading them touches none, so a wedged one does no harm. */
export function systemMounts(): SystemMount[] {
  const lines = readFileSync('/proc/self/mounts', 'latin1').trimEnd().split('\n');
  return lines.map((line) => {
    const [, escaped = '', type = ''] = line.split(' ');
    const point = escaped.replace(/\\([0-7]{3})/g, (_, octal: string) =>
      String.fromCharCode(parseInt(octal, 8)),
    );
    return { point: decodeName(Buffer.from(point, 'latin1')), type };
  });
}
