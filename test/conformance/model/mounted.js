// The operations of the reference model, done for real at one point of a mounted namespace.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { FOLDER } from './reference.js';

/** Every path below `root`, with a file's text or FOLDER. */
export function snapshot(root, folder = '') {
  const found = {};
  for (const name of fs.readdirSync(join(root, folder))) {
    const path = join(folder, name);
    if (path in found) throw new Error(`${path} is listed twice`);
    found[path] = contentAt(join(root, path));
    if (found[path] === FOLDER) Object.assign(found, snapshot(root, path));
  }
  return found;
}

export function contentAt(path) {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) return FOLDER;
  const text = stats && fs.readFileSync(path, 'utf8');
  if (text?.length !== stats?.size) throw new Error(`${path} has size ${stats.size} and holds "${text}"`);
  return text;
}

/** `members` is the folder that holds them. */
export function mountedPoint(namespace, point, members) {
  const at = (path) => join(namespace, point, path);
  const control = (line) => fs.writeFileSync(join(namespace, '.beadfs/ctl'), `${line} /${point}\n`);
  const rename = (from, to) => fs.renameSync(at(from), at(to));
  return {
    mount(member, { position, create, readOnly }) {
      const flags = [{ before: '-b', after: '-a' }[position], create && '-c', readOnly && '-r'];
      control(`mount ${flags.filter(Boolean).join(' ')} ${join(members, member)}`);
    },
    unmount: (member) => control(`unmount ${join(members, member)}`),
    write: (path, text) => fs.writeFileSync(at(path), text),
    append: (path, text) => fs.appendFileSync(at(path), text),
    save(path, text) {
      fs.writeFileSync(at(`${path}.tmp`), text);
      rename(`${path}.tmp`, path);
    },
    unlink: (path) => fs.unlinkSync(at(path)),
    rename,
    mkdir: (path) => fs.mkdirSync(at(path)),
    rmdir: (path) => fs.rmdirSync(at(path)),
    renameFolder: rename,
    outsideWrite(member, path, content) {
      const real = join(members, member, path);
      fs.mkdirSync(content === FOLDER ? real : dirname(real), { recursive: true });
      if (content !== FOLDER) fs.writeFileSync(real, content);
    },
    outsideRename: (member, from, to) =>
      fs.renameSync(join(members, member, from), join(members, member, to)),
    outsideRemove: (member, path) => fs.rmSync(join(members, member, path), { recursive: true }),
  };
}
