// node stalling-mount.js FOLDER POINT: mounts a folder in which the lookup of `stalls` never ends, nor any read.
import { mountStore } from '../../dist/fuse/mount.js';
import { ForwardingHandle, ForwardingStore } from '../../dist/store/forwarding.js';
import { catchUpWithDisk, LocalStore } from '../../dist/store/local.js';

function stall() {
  console.log('stalled');
  return new Promise(() => {});
}

class StallingStore extends ForwardingStore {
  stat(path) {
    return path === 'stalls' ? stall() : super.stat(path);
  }

  async open(...args) {
    return Object.assign(new ForwardingHandle(await super.open(...args)), { read: stall });
  }
}

const [folder, point] = process.argv.slice(2);
const options = { driver: 'kernel', beforeRequest: catchUpWithDisk };
const mount = await mountStore(point, new StallingStore(new LocalStore(folder)), options);
process.on('SIGTERM', () => mount.unmount({ force: true }).then(() => process.exit()));
console.log('mounted');
