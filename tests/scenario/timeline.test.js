// A session as a picture of a given width.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { Server, timeText } from "../support/server.js";
import { nanoseconds, tellSpanStory } from "../support/span-story.js";
import { eventsOf } from "../support/stream.js";

const [START, DURATION, DEPTH, TYPE, COUNT, SEQ, OUTCOME] = [0, 1, 2, 3, 4, 5, 6];
const sum = (tuples, index) => tuples.reduce((total, tuple) => total + tuple[index], 0);

test("a timeline accounts for every record at any width, and a close look has each span in its place", async (t) => {
  const server = await Server.start(t);
  const { actor, session, records } = await tellSpanStory(server);
  const instants = eventsOf(records).filter((record) => /Events|Types/.test(record.provider));
  for (const width of [1, 7, 16384]) {
    const { threads, counters, types } = await server.get(`${session}/timeline?width=${width}`);
    const all = (key) => threads.flatMap((thread) => thread[key]);
    assert.deepEqual(
      [sum(all("spans"), COUNT), sum(all("events"), 3), sum(all("losses"), 1)],
      [13, instants.length, records.at(-1).lost],
    );
    assert.ok(threads.every((thread) => thread.events.length <= width));
    const gauge = counters.find((counter) => types[counter.type].role === "gauge");
    assert.equal(gauge.points.at(-1)[1], -2.5);
    if (width === 1)
      assert.equal(types[threads.find((thread) => thread.tid === actor.pid).events[0][2]].level, "error");
  }

  const titleOf = (span) => records.find((record) => record.seq === span[SEQ]).fields?.title;
  const closeLook = async (from, to = from) => {
    const { threads, types } = await server.get(`${session}/timeline?from=${from}&to=${to}`);
    const { spans, name } = threads.find((thread) => thread.tid === actor.pid);
    assert.ok(name === 'main "thread"' && spans.every((span) => types[span[TYPE]].event === "titled"));
    return spans;
  };
  const { time } = eventsOf(records, "packed")[0];
  const spans = await closeLook(time, timeText(nanoseconds(time) + 1000n));
  assert.deepEqual(
    spans.map((span) => [titleOf(span), span[DEPTH]]),
    [
      ["outer", 0],
      ["inner", 1],
    ],
  );
  const [began, ended] = records
    .filter((record) => record.fields?.title === "inner")
    .map((record) => nanoseconds(record.time));
  assert.deepEqual([spans[1][START], spans[1][DURATION]], [began - nanoseconds(time), ended - began].map(Number));

  const late = nanoseconds(records.find((record) => record.fields === null).time);
  const broken = await closeLook(timeText(late - 1000n), timeText(late));
  assert.deepEqual(
    broken.map((span) => [titleOf(span), span[DEPTH], span[OUTCOME]]),
    [
      ["around", 0, 0],
      ["endless", 1, 2],
      [undefined, 2, 1],
    ],
  );
});

test("a timeline stays small however many spans there are", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { program: "span-actor" });
  const session = await server.session({ rundown: "none", wait: "1s", max_bytes: 2 ** 28 });
  await actor.do("spans", 4000, 40);
  await server.post(`${session}/stop`);
  for (const [width, most] of [
    [200, 200 * 41],
    [16384, 100_000],
  ]) {
    const [{ spans }] = (await server.get(`${session}/timeline?width=${width}`)).threads;
    assert.ok(spans.length <= most && spans.every((span) => span[DEPTH] < 41), `${spans.length}`);
    assert.equal(sum(spans, COUNT), 160_000);
  }
});

test("pixels grow when a picture would have too many boxes", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { program: "span-actor" });
  const session = await server.session({ rundown: "none", wait: "1s", max_bytes: 2 ** 28 });
  // Nearly every span of so deep a nest lasts longer than a pixel.
  await actor.do("spans", 30, 10_000);
  await server.post(`${session}/stop`);
  const { from, to, pixel_ns, threads } = await server.get(`${session}/timeline?width=16384`);
  assert.ok(pixel_ns >= (2 * Number(nanoseconds(to) - nanoseconds(from))) / 16384);
  assert.ok(threads[0].spans.length <= 100_000 && threads[0].spans.every((span) => span[DEPTH] < 64));
  assert.equal(sum(threads[0].spans, COUNT), 300_000);
});
