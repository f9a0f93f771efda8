import { createHash } from 'node:crypto';

export function hashOf(text: string, encoding: 'base64url' | 'hex' = 'base64url'): string {
  return createHash('sha256').update(text).digest(encoding);
}
