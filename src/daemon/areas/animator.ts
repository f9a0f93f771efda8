import type { Area, Host } from '../area.js';

export function animatorArea(_host: Host): Area {
  return {};
}
