// Either side is killed, stopped, or goes mad. The other carries on, and says what it missed.
import assert from "node:assert/strict";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor, METHOD } from "../support/actor.js";
import { BUILD, makeFolder, output, RINGSIDE, run, waitFor } from "../support/children.js";
import { isolatedEnvironment, Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

test("a killed process's published events all arrive, and then it is exited", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session();
  await server.child.pause();
  await actor.do("emit", 0, 50000);
  await actor.do("write", "leave-open", 100);
  actor.kill("SIGKILL");
  await actor.wait();
  server.child.kill("SIGCONT");

  const process = await server.exited(actor.pid);
  assert.deepEqual([process.events, process.lost], [50000, 1]);
  assert.equal(eventsOf(await server.finish(session)).at(-1).fields.number, 49999);
});

test("a process that exits before the server accepts it is still read", async (t) => {
  const server = await Server.start(t);
  await server.child.pause();
  const first = ["heap jit 0 0", `add 0 ${METHOD} 0x1000 16 early`, "start", `add 0 ${METHOD} 0x2000 16 late`, "exit"];
  const actor = Actor.launch(server, { first, env: { RINGSIDE_CONNECT_TIMEOUT: "0" } });
  await actor.wait();
  server.child.kill("SIGCONT");
  await server.exited(actor.pid);
  assert.deepEqual(
    (await server.symbols(actor.pid)).map((symbol) => symbol.name),
    ["early", "late"],
  );
});

test("a host that restarts its agent and dies, all while the server is stopped, loses nothing", async (t) => {
  const server = await Server.start(t);
  const session = await server.session();
  // The danger is when the new hello is read before the old records, which is a race between two threads.
  for (let attempt = 0; attempt < 10; attempt++) {
    const actor = await Actor.start(server, { env: { RINGSIDE_CONNECT_TIMEOUT: "0", RINGSIDE_BUFFER: "256K" } });
    await waitFor("the event to be enabled", () => actor.ask("emit", 0, 0));
    await server.child.pause();
    for (const command of [["emit", 0, 10], ["stop"], ["start"]]) await actor.do(...command);
    actor.kill("SIGKILL");
    await actor.wait();
    server.child.kill("SIGCONT");
  }
  assert.equal(eventsOf(await server.finish(session)).length, 100);
});

test("a stopped server costs the host only counted losses, even if writers may wait", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { env: { RINGSIDE_BUFFER: "256K" } });
  const session = await server.session({ wait: "100ms" });
  await server.child.pause();
  await actor.do("threads", 4, 100000);
  server.child.kill("SIGCONT");
  const { events, lost } = (await server.finish(session)).at(-1);
  assert.ok(lost > 0);
  assert.equal(events + lost, 400000);
});

test("losses from more threads than the table holds have no tid, and are still exact", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { env: { RINGSIDE_BUFFER: "256K" } });
  const session = await server.session();
  await server.child.pause();
  await actor.do("churn", 4500, 3);
  server.child.kill("SIGCONT");
  const records = await server.finish(session);
  assert.ok(records.some((record) => record.type === "lost" && record.tid === null));
  assert.equal(eventsOf(records).length + totalOf(records, "lost"), 4 * 4500);
});

test("the agent outlives a killed server, and the next one takes over its socket and memory", async (t) => {
  const first = await Server.start(t);
  const actor = await Actor.start(first, { env: { RINGSIDE_BUFFER: "256K" }, first: ["heap jit 0 0", "start"] });
  const { id } = await first.get(actor.path);
  await first.session();
  await first.child.pause();
  await actor.do("emit", 0, 100000);
  await first.kill();
  await waitFor("the agent to drop its rules", async () => (await actor.ask("emit", 0, 0)) === 0);
  await actor.do("add", 0, METHOD, 0x1000, 16, "meanwhile");

  assert.ok(existsSync(first.env.RINGSIDE_SOCKET), "the socket file is stale");
  const second = await Server.start(t, { folder: first.folder });
  const process = await second.process(actor.pid);
  assert.notEqual(process.id, id);
  assert.deepEqual([process.orphaned, process.events, process.lost], [100000, 0, 0]);
  const session = await second.session({ providers: [{ name: "Test-*" }], wait: "1s" });
  await actor.do("emit", 0, 100000);
  assert.deepEqual((await second.finish(session)).at(-1), { type: "end", reason: "stopped", events: 100000, lost: 0 });
  assert.equal((await second.symbols(actor.pid))[0].name, "meanwhile");
});

test("an agent that starts first connects when a server comes", async (t) => {
  const folder = makeFolder(t);
  const env = { ...isolatedEnvironment(folder), RINGSIDE_SOCKET: "" };
  const actor = await Actor.start({ owner: t, env });
  const server = await Server.start(t, { folder, env });
  assert.equal((await server.process(actor.pid)).state, "running");
  assert.equal((await server.get("/v1/server")).socket, join(folder, "ringside/agent.sock"));
});

test("a host under SIGSTOP hangs no request, and is listed as unresponsive", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { first: ["heap jit 0 0", `add 0 ${METHOD} 0x1000 16 known`, "start"] });
  const before = await server.session({ rundown: "end" });
  await actor.do("emit", 0, 3);
  await actor.pause();

  const { id } = await server.get(actor.path);
  const [during, stopped, rundown] = await Promise.all([
    server.post("/v1/sessions", {}),
    server.post(`${before}/stop`),
    server.post(`${actor.path}/rundown`),
  ]);
  assert.deepEqual([during.unresponsive, stopped.unresponsive], [[id], [id]]);
  assert.deepEqual(rundown, { count: 1, uncertain: true });
  const records = await server.finish(before);
  assert.equal(eventsOf(records, "numbered").length, 3);
  assert.equal(eventsOf(records, "present").find((event) => event.fields.phase === "end").fields.name, "known");

  actor.kill("SIGCONT");
  await server.session();
  await actor.do("emit", 0, 1);
  assert.equal(eventsOf(await server.finish(`/v1/sessions/${during.id}`), "numbered").length, 1);
});

test("a server that ran out of descriptors accepts again, though no client has left", async (t) => {
  const server = await Server.start(t);
  await server.stream("/v1/events");
  const limit = (count) => output(t, "prlimit", [`--pid=${server.child.pid}`, `--nofile=${count}:`]);
  await limit(3);
  const waiting = server.get("/healthz");
  const actor = await Actor.start(server, { env: { RINGSIDE_CONNECT_TIMEOUT: "20ms" } });
  await limit(1000);
  assert.deepEqual(await waiting, { status: "ok" });
  await server.process(actor.pid);
});

test("a second server on a live socket says so, and leaves the first one working", async (t) => {
  const server = await Server.start(t);
  const second = await run(t, RINGSIDE, ["serve", "--listen", "127.0.0.1:0"], { env: server.env });
  assert.equal(second.status, 1);
  assert.match(second.errors, /agent\.sock is already in use: another server is running/);
  await server.get((await Actor.start(server)).path);
});

test("a server whose socket was cleaned away leaves its successor's alone when it stops", async (t) => {
  const first = await Server.start(t);
  const { RINGSIDE_SOCKET } = first.env;
  for (const path of [RINGSIDE_SOCKET, `${RINGSIDE_SOCKET}.lock`]) rmSync(path);
  const second = await Server.start(t, { env: { RINGSIDE_SOCKET } });
  await first.stop();
  assert.ok(existsSync(RINGSIDE_SOCKET));
  await second.get((await Actor.start(second)).path);
});

test("a file that is not a socket is never replaced", async (t) => {
  const env = isolatedEnvironment(makeFolder(t));
  writeFileSync(env.RINGSIDE_SOCKET, "precious");
  const { status, errors } = await run(t, RINGSIDE, ["serve", "--listen", "127.0.0.1:0"], { env });
  assert.deepEqual([status, /is not a socket/.test(errors)], [1, true]);
});

test("a process that scribbles over its memory is cut off, and its neighbour stays exact", async (t) => {
  const server = await Server.start(t);
  const env = { RINGSIDE_BUFFER: "256K" };
  const [vandal, neighbour] = [await Actor.start(server, { env }), await Actor.start(server, { env })];
  const session = await server.session({ wait: "1s" });
  await vandal.do("emit", 1, 10);
  await vandal.do("scribble", 1);
  await vandal.do("threads", 2, 1000);
  await neighbour.do("emit", 0, 20000);

  const { id, error } = await server.exited(vandal.pid);
  assert.match(error, /corrupt|impossible|cannot be read|never described/);
  const records = await server.finish(session);
  assert.equal(eventsOf(records).filter((event) => event.pid === neighbour.pid).length, 20000);
  assert.deepEqual((await server.get(session)).cut_off, [id]);
});

test("agents that speak nonsense, or bring bad memory, are refused", async (t) => {
  const server = await Server.start(t);
  const impostor = await server.spawn(join(BUILD, "tests/impostor"), [server.env.RINGSIDE_SOCKET]).wait();
  assert.equal(impostor.status, 0, impostor.errors);
  for (const reason of ["begin with a hello", "protocol", "sealed memfd", "size that it states", "makes no sense"])
    await waitFor(`the log to say: ${reason}`, () => server.child.errors.includes(reason));
  await server.get((await Actor.start(server)).path);
});
