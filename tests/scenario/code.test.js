// Code ranges of every kind, as live events, in rundowns, and in lookups.
import assert from "node:assert/strict";
import { constants } from "node:os";
import { test } from "node:test";
import { Actor, BLOCK, HELPER, METHOD, STUB } from "../support/actor.js";
import { Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

const { EINVAL, ENAMETOOLONG, ENOENT, ERANGE } = constants.errno;
const CODE = [{ name: "Ringside-Code" }];

const ONE_OF_EACH = [
  `add 0 ${METHOD} 0x1000 0x40 method`,
  `add 0 ${HELPER} 0x1040 0x18 barrier`,
  `add 0 ${BLOCK} 0x2000 0x100 block`,
  `add 0 ${STUB} 0x2000 0x10 stub`,
];

async function setUp(t, first = [], env = {}) {
  const server = await Server.start(t);
  return { server, actor: await Actor.start(server, { env, first: ["heap jit 0x1000 0xf000", ...first, "start"] }) };
}

/** Such as "load method", "present:start method" or "rundown_complete:start 3". */
const story = (records) =>
  eventsOf(records).map(
    ({ event, fields }) => `${event}${fields.phase ? `:${fields.phase}` : ""} ${fields.name ?? fields.count}`,
  );

const brief = (symbols) => symbols.map((symbol) => symbol && `${symbol.start}+${symbol.size} ${symbol.name}`);

for (const [stubs, names] of [
  ["blocks", ["method", "barrier", "block"]],
  ["individual", ["method", "barrier", "block", "stub"]],
]) {
  test(`with ${stubs}: each kind is in live events and in every rundown`, async (t) => {
    const { server, actor } = await setUp(t);
    const live = await server.session({ providers: CODE, stubs, rundown: "none" });
    for (const command of ONE_OF_EACH) await actor.do(...command.split(" "));
    assert.deepEqual(
      story(await server.finish(live)),
      names.map((name) => `load ${name}`),
    );

    const session = await server.session({ stubs });
    assert.deepEqual(await server.post(`${actor.path}/rundown`), { count: 4, uncertain: false });
    const rundown = (phase) => [
      ...names.map((name) => `present:${phase} ${name}`),
      `rundown_complete:${phase} ${names.length}`,
    ];
    assert.deepEqual(story(await server.finish(session)), ["start", "request", "end"].flatMap(rundown));
  });
}

test("ranges from before any server are in the start rundown of a session that was waiting", async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ process: "actor" });
  const first = ["heap jit 0 0", ONE_OF_EACH[1], "start", ONE_OF_EACH[0], "exit"];
  await Actor.launch(server, { first }).wait();
  await server.exited("actor");
  assert.deepEqual(story(await server.finish(session)), [
    "present:start barrier",
    "rundown_complete:start 1",
    "load method",
    "present:end method",
    "present:end barrier",
    "rundown_complete:end 2",
  ]);
});

test("methods come under their own keyword, and helpers, blocks and stubs under either", async (t) => {
  const { server } = await setUp(t, [...ONE_OF_EACH, "add-detailed 0 0x3000 ahead 1"]);
  const namesUnder = async (keywords) => {
    const session = await server.session({ providers: [{ keywords }], rundown: "start", stubs: "individual" });
    return eventsOf(await server.finish(session), "present").map((event) => event.fields.name);
  };
  assert.deepEqual(await namesUnder("0x10"), ["method", "barrier", "block", "stub"]);
  assert.deepEqual(await namesUnder("0x20"), ["barrier", "block", "stub", "ahead"]);
  assert.deepEqual(await namesUnder("0x1"), []);
});

test("stubs move and go with their block, and a destroyed heap unloads all that it held", async (t) => {
  const { server, actor } = await setUp(t, ONE_OF_EACH);
  const stream = await server.webSocket(`${actor.path}/symbols`);
  await actor.do("move", 0, BLOCK, 0x2000, 0x2008);
  assert.deepEqual(brief(await server.resolve(actor.pid, [0x2000, 0x2008, 0x2018])), [
    null,
    "0x2008+16 stub",
    "0x2008+256 block",
  ]);
  await actor.do("remove", 0, BLOCK, 0x2008);
  await actor.do("destroy", 0);
  actor.send("exit");

  const records = await stream.all();
  assert.deepEqual(story(records).slice(5), [
    "move block",
    "move stub",
    "unload stub",
    "unload block",
    "unload method",
    "unload barrier",
  ]);
  assert.deepEqual(
    eventsOf(records, "move").map(({ fields }) => [fields.from, fields.start]),
    Array(2).fill(["0x2000", "0x2008"]),
  );
  assert.deepEqual((await server.get(`${actor.path}/heaps`)).heaps, []);
});

test("a range of size 0 is bounded by its successor or the heap's end, and `load` gives the 0", async (t) => {
  const { server, actor } = await setUp(t, ["end 0 0x3000"]);
  const stream = await server.stream(`${actor.path}/symbols?follow=true`);
  await actor.do("add", 0, BLOCK, 0x1000, 0, "first");
  await actor.do("add", 0, BLOCK, 0x1800, 0, "last");
  assert.deepEqual(brief(await server.symbols(actor.pid)), ["0x1000+2048 first", "0x1800+6144 last"]);
  await actor.do("add", 0, STUB, 0x3000, 0x10, "past the end");
  assert.deepEqual(brief(await server.resolve(actor.pid, [0x2fff, 0x3010])), ["0x1800+6160 last", null]);
  assert.equal((await stream.find((record) => record.fields.name === "last")).fields.size, 0);
});

test("an address resolves to what was there at the time, also after the process has exited", async (t) => {
  const { server, actor } = await setUp(t);
  const times = [await actor.now()];
  for (const command of [
    ["add", 0, METHOD, 0x1000, 16, "old"],
    ["move", 0, METHOD, 0x1000, 0x2000],
    ["add", 0, METHOD, 0x1000, 32, "new"],
  ]) {
    await actor.do(...command);
    times.push(await actor.now());
  }
  actor.kill("SIGKILL");
  await server.exited(actor.pid);

  const found = await server.resolve(actor.pid, Array(4).fill(0x1008), times);
  assert.deepEqual(
    found.map((symbol) => symbol?.name),
    [undefined, "old", undefined, "new"],
  );
  const old = await server.get(`${actor.path}/symbols/0x1008?at=${times[1]}`);
  assert.ok(old.offset === 8 && times[0] < old.loaded_at && old.loaded_at < times[1] && times[1] < old.unloaded_at);
  assert.deepEqual(brief(await server.symbols(actor.pid, `at=${times[1]}`)), ["0x1000+16 old"]);
  const ancient = await server.request("GET", `${actor.path}/symbols/0x1008?at=2001-01-01T00:00:00Z`);
  assert.deepEqual([ancient.status, ancient.json.uncertain, ancient.json.before_horizon], [404, true, true]);
});

test("a lookup gives tier, module, method id, line and inlined frames", async (t) => {
  const { server, actor } = await setUp(t, ["add-detailed 0 0x3000 outer 1"]);
  assert.deepEqual((await server.resolve(actor.pid, [0x301f]))[0], {
    start: "0x3000",
    size: 256,
    name: "outer",
    kind: "method",
    heap: "jit",
    precompiled: true,
    tier: "optimized",
    module: "library",
    method_id: 77,
    offset: 31,
    file: "inner.src",
    line: 3,
    frames: [
      { function: "inlined", file: "inner.src", line: 3 },
      { function: "outer", file: "outer.src", line: 11 },
    ],
  });
});

test("/heaps gives the used bytes that no range names", async (t) => {
  const { server, actor } = await setUp(t, [...ONE_OF_EACH, "end 0 0x3000"]);
  assert.deepEqual((await server.get(`${actor.path}/heaps`)).heaps, [
    { name: "jit", base: "0x1000", size: 0xf000, used_bytes: 0x2000, unnamed_bytes: 0x2000 - 0x158, ranges: 4 },
  ]);
});

test("pages of any size give each symbol once, a block before its stubs", async (t) => {
  const { server, actor } = await setUp(t, [...ONE_OF_EACH, `add 0 ${STUB} 0x2010 1 second`]);
  for (const limit of [1, 2, 3, 5]) {
    const names = (await server.symbols(actor.pid, `limit=${limit}`)).map((symbol) => symbol.name);
    assert.deepEqual(names, ["method", "barrier", "block", "stub", "second"]);
  }
  assert.equal((await server.get(`${actor.path}/symbols?limit=5`)).next, null);
});

test("a bad call is a negative errno, and changes nothing", async (t) => {
  const { server, actor } = await setUp(t, [...ONE_OF_EACH, "heap anywhere 0 0"]);
  const before = await server.symbols(actor.pid);
  const cases = [
    [ERANGE, "add", 0, METHOD, 0xfff, 0x100, "below"],
    [ERANGE, "add", 0, METHOD, 0x1000, 0xf001, "beyond"],
    [ERANGE, "add", 1, METHOD, 0x1000, "0xfffffffffffff800", "wraps"],
    [EINVAL, "add", 1, METHOD, 0x1000, 0, "unbounded"],
    [EINVAL, "add", 0, 9, 0x1000, 1, "no such kind"],
    [ENAMETOOLONG, "add", 0, METHOD, 0x1000, 1, "n".repeat(4096)],
    [ENOENT, "add", 0, STUB, 0x1000, 1, "in a method"],
    [ENOENT, "add", 0, STUB, 0x20f8, 9, "sticks out"],
    [ENOENT, "remove", 0, METHOD, 0x1001],
    [ENOENT, "remove", 0, HELPER, 0x1000],
    [ENOENT, "remove", 1, METHOD, 0x1000],
    [ERANGE, "move", 0, BLOCK, 0x2000, 0xff80],
    [ENOENT, "move", 0, STUB, 0x2000, 0x5000],
    [ERANGE, "end", 0, 0x10001],
    [EINVAL, "heap", "half given", 0, 16],
    [ERANGE, "heap", "wraps", "0xffffffffffffff00", 0x200],
  ];
  for (const [errno, ...command] of cases) assert.equal(await actor.ask(...command), -errno, command.join(" "));
  assert.deepEqual(await server.symbols(actor.pid), before);
});

test("an enumerator's blocks are reported with no push, and go when it no longer gives them", async (t) => {
  const { server, actor } = await setUp(t, ["end 0 0x4000", "table 0 0x1000 0x2000"]);
  const session = await server.session({ stubs: "individual" });
  await actor.do("add", 0, METHOD, 0x3800, 16, "pushed");
  await actor.do("table", 0, 0x2000, 0x3000);
  assert.deepEqual(brief(await server.symbols(actor.pid)), [
    "0x2000+4096 enumerated block",
    "0x3000+2048 enumerated block",
    "0x3800+16 pushed",
  ]);
  const events = eventsOf(await server.finish(session)).filter((event) => event.fields.start);
  assert.deepEqual(
    events.map(({ event, fields }) => `${event} ${fields.start}`),
    [
      "present 0x1000",
      "present 0x2000",
      "load 0x3800",
      "load 0x3000",
      "unload 0x1000",
      "present 0x2000",
      "present 0x3000",
      "present 0x3800",
    ],
  );
});

test("code changes get through a full event buffer, in order with their thread's events", async (t) => {
  const { server, actor } = await setUp(t, [], { RINGSIDE_BUFFER: "256K" });
  const session = await server.session({ rundown: "none" });
  await server.child.pause();
  await actor.do("add", 0, METHOD, 0x1000, 16, "before");
  await actor.do("emit", 0, 100000);
  await actor.do("add", 0, METHOD, 0x2000, 16, "after");
  server.child.kill("SIGCONT");
  const events = eventsOf(await server.finish(session));
  assert.deepEqual(
    [events[0].fields.name, events[1].event, events.at(-1).fields.name],
    ["before", "numbered", "after"],
  );
});

test("lost changes heal, and lookups in between say that they are uncertain", async (t) => {
  const { server, actor } = await setUp(t, ["heap many 0 0", ONE_OF_EACH[0]], { RINGSIDE_BUFFER: "256K" });
  const session = await server.session({ rundown: "none" });
  const before = await actor.now();
  await server.symbols(actor.pid);
  await server.child.pause();
  await actor.do("add-many", 1, 0x100000, 40000);
  await actor.do("remove", 0, METHOD, 0x1000);
  const between = await actor.now();
  server.child.kill("SIGCONT");

  assert.equal((await server.symbols(actor.pid)).length, 40000);
  const uncertainAt = async (at) =>
    (await server.post(`${actor.path}/symbols/resolve?at=${at}`, { addresses: ["0x1000"] })).uncertain;
  assert.deepEqual(
    [await uncertainAt(before), await uncertainAt(between), await uncertainAt(await actor.now())],
    [false, true, false],
  );
  const records = await server.finish(session);
  assert.ok(totalOf(records, "lost") > 0);
  assert.deepEqual([eventsOf(records, "load").length, eventsOf(records, "unload").length], [40000, 1]);
});

test("rundowns are consistent while other threads add, move and free code", async (t) => {
  const { server, actor } = await setUp(t, ["heap stirred 0x100000 0x20000"]);
  const session = await server.session({ stubs: "individual", max_bytes: "1G" });
  await actor.do("stir", 1);
  for (let i = 0; i < 20; i++) await server.post(`${actor.path}/rundown`);
  await actor.do("settle");
  await server.post(`${actor.path}/rundown`);

  const keyOf = (start, { kind }) => `${start} ${kind}`;
  const live = new Set();
  let present = [];
  for (const { event, fields } of eventsOf(await server.finish(session))) {
    if (event === "unload" || event === "move") assert.ok(live.delete(keyOf(fields.from ?? fields.start, fields)));
    if (event === "load" || event === "move") live.add(keyOf(fields.start, fields));
    if (event === "present") present.push(fields);
    if (event !== "rundown_complete") continue;
    assert.deepEqual(new Set(present.map((range) => keyOf(range.start, range))), live);
    for (const level of [present.filter(({ kind }) => kind === "stub"), present.filter(({ kind }) => kind !== "stub")])
      assert.ok(
        level.every((range, i) => i === 0 || Number(level[i - 1].start) + level[i - 1].size <= Number(range.start)),
      );
    present = [];
  }
  assert.ok(live.size > 0);
});
