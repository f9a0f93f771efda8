// The union rules in the plainest form, for one point. Each operation changes the state and returns the errnos that
// are right for it, none for success. Where the rules leave the outcome open, it throws Unspecified.

export class Unspecified extends Error {}

export const FOLDER = '<folder>';

const parentOf = (path) => path.split('/').slice(0, -1).join('/');
const isAtOrBelow = (path, folder) => path === folder || path.startsWith(`${folder}/`);

/** The entries of `record` at or below `from`, under the paths that a rename to `to` gives them. */
function movedEntries(record, from, to) {
  const entries = Object.entries(record).filter(([path]) => isAtOrBelow(path, from));
  return entries.map(([path, value]) => [to + path.slice(from.length), value]);
}

export class Reference {
  /** `{ member, create, readOnly }`, in order. */
  table = [];
  /** For each member, its paths: a file's text, or FOLDER. */
  disks = {};
  /** For each member, the files that the namespace made: true, or 'perhaps' where the rules do not say. */
  own = {};
  /** For each member, the folders that it gained only as the parents of something. */
  gained = {};
  /** Names that were just removed or renamed away: `{ member, hides, returns }`. The last two can be 'perhaps'. */
  vacated = {};

  constructor(members = []) {
    for (const member of members) [this.disks[member], this.own[member], this.gained[member]] = [{}, {}, {}];
  }

  copy() {
    return Object.assign(new Reference(), structuredClone({ ...this }));
  }

  /** The entries of the table whose member has the path, the visible one first. */
  holders(path) {
    if (path === '') return this.table;
    if (!this.isFolder(parentOf(path))) return [];
    const holders = this.table.filter(({ member }) => path in this.disks[member]);
    if (holders.length > 0 && this.vacated[path]) {
      if (this.vacated[path].hides !== true) throw new Unspecified();
      return [];
    }
    const owners = holders.filter(({ member }) => this.own[member][path]);
    if (owners.every((owner) => owner === holders[0])) return holders;
    if (owners.length > 1 || this.own[owners[0].member][path] !== true) throw new Unspecified();
    return [owners[0], ...holders.filter((holder) => holder !== owners[0])];
  }

  contentOf(path) {
    const [first] = this.holders(path);
    return first && this.disks[first.member][path];
  }

  isFolder(path) {
    return path === '' || this.contentOf(path) === FOLDER;
  }

  /** All that the point shows. */
  view() {
    const paths = this.table.flatMap(({ member }) => Object.keys(this.disks[member]));
    return Object.fromEntries(
      paths.map((path) => [path, this.contentOf(path)]).filter(([, content]) => content),
    );
  }

  mount(member, { position, create, readOnly }) {
    const others = this.table.filter((entry) => entry.member !== member);
    if (create) for (const other of others) other.create = false;
    const entry = { member, create, readOnly };
    this.table = { before: [entry, ...others], after: [...others, entry], replace: [entry] }[position];
    if (position === 'replace') for (const other of others) this.#doubtOwn(other.member);
    this.#doubtVacated();
    return [];
  }

  unmount(member) {
    if (this.table.length === 1 || !this.table.some((entry) => entry.member === member))
      throw new Unspecified();
    this.table = this.table.filter((entry) => entry.member !== member);
    this.own[member] = {};
    this.#doubtVacated();
    return [];
  }

  write(path, text) {
    return this.#change(path, () => text);
  }

  append(path, text) {
    return this.#change(path, (old) => old + text);
  }

  /** Writes a temporary file beside an existing one and renames it over that. */
  save(path, text) {
    const [holder] = this.holders(path);
    if (!holder || holder.readOnly || !this.#landing(`${path}.tmp`)) throw new Unspecified();
    return this.write(path, text);
  }

  unlink(path) {
    const [holder] = this.holders(path);
    if (!holder) return ['ENOENT'];
    if (holder.readOnly) return ['EROFS'];
    this.#vacate(holder.member, path);
    return [];
  }

  rename(from, to) {
    const [[source], [target]] = [this.holders(from), this.holders(to)];
    if (!source || !this.isFolder(parentOf(to))) return ['ENOENT'];
    if (from === to) return [];
    if (source.readOnly) return ['EROFS'];
    if (target?.readOnly) throw new Unspecified();
    const member = target?.member ?? this.#left(to) ?? source.member;
    const wasOwn = this.own[source.member][from] === true;
    const staysOwn = target ? this.own[member][to] === true : wasOwn && !this.vacated[to];
    this.#put(member, to, this.disks[source.member][from]);
    this.own[member][to] = staysOwn || 'perhaps';
    this.#vacate(source.member, from);
    return [];
  }

  mkdir(path) {
    return this.contentOf(path) ? ['EEXIST'] : this.#create(path, FOLDER);
  }

  rmdir(path) {
    const holders = this.holders(path);
    if (holders.length === 0) return ['ENOENT'];
    const isFull = ({ member }) => Object.keys(this.disks[member]).some((other) => parentOf(other) === path);
    const errors = [holders.some(isFull) && 'ENOTEMPTY', holders.some(({ readOnly }) => readOnly) && 'EROFS'];
    if (errors.some(Boolean)) return errors.filter(Boolean);
    for (const { member } of holders) this.#drop(member, path);
    this.#vacateFolder(path);
    return [];
  }

  renameFolder(from, to) {
    const holders = this.holders(from);
    if (holders.length === 0 || !this.isFolder(parentOf(to))) return ['ENOENT'];
    if (isAtOrBelow(to, from) || this.contentOf(to) || this.vacated[to]) throw new Unspecified();
    if (holders.some(({ readOnly }) => readOnly)) return ['EROFS'];
    const moved = (record) => movedEntries(record, from, to);
    for (const { member } of holders) {
      for (const [path, content] of moved(this.disks[member])) this.#put(member, path, content);
      for (const record of [this.own, this.gained])
        Object.assign(record[member], Object.fromEntries(moved(record[member])));
      this.#drop(member, from);
    }
    for (const [path, vacancy] of moved(this.vacated))
      this.vacated[path] = { ...vacancy, returns: 'perhaps' };
    this.#vacateFolder(from);
    return [];
  }

  outsideWrite(member, path, content) {
    const disk = this.disks[member];
    for (let each = path; each !== ''; each = parentOf(each)) {
      const wrongKind = each in disk && (disk[each] === FOLDER) !== (each !== path || content === FOLDER);
      if (wrongKind || this.vacated[each]) throw new Unspecified();
    }
    this.#put(member, path, content, { gains: false });
    return [];
  }

  outsideRemove(member, path) {
    if (!(path in this.disks[member])) throw new Unspecified();
    const owned = Object.keys(this.own[member]).filter((each) => isAtOrBelow(each, path));
    this.#drop(member, path);
    for (const each of owned) this.own[member][each] = 'perhaps';
    for (const [each, vacancy] of Object.entries(this.vacated))
      if (isAtOrBelow(each, path)) vacancy.returns = 'perhaps';
    return [];
  }

  outsideRename(member, from, to) {
    const disk = this.disks[member];
    const replacesFolder = disk[from] === FOLDER && to in disk;
    if (replacesFolder || isAtOrBelow(to, from) || !(parentOf(to) === '' || parentOf(to) in disk))
      throw new Unspecified();
    const moved = movedEntries(disk, from, to);
    this.outsideRemove(member, from);
    for (const [path, content] of moved) {
      this.outsideWrite(member, path, content);
      if (content !== FOLDER && this.own[member][path]) this.own[member][path] = 'perhaps';
    }
    return [];
  }

  #change(path, edit) {
    const [holder] = this.holders(path);
    if (!holder) return this.#create(path, edit(''));
    const text = edit(this.disks[holder.member][path]);
    if (!holder.readOnly) {
      this.disks[holder.member][path] = text;
      return [];
    }
    const taker = this.table.find(({ create }) => create);
    // Copying up must not cost a hidden copy its content.
    if (!taker || path in this.disks[taker.member]) return ['EROFS', 'EEXIST'];
    this.#put(taker.member, path, text);
    this.own[taker.member][path] = true;
    delete this.own[holder.member][path];
    return [];
  }

  #create(path, content) {
    if (!this.isFolder(parentOf(path))) return ['ENOENT'];
    const left = this.#left(path);
    const member = left ?? this.#landing(path);
    const allProtected = this.holders(parentOf(path)).every(({ readOnly }) => readOnly);
    if (!member) return allProtected ? ['EACCES', 'EROFS'] : ['EACCES'];
    this.#put(member, path, content);
    if (content !== FOLDER) this.own[member][path] = left ? 'perhaps' : true;
    return [];
  }

  #landing(path) {
    const parent = parentOf(path);
    const takes = ({ member, readOnly }) => !readOnly && this.disks[member][parent] === FOLDER;
    return (this.table.find(({ create }) => create) ?? this.table.find(takes))?.member;
  }

  #left(path) {
    if (this.vacated[path]?.returns === 'perhaps') throw new Unspecified();
    return this.vacated[path]?.member;
  }

  #put(member, path, content, { gains = true } = {}) {
    for (
      let folder = parentOf(path);
      folder !== '' && !(folder in this.disks[member]);
      folder = parentOf(folder)
    ) {
      this.disks[member][folder] = FOLDER;
      if (gains) this.gained[member][folder] = true;
    }
    this.disks[member][path] = content;
    delete this.vacated[path];
  }

  #drop(member, path) {
    for (const record of [this.disks, this.own, this.gained])
      for (const each of Object.keys(record[member]))
        if (isAtOrBelow(each, path)) delete record[member][each];
  }

  #vacate(member, path) {
    this.#drop(member, path);
    this.vacated[path] = { member, hides: true, returns: true };
  }

  #vacateFolder(path) {
    this.vacated[path] = {};
    this.#doubtVacated(path);
  }

  #doubtVacated(folder) {
    for (const path of Object.keys(this.vacated))
      if (folder === undefined || isAtOrBelow(path, folder))
        this.vacated[path] = { hides: 'perhaps', returns: 'perhaps' };
  }

  #doubtOwn(member) {
    for (const path of Object.keys(this.own[member])) this.own[member][path] = 'perhaps';
  }
}
