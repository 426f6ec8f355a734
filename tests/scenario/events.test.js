// What a process writes is what a client reads.
import assert from "node:assert/strict";
import { constants } from "node:os";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

const { EINVAL, EMSGSIZE, ENAMETOOLONG } = constants.errno;

async function setUp(t, env) {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { env });
  return { server, actor, session: await server.session() };
}

const blob = (payloadSize) =>
  Buffer.from(Array.from({ length: payloadSize - 4 }, (_, i) => i % 251)).toString("base64");

for (const clock of ["auto", "monotonic"]) {
  test(`a record names its process, thread, time and schema (${clock} clock)`, async (t) => {
    const { server, actor, session } = await setUp(t, { RINGSIDE_CLOCK: clock });
    const before = await actor.now();
    await actor.do("emit", 3, 1, 42);
    const after = await actor.now();

    const [{ time, ...event }, end] = await server.finish(session);
    assert.deepEqual(event, {
      type: "event",
      seq: 1,
      process: (await server.get(actor.path)).id,
      pid: actor.pid,
      tid: actor.pid,
      provider: "Test-Events",
      event: "numbered",
      level: "info",
      fields: { thread: 3, number: 42 },
    });
    assert.match(time, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z$/);
    assert.ok(before < time && time < after, `${before} < ${time} < ${after}`);
    assert.deepEqual(end, { type: "end", reason: "stopped", events: 1, lost: 0 });
  });
}

test("every field type keeps its extreme values", async (t) => {
  const { server, actor, session } = await setUp(t);
  await actor.do("extremes");
  await actor.do("mixed", "text");
  const records = await server.finish(session);

  const zeros = { flag: false, u8: 0, u16: 0, u32: 0, i8: 0, i16: 0, i32: 0, pointer: "0x0" };
  assert.deepEqual(
    eventsOf(records, "every").map((event) => event.fields),
    [
      {
        flag: true,
        u8: 255,
        u16: 65535,
        u32: 4294967295,
        u64: "18446744073709551615",
        i8: 127,
        i16: 32767,
        i32: 2147483647,
        i64: "9223372036854775807",
        f32: 0.1,
        f64: 1e300,
        pointer: "0xffffffffffffffff",
        text: '"\\\n\x01 é \ufffd',
        data: "AAH/gA==",
      },
      {
        ...zeros,
        u64: 2 ** 53 - 1,
        i8: -128,
        i16: -32768,
        i32: -2147483648,
        i64: "-9223372036854775808",
        f32: "NaN",
        f64: "-Infinity",
        text: null,
        data: null,
      },
      { ...zeros, u64: "9007199254740992", i64: 1 - 2 ** 53, f32: "Infinity", f64: 5e-324, text: "", data: "" },
    ],
  );
  assert.deepEqual(eventsOf(records, "packed")[0].fields, {
    a: 1,
    b: 0x1122334455,
    c: -3,
    d: 0.1,
    e: "0xabc",
    f: 0.1,
    g: true,
  });
  assert.deepEqual(eventsOf(records, "plain")[0].fields, {});
});

test("the four ways to write give the same record, up to 64 KiB", async (t) => {
  const { server, actor, session } = await setUp(t);
  const sizes = [4, 5, 11, 12, 19, 20, 31, 36, 37, 500, 8200, 65536];
  const ways = ["macro", "flat", "gather", "reserve"];
  for (const size of sizes) for (const way of ways) await actor.do("write", way, size);
  await actor.do("write", "cancel", 100);

  const records = await server.finish(session);
  assert.deepEqual(
    eventsOf(records).map((event) => event.fields.data),
    sizes.flatMap((size) => ways.map(() => blob(size))),
  );
  assert.equal(totalOf(records, "lost"), 0);
});

test("an event that is too large is refused and counted", async (t) => {
  const { server, actor, session } = await setUp(t);
  assert.equal(await actor.ask("write", "flat", 65537), -EMSGSIZE);
  assert.equal(await actor.ask("write", "gather", 100000), -EMSGSIZE);
  assert.equal(await actor.ask("write", "reserve", 65537), -1);
  await actor.do("write", "macro", 100000);
  assert.deepEqual((await server.finish(session)).at(-1), { type: "end", reason: "stopped", events: 0, lost: 4 });
});

test("a disabled event evaluates nothing and is no error", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  assert.equal(await actor.ask("evaluations"), 0);
  assert.equal(await actor.ask("write", "flat", 100000), 0);
  const session = await server.session();
  assert.equal(await actor.ask("evaluations"), 1);
  await server.finish(session);
  assert.equal(await actor.ask("evaluations"), 0);
});

test("writes nest four deep, and deeper ones are counted as lost", async (t) => {
  const { server, actor, session } = await setUp(t);
  assert.equal(await actor.ask("nest", 6), 4);
  const records = await server.finish(session);
  assert.deepEqual(
    eventsOf(records)
      .map((event) => event.fields.number)
      .sort(),
    [0, 1, 2, 3],
  );
  assert.equal(totalOf(records, "lost"), 2);
});

test("an event that cannot be decoded arrives as raw bytes with an error, and is counted", async (t) => {
  const { server, actor, session } = await setUp(t);
  await actor.do("write", "misfit", 7);
  await actor.do("no-schema");
  const [misfit, nameless] = await server.finish(session);
  assert.deepEqual([misfit.event, misfit.fields, misfit.raw], ["blob", null, "AwAAAAAB"]);
  assert.match(misfit.error, /does not fit/);
  assert.deepEqual([nameless.event, nameless.fields, nameless.raw], [null, null, "AQI="]);
  assert.match(nameless.error, /schema/);
  assert.equal((await server.get(actor.path)).undecodable, 2);
});

test("a provider defined at run time misses nothing, and its names stay text", async (t) => {
  const { server, actor, session } = await setUp(t);
  const names = ['La"te\n', "<b>\\", Buffer.from([0x66, 0xff])];
  await actor.do("define", ...names);
  await actor.do("define", ...names);

  const events = eventsOf(await server.finish(session));
  assert.deepEqual(
    events.map((event) => [event.provider, event.event, event.fields]),
    Array(2).fill([names[0], names[1], { "f\ufffd": 5 }]),
  );
  const { providers } = await server.get(`${actor.path}/providers`);
  assert.deepEqual(providers.find((provider) => provider.name === names[0]).events, [
    {
      name: names[1],
      id: 9,
      role: "event",
      clock: "precise",
      level: "info",
      keywords: "0x0",
      fields: [{ name: "f\ufffd", type: "u8" }],
    },
  ]);
});

test("a bad definition is an errno", async (t) => {
  const { actor } = await setUp(t);
  assert.equal(await actor.ask("define", "", "event", "field"), -EINVAL);
  assert.equal(await actor.ask("define", "Ringside-Code", "event", "field"), -EINVAL);
  assert.equal(await actor.ask("define", "Provider", "e".repeat(256), "field"), -ENAMETOOLONG);
  assert.equal(await actor.ask("define", "Provider", "event", ""), -EINVAL);
});
