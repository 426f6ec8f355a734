// `ringside doctor`, on real processes that each have one fault.
import assert from "node:assert/strict";
import { chmodSync, copyFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { BUILD, makeFolder, RINGSIDE, run, waitFor } from "../support/children.js";
import { childrenOf, ofThreads } from "../support/proc.js";
import { Server } from "../support/server.js";

const HOST = join(BUILD, "tests/sampled-host");
const NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
const AS_ROOT = { skip: process.getuid() !== 0 && !process.env.CI && "only root can be two users" };

/** Returns the findings by their check, and `problems`, the names of those that are. */
async function doctor(server, host, { launcher = [], env, program = RINGSIDE } = {}) {
  const [command, ...args] = [...launcher, program, "doctor", "--json", ...(host ? [`${host.pid}`] : [])];
  const { status, output, errors } = await run(server.owner, command, args, { env: { ...server.env, ...env } });
  assert.equal(errors, "");
  const { ok, findings } = JSON.parse(output);
  const problems = findings.filter((finding) => finding.status === "problem").map((finding) => finding.check);
  assert.deepEqual([ok, status], problems.length ? [false, 1] : [true, 0]);
  return { ...Object.fromEntries(findings.map((finding) => [finding.check, finding])), problems };
}

async function startProgram(server, [command, ...args], env) {
  const host = server.spawn(command, args, { env: { RINGSIDE_CONNECT_TIMEOUT: "1s", ...env } });
  await host.readLine();
  return host;
}

/** With no server to wait for, ringside_start may return before its thread has the name by which doctor knows it. */
async function startHost(server, words, env) {
  const host = await startProgram(server, words, env);
  const hasAgentThread = (pid) => ofThreads(pid, "comm").includes("ringside\n");
  await waitFor("the agent's thread", () => [host.pid, ...childrenOf(host.pid)].some(hasAgentThread));
  return host;
}

/** Another user may not be able to reach the build. */
function copyForNobody(t, program) {
  const folder = makeFolder(t);
  chmodSync(folder, 0o755);
  copyFileSync(program, join(folder, "program"));
  copyFileSync(join(BUILD, "lib/libringside.so.0"), join(folder, "libringside.so.0"));
  return { program: join(folder, "program"), env: { LD_LIBRARY_PATH: folder } };
}

test("a healthy process has no problem, and bad operands are refused", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { name: "one\x1b[2J", env: { RINGSIDE_BUFFER: "plenty" } });
  const found = await doctor(server, actor);
  assert.deepEqual([found.problems, found.listed.status, found.profile.status], [[], "ok", "ok"]);
  assert.match(found.warning.detail, /RINGSIDE_BUFFER/);
  assert.deepEqual((await doctor(server)).problems, []);
  assert.deepEqual((await doctor(server, { pid: 2 ** 31 - 1 })).problems, ["process"]);
  assert.match((await doctor(server, server.child)).process.detail, /ringside itself/);
  const text = (...args) => run(t, RINGSIDE, ["doctor", ...args], { env: server.env });
  assert.match((await text(`${actor.pid}`)).output, /^ok +listed: the server lists it as one \[2J/m);
  assert.equal((await text("shop")).status, 64);
});

test("no server, a refused token, and a server that is not ready", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const absent = await doctor(server, actor, { env: { RINGSIDE_URL: `unix:${server.folder}/none` } });
  assert.deepEqual(absent.problems, ["server"]);
  assert.match(absent.server.detail, /no server answers/);
  assert.match((await doctor(server, actor, { env: { RINGSIDE_TOKEN: "wrong" } })).server.detail, /refused the token/);
  rmSync(server.env.RINGSIDE_SOCKET);
  assert.match((await doctor(server)).ready.detail, /socket was removed/);
});

test("no agent, and an agent that was not started", async (t) => {
  const server = await Server.start(t);
  const plain = await startProgram(server, ["sh", "-c", "echo; read line"]);
  assert.ok((await doctor(server, plain)).problems.includes("agent_linked"));
  await server.post("/v1/processes", { pid: plain.pid });
  assert.equal((await doctor(server, plain)).listed.status, "ok");

  // This one is linked statically, and its ringside_start fails for a path that is too long.
  const failed = await startProgram(server, [join(BUILD, "tests/privileged-host")], {
    RINGSIDE_SOCKET: `${server.folder}/${"x".repeat(200)}`,
  });
  assert.ok((await doctor(server, failed)).problems.includes("agent_started"));

  const actor = await Actor.start(server, { first: [] });
  assert.ok((await doctor(server, actor)).problems.includes("agent_started"));
  await actor.do("start");
  assert.deepEqual((await doctor(server, actor)).problems, []);
});

test("another socket path, in a process or in this shell", async (t) => {
  const server = await Server.start(t);
  for (const env of [{ RINGSIDE_SOCKET: join(server.folder, "other.sock") }, { RINGSIDE_SOCKET: "" }]) {
    const host = await startHost(server, [HOST, "start"], env);
    for (const found of [await doctor(server, host), await doctor(server, null, { env })]) {
      assert.deepEqual(found.problems, ["socket_path"]);
      assert.ok(found.socket_path.detail.includes(env.RINGSIDE_SOCKET || `${server.folder}/ringside/agent.sock`));
      assert.ok(found.socket_path.remedy.includes(server.env.RINGSIDE_SOCKET));
    }
    await host.pause();
    assert.deepEqual((await doctor(server, host)).problems, ["stopped"]);
  }
});

test("another mount namespace is a problem only if it hides the socket", async (t) => {
  const server = await Server.start(t);
  const within = (script) =>
    startHost(server, ["unshare", "-Urm", "sh", "-c", `${script} exec "$0" start`, HOST, server.folder]);
  assert.deepEqual((await doctor(server, await within('mount -t tmpfs none "$1" &&'))).problems, ["mount_namespace"]);
  const open = await within("");
  await server.process(open.pid);
  assert.deepEqual((await doctor(server, open)).problems, []);
});

test("a process is not taken for another that is also PID 1", async (t) => {
  const server = await Server.start(t);
  const startFirst = async (env) => {
    const { pid } = await startHost(server, ["unshare", "-Urpf", "--kill-child", HOST, "start"], env);
    return { pid: childrenOf(pid)[0] };
  };
  const listed = await startFirst();
  await server.process(1);
  const astray = await startFirst({ RINGSIDE_SOCKET: join(server.folder, "other.sock") });
  assert.equal((await doctor(server, listed)).listed.status, "ok");
  assert.deepEqual((await doctor(server, astray)).problems, ["socket_path"]);
});

test("the mode of the socket, and of its folder", AS_ROOT, async (t) => {
  const server = await Server.start(t);
  const { program, env } = copyForNobody(t, HOST);
  const host = await startHost(server, [...NOBODY, program, "start"], env);
  assert.match(
    (await doctor(server, host)).permission.detail,
    /uid 65534, which may not enter the folder .* mode 0700/,
  );
  chmodSync(server.env.RINGSIDE_SOCKET, 0o600);
  chmodSync(server.folder, 0o755);
  assert.match((await doctor(server, host)).permission.detail, /may not write to the socket/);
  chmodSync(server.env.RINGSIDE_SOCKET, 0o666);
  await server.process(host.pid);
  assert.deepEqual((await doctor(server, host)).problems, []);
});

test("another user", AS_ROOT, async (t) => {
  const server = await Server.start(t);
  const { program, env } = copyForNobody(t, HOST);
  const host = await startHost(server, [...NOBODY, program, "start"], { ...env, RINGSIDE_SOCKET: "" });
  assert.match((await doctor(server, host)).user.detail, /uid 65534 .* the server is of uid 0/);
  const unprivileged = { ...copyForNobody(t, RINGSIDE), launcher: NOBODY };
  assert.match((await doctor(server, await Actor.start(server), unprivileged)).user.detail, /may not look into it/);

  // In a user namespace that has no number for the server's user, that user is a stranger.
  chmodSync(server.folder, 0o755);
  const wary = await startHost(server, [...NOBODY, "unshare", "-Ur", program, "start"], {
    ...env,
    RINGSIDE_SERVER_UID: "7",
  });
  assert.match((await doctor(server, wary)).user.detail, /trusts no server of uid 0/);
});

test("seccomp and RINGSIDE_SIGNALS=off each close one way to sample", async (t) => {
  const server = await Server.start(t);
  const filtered = await doctor(server, await startHost(server, [HOST, "deny=perf_event_open", "start"]));
  assert.match(filtered.seccomp.remedy, /RINGSIDE_SAMPLER=perf_event/);
  assert.match(filtered.profile.detail, /with signals$/);
  assert.equal(filtered.signals, undefined);
  const quiet = await doctor(server, await startHost(server, [HOST, "start"], { RINGSIDE_SIGNALS: "off" }));
  assert.match(quiet.signals.detail, /RINGSIDE_SIGNALS=off/);
  assert.doesNotMatch(quiet.profile.detail, /signals/);
});

test("perf_event_paranoid and little locked memory", async (t) => {
  // The settings are the whole machine's, so files stand in for them, in the server's own mount namespace.
  const folder = makeFolder(t);
  writeFileSync(join(folder, "perf_event_paranoid"), "3\n");
  writeFileSync(join(folder, "perf_event_mlock_kb"), "516\n");
  const script =
    'for file in "$0"/perf_*; do mount --bind "$file" "/proc/sys/kernel/$(basename "$file")"; done; exec "$@"';
  const server = await Server.start(t, {
    folder,
    launcher: ["prlimit", "--memlock=0", "unshare", "-Urm", "sh", "-ec", script, folder],
  });
  const launcher = ["nsenter", `--target=${server.child.pid}`, "--user", "--mount", "--preserve-credentials"];
  const host = await startHost(server, [...launcher, HOST, "start"], { RINGSIDE_SIGNALS: "off" });
  await server.process(host.pid);
  const paranoid = await doctor(server, host, { launcher });
  assert.deepEqual(paranoid.problems, ["profile"]);
  assert.match(paranoid.perf_event_paranoid.detail, /is 3/);
  assert.match(paranoid.locked_memory.detail, /only 0 KiB .* one profile/);

  writeFileSync(join(folder, "perf_event_paranoid"), "2\n");
  assert.deepEqual((await doctor(server, host, { launcher })).problems, []);
  writeFileSync(join(folder, "perf_event_mlock_kb"), "0\n");
  const cramped = await doctor(server, host, { launcher });
  assert.deepEqual(cramped.problems, ["profile"]);
  assert.match(cramped.locked_memory.detail, /no perf events/);
});

test("a process that it says cannot be profiled cannot be", async (t) => {
  // A server in a user namespace has no privilege over a process outside.
  const server = await Server.start(t, { launcher: ["unshare", "-Ur"] });
  for (const [signals, status] of [
    ["off", 409],
    ["running", 200],
  ]) {
    const host = await startHost(server, [HOST, "deny=perf_event_open", "start"], { RINGSIDE_SIGNALS: signals });
    await server.process(host.pid);
    assert.equal((await server.request("GET", `/v1/processes/${host.pid}/profile?seconds=0.01`)).status, status);
    assert.deepEqual((await doctor(server, host)).problems, status === 200 ? [] : ["profile"]);
  }
});
