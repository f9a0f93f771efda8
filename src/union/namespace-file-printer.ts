import { join } from '../store/paths.js';
import { quote } from './namespace-file-words.js';
import { BENEATH } from './points.js';
import {
  type Flags,
  memberOf,
  type Placement,
  pointOf,
  type Table,
  type TableMember,
  usualName,
} from './table.js';

/** The namespace file that makes this table out of an empty one. */
export function printNamespaceFile(table: Table): string {
  const lines: string[] = [];
  const mounted = new Set<TableMember>();

  const printMount = (member: TableMember, point: string, flags: Flags): void => {
    const named = point !== pointOf(member) && member.name !== usualName(member.source);
    const all = { ...flags, import: member.imported, name: named ? member.name : undefined };
    lines.push(sentence('mount', all, member.source, point));
    mounted.add(member);
  };
  const introduce = (member: TableMember): void => {
    if (!mounted.has(member)) printMount(member, pointOf(member), { readOnly: member.readOnly });
  };
  const print = ({ source, path, bound, create, readOnly }: Placement, point: string, order: Flags): void => {
    const member = memberOf(table, source)!;
    const flags = { ...order, create, readOnly };
    if (!bound) return printMount(member, point, flags);
    introduce(member);
    lines.push(sentence('bind', flags, `/${join(pointOf(member), path)}`, point));
  };

  for (const [point, entries] of table.points) {
    // The others go before and after what the point starts from.
    const start = Math.max(entries.indexOf(BENEATH), 0);
    const [first, ...later] = entries.slice(start);
    if (first !== BENEATH) print(first!, point, {});
    for (const entry of entries.slice(0, start).reverse()) print(entry as Placement, point, { before: true });
    for (const entry of later) print(entry as Placement, point, { after: true });
  }
  table.members.forEach(introduce);
  return lines.join('');
}

const LETTERS = { before: 'b', after: 'a', create: 'c', readOnly: 'r', import: 'x' } as const;

function sentence(verb: string, flags: Flags, source: string, point: string): string {
  const letters = Object.entries(LETTERS).flatMap(([flag, letter]) =>
    flags[flag as keyof Flags] ? letter : [],
  );
  const words = [
    ...(letters.length > 0 ? [`-${letters.join('')}`] : []),
    ...(flags.name === undefined ? [] : ['--name', flags.name]),
    source,
    `/${point}`,
  ];
  return `${verb} ${words.map(quote).join(' ')}\n`;
}
