// Which file names in a dock mean something.

const SCRATCH_NAMES = [
  /^\./,
  /^readme\.md$/i,
  /~$|^#.*#$|\.(sw[a-p]|bak|kate-swp)$|___jb_(tmp|old)___$/, // editors
  /\.(tmp|temp|part|partial|crdownload|crswap)$|\.tmp[.-]/i, // saves and downloads
  /^sed(?=.*[A-Z])[A-Za-z0-9]{6}$/, // sed -i, and not "sediments"
  /^(tmp\.[A-Za-z0-9]{10}|tmp[a-z0-9_]{8})$/, // mktemp, Python's tempfile
  /\.conflict-\d/, // the other side of a conflict on a server
];

/** A name that is no request and no deposit. */
export function isScratchName(name: string): boolean {
  return SCRATCH_NAMES.some((pattern) => pattern.test(name));
}

/** Each costs a look for every request, so mixed case is not among them. */
const REQUEST_ENDINGS = ['.txt', '.md', '.json', '.req.json'].flatMap((ending) => [
  ending,
  ending.toUpperCase(),
]);

/** The id of the request that a file of this name is, if it is one. */
export function requestIdOf(name: string): string | undefined {
  if (isScratchName(name)) return undefined;
  const ending = REQUEST_ENDINGS.findLast((each) => name.endsWith(each));
  return ending ? name.slice(0, -ending.length) : name;
}

/** Every name that a request with this id can have. */
export function requestNamesOf(id: string): string[] {
  return ['', ...REQUEST_ENDINGS]
    .map((ending) => id + ending)
    .filter((name) => requestIdOf(name) === id && Buffer.byteLength(name) <= LONGEST_NAME_BYTES);
}

export const LONGEST_NAME_BYTES = 255;

/** A name in `response/` is the answer as JSON, or else the view of it for people. */
export function parseResponseName(name: string): { id: string; json: boolean } | undefined {
  if (name.startsWith('.')) return undefined;
  if (name.endsWith('.json')) return { id: name.slice(0, -'.json'.length), json: true };
  return { id: name.replace(/\.(md|txt)$/, ''), json: false };
}

/** What follows a deposit's name in that of its sidecar. */
export const SIDECAR = '.meta.json';
