// A small disk that a test may fill: a tmpfs in a mount namespace of its own, which outlasts the servers that use it.
import { Child, makeFolder, run } from "../children.js";

export const DISK_BYTES = 8 << 20;

/**
 * A command behind `launcher` finds it at `inside`, and everyone else at `outside`. Where user namespaces are not
 * allowed it is an ordinary folder, and `isSmall` is false.
 */
export async function makeSmallDisk(owner) {
  const inside = makeFolder(owner);
  if ((await run(owner, "unshare", ["-rm", "true"])).status !== 0)
    return { isSmall: false, inside, outside: inside, launcher: [] };
  const mount = `mount -t tmpfs -o size=${DISK_BYTES} none "$0" && echo mounted && exec cat`;
  const keeper = new Child(owner, "unshare", ["-rm", "sh", "-c", mount, inside]);
  await keeper.readLine();
  const launcher = ["nsenter", `--target=${keeper.pid}`, "--user", "--mount", "--preserve-credentials"];
  return { isSmall: true, inside, outside: `/proc/${keeper.pid}/root${inside}`, launcher };
}
