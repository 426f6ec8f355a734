// Questions about a session. Each answer is checked against the session's own events.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { Server } from "../support/server.js";
import { read, startService, withQuery } from "../support/service.js";
import { eventsOf } from "../support/stream.js";

const SHARES = [0, 0.001, 0.07, 0.25, 0.5, 0.9, 0.999, 1];

const ask = (server, session, parameters = {}) => server.get(withQuery(`${session}/summary`, parameters));
const nanoseconds = (time) => BigInt(Date.parse(`${time.slice(0, 19)}Z`)) * 1000000n + BigInt(time.slice(20, 29));
const quantileOf = (sorted, share) =>
  sorted[Math.max(Math.ceil((Math.round(share * 1000) * sorted.length) / 1000), 1) - 1];

function countsOf(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}

async function measure(t, count) {
  const server = await Server.start(t);
  const service = await startService(server);
  const session = await server.session({ providers: [{ filter: 'event == "measured"' }], wait: "1s" });
  await service.do("measures", count);
  const events = eventsOf(await server.finish(session));
  assert.equal(events.length, count);
  const valuesOf = (field) => events.map((event) => event.fields[field]);
  const groupOf = async (field) => (await ask(server, session, { field, quantiles: SHARES.join(), top: 20 })).groups[0];
  return { valuesOf, groupOf };
}

test("with few values, quantiles and top values are exact", async (t) => {
  const { valuesOf, groupOf } = await measure(t, 1500);
  for (const field of ["whole", "real"]) {
    const [group, sorted] = [await groupOf(field), valuesOf(field).sort((a, b) => a - b)];
    assert.deepEqual([group.min, group.max, group.values], [sorted[0], sorted.at(-1), 1500]);
    assert.deepEqual([group.quantile_error, group.top_error], [0, 0]);
    for (const share of SHARES) assert.equal(group.quantiles[share], quantileOf(sorted, share), `${field} at ${share}`);
    assert.ok(Math.abs(group.mean / (sorted.reduce((a, b) => a + b) / 1500) - 1) < 1e-12);
    const top = [...countsOf(sorted)].sort((a, b) => b[1] - a[1] || a[0] - b[0]).slice(0, 20);
    assert.deepEqual(
      group.top,
      top.map(([value, count]) => ({ value, count })),
    );
  }
  const { min, max, quantiles } = await groupOf("number");
  assert.deepEqual(
    [min, quantiles[0.5], max],
    [1500n, 751n, 1n].map((less) => String(2n ** 64n - less)),
  );
});

test("with many values they are approximate, and no further off than they say", async (t) => {
  const { valuesOf, groupOf } = await measure(t, 60000);
  for (const field of ["whole", "real", "label"]) {
    const [group, counts] = [await groupOf(field), countsOf(valuesOf(field))];
    assert.ok(group.top_error > 0 && group.top_error <= 60000 / 512, `${field}: ${group.top_error}`);
    for (const { value, count, count_error: error = 0 } of group.top) {
      assert.ok(error <= group.top_error && count <= counts.get(value) && counts.get(value) <= count + error, value);
      counts.delete(value);
    }
    for (const [value, count] of counts) assert.ok(count <= group.top.at(-1).count + group.top_error, `${value}`);
    if (field === "label") continue;
    const sorted = valuesOf(field).sort((a, b) => a - b);
    assert.deepEqual([group.min, group.max, group.quantile_error], [sorted[0], sorted.at(-1), 0.004]);
    for (const share of SHARES) {
      const exact = quantileOf(sorted, share);
      assert.ok(Math.abs(group.quantiles[share] - exact) <= 0.004 * Math.abs(exact), `${field} at ${share}`);
    }
  }
});

test("odd values keep their form, and NaN has no place among quantiles", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session();
  await actor.do("extremes");
  await actor.do("mixed", "x".repeat(300));
  await actor.do("write", "misfit", 100);
  const groupOf = async (field, event = "every") =>
    (await ask(server, session, { field })).groups.find((group) => group.event === event);
  const single = await groupOf("f32");
  assert.deepEqual([single.min, single.max, single.mean, single.values], [0.1, "Infinity", "Infinity", 3]);
  assert.ok(single.top.some(({ value }) => value === "NaN"));
  const whole = await groupOf("i64");
  assert.deepEqual([whole.min, whole.max], ["-9223372036854775808", "9223372036854775807"]);
  assert.deepEqual((await groupOf("flag")).top[0], { value: false, count: 2 });
  assert.equal((await groupOf("pointer")).max, "0xffffffffffffffff");
  assert.deepEqual(
    (await groupOf("data")).top.map(({ value }) => value),
    ["", "AAH/gA==", null],
  );
  assert.deepEqual((await groupOf("text", "alarm")).top, [{ value: "x".repeat(256), count: 1, truncated: true }]);
  assert.equal((await groupOf("data", "blob")).values, 0);
  assert.deepEqual(Object.keys(await groupOf("text", "plain")), ["provider", "event", "count", "rate"]);
  assert.deepEqual((await groupOf("tid")).top, [{ value: actor.pid, count: 3 }]);
  assert.match((await ask(server, session, { field: "txet" })).warnings[0], /^field: .*the nearest is "text"/);
});

test("a span gives its duration and its fields once", async (t) => {
  const server = await Server.start(t);
  const service = await startService(server);
  const session = await server.session();
  await service.do("serve", 50, 1000);
  const ends = eventsOf(await server.finish(session), "request").filter(({ span }) => span.phase === "end");
  const durations = ends.map(({ span }) => span.duration_ns).sort((a, b) => a - b);
  const filter = 'event == "request"';
  const [group] = (await ask(server, session, { filter, field: "duration" })).groups;
  assert.deepEqual([group.count, group.spans, group.values], [100, 50, 50]);
  assert.deepEqual([group.quantiles[0.9], group.max], [durations[44], durations[49]]);
  assert.equal((await ask(server, session, { filter, field: "number" })).groups[0].top[0].count, 1);
});

test("counts and rates are by event and over a time, and polls add up to the whole", async (t) => {
  const server = await Server.start(t);
  const actors = [await Actor.start(server), await Actor.start(server)];
  const session = await server.session({ wait: "1s" });
  const question = { interval: "10ms", field: "number" };
  const empty = await ask(server, session, question);
  assert.deepEqual([empty.events, empty.last_seq, empty.rate, empty.groups, empty.series], [0, 0, null, [], []]);

  const [polled, times] = [new Map(), []];
  for (let round = 0, after = 0; round < 5; round++) {
    times.push(await actors[0].now());
    await Promise.all(actors.map((actor) => actor.do("emit", round, 2000)));
    await actors[0].do("mixed", "text");
    await actors[1].ask("write", "flat", 100000);
    const { last_seq, series, lost } = await ask(server, session, { ...question, after });
    for (const { time, count } of series) polled.set(time, (polled.get(time) ?? 0) + count);
    assert.equal(lost, 1);
    after = last_seq;
  }
  const events = eventsOf(await server.finish(session));
  const whole = await ask(server, session, question);
  assert.deepEqual([whole.events, whole.lost, whole.gap], [20025, 5, 0]);
  assert.deepEqual(
    whole.groups.map(({ event, count }) => `${event} ${count}`),
    ["numbered 20005", "alarm 5", "detail 5", "plain 5", "packed 5"],
  );
  const bucketOf = (event) => `${event.time.slice(0, 22)}0000000Z`;
  for (const { time, count, max } of whole.series) {
    const inside = events.filter((event) => bucketOf(event) === time);
    const numbers = eventsOf(inside, "numbered").map((event) => event.fields.number);
    assert.deepEqual([count, polled.get(time)], [inside.length, inside.length]);
    assert.equal(max, numbers.length > 0 ? Math.max(...numbers) : undefined);
  }

  const part = await ask(server, session, { from: times[1], to: times[3], filter: "thread > 0 && number < 10" });
  assert.deepEqual([part.from, part.to, part.events], [times[1], times[3], 40]);
  assert.equal(part.groups[0].rate, 40e9 / Number(nanoseconds(times[3]) - nanoseconds(times[1])));
});

test("what a flight recorder has overwritten is a gap, unless it is older than the question", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session({ max_bytes: "64K", wait: "1s" });
  const early = await actor.now();
  await actor.do("emit", 0, 20000);
  const late = await actor.now();
  await actor.do("emit", 0, 10);
  const whole = await ask(server, session, { from: early });
  assert.equal(whole.events + whole.gap, 20010);
  assert.equal(whole.from, eventsOf(await read(server, session, { limit: 1 }))[0].time, "the rate is of what is there");
  const recent = await ask(server, session, { from: late });
  assert.deepEqual([recent.events, recent.gap], [10, 0]);
});

test("a session lists the schemas that it holds, each once", async (t) => {
  const server = await Server.start(t);
  const session = await server.session();
  assert.deepEqual(await server.get(`${session}/providers`), { providers: [] });
  for (const field of ["depth", "depth", "height"])
    await (await Actor.start(server)).do("define", "Own", "dive", field);
  const { providers } = await server.get(`${session}/providers`);
  assert.deepEqual(
    providers.map(({ name, events }) => [name, events.map((event) => event.fields[0].name)]),
    [["Own", ["depth", "height"]]],
  );
});

test("a session lists both schemas of an event to which two processes give different levels", async (t) => {
  const server = await Server.start(t);
  const session = await server.session();
  for (const level of [2, 3, 2]) await (await Actor.start(server)).do("define", "Own", "dive", "depth", level);
  const [{ events }] = (await server.get(`${session}/providers`)).providers;
  assert.deepEqual(
    events.map(({ level }) => level),
    ["error", "warning"],
  );
});

test("a bad question names its parameter", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session({ wait: "1s" });
  await actor.do("emit", 0, 500000);
  for (const parameters of [
    { top: 5 },
    { top: 1001, field: "a" },
    { quantiles: "0.5,99", field: "a" },
    { quantiles: "0.5,", field: "a" },
    { quantiles: "nan", field: "a" },
    { interval: "0" },
    { interval: "5" },
    { interval: "1ns" },
    { from: "yesterday" },
    { filter: "a >" },
    { field: "x".repeat(256) },
  ]) {
    const { status, json } = await server.request("GET", withQuery(`${session}/summary`, parameters));
    assert.equal(status, 400, JSON.stringify(parameters));
    assert.ok(json.detail.startsWith(`${Object.keys(parameters)[0]}: `), json.detail);
  }
});
