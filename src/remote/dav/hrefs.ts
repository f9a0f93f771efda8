// Works out which entries of a listing are the folder's children, whatever a proxy did to their hrefs.
import { StoreError } from '../../store/errors.js';
import { log } from '../../store/log.js';
import { pacer } from '../../store/pacing.js';
import { ownCopy, type Resource } from './multistatus.js';

export interface Listing {
  /** Some servers leave the folder itself out. */
  self?: Resource;
  children: Map<string, Resource>;
  /** The server promises to push every change to the folder. */
  watched?: boolean;
}

interface Located {
  resource: Resource;
  /** Decoded, with a slash before each segment and none at the end. */
  path: string;
}

/** Stands for a segment that can be no name, and so matches nothing. */
const UNUSABLE = '\0';

function decodeSegment(segment: string): string {
  if (!segment.includes('%')) return segment;
  try {
    // Some servers leave a percent sign as it is.
    const name = decodeURIComponent(segment.replace(/%(?![\da-f]{2})/gi, '%25'));
    return name.includes('/') ? UNUSABLE : name;
  } catch {
    return UNUSABLE;
  }
}

/** The host is ignored: behind a proxy it is often an internal one. */
function pathOf(href: string, asked: URL): string {
  const path = href.replace(/^https?:\/\/[^/]*/i, '');
  const absolute =
    path === href && !path.startsWith('/') ? asked.pathname + path.replace(/^\.(\/|$)/, '') : path;
  let decoded = '';
  for (const segment of absolute.split('/')) if (segment !== '') decoded += `/${decodeSegment(segment)}`;
  return decoded;
}

function childName(path: string, folder: string): string | undefined {
  if (path.lastIndexOf('/') !== folder.length || !path.startsWith(folder)) return undefined;
  const name = path.slice(folder.length + 1);
  return name === '.' || name === '..' || name.includes(UNUSABLE) ? undefined : name;
}

async function listingAt(
  folder: string,
  entries: Located[],
  pace: ReturnType<typeof pacer>,
): Promise<Listing> {
  const listing: Listing = { children: new Map() };
  for (const { resource, path } of entries) {
    const pause = pace();
    if (pause) await pause;
    const name = childName(path, folder);
    if (name !== undefined) listing.children.set(ownCopy(name), resource);
    else if (path === folder) listing.self = resource;
  }
  return listing;
}

function countOf({ self, children }: Listing): number {
  return children.size + (self ? 1 : 0);
}

/** `relative` is the folder's path in the member, which is all that a proxy is sure to leave of the URL. */
export async function toListing(resources: Resource[], asked: URL, relative: string): Promise<Listing> {
  const pace = pacer();
  const entries: Located[] = [];
  for (const resource of resources) {
    const pause = pace();
    if (pause) await pause;
    if (resource.status !== 404) entries.push({ resource, path: pathOf(resource.href, asked) });
  }
  let listing = await listingAt(pathOf(asked.pathname, asked), entries, pace);
  if (countOf(listing) < entries.length) {
    const top = entries.reduce((best, entry) => (entry.path.length < best.path.length ? entry : best));
    const fits = top.resource.folder && top.path.endsWith(relative && `/${relative}`);
    const rebased = fits ? await listingAt(top.path, entries, pace) : listing;
    // With the folder itself in its right place, whatever lies elsewhere is astray, unless all fits there.
    if (countOf(rebased) > (listing.self ? entries.length - 1 : countOf(listing))) listing = rebased;
  }
  const strays = entries.length - countOf(listing);
  if (countOf(listing) === 0 || (strays > 0 && listing.children.size === 0))
    throw new StoreError(
      'EIO',
      `The listing of ${asked.href} names nothing in that folder. Check the server's proxy.`,
    );
  if (strays > 0) log(`Ignored ${strays} entries of ${asked.href} that are not usable names in that folder`);
  return listing;
}
