// `beadfs doctor`. It changes nothing, starts no daemon and calls no cloud model.
import { messageOf } from '../../store/errors.js';
import { columns } from '../help.js';
import { CHECKS, type Finding } from './doctor-checks.js';

const LABELS = { ok: 'ok', note: 'note', problem: 'PROBLEM' };

export async function doctor(dir: string | undefined): Promise<void> {
  const rows: string[][] = [];
  for (const [subject, check] of Object.entries(CHECKS)) {
    // Our errors name the cause and the next step already.
    const findings = await check(dir).catch((error): Finding[] => [['problem', messageOf(error)]]);
    for (const [level, text] of findings) {
      // Some of the text comes from servers and beads, and may not steer the terminal.
      rows.push([LABELS[level], subject, text.replace(/\p{Cc}/gu, ' ')]);
      if (level === 'problem') process.exitCode = 1;
    }
  }
  console.log(columns(rows).join('\n'));
}
