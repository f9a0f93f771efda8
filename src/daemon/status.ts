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

/** What the daemon itself reports of a namespace. Areas add their own fields. */
export interface Status {
  pid: number;
  dir: string;
  members: MemberStatus[];
}
