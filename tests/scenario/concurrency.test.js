// Many writers, little room, and writes from awkward places. Every event is delivered intact or counted.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

async function setUp(t, env, spec) {
  const server = await Server.start(t);
  return {
    server,
    actor: await Actor.start(server, { env }),
    session: await server.session({ max_bytes: "1G", ...spec }),
  };
}

/** Checks that each writer's events are intact and in order, and returns them by writer. */
function assertIntactAndOrdered(records) {
  const byWriter = new Map();
  for (const event of eventsOf(records)) {
    const { thread, number, text } = event.fields;
    const earlier = byWriter.get(thread) ?? byWriter.set(thread, []).get(thread);
    if (!(number > (earlier.at(-1)?.fields.number ?? -1))) assert.fail(`out of order: ${JSON.stringify(event)}`);
    if (event.event === "padded")
      assert.equal(text, String.fromCharCode(97 + (number % 26)).repeat((thread + number) % 200));
    earlier.push(event);
  }
  return byWriter;
}

test("eight threads in a buffer far too small: delivered + lost = emitted, for each thread", async (t) => {
  const { server, actor, session } = await setUp(t, { RINGSIDE_BUFFER: "256K" });
  await actor.do("threads", 8, 60000, 6000);
  const records = await server.finish(session);

  assertIntactAndOrdered(records);
  // A thread that runs only while the buffer is full is known by its losses alone.
  const tids = new Set(records.slice(0, -1).map((record) => record.tid));
  assert.equal(tids.size, 8);
  for (const tid of tids) {
    const own = records.filter((record) => record.tid === tid);
    const events = eventsOf(own);
    assert.equal(events.length + totalOf(own, "lost"), 60000);
    assert.ok(events.every((event, i) => i === 0 || events[i - 1].time <= event.time));
  }
  const end = records.at(-1);
  assert.ok(end.lost > 0, "the buffer was too small");
  assert.deepEqual([end.events + end.lost, end.events], [480000, eventsOf(records).length]);
});

test("writers that may wait lose nothing in the same buffer", async (t) => {
  const { server, actor, session } = await setUp(t, { RINGSIDE_BUFFER: "256K" }, { wait: "1s" });
  await actor.do("threads", 8, 20000);
  const records = await server.finish(session);
  assertIntactAndOrdered(records);
  assert.deepEqual(records.at(-1), { type: "end", reason: "stopped", events: 160000, lost: 0 });
});

test("threads that pause, and so have their chunks revoked, stay in order", async (t) => {
  const { server, actor, session } = await setUp(t, { RINGSIDE_BUFFER: "256K" }, { wait: "1s" });
  await actor.do("threads", 100, 300, 3);
  const records = await server.finish(session);
  assert.equal(assertIntactAndOrdered(records).size, 100);
  // Waiting is not fair, so on a busy machine one thread among so many may time out.
  assert.equal(records.at(-1).events + records.at(-1).lost, 30000);
});

test("a signal handler may write in the middle of a write", async (t) => {
  const { server, actor, session } = await setUp(t, { RINGSIDE_BUFFER: "256K" });
  const emitted = await actor.do("signals", 400);
  const records = await server.finish(session);
  assert.equal(assertIntactAndOrdered(records).size, 2);
  assert.equal(eventsOf(records).length + totalOf(records, "lost"), emitted);
});

test("threads that come and go give their chunks back, and may write as they exit", async (t) => {
  const { server, actor, session } = await setUp(t, { RINGSIDE_BUFFER: "256K" }, { wait: "1s" });
  await actor.do("churn", 1500, 2);
  const records = await server.finish(session);
  assertIntactAndOrdered(records);
  assert.deepEqual([records.at(-1).events, records.at(-1).lost], [4500, 0]);
});

test("a reservation that its thread never commits is counted as lost", async (t) => {
  const { server, actor, session } = await setUp(t);
  await actor.do("abandon");
  assert.equal(totalOf(await server.finish(session), "lost"), 1);
});

test("idle threads, many more than there are chunks, do not starve a busy one", async (t) => {
  const { server, actor, session } = await setUp(t, { RINGSIDE_BUFFER: "256K" }, { wait: "1s" });
  await actor.do("idlers", 600);
  await actor.do("emit", 0, 50000);
  assert.deepEqual((await server.finish(session)).at(-1), { type: "end", reason: "stopped", events: 50600, lost: 0 });
});
