// Stands in for what store/errors.ts takes from Node, so that a browser can run the daemon's own code for requests
// and handlers. Errors keep their codes and messages; only the kernel needs their numbers.
export const constants = { errno: {} };

export function getSystemErrorMap(): Map<number, never> {
  return new Map<number, never>();
}
