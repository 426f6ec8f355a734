// The server and its hosts in containers that share one volume and nothing else.
import assert from "node:assert/strict";
import { once } from "node:events";
import {
  chmodSync,
  chownSync,
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
} from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { onCleanup, SANITIZER, SOURCE, waitFor, withPatience } from "../support/children.js";
import {
  AS_ROOT,
  Container,
  liveProcesses,
  makeImage,
  makeVolume,
  RINGSIDE_FILES,
  SERVER_UID,
  serverIn,
} from "../support/containers.js";
import { childrenOf } from "../support/proc.js";
import { stacksOf } from "../support/profiles.js";
import { profileUntil } from "../support/sampling.js";
import { TOKEN } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const SOCKET = { RINGSIDE_SOCKET: "/run/ringside/agent.sock" };
const UIDS = { front: 41001, back: 41002 };
const NAMES = Object.keys(UIDS);

class Pod {
  constructor(owner) {
    this.owner = owner;
    this.volume = makeVolume(owner, { uid: SERVER_UID, mode: 0o755 });
    this.image = makeImage(owner, RINGSIDE_FILES);
  }

  start(command, { env = { RINGSIDE_TOKEN: TOKEN }, mounts = [] } = {}) {
    return new Container(this.owner, {
      image: this.image,
      uid: SERVER_UID,
      mounts: [{ folder: this.volume, place: "/run/ringside" }, ...mounts],
      env: { ...SOCKET, ...env },
      command,
    });
  }

  ringside = (args, options) => this.start(["ringside", ...args], options);
  startServer = (options) => serverIn(this.ringside(["serve", "--listen", "0.0.0.0:7464"], options), TOKEN);

  /** Only its own image has its program, and only its own user may read that. */
  async startHost(name, program, args, patience = "60s") {
    const image = makeImage(this.owner, { [`bin/${name}`]: program, "lib/libringside.so.0": "lib/libringside.so.0" });
    chownSync(join(image, "bin", name), UIDS[name], UIDS[name]);
    chmodSync(join(image, "bin", name), 0o700);
    const host = new Container(this.owner, {
      image,
      uid: UIDS[name],
      mounts: [{ folder: this.volume, place: "/run/ringside", readOnly: true }],
      env: { ...SOCKET, RINGSIDE_CONNECT_TIMEOUT: patience },
      command: [name, ...args],
    });
    await host.readLine();
    return host;
  }

  /** Its generated code calls native code, which writes an event, again and again. */
  startWorker = (name) => this.startHost(name, "tests/sampled-host", ["start", "throttle=100", "generated"]);
  startActor = (name) => this.startHost(name, "tests/actor", ["start"]);
}

function ask(host, line) {
  host.process.stdin.write(`${line}\n`);
  return host.readLine();
}

function assertIsolated(containers) {
  const pids = containers.map(({ first }) => first);
  for (const kind of ["pid", "mnt", "net", "user", "ipc", "uts"]) {
    const namespaces = ["self", ...pids].map((pid) => readlinkSync(`/proc/${pid}/ns/${kind}`));
    assert.equal(new Set(namespaces).size, namespaces.length, kind);
  }
  assert.equal(new Set([0, ...pids.map((pid) => statSync(`/proc/${pid}`).uid)]).size, pids.length + 1);
  for (const pid of pids) {
    const status = readFileSync(`/proc/${pid}/status`, "utf8");
    for (const line of [/^NSpid:.*\t1$/m, /^CapPrm:\t0+$/m, /^CapBnd:\t0+$/m, /^Seccomp:\t2$/m])
      assert.match(status, line);
    assert.match(readFileSync(`/proc/${pid}/mounts`, "utf8"), /^\S+ \/ tmpfs ro,/m);
  }
}

const isInnermost = ({ name }) => name === "innermost";

/** Returns the processes. */
async function assertServesBoth(server) {
  const processes = await liveProcesses(server, NAMES);
  const stream = await server.stream("/v1/events?provider=Test-Sampled&level=info&stacks=true");
  for (const { id, pid, name, warnings } of processes) {
    assert.deepEqual([pid, warnings], [1, []]);
    const { stack } = await stream.find(({ process, stack }) => process === id && stack?.some(isInnermost));
    const [native] = await server.resolve(id, [stack.find(isInnermost).address]);
    assert.deepEqual([native.kind, native.name, native.module], ["native", "innermost", `/usr/bin/${name}`]);
    assert.match(native.file, /sampled_shapes\.c$/);
    assert.equal(existsSync(`/proc/${server.child.first}/root${native.module}`), false);

    const generated = await waitFor("a rundown", async () => {
      const { symbols, uncertain } = await server.get(`/v1/processes/${id}/symbols`);
      return !uncertain && symbols;
    });
    assert.deepEqual(
      generated.map((symbol) => symbol.name),
      ["jit_method", "jit_stub"],
    );
  }
  stream.close();

  const hasBothKinds = (profile) =>
    stacksOf(profile).some(({ names }) => /innermost .*jit_method .*run_workload/.test(names.join(" ")));
  for (const { name } of processes) {
    const profile = await profileUntil(server, { process: name, samples: 1, until: hasBothKinds });
    assert.equal(profile.sampler, "signal");
  }
  return processes;
}

test("a server with no privilege serves two hosts that are both PID 1, through restarts", AS_ROOT, async (t) => {
  const pod = new Pod(t);
  const front = await pod.startWorker("front");
  let server = await pod.startServer();
  const back = await pod.startWorker("back");
  assertIsolated([server.child, front, back]);
  const first = await assertServesBoth(server);

  const { status, json } = await server.request("GET", "/v1/processes/1/symbols");
  assert.equal(status, 409);
  for (const { id } of first) assert.ok(json.detail.includes(id), json.detail);

  await server.kill();
  assert.ok(statSync(join(pod.volume, "agent.sock")).isSocket(), "a stale socket is in the way");
  server = await pod.startServer();
  const [oldFront, oldBack] = await assertServesBoth(server);

  front.kill("SIGKILL");
  await server.exited(oldFront.id);
  assert.equal((await server.get("/v1/processes/1")).id, oldBack.id);
  await pod.startWorker("front");
  const [newFront, newBack] = await assertServesBoth(server);
  assert.notEqual(newFront.id, oldFront.id);
  assert.equal(newBack.id, oldBack.id);

  await server.stop();
  await liveProcesses(await pod.startServer(), NAMES);
});

test("hosts with one pid have exact counts of their own, to the last write before a kill", AS_ROOT, async (t) => {
  const pod = new Pod(t);
  const server = await pod.startServer();
  const session = await server.session({ process: "1", rundown: "none" });
  const [front, back] = [await pod.startActor("front"), await pod.startActor("back")];
  const processes = await liveProcesses(server, NAMES);
  await Promise.all([ask(front, "emit 0 3000"), ask(back, "emit 0 2000")]);
  front.kill("SIGKILL");
  await server.exited(processes[0].id);

  const records = await server.finish(session);
  assert.deepEqual(
    processes.map(({ id }) =>
      eventsOf(records).flatMap(({ process, fields }) => (process === id ? fields.number : [])),
    ),
    [3000, 2000].map((length) => Array.from({ length }, (_, i) => i)),
  );
  assert.equal(records.at(-1).lost, 0);
});

test("a newcomer with the same pid is not taken for what a host became by exec", AS_ROOT, async (t) => {
  const pod = new Pod(t);
  const server = await pod.startServer();
  const session = await server.session({ rundown: "none" });
  const front = await pod.startActor("front");
  const [{ id }] = await liveProcesses(server, ["front"]);
  await ask(front, "write hold 16");

  // The server finds the newcomer's hello before it finds that the other has died.
  const [inner] = childrenOf(server.child.first);
  process.kill(inner, "SIGSTOP");
  await pod.startHost("back", "tests/actor", ["start"], "50ms");
  front.kill("SIGKILL");
  await front.wait();
  process.kill(inner, "SIGCONT");
  await server.exited(id);
  assert.equal((await server.finish(session)).at(-1).lost, 1);
});

test("with nowhere to write, the server says what it lacks, and a volume supplies it", AS_ROOT, async (t) => {
  const pod = new Pod(t);
  const { status, errors } = await pod.ringside(["serve"], { env: { HOME: "/" } }).wait();
  assert.equal(status, 1);
  assert.match(errors, /Read-only file system; give a --data-dir that can be written, or set RINGSIDE_TOKEN/);

  const bare = await pod.startServer({ env: { HOME: "/", RINGSIDE_TOKEN: TOKEN } });
  assert.equal((await bare.request("GET", "/readyz")).status, 200);
  const refusal = await bare.request("POST", "/v1/sessions", { store: "file" });
  assert.match(refusal.json.detail, /keeps no recordings: .*Read-only file system; give it a --data-dir/);
  await bare.stop();

  const options = {
    env: { RINGSIDE_TOKEN: TOKEN, RINGSIDE_DATA_DIR: "/data" },
    mounts: [{ folder: makeVolume(t), place: "/data" }],
  };
  const server = await pod.startServer(options);
  const session = await server.session({ store: "file", rundown: "none" });
  await ask(await pod.startActor("front"), "emit 0 100");
  await server.stop();
  const { text } = await (await pod.startServer(options)).request("GET", `${session}/trace?format=ndjson`);
  assert.equal(text.match(/"event":"numbered"/g).length, 100);
});

test("as PID 1, a command ends on a signal, and `run` leaves that place to its program", AS_ROOT, async (t) => {
  const pod = new Pod(t);
  const server = await pod.startServer();
  // A sanitized agent needs the sanitizer's library in front.
  const env = SANITIZER ? { LD_PRELOAD: SANITIZER, ASAN_OPTIONS: "detect_leaks=0" } : {};
  const program = pod.ringside(["run", "--name", "front", "sh", "-c", "echo $$; read line; exit 3"], { env });
  assert.equal(await program.readLine(), "1");
  assert.equal((await liveProcesses(server, ["front"]))[0].pid, 1);
  program.process.stdin.end("\n");
  assert.equal((await program.wait()).status, 3);

  // A server that never answers.
  const folder = makeVolume(t);
  const silent = createServer().listen({ path: join(folder, "http.sock"), writableAll: true });
  onCleanup(t, () => silent.close());
  const command = pod.ringside(["ps", "--url", "unix:/work/http.sock"], { mounts: [{ folder, place: "/work" }] });
  const [connection] = await withPatience("its request", once(silent, "connection"));
  command.kill("SIGTERM");
  assert.equal((await command.wait()).status, 143);
  connection.destroy();
});

test("a file that a killed command left half written is not in the way of the next container", AS_ROOT, async (t) => {
  const [pod, folder] = [new Pod(t), makeVolume(t)];
  copyFileSync(join(SOURCE, "tests/samples/session-1.ringside"), join(folder, "in"));
  chmodSync(join(folder, "in"), 0o644);
  const options = { mounts: [{ folder, place: "/work" }] };
  const print = ["ringside", "print", "/work/in", "--format", "ndjson", "--output", "/work/out"];
  // With no room to write, SIGXFSZ ends it.
  await pod.start(["prlimit", "--fsize=1", "--core=0", ...print], options).wait();
  assert.equal(readdirSync(folder).filter((name) => name.endsWith(".part")).length, 1);
  const { status, errors } = await pod.start(print, options).wait();
  assert.equal(status, 0, errors);
  assert.match(readFileSync(join(folder, "out"), "utf8"), /"type":"end"/);
  assert.match(
    (await pod.start([...print.slice(0, -1), "/out"], options).wait()).errors,
    /cannot write \/out: Read-only file/,
  );
});
