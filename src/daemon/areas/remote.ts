import type { Area, Host } from '../area.js';

export function remoteArea(_host: Host): Area {
  return { status: async () => ({ uploads: { pending: 0, failed: 0 }, conflicts: [] }) };
}
