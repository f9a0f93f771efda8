import { isOurTemporary } from '../../store/files.js';
import { File, type Node } from './nodes.js';

// Vim and Kate; Emacs; LibreOffice and Word; GNOME's editors.
const SWAP_OR_LOCK = /^\..*\.(sw[g-px]|kate-swp)$|^\.#|^#.*#$|^\.~lock\..*#$|^~\$|^\.goutputstream-/s;

/** An editor's swap or lock file, or a file of ours that is not whole yet. */
export function isLocalName(name: string): boolean {
  return isOurTemporary(name) || SWAP_OR_LOCK.test(name);
}

/** Whether it is not to be sent under its present name. */
export function staysLocal(node: Node): boolean {
  return node instanceof File && !node.slot && (node.linkTarget !== undefined || isLocalName(node.name));
}
