// Counters and gauges: exact with no session, and as readings in one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { waitFor } from "../support/children.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

async function setUp(t, first = ["start"]) {
  const server = await Server.start(t);
  return { server, actor: await Actor.start(server, { program: "span-actor", first }) };
}

async function valuesOf(server, key) {
  const { counters } = await server.get(`/v1/processes/${key}/counters`);
  return Object.fromEntries(counters.map(({ name, value }) => [name, value]));
}

test("they are read with no session and no event, also from a killed process", async (t) => {
  const { server, actor } = await setUp(t, ["count 5", "set 2.5", "start"]);
  const { counters } = await server.get(`${actor.path}/counters`);
  assert.deepEqual(
    counters.sort((a, b) => a.name.localeCompare(b.name)),
    [
      { provider: "Test-Cells", name: "level", role: "gauge", value: 2.5 },
      { provider: "Test-Cells", name: "total", role: "counter", value: 5 },
    ],
  );
  for (const [text, value] of [
    ["-inf", "-Infinity"],
    ["-nan(0x7ffffffffffff)", "NaN"],
    ["-0.1", -0.1],
  ]) {
    await actor.do("set", text);
    assert.equal((await valuesOf(server, actor.pid)).level, value);
  }
  await actor.do("count", 2n ** 63n);
  actor.kill("SIGKILL");
  assert.equal((await server.exited(actor.pid)).events, 0);
  assert.deepEqual(await valuesOf(server, actor.pid), { total: String(2n ** 63n + 5n), level: -0.1 });
});

test("no count is lost while the agent starts", async (t) => {
  const { server, actor } = await setUp(t, []);
  const total = await actor.do("count-while-starting");
  assert.deepEqual(await valuesOf(server, actor.pid), { total, level: total / 2 });
});

test("they outlast the agent's descriptors, and the server", async (t) => {
  const { server, actor } = await setUp(t, ["start", "count 1", "set 7"]);
  await actor.do("take-descriptors");
  await server.session();
  await actor.do("count", 1);
  await waitFor("the new memory", async () => (await valuesOf(server, actor.pid)).total === 2);
  await server.kill();
  await actor.do("count", 1);
  const next = await Server.start(t, { folder: server.folder });
  await next.process(actor.pid);
  assert.deepEqual(await valuesOf(next, actor.pid), { total: 3, level: 7 });
});

test("one that the server never got to read is left out, and is not 0", async (t) => {
  const server = await Server.start(t);
  await server.child.pause();
  const env = { RINGSIDE_CONNECT_TIMEOUT: "1ms" };
  const actor = await Actor.start(server, { program: "span-actor", env, first: ["count 5", "heap jit 0 0", "start"] });
  // The second start takes the cells to new memory. The first stays listed for its heap.
  for (const command of ["stop", "take-descriptors", "start"]) await actor.do(command);
  server.child.kill("SIGCONT");
  const processes = await waitFor("both starts", async () => {
    const { processes } = await server.get("/v1/processes");
    return processes.length === 2 && processes;
  });
  const totals = await Promise.all(processes.map(async ({ id }) => (await valuesOf(server, id)).total));
  assert.deepEqual(totals.sort(), [5, undefined]);
});

test("a session gets a first reading, the changes, and a last one", async (t) => {
  const { server, actor } = await setUp(t, ["start", "count 3"]);
  const session = await server.session({ providers: [{ name: "Test-Cells", keywords: "0x1" }] });
  const stream = await server.stream(`${session}/events`);
  await actor.do("count", 4);
  await stream.find(({ fields }) => fields?.value === 7);
  await actor.do("count", 5);
  const readings = eventsOf(await server.finish(session));
  assert.deepEqual([...new Set(readings.map(({ fields }) => fields.value))], [3, 7, 12]);
  for (const { event, role, tid } of readings) assert.deepEqual([event, role, tid], ["total", "counter", actor.pid]);
});

test("a session has the last value of a process that is killed", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session();
  await actor.do("set", 99);
  actor.kill("SIGKILL");
  await server.exited(actor.pid);
  const { role, fields } = eventsOf(await server.finish(session), "level").at(-1);
  assert.deepEqual([role, fields], ["gauge", { value: 99 }]);
});

test("a forked child counts from 0, and has the gauges as they were at the fork", async (t) => {
  const { server, actor } = await setUp(t, ["count 10", "start", "count 10", "set 4"]);
  const child = await actor.do("fork-and-count");
  await server.exited(child);
  assert.deepEqual(await valuesOf(server, child), { total: 1, level: 4 });
  assert.deepEqual(await valuesOf(server, actor.pid), { total: 20, level: -1 });
});

test("spans and counters can be defined at run time, up to the limit", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session({ providers: [{ name: "Test-Defined" }] });
  assert.equal(await actor.do("define-roles", 4100), 4094);
  const values = await valuesOf(server, actor.pid);
  assert.deepEqual([Object.keys(values).length, values.c1, values.c4094], [4096, 1, 4094]);
  assert.deepEqual(
    eventsOf(await server.finish(session), "work").map(({ span, fields }) => `${span.phase} ${fields.byte}`),
    ["begin 7", "end 7"],
  );
});
