// The attributes of a folder that several members hold: the mode of the one that shows, and the latest times.
import { isFolder, permissionsOf } from '../store/attributes.js';
import { ignoring } from '../store/errors.js';
import type { AttributeChanges, Attributes } from '../store/store.js';
import { type Copy, copiesAt, samePlace } from './places.js';
import type { Name } from './resolver.js';

export async function mergedAttributes(name: Name, shown: Copy): Promise<Attributes> {
  if (name.holders.length === 1 && !name.node?.children.size) return shown.attributes;
  const others = await localFolders(name, shown);
  if (others.length === 0 && !name.node && !name.holders.some(({ branch }) => branch.remote))
    return shown.attributes;
  // One link tells find that the count says nothing about subfolders.
  const merged = { ...shown.attributes, nlink: 1 };
  for (const { attributes } of others) {
    if (attributes.mtimeNs > merged.mtimeNs) merged.mtimeNs = attributes.mtimeNs;
    if (attributes.ctimeNs > merged.ctimeNs) merged.ctimeNs = attributes.ctimeNs;
    merged.ttl = Math.min(merged.ttl, attributes.ttl);
  }
  return merged;
}

/** Otherwise a later time in another part would show instead of the one that was set. */
export async function dateOtherParts(name: Name, shown: Copy, mtimeNs: bigint | 'now'): Promise<void> {
  for (const other of await localFolders(name, shown)) {
    if (!other.branch.readOnly)
      await other.store.setAttributes(other.path, { mtimeNs }).catch(ignoring('EPERM', 'EACCES'));
  }
}

export function changesAccess(current: Attributes, { mode, uid, gid }: AttributeChanges): boolean {
  return (
    (mode ?? permissionsOf(current)) !== permissionsOf(current) ||
    (uid ?? current.uid) !== current.uid ||
    (gid ?? current.gid) !== current.gid
  );
}

/** The other local parts of a folder. Asking them also has them watched. */
async function localFolders(name: Name, shown: Copy): Promise<Copy[]> {
  const others = name.holders.filter((place) => !place.branch.remote && !samePlace(place, shown));
  return (await copiesAt(others)).filter(({ attributes }) => isFolder(attributes));
}
