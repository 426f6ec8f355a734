// Containers with no engine, made by tests/programs/container.c.
import { once } from "node:events";
import { chmodSync, chownSync, cpSync, mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { BUILD, Child, makeFolder, onCleanup, run, SOURCE, waitFor, withPatience } from "./children.js";
import { childrenOf } from "./proc.js";
import { Server } from "./server.js";

export const AS_ROOT = { skip: process.getuid() !== 0 && "it takes root to make containers of several users" };

/** The image's user. */
export const SERVER_UID = 7464;

/** What the image has in /usr, by where it is in the build. */
export const RINGSIDE_FILES = {
  "bin/ringside": "bin/ringside",
  "lib/libringside.so.0": "lib/libringside.so.0",
  "lib/ringside": "lib/ringside",
};

export function makeVolume(owner, { uid = 0, mode = 0o777 } = {}) {
  const volume = join(makeFolder(owner), "volume");
  mkdirSync(volume);
  chownSync(volume, uid, uid);
  chmodSync(volume, mode);
  return volume;
}

/** What an image adds to the machine's /usr. `files` gives, for each place there, a path in the build. */
export function makeImage(owner, files = {}) {
  const layer = makeVolume(owner, { mode: 0o755 });
  const filter = (path) => !path.endsWith(".o");
  for (const [place, from] of Object.entries(files))
    cpSync(join(BUILD, from), join(layer, place), { recursive: true, dereference: true, filter });
  return layer;
}

export class Container extends Child {
  /** `mounts` are {folder, place, readOnly}. It has no variable but `env` and PATH. `beside` lends it a PID namespace. */
  constructor(owner, { image, uid, mounts = [], env = {}, command, beside }) {
    const volumes = mounts.flatMap(({ folder, place, readOnly }) => [readOnly ? "ro" : "rw", folder, place]);
    const variables = Object.entries({ PATH: "/usr/bin", ...env }).map(([name, value]) => `${name}=${value}`);
    const args = [makeFolder(owner), image, String(uid), ...volumes, "--", "/usr/bin/env", "-i", ...variables];
    const launcher = join(BUILD, "tests/container");
    const joining = beside && ["--target", String(beside.first), "--pid", "--no-fork", launcher, "--in-pod"];
    super(owner, beside ? "nsenter" : launcher, [...(joining ?? []), ...args, ...command]);
    this.owner = owner;
    this.command = command[0];
    this.identity = { uid, variables };
  }

  /** Its first process, as the machine numbers it. */
  get first() {
    return childrenOf(this.pid)[0];
  }

  kill(signal) {
    if (!this.running) return;
    try {
      process.kill(this.first ?? this.pid, signal);
    } catch (error) {
      if (!["ESRCH", "ENOENT"].includes(error.code)) throw error;
    }
  }

  /** Runs another command in it, as its user and with its variables. */
  exec(command) {
    const { uid, variables } = this.identity;
    const args = ["--target", String(this.first), "--all", `--setuid=${uid}`, `--setgid=${uid}`];
    return run(this.owner, "nsenter", [...args, "/usr/bin/env", "-i", ...variables, ...command]);
  }

  /** Forwards a free port of loopback to one of the container's, and returns the former. */
  async publish(port) {
    const listener = createServer().listen(0, "127.0.0.1");
    await once(listener, "listening");
    const forwarder = [process.execPath, join(SOURCE, "tests/support/forward-port.js"), String(port)];
    const child = new Child(this.owner, "nsenter", ["--target", String(this.pid), "--net", ...forwarder], {
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    });
    const published = listener.address().port;
    await withPatience("the forwarder to start", once(child.process, "message"));
    child.process.send("listener", listener);
    await child.readLine();
    listener.close();
    return published;
  }
}

/** A client for the server in a container. As with Server.start, it must exit cleanly unless the test kills it. */
export async function serverIn(container, token) {
  const { port } = new URL((await container.readLine()).match(/http:\/\/\S+/)[0]);
  const server = Object.assign(new Server(), {
    owner: container.owner,
    child: container,
    port: Number(port),
    headers: { authorization: `Bearer ${token}` },
    url: `http://127.0.0.1:${await container.publish(port)}`,
  });
  onCleanup(container.owner, () => server.killed || server.stop());
  return server;
}

/** Waits until exactly these processes are live, and returns them in the order of the names. */
export const liveProcesses = (server, names) =>
  waitFor(`the processes ${names}`, async () => {
    const live = (await server.get("/v1/processes")).processes.filter(({ state }) => state !== "exited");
    const found = names.map((wanted) => live.find(({ name }) => name === wanted));
    return live.length === names.length && found.every(Boolean) && found;
  });
