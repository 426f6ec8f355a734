// Chrome's and Perfetto's trace formats, read with what Chromium has for them.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Actor } from "../support/actor.js";
import { launchBrowser } from "../support/chromium.js";
import { Server } from "../support/server.js";
import { ACTIVITY, nanoseconds, tellSpanStory } from "../support/span-story.js";
import { eventsOf, totalOf } from "../support/stream.js";
import {
  chromiumProcesses,
  perfettoSchema,
  readInDevTools,
  readPackets,
  replayPackets,
} from "../support/trace-readers.js";

const cleanups = [];
const everyTest = { after: (step) => cleanups.push(step) };
const NO_FLOOD = encodeURIComponent('event != "numbered"');
let browser, schema, server, story;

before(async () => {
  [browser, server] = await Promise.all([launchBrowser(), Server.start(everyTest)]);
  cleanups.push(() => browser.close());
  [schema, story] = await Promise.all([perfettoSchema(everyTest, browser), tellSpanStory(server)]);
});
after(() => Promise.all(cleanups.map((step) => step())));

const download = async (session, query) => (await server.request("GET", `${session}/trace?${query}`)).bytes;
const perfetto = async (t, session, query = "") =>
  replayPackets(await readPackets(t, schema, await download(session, `format=perfetto&${query}`)));
const recordOf = (phase, title) =>
  story.records.find((each) => each.span?.phase === phase && each.fields?.title === title);
const outline = (nodes) =>
  nodes.map((node) => node.label + (node.children.length ? `(${outline(node.children)})` : "")).join(" ");

test("DevTools finds each span on its thread or apart from it, and an activity's arrows", async () => {
  const { pid } = story.actor;
  const trace = await readInDevTools(browser, await download(story.session, `format=chrome&filter=${NO_FLOOD}`));
  assert.deepEqual(trace.processes, { [pid]: "story" });
  const main = trace.threads.find((thread) => thread.tid === pid);
  assert.equal(main.name, 'main "thread"');
  assert.equal(outline(main.roots), "outer(inner second) crossed request(back(activity)) around(titled) hung(stuck)");
  assert.equal(main.roots[3].children[0].args["ringside.begin_unseen"], true);
  assert.equal(main.roots[4].args["ringside.unfinished"], true);

  const elsewhere = recordOf("end", "handed").tid;
  assert.deepEqual(
    trace.apart.map((args) => [
      args.title,
      args["ringside.tid"],
      args["ringside.end_tid"],
      args["ringside.unfinished"],
    ]),
    [
      ["crossing", pid, undefined, undefined],
      ["handed", pid, elsewhere, undefined],
      ["endless", pid, undefined, true],
    ],
  );
  assert.deepEqual(trace.arrows, [
    [
      [pid, "request"],
      [elsewhere, "activity"],
    ],
    [
      [elsewhere, "activity"],
      [pid, "activity"],
    ],
  ]);
});

test("Chrome's JSON keeps times to the nanosecond, every field, readings and losses", async () => {
  const { otherData, traceEvents } = JSON.parse(await download(story.session, "format=chrome"));
  const timeOf = (microseconds) => nanoseconds(otherData.epoch) + BigInt(Math.round(microseconds * 1000));
  const endOf = (title) =>
    traceEvents.filter(({ args }) => args?.title === title).map(({ ts, dur }) => timeOf(ts + dur));
  assert.equal(endOf("hung")[0] - endOf("stuck")[0], 1n, "an unfinished span outlasts the one inside it");
  const inner = traceEvents.find((event) => event.args?.title === "inner");
  assert.equal(timeOf(inner.ts), nanoseconds(recordOf("begin", "inner").time));
  assert.equal(timeOf(inner.ts + inner.dur), nanoseconds(recordOf("end", "inner").time));
  assert.equal(inner.args["ringside.parent"], recordOf("begin", "outer").span.id);

  const instants = traceEvents.filter((event) => event.ph === "i" && event.cat !== "Ringside");
  const fieldsOf = (args) => Object.fromEntries(Object.entries(args).filter(([name]) => !name.startsWith("ringside.")));
  assert.deepEqual(
    instants.map((event) => [
      event.args["ringside.seq"],
      event.name,
      event.tid,
      timeOf(event.ts),
      fieldsOf(event.args),
    ]),
    eventsOf(story.records)
      .filter((record) => record.provider === "Test-Events" || record.provider === "Test-Types")
      .map((record) => [record.seq, record.event, record.tid, nanoseconds(record.time), record.fields]),
  );
  const last = (name) => traceEvents.findLast((event) => event.ph === "C" && event.name === name).args;
  assert.deepEqual([last("Test-Cells:total"), last("Test-Cells:level")], [{ value: 7 }, { value: -2.5 }]);
  const losses = traceEvents.filter((event) => event.name === "lost").map((event) => ({ type: "lost", ...event.args }));
  assert.equal(totalOf(losses, "lost"), story.records.at(-1).lost);
});

test("Perfetto's trace is balanced, with each span's own times, though a begin and an end were lost", async (t) => {
  const { pid } = story.actor;
  const { tracks, items } = await perfetto(t, story.session, `filter=${NO_FLOOD}`);
  assert.deepEqual(
    tracks.filter((track) => track.process).map(({ process }) => [process.pid, process.process_name]),
    [[pid, "story"]],
  );
  assert.deepEqual(tracks.find((track) => track.thread).thread, { pid, tid: pid, thread_name: 'main "thread"' });

  const slices = items.filter((item) => item.type === "TYPE_SLICE_BEGIN");
  const place = (slice) => (slice.track.thread ? (slice.parent?.args.title ?? "thread") : slice.track.name);
  assert.deepEqual(Object.fromEntries(slices.map((slice) => [slice.args.title ?? "beginless", place(slice)])), {
    ...{ outer: "thread", inner: "outer", second: "outer", crossed: "thread", request: "thread", back: "request" },
    ...{ around: "thread", beginless: "around", hung: "thread", stuck: "hung" },
    ...{ crossing: "Test-Spans:titled", handed: "Test-Spans:titled", endless: "Test-Spans:titled" },
  });
  const latest = eventsOf(story.records)
    .map((record) => record.time)
    .sort()
    .at(-1);
  for (const { args, start, end } of slices) {
    const record = story.records.find((each) => each.seq === args["ringside.seq"]);
    assert.equal(end, nanoseconds(args["ringside.unfinished"] ? latest : record.time));
    assert.equal(
      start,
      args.title ? nanoseconds(recordOf("begin", args.title).time) : end - BigInt(record.span.duration_ns),
    );
  }

  const flow = items.filter((item) => item.flow_ids);
  assert.deepEqual(
    flow.map((item) => item.args.title ?? item.args.text),
    ["request", "elsewhere", "back"],
  );
  assert.equal(new Set(flow.flatMap((item) => item.flow_ids)).size, 1);
  assert.equal(flow[0].args["ringside.activity"], ACTIVITY);
  const reading = (name) => items.findLast((item) => item.track.counter && item.track.name === name);
  assert.deepEqual(
    [reading("Test-Cells:total").counter_value, reading("Test-Cells:level").double_counter_value],
    [7, -2.5],
  );
  const losses = items.filter((item) => item.name === "lost").map((item) => ({ type: "lost", ...item.args }));
  assert.equal(totalOf(losses, "lost"), story.records.at(-1).lost);
});

test("a span that reaches into the selected time is whole, and a filter leaves no span falsely unfinished", async (t) => {
  const titles = async (query) =>
    (await perfetto(t, story.session, query)).items
      .filter((item) => item.type === "TYPE_SLICE_BEGIN")
      .map((item) => item.args.title + (item.args["ringside.unfinished"] ? "…" : ""));
  const { time } = eventsOf(story.records, "packed")[0];
  assert.deepEqual(await titles(`from=${time}&to=${time}`), ["outer", "inner"]);
  const onMain = await titles(`filter=${encodeURIComponent(`tid == ${story.actor.pid} && title ~ "h*"`)}`);
  assert.deepEqual(onMain, ["hung…"]);
});

test("Perfetto gets every type of value, and the gap of a flight recorder", async (t) => {
  const actor = await Actor.start(server, { program: "span-actor" });
  const session = await server.session({ process: `${actor.pid}`, rundown: "none", max_bytes: 16384 });
  await actor.do("spans", 300, 7);
  await actor.do("extremes");
  const records = await server.finish(session);
  const { items } = await perfetto(t, session);
  assert.equal(items.find((item) => item.name === "gap").args.count, records[0].count);
  const slices = items.filter((item) => item.type === "TYPE_SLICE_BEGIN");
  assert.equal(slices.length, records.filter((record) => record.span?.phase === "end").length);
  for (const slice of slices)
    assert.ok(slice.track.thread && slice.args.number % 7 === (slice.parent ? (slice.parent.args.number + 1) % 7 : 0));

  const [high, low] = items.filter((item) => item.name === "every").map((item) => item.args);
  assert.deepEqual(
    [high.flag, high.u64, high.i64, high.f64, high.pointer, high.text, high.data],
    [true, 2n ** 64n - 1n, 2n ** 63n - 1n, 1e300, 2n ** 64n - 1n, '"\\\n\x01 é \ufffd', "AAH/gA=="],
  );
  assert.deepEqual([low.i8, low.i64, low.f32, low.f64], [-128, -(2n ** 63n), Number.NaN, -Infinity]);
});

test("the schema that reads our traces reads Chromium's own", async (t) => {
  const cdp = await browser.newBrowserCDPSession();
  const traceConfig = { includedCategories: ["toplevel"] };
  await cdp.send("Tracing.start", { transferMode: "ReturnAsStream", streamFormat: "proto", traceConfig });
  const { main } = await chromiumProcesses(browser);
  const complete = new Promise((resolve) => cdp.once("Tracing.tracingComplete", resolve));
  await cdp.send("Tracing.end");
  const [{ stream }, parts] = [await complete, []];
  for (let part = {}; !part.eof; parts.push(Buffer.from(part.data, part.base64Encoded ? "base64" : "utf8")))
    part = await cdp.send("IO.read", { handle: stream });

  const packets = await readPackets(t, schema, Buffer.concat(parts), true);
  const tracks = packets.map((packet) => packet.track_descriptor ?? {});
  const process = tracks.find((track) => track.process?.pid === main && track.process.process_name === "Browser");
  assert.ok(
    tracks.some(
      ({ thread, parent_uuid }) =>
        thread?.pid === main &&
        thread.tid === main &&
        thread.thread_name === "CrBrowserMain" &&
        parent_uuid === process.uuid,
    ),
  );
  assert.ok(tracks.some((track) => track.counter && track.parent_uuid));
  assert.ok(
    packets.some(
      (each) => each.timestamp && each.trusted_packet_sequence_id && each.track_event?.type === "TYPE_SLICE_BEGIN",
    ),
  );
  assert.ok(packets.some((packet) => packet.sequence_flags & 1));
  const realTime = packets
    .flatMap((packet) => packet.clock_snapshot?.clocks ?? [])
    .find((clock) => clock.clock_id === 1);
  assert.equal(typeof realTime.timestamp, "bigint");
});
