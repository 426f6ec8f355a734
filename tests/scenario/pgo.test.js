// A compiler's counters: their layout, their memory, and what the server says of them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { makeFolder, RINGSIDE, run } from "../support/children.js";
import { allocate, block, edge, methods, refusal, setSchema, types, values } from "../support/pgo.js";
import { assertRefused } from "../support/refusals.js";
import { isolatedEnvironment, Server } from "../support/server.js";

const alone = (t, options) =>
  Actor.start({ owner: t, env: isolatedEnvironment(makeFolder(t)) }, { first: [], ...options });
const callsOf = async (server, key) => (await server.get(`/v1/processes/${key}/pgo`)).methods.map(({ calls }) => calls);

async function offsets(actor, schema) {
  const all = [];
  for (const index of schema.keys()) all.push(await actor.do("pgo-offset", index));
  return all;
}

async function layOut(actor, schema) {
  await setSchema(actor, schema);
  return [await actor.ask("pgo-layout"), await offsets(actor, schema)];
}

test("every kind is laid out by its element and its alignment", async (t) => {
  const actor = await alone(t);
  assert.deepEqual(await layOut(actor, [block(0), ...types(1, 8), block(2)]), [84, [0, 8, 16, 80]]);
  assert.deepEqual(await layOut(actor, []), [0, []]);
  // Each stands after four bytes: its offset, and the end.
  const kinds = { 65: [4, 8], 66: [8, 16], 385: [4, 8], 386: [8, 16], 177: [8, 12], 130: [8, 16], 561: [8, 12] };
  Object.assign(kinds, { 514: [8, 16], 451: [8, 16], 452: [8, 16], 256: [4, 4], 320: [4, 4] });
  for (const [kind, [offset, end]] of Object.entries(kinds))
    assert.deepEqual([kind, await layOut(actor, [block(0), [kind, 1, 1, 0]])], [kind, [end, [0, offset]]]);
  assert.deepEqual(await layOut(actor, [...methods(0), ...values(1)]), [528, [0, 8, 264, 272]]);
  assert.deepEqual(await layOut(actor, [block(0), [66, 1, 0, 0], [65, 2, 3, 0]]), [16, [0, 4, 4]]);
});

test("a bad schema is refused at layout and at allocation, and is left as it was", async (t) => {
  const actor = await alone(t);
  const [count, table] = types(1);
  const cases = [
    ...[0, 1, 67, 197, 2 ** 32 - 1].map((kind) => [[block(0), [kind, 1, 1, 0]], "EINVAL"]),
    [[table], "EINVAL"],
    [[count, block(0), table], "EINVAL"],
    [[count, table, table], "EINVAL"],
    [[[177, 1, 0, 0], table], "EINVAL"],
    [[values(1)[0], table], "EINVAL"],
    [[count, values(1)[1]], "EINVAL"],
    [[[66, 0, 2 ** 32 - 1, 0]], "EOVERFLOW"],
    [Array(2).fill([65, 0, 2 ** 28, 0]), "EOVERFLOW"],
  ];
  for (const [schema, error] of cases) {
    assert.deepEqual([schema, await layOut(actor, schema)], [schema, [refusal(error), schema.map(() => 1)]]);
    assert.equal(await actor.ask("pgo-allocate", "m", 1, 1), refusal(error));
  }
  await setSchema(actor, [[66, 0, 2 ** 21, 0]]);
  assert.equal(await actor.ask("pgo-allocate", "m", 1, 1), refusal("E2BIG"));
  await setSchema(actor, [block(0)]);
  assert.equal(await actor.ask("pgo-allocate", "", 1, 1), refusal("EINVAL"));
  assert.equal(await actor.ask("pgo-allocate", "m".repeat(4096), 1, 1), refusal("ENAMETOOLONG"));
  assert.equal(await actor.ask("pgo-name", "type", 33, "Reserved"), refusal("EINVAL"));
  assert.equal(await actor.ask("pgo-likely", 0, 0), refusal("EINVAL"));
});

test("an ordered subset shares an earlier schema's counters, and nothing else does", async (t) => {
  const actor = await alone(t);
  const whole = [block(0), ...types(1), [177, 1, 1, 0x80000000], [196, 1, 32, 0], block(2), edge(2, 0)];
  const first = await allocate(actor, whole, "m");
  const places = await offsets(actor, whole);
  await actor.do("pgo-count", 5, 9);

  const part = whole.slice(3, 6);
  assert.equal(await allocate(actor, part, "m"), first);
  assert.deepEqual(await offsets(actor, part), places.slice(3, 6), "a table keeps its own count");
  assert.equal(await actor.do("pgo-peek", 2), 9);

  const others = [
    await allocate(actor, [block(2), block(0)], "m"),
    await allocate(actor, [edge(2, 1)], "m"),
    await allocate(actor, types(1, 8), "m"),
    await allocate(actor, whole, "m", 2),
    await allocate(actor, whole, "m", 1, 8),
    await allocate(actor, whole, "n"),
  ];
  assert.equal(new Set([first, ...others]).size, 7);
  assert.equal(await actor.do("pgo-peek", 5), 0);
  assert.equal(await allocate(actor, whole, "m"), first);
});

test("atomic counters are exact, and scalable ones exact below 8,192 and close above", async (t) => {
  const actor = await alone(t);
  for (const kind of [65, 66]) {
    await allocate(
      actor,
      Array.from({ length: 23 }, (_, site) => [kind, site, 1, 0]),
      `m${kind}`,
    );
    assert.equal(await actor.do("pgo-count", 20, 1234, "plain"), 1234);
    assert.equal(await actor.do("pgo-count", 21, 200000, "atomic", 4), 800000);
    assert.equal(await actor.do("pgo-count", 22, 2048, "scalable", 4), 8192);
    const errors = [];
    for (let entry = 0; entry < 20; entry++)
      errors.push(Math.abs((await actor.do("pgo-count", entry, 100000, "scalable", 4)) / 400000 - 1));
    // The standard deviation is about 1%.
    errors.sort((a, b) => a - b);
    assert.ok(errors[10] > 0 && errors[10] < 0.03 && errors[19] < 0.09, `${errors}`);
  }
});

test("threads that each count once are counted fairly", async (t) => {
  const actor = await alone(t);
  await allocate(actor, [block(0)], "m");
  await actor.do("pgo-count", 0, 8192, "scalable");
  // Each adds 2 with a chance of one half, so the sum has a deviation of 20.
  for (let thread = 0; thread < 400; thread++) await actor.do("pgo-count", 0, 1, "scalable");
  assert.ok(Math.abs((await actor.do("pgo-peek", 0)) - 8592) < 120);
});

test("scalable and histogram counts stop short of wrapping", async (t) => {
  const actor = await alone(t);
  await allocate(actor, [block(0), ...types(1)], "m");
  for (const offset of [0, 8]) await actor.do("pgo-poke", offset, 2 ** 32 - 2);
  assert.equal(await actor.do("pgo-count", 0, 10000000, "scalable"), 2 ** 32 - 2);
  await actor.do("pgo-sample", 2, 5, 100);
  assert.equal(await actor.do("pgo-peek", 1), 2 ** 32 - 1);
});

test("the server gives counts and likely types, methods and values, hottest first", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const empty = { methods: [], total_methods: 0, runs: 1, refused: 0, error: null };
  assert.deepEqual(await server.get(`${actor.path}/pgo`), empty);
  await allocate(actor, [edge(-1, 4)], "cold", 2);
  await allocate(actor, [block(0), edge(3, 9), ...types(4), ...methods(5), ...values(6), [451, 7, 1, 75]], 'hot"<', 3);
  await actor.do("pgo-count", 0, 50);
  await actor.do("pgo-count", 1, 20);
  await actor.do("pgo-sample", 3, 30, 100, 100, 100, 200, 300, 1);
  await actor.do("pgo-sample", 5, 3, 100);
  await actor.do("pgo-sample", 7, 3, 0, 0, "0xffffffffffffffff");
  await actor.do("pgo-poke", await actor.do("pgo-offset", 8), 200);
  await actor.do("pgo-name", "type", 100, "Old");
  await actor.do("pgo-name", "type", 100, "Circle");
  await actor.do("pgo-name", "type", 200, "Square");
  await actor.do("pgo-name", "method", 100, "draw");

  const reply = await server.get(`${actor.path}/pgo`);
  const likely = (handle, name, likelihood) => ({ handle, name, likelihood });
  const value = (value, likelihood) => ({ ...likely(null, null, likelihood), value });
  const classes = [likely("0x64", "Circle", 50), likely("0xc8", "Square", 16), likely("0x12c", null, 16)];
  assert.deepEqual(reply.methods[0], {
    ...{ id: 3, name: 'hot"<', code_hash: "0x7", entries: 9, calls: 50, weight: 106 },
    blocks: [{ site: 0, count: 50 }],
    edges: [{ site: 3, target: 9, count: 20 }],
    histograms: [
      { site: 4, kind: "type", flags: ["class"], count: 30, likely: classes },
      { site: 5, kind: "method", flags: ["delegate"], count: 3, likely: [likely("0x64", "draw", 100)] },
      { site: 6, kind: "value", flags: [], count: 3, likely: [value(0, 66), value("18446744073709551615", 33)] },
      { site: 7, kind: "type", flags: [], count: null, likely: [likely("0xc8", "Square", 75)] },
    ],
  });
  assert.deepEqual([reply.methods[1].calls, reply.methods[1].edges], [null, [{ site: -1, target: 4, count: 0 }]]);
  assert.deepEqual([await actor.do("pgo-likely", 3, 0), await actor.do("pgo-likely", 3, 3)], [100050, 0]);

  const names = async (query) => {
    const { methods, total_methods } = await server.get(`${actor.path}/pgo?${query}`);
    return [total_methods, ...methods.map(({ name }) => name)];
  };
  assert.deepEqual(await names("limit=1"), [2, 'hot"<']);
  assert.deepEqual(await names("method=c*"), [1, "cold"]);
  assert.deepEqual(await names("method=2"), [1, "cold"]);
  assert.deepEqual(await names("method=none"), [0]);
  const { status, json } = await server.request("GET", `${actor.path}/pgo?limit=0`);
  assert.deepEqual([status, json.detail.split(":")[0]], [400, "limit"]);
});

test("counters need no start and no server, and are read by each later server, and after a kill", async (t) => {
  const folder = makeFolder(t);
  const actor = await Actor.start({ owner: t, env: isolatedEnvironment(folder) }, { first: [] });
  await allocate(actor, [block(0)], "early");
  await actor.do("pgo-count", 0, 5);
  await actor.do("start");
  const first = await Server.start(t, { folder });
  await first.process(actor.pid);
  await actor.do("stop");
  assert.deepEqual(await callsOf(first, actor.pid), [5]);
  await first.kill();

  // With its descriptor gone, the agent has to put the counters in another file.
  await actor.do("take-descriptors");
  const second = await Server.start(t, { folder });
  await actor.do("start");
  await actor.do("pgo-count", 0, 2);
  await actor.do("check-descriptors");
  actor.kill("SIGKILL");
  await second.exited(actor.pid);
  assert.deepEqual(await callsOf(second, actor.pid), [7]);
});

test("a forked child has the counts of that moment at the same addresses, and then its own", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  await allocate(actor, [block(0)], "m");
  await actor.do("pgo-count", 0, 100);
  const child = await actor.do("pgo-fork", 0, 20);
  await server.exited(child);
  assert.deepEqual([await callsOf(server, actor.pid), await callsOf(server, child)], [[101], [120]]);
});

test("where no file may be made the counters still work, also after a fork, and the server says why", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  await actor.do("limit-file-size", 1000);
  await allocate(actor, [block(0)], "m");
  await actor.do("pgo-fork", 0, 20);
  assert.equal(await actor.do("pgo-peek", 0), 1);
  assert.match((await server.get(`${actor.path}/pgo`)).error, /could not share its counters/);
});

test("full memory refuses the rest, visibly, and the hottest are still found", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { env: { RINGSIDE_PGO_BUFFER: "64K" } });
  await setSchema(actor, [block(0), [66, 1, 500, 0]]);
  let count = 0;
  while ((await actor.ask("pgo-allocate", `m${count}`, count, 0)) > 0)
    await actor.do("pgo-count", 0, (7 * count++) % 16);
  assert.equal(await actor.ask("pgo-allocate", "late", 0, 0), refusal("ENOSPC"));
  await actor.do("pgo-allocate", "m0", 0, 0);
  const { methods, total_methods, refused } = await server.get(`${actor.path}/pgo?limit=2`);
  assert.deepEqual([methods.map(({ calls }) => calls), total_methods, refused], [[15, 14], 16, 2]);
  assert.equal((await server.request("GET", `${actor.path}/pgo/profile`)).headers["ringside-uncertain"], "true");
  const args = ["pgo", "save", `${actor.pid}`, "-o", "saved"];
  const saved = await run(t, RINGSIDE, args, { env: server.env, cwd: server.folder });
  assert.match(saved.errors, /2 methods and names found no room; raise RINGSIDE_PGO_BUFFER/);

  const misled = await Actor.start(server, { env: { RINGSIDE_PGO_BUFFER: "1T" } });
  assert.match(`${(await server.process(misled.pid)).warnings}`, /RINGSIDE_PGO_BUFFER="1T" was ignored/);
});

test("damage to the memory is reported, and harms neither the server nor the agent", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  await allocate(actor, [block(0)], "whole");
  const address = await allocate(actor, [block(0)], "damaged");
  await actor.do("pgo-poke", -8, 2 ** 32 - 1);
  const { methods, error } = await server.get(`${actor.path}/pgo`);
  assert.deepEqual(
    methods.map(({ name }) => name),
    ["whole"],
  );
  assert.match(error, /has damaged its PGO memory/);
  assert.equal((await server.request("GET", `${actor.path}/pgo/profile`)).status, 409);
  assert.equal(await allocate(actor, [block(0)], "damaged"), address);
});

test("counters that outgrow the server's memory budget are refused, and a few of them can still be read", async (t) => {
  const server = await Server.start(t, { args: ["--memory-budget", "32M"] });
  const actor = await Actor.start(server);
  await allocate(actor, [block(0)], "small");
  for (let id = 2; id <= 7; id++) await allocate(actor, [[66, 0, 1 << 20, 0]], `large${id}`, id);
  assert.equal((await server.get(`${actor.path}/pgo?method=small`)).total_methods, 1);
  assertRefused(await server.request("GET", `${actor.path}/pgo`), /^memory: .* these counters/);
  assertRefused(await server.request("GET", `${actor.path}/pgo/profile`), /^memory: /);
});
