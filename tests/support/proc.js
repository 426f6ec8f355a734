// Reads /proc. A thread or a descriptor may go between the listing and the reading, and is then left out.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

function eachEntry(folder, read) {
  return readdirSync(folder).flatMap((name) => {
    try {
      return [read(name)];
    } catch (error) {
      if (error.code === "ENOENT" || error.code === "ESRCH") return [];
      throw error;
    }
  });
}

/** Returns [[tid, text]], from one of the files that each thread has. */
export const threadFiles = (pid, file) =>
  eachEntry(`/proc/${pid}/task`, (tid) => [tid, readFileSync(`/proc/${pid}/task/${tid}/${file}`, "utf8")]);

export const ofThreads = (pid, file) => threadFiles(pid, file).map(([, text]) => text);

export const childrenOf = (pid) => (ofThreads(pid, "children").join(" ").match(/\d+/g) ?? []).map(Number);

/** Returns [{fd, target, closesOnExec}]. */
export const descriptorsOf = (pid) =>
  eachEntry(`/proc/${pid}/fd`, (fd) => {
    const target = readlinkSync(`/proc/${pid}/fd/${fd}`);
    const [, flags] = readFileSync(`/proc/${pid}/fdinfo/${fd}`, "utf8").match(/^flags:\t(\d+)/m);
    return { fd: Number(fd), target, closesOnExec: (Number.parseInt(flags, 8) & 0o2000000) !== 0 };
  });
