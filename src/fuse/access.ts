// What depends on who is calling. The daemon acts as its own user, so the disk makes most checks itself.
import { constants } from 'node:fs';
import { isFolder, isSymlink, permissionsOf } from '../store/attributes.js';
import type { AttributeChanges, Attributes } from '../store/store.js';
import type { Request } from './session.js';

const SET_UID = 0o4000;
const SET_GID = 0o2000;
const ownUid = process.getuid?.();
const ownGid = process.getgid?.();
const ownGroups = process.getgroups?.() ?? [];

/** access(2). Only the mounting user can ask: with other users allowed, the kernel answers. */
export function mayAccess(
  attributes: Attributes,
  mask: number,
  { uid, gid }: Pick<Request, 'uid' | 'gid'>,
): boolean {
  const { mode } = attributes;
  if (uid === 0) return !(mask & constants.X_OK) || isFolder(attributes) || (mode & 0o111) !== 0;
  const inGroup = attributes.gid === gid || ownGroups.includes(attributes.gid);
  const granted = attributes.uid === uid ? mode >> 6 : inGroup ? mode >> 3 : mode;
  return (mask & ~granted & 0o7) === 0;
}

/** Whether root's daemon is serving another user, whose rights the disk knows nothing of. */
export function isOtherUser({ uid, gid }: Request): boolean {
  return ownUid === 0 && (uid !== ownUid || gid !== ownGid);
}

/** What makes a new file that user's. A change of owner clears the set-id bits, so the mode is given again. */
export function ownershipFor(
  { uid, gid }: Request,
  made: Attributes,
  parent: Attributes | undefined,
): AttributeChanges {
  const inheritsGroup = parent !== undefined && (parent.mode & SET_GID) !== 0;
  return {
    uid,
    gid: inheritsGroup ? parent.gid : gid,
    mode: isSymlink(made) ? undefined : permissionsOf(made),
  };
}

/** The mode after an unprivileged write, if that changes it. */
export function withoutSetId(attributes: Attributes): number | undefined {
  const cleared = SET_UID | (attributes.mode & constants.S_IXGRP ? SET_GID : 0);
  return attributes.mode & cleared ? permissionsOf(attributes) & ~cleared : undefined;
}
