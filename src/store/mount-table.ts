import { readFileSync } from 'node:fs';
import { decodeName } from './names.js';

export interface SystemMount {
  point: string;
  type: string;
  /** Of its device number. */
  minor: number;
}

/** The system's mounts. Reading them touches none, so a wedged one does no harm. */
export function systemMounts(): SystemMount[] {
  const lines = readFileSync('/proc/self/mountinfo', 'latin1').trimEnd().split('\n');
  return lines.map((line) => {
    const fields = line.split(' ');
    const [, , device = '', , escaped = ''] = fields;
    const type = fields[fields.indexOf('-') + 1] ?? '';
    const point = escaped.replace(/\\([0-7]{3})/g, (_, octal: string) =>
      String.fromCharCode(parseInt(octal, 8)),
    );
    return { point: decodeName(Buffer.from(point, 'latin1')), type, minor: Number(device.split(':')[1]) };
  });
}
