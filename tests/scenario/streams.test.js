// Cursors, gaps and ends, alike over NDJSON and WebSocket, and clients that misbehave.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { waitFor } from "../support/children.js";
import { scrape } from "../support/metrics.js";
import { Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

async function setUp(t, spec) {
  const server = await Server.start(t);
  return { server, actor: await Actor.start(server), session: await server.session(spec) };
}

const kinds = (records) => records.map((record) => record.seq ?? record.reason ?? `gap ${record.count}`);

/** Every `seq` up to the last is either there or inside a gap. */
function assertAccounted(records, last) {
  let next = 1;
  for (const record of records.slice(0, -1)) {
    assert.equal(record.seq ?? next, next);
    next += record.type === "gap" ? record.count : 1;
  }
  assert.equal(next - 1, last);
}

for (const open of ["stream", "webSocket"]) {
  test(`${open}: follows a session, resumes after a cursor, and ends`, async (t) => {
    const { server, actor, session } = await setUp(t);
    await actor.do("emit", 0, 2);
    const following = await server[open](`${session}/events`);
    const ahead = await server[open](`${session}/events?after=3`);
    assert.deepEqual(kinds(await (await server[open](`${session}/events?follow=false`)).all()), [1, 2, "caught_up"]);

    await actor.do("emit", 0, 2);
    await following.find((record) => record.seq === 4);
    await server.post(`${session}/stop`);
    assert.deepEqual(kinds(await following.all()), [1, 2, 3, 4, "stopped"]);
    assert.deepEqual(kinds(await ahead.all()), [4, "stopped"]);
    assert.deepEqual(kinds(await (await server[open](`${session}/events?after=1`)).all()), [2, 3, 4, "stopped"]);
  });

  test(`${open}: a stalled client delays nobody, and then gets a gap`, async (t) => {
    const { server, actor, session } = await setUp(t, { max_bytes: "256K", wait: "1s" });
    const stalled = await server[open](`${session}/events`);
    stalled.transport.pause();
    const alarms = await server[open]("/v1/events?level=error");
    for (let i = 0; i < 100; i++) await actor.do("emit", 0, 3000);
    await actor.do("mixed", "still here");
    await alarms.find((record) => record.fields?.text === "still here");

    const stopped = await server.post(`${session}/stop`);
    assert.deepEqual([stopped.events, stopped.lost, stopped.bytes <= 256 * 1024], [300005, 0, true]);
    stalled.transport.resume();
    const records = await stalled.all();
    assert.ok(totalOf(records, "gap") > 0);
    assertAccounted(records, 300005);
  });

  test(`${open}: /v1/events is a session that lasts as long as the request`, async (t) => {
    const server = await Server.start(t);
    const actor = await Actor.start(server, { name: "shop" });
    const stream = await server[open]("/v1/events?process=shop&provider=Test-Types&provider=Test-Events&level=warning");
    await actor.do("mixed", "text");
    await stream.find((record) => record.event === "plain");
    assert.deepEqual(
      eventsOf(stream.records).map((event) => event.event),
      ["alarm", "plain"],
    );

    stream.close();
    await waitFor("the session to go", async () => (await server.get("/v1/sessions")).sessions.length === 0);
    await waitFor("the events to be disabled", async () => (await actor.ask("write", "flat", 100000)) === 0);
  });

  test(`${open}: SIGTERM ends every stream with all that was written`, async (t) => {
    const { server, actor, session } = await setUp(t);
    const streams = [await server[open](`${session}/events`), await server[open]("/v1/events")];
    await actor.do("emit", 0, 1);
    await server.stop();
    for (const stream of streams) assert.deepEqual(kinds(await stream.all()), [1, "shutdown"]);
  });

  test(`${open}: a stalled client does not hold up shutdown, and its stream has no end`, async (t) => {
    const { server, actor, session } = await setUp(t, { wait: "1s" });
    const stalled = await server[open](`${session}/events`);
    stalled.transport.pause();
    await actor.do("emit", 0, 300000);
    await server.stop();
    stalled.transport.resume();
    assert.notEqual((await stalled.all()).at(-1)?.type, "end");
  });
}

test("many readers of one session get the same records", async (t) => {
  const { server, actor, session } = await setUp(t, { wait: "1s" });
  const readers = await Promise.all(
    Array.from({ length: 12 }, (_, i) => server[i % 2 ? "stream" : "webSocket"](`${session}/events?after=${i % 3}`)),
  );
  await actor.do("threads", 2, 3000, 500);
  await actor.do("write", "flat", 65536);
  const expected = await server.finish(session);
  assert.equal(expected.length, 6002);
  for (const [i, reader] of readers.entries())
    assert.equal(JSON.stringify(await reader.all()), JSON.stringify(expected.slice(i % 3)));
});

test("what many readers of one session get is encoded once", async (t) => {
  const { server, actor, session } = await setUp(t, { wait: "1s" });
  const readers = await Promise.all(
    Array.from({ length: 6 }, (_, i) => server[i % 2 ? "stream" : "webSocket"](`${session}/events`)),
  );
  await actor.do("threads", 1, 2000, 500);
  // While the session runs none of them leaves, so the last is never alone.
  await waitFor("every reader", () => readers.every(({ records }) => records.length === 2000));
  const series = await scrape(server);
  const [given, encoded] = ["bytes", "encoded_bytes"].map((name) =>
    Number(series.get(`ringside_stream_${name}_total`)),
  );
  assert.ok(encoded > 2000 * 100);
  assert.equal(given, 6 * encoded);
});

test("the subprotocol is optional, and a WebSocket closes normally after the end", async (t) => {
  const { server, session } = await setUp(t);
  const stream = await server.webSocket(`${session}/events?follow=false`, ["other", "ringside.v1"]);
  assert.equal(stream.transport.protocol, "ringside.v1");
  assert.equal(await stream.closed, 1000);
  const leaving = await server.webSocket(`${session}/events`);
  leaving.transport.close(1001);
  assert.equal(await leaving.closed, 1001);
  await assert.rejects(server.webSocket(`${session}/events`, ["other"]), /400/);
  await assert.rejects(server.webSocket("/v1/sessions/none/events"), /404/);
  await assert.rejects(server.webSocket("/v1/sessions"), /400/);
});
