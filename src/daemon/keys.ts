import { join } from 'node:path';
import { Keystore } from '../tokens/keystore.js';
import { findHome } from './home.js';

/** A home that BEADFS_HOME names holds all of its own, secrets included. */
export function openKeystore(home = findHome()): Keystore {
  return new Keystore({ file: join(home.config, 'keys.json'), useKeychain: !process.env.BEADFS_HOME });
}
