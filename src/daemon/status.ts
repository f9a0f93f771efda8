export interface MemberStatus {
  name: string;
  source: string;
  online: boolean;
  remote: boolean;
  kind: 'bead' | 'folder';
  /** Where it is mounted or bound, from the namespace's root. */
  points: string[];
  create: boolean;
  readOnly: boolean;
  imported: boolean;
}

/** Members go by their names. */
export interface PointStatus {
  /** From the namespace's root. */
  point: string;
  /** In search order. */
  members: string[];
  /** Whether what the path would show without the point is searched too. */
  keepsBeneath: boolean;
  takesNewFiles?: string;
  answers?: string;
}

/** What the daemon itself reports of a namespace. Areas add their own fields. */
export interface Status {
  pid: number;
  dir: string;
  /** False while the namespace is only served. */
  mounted: boolean;
  members: MemberStatus[];
  points: PointStatus[];
  /** What the kernel has asked of the mount, where the driver counts it. */
  kernel?: object;
}
