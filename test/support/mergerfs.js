/** Debian's mergerfs-fusermount is not set-uid, so an ordinary user has to mount through the system's helper. */
export async function mergerfsEnvironment(box) {
  await box.sh('mkdir -p helper; ln -sf "$(command -v fusermount3)" helper/mergerfs-fusermount');
  return { PATH: `${box.path('helper')}:${box.env.PATH}` };
}
