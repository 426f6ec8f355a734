// The agent as a guest: whatever the host does, the host comes to no harm.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Actor, METHOD } from "../support/actor.js";
import { makeFolder, waitFor } from "../support/children.js";
import { descriptorsOf, ofThreads } from "../support/proc.js";
import { isolatedEnvironment, Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

async function setUp(t, options, args) {
  const server = await Server.start(t, { args });
  return { server, actor: await Actor.start(server, options), session: await server.session({ rundown: "none" }) };
}

const threadStatuses = (pid) => ofThreads(pid, "status");

const moduleReport = (server, actor) =>
  waitFor("a report", async () => (await server.request("GET", `${actor.path}/symbols/0x10`)).json.uncertain === false);

test("with no server every call succeeds, and nothing is printed", async (t) => {
  const first = ["stop", "start", "start", "mixed text", "heap jit 0 0", "fork 1", "stop", "stop", "start"];
  const actor = await Actor.start({ owner: t, env: isolatedEnvironment(makeFolder(t)) }, { first });
  assert.equal(await actor.ask("start"), 0);
  actor.process.stdin.end();
  assert.deepEqual(await actor.wait(), { status: 0, signal: null, output: `${actor.pid}\n0\n`, errors: "" });
});

test("a forked child keeps its providers and code, and connects under a new id", async (t) => {
  const { server, actor, session } = await setUp(t, {
    first: ["heap jit 0 0", `add 0 ${METHOD} 0x1000 16 inherited`, "start"],
  });
  const child = await actor.do("fork", 1000);
  await server.exited(child);

  const events = eventsOf(await server.finish(session));
  assert.deepEqual(
    events.filter((event) => event.pid === actor.pid).map((event) => event.fields),
    [{ thread: 7, number: 7 }],
  );
  assert.deepEqual(
    events.filter((event) => event.pid === child).map((event) => [event.tid, event.fields.number]),
    Array.from({ length: 1000 }, (_, i) => [child, i]),
  );
  assert.equal((await server.symbols(child))[0].name, "inherited");
  assert.deepEqual((await server.get(session)).joined_late, []);
});

test("with RINGSIDE_FORK=off a child stays away", async (t) => {
  const { server, actor, session } = await setUp(t, { env: { RINGSIDE_FORK: "OFF" } });
  await actor.do("fork", 10);
  assert.equal(eventsOf(await server.finish(session)).length, 1);
  assert.equal((await server.get("/v1/processes")).processes.length, 1);
});

test("a child of clone(2) stays out of its parent's memory", async (t) => {
  const { server, actor, session } = await setUp(t);
  await actor.do("emit", 0, 1, 1);
  await actor.do("fork-raw");
  await actor.do("emit", 0, 1, 2);
  assert.deepEqual(
    (await server.finish(session)).map((record) => record.fields?.number ?? record.lost),
    [1, 2, 0],
  );
});

for (const [how, commands] of [
  ["exec", ["exec"]],
  ["ringside_stop", ["stop", "start"]],
]) {
  test(`${how} ends an id, and a new start gets a new one`, async (t) => {
    const { server, actor, session } = await setUp(t);
    for (let round = 0; round < 10; round++) {
      await actor.do("emit", 0, 1, round);
      for (const command of commands) await actor.do(command);
    }
    const events = eventsOf(await server.finish(session));
    assert.deepEqual(
      events.map((event) => event.fields.number),
      [...Array(10).keys()],
    );
    assert.equal(new Set(events.map((event) => event.process)).size, 10);
    const { processes } = await server.get("/v1/processes");
    assert.deepEqual(
      processes.map((process) => process.state),
      [...Array(10).fill("exited"), "running"],
    );
    assert.deepEqual(await server.symbols(actor.pid), []);
  });
}

test("a doorbell that was left armed does not ring before the next hello", async (t) => {
  const { server, actor } = await setUp(t, { first: ["heap jit 0 0", "start"] });
  for (let round = 0; round < 3; round++) {
    await sleep(60); // after which an idle server has armed it, unless the machine is busy
    await actor.do("stop");
    await actor.do("start");
    assert.equal(await actor.ask("emit", 0, 1), 1, server.child.errors);
  }
});

test("a host that takes over the agent's descriptors keeps them, and loses no event, even on a full server", async (t) => {
  const { server, actor, session } = await setUp(t, { first: ["heap jit 0 0", "start"] }, ["--max-processes", "1"]);
  const { id } = await server.get(actor.path);
  await actor.do("emit", 0, 1, 0);
  await actor.do("take-descriptors");
  await actor.do("emit", 0, 1, 1);
  await server.session();
  await actor.do("emit", 0, 1, 2);
  await actor.do("add", 0, METHOD, 0x1000, 16, "after");

  const events = eventsOf(await server.finish(session), "numbered");
  assert.deepEqual(
    events.map((event) => [event.process, event.fields.number]),
    [
      [id, 0],
      [id, 1],
      [id, 2],
    ],
  );
  assert.equal((await server.symbols(id))[0].name, "after");
  await actor.do("stop");
  assert.equal(await actor.ask("check-descriptors"), 0);
});

test("a host that closes everything as its agent starts keeps the files that it opens next", async (t) => {
  const { actor } = await setUp(t, { env: { RINGSIDE_BUFFER: "256K" } });
  assert.equal(await actor.ask("fork-daemons", 100), 0);
});

test("the agent needs none of the host's descriptors to name its threads and its modules", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  await actor.do("use-up-descriptors");
  await actor.do("idlers", 1);
  const threads = async () => (await server.get(`${actor.path}/threads`)).threads;
  await waitFor("both threads", async () => (await threads()).length === 2);
  await moduleReport(server, actor);
});

test("a file that the host closes is closed at once, however often the agent is asked for names", async (t) => {
  const { server, actor } = await setUp(t);
  const path = join(server.folder, "lock");
  writeFileSync(path, "");
  await moduleReport(server, actor);
  actor.send("relock", path);
  for (let i = 0; i < 200; i++) await server.get(`${actor.path}/threads`);
  rmSync(path);
  assert.equal(await actor.readLine(), "0");
});

test("the agent's thread does not keep a process alive after its last own thread", async (t) => {
  const { server, actor, session } = await setUp(t);
  actor.send("exit-main-thread");
  assert.equal((await actor.wait()).status, 0);
  assert.equal(eventsOf(await server.finish(session), "plain").length, 1);
});

test("chunks come back from threads that wrote after the agent's last destructor", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { env: { RINGSIDE_BUFFER: "256K" } });
  const session = await server.session({ wait: "1s" });
  await actor.do("churn", 1000, 4);
  assert.deepEqual((await server.finish(session)).at(-1), { type: "end", reason: "stopped", events: 5000, lost: 0 });
});

test("ten thousand idle threads do not starve a busy one", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session({ wait: "1s", max_bytes: 4096 });
  await actor.do("idlers", 10000);
  await actor.do("emit", 0, 2000000);
  const { events, lost } = await server.post(`${session}/stop`);
  assert.deepEqual([events, lost], [2010000, 0]);
});

test("a limit on file sizes brings the host no SIGXFSZ", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { first: ["limit-file-size 4096", "start"] });
  assert.equal(await actor.ask("emit", 0, 1), 0);
});

test("a bad variable is a warning on the server, not a failure in the host", async (t) => {
  const { server, actor } = await setUp(t, { env: { RINGSIDE_BUFFER: "lots", RINGSIDE_SUSPEND: "30" } });
  assert.deepEqual((await server.get(actor.path)).warnings, [
    'RINGSIDE_BUFFER="lots" was ignored; use a size such as 64M',
    'RINGSIDE_SUSPEND="30" was ignored; use a duration such as 50ms or 30s',
  ]);
});

test("the agent's thread blocks signals, and its descriptors close on exec", async (t) => {
  const { actor } = await setUp(t);
  const agent = threadStatuses(actor.pid).find((status) => status.startsWith("Name:\tringside"));
  // All but SIGKILL, SIGSTOP and those that libc keeps for itself: two in glibc, and three in musl.
  assert.match(agent, /^SigBlk:\tfffffff[ec]7ffbfeff$/m);
  const own = descriptorsOf(actor.pid).filter(({ fd, target }) => fd > 2 && /^socket:|^\/memfd:/.test(target));
  assert.ok(own.length >= 2 && own.every(({ closesOnExec }) => closesOnExec), JSON.stringify(own));
});

test("with no session, neither side wakes up", async (t) => {
  const { server, actor, session } = await setUp(t);
  await actor.do("emit", 0, 10);
  await server.finish(session);
  const switches = () =>
    [server.child.pid, actor.pid]
      .flatMap(threadStatuses)
      .join()
      .match(/ctxt_switches:\t\d+/g)
      .join();
  await waitFor("a second and a half with no context switch", async () => {
    const before = switches();
    await sleep(1500);
    return switches() === before;
  });
});

test("the oldest exited processes are forgotten, and their events stay readable", async (t) => {
  const server = await Server.start(t);
  const session = await server.session();
  const actor = await Actor.start(server);
  for (let i = 0; i < 260; i++) await actor.do("fork", 1);
  await waitFor("the children to exit", async () => (await server.get("/v1/processes")).processes.length === 257);
  const fromChildren = eventsOf(await server.finish(session)).filter((event) => event.fields.thread === 9);
  assert.equal(new Set(fromChildren.map((event) => event.process)).size, 260);
});
