// A program hears its own events, whatever its callbacks do.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Actor, BLOCK, METHOD, STUB } from "../support/actor.js";
import { BUILD, makeFolder, output } from "../support/children.js";
import { comparable, listened } from "../support/listened.js";
import { isolatedEnvironment, Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

const { EBADF, EINVAL, EMSGSIZE, ENOENT, ENOSPC, ERANGE } = constants.errno;
const POOL = join(BUILD, "lib/ringside/example-pool");
const [INFO, JIT, PRECOMPILED] = [4, 0x10, 0x20];

/** With no server, the actor never calls ringside_start. Listener 0 prints what `heard` reads. */
async function setUp(t, server, env) {
  const folder = makeFolder(t);
  const place = server ?? { owner: t, env: isolatedEnvironment(folder) };
  const actor = await Actor.start(place, { program: "span-actor", first: server ? ["start"] : [], env });
  await actor.do("listen", 0, join(folder, "heard"));
  return { actor, heard: () => listened(readFileSync(join(folder, "heard"), "utf8")) };
}

const namesOf = (records) => records.map(({ event }) => event);

test("a listener needs no server and no start, and takes what it subscribes to", async (t) => {
  const { actor, heard } = await setUp(t);
  await actor.do("mixed", "unheard");
  await actor.do("subscribe", 0, "Test-E*", INFO, 0x4);
  assert.equal(await actor.do("evaluations"), 0);
  const before = await actor.now();
  await actor.do("mixed", "one");
  const after = await actor.now();
  assert.deepEqual(namesOf(heard()).sort(), ["alarm", "plain"]);
  const { provider, level, tid, fields, time } = heard().find(({ event }) => event === "alarm");
  assert.deepEqual([provider, level, tid, fields], ["Test-Events", "error", actor.pid, { text: "one" }]);
  assert.ok(before < time && time < after);

  await actor.do("subscribe", 0, "Test-E*", 0, 0x2);
  await actor.do("mixed", "two");
  assert.deepEqual(namesOf(heard().slice(2)).sort(), ["detail", "plain"]);
  await actor.do("unsubscribe", 0, "Test-E*");
  assert.equal(await actor.do("evaluations"), 0);
  assert.equal(heard().length, 4);
});

test("it hears providers that appear later", async (t) => {
  const { actor, heard } = await setUp(t);
  await actor.do("subscribe", 0, "Late-*");
  await actor.do("define", "Late-One", "arrived", "value");
  await actor.do("define", "Other", "arrived", "value");
  assert.deepEqual(
    heard().map(({ provider, event, fields }) => [provider, event, fields]),
    [["Late-One", "arrived", { value: 5 }]],
  );
});

test("it decodes what the server does, from every way of writing", async (t) => {
  const server = await Server.start(t);
  const { actor, heard } = await setUp(t, server);
  const session = await server.session();
  await actor.do("subscribe", 0, "*");
  for (const context of [[], ["activity", "new"], ["begin", 0, "outer"], ["begin", 1]]) {
    if (context.length > 0) await actor.do(...context);
    await actor.do("mixed", "tëxt");
    await actor.do("no-schema");
    assert.equal(await actor.do("nest", 1), 1);
    for (const way of ["flat", "gather", "macro", "reserve", "cancel", "misfit"]) await actor.do("write", way, 100);
    for (const way of ["flat", "gather", "reserve"]) await actor.do("write", way, 65536);
  }
  await actor.do("hand-over", 1);
  await actor.do("end-span", 0);
  const records = await server.finish(session);
  assert.equal(eventsOf(records, "blob").length, 4 * 8);
  assert.deepEqual(comparable(heard()), comparable(records));
  assert.equal(await actor.do("missed", 0), 0);
});

test("it hears what the buffer drops, and outlasts the server", async (t) => {
  const server = await Server.start(t);
  const { actor } = await setUp(t, server, { RINGSIDE_BUFFER: "256K" });
  await actor.do("listen", 1, "count");
  await actor.do("subscribe", 1, "Test-Events");
  const session = await server.session({ providers: [{ name: "Test-Events" }] });
  await server.child.pause();
  await actor.do("emit", 0, 50000);
  server.child.kill("SIGCONT");
  const records = await server.finish(session);
  assert.ok(totalOf(records, "lost") > 0);
  assert.equal(eventsOf(records).length + totalOf(records, "lost"), 50000);
  await server.kill();
  await actor.do("stop");
  await actor.do("emit", 0, 10);
  assert.equal(await actor.do("calls"), 50010);
});

test("what only a listener wants does not reach the server", async (t) => {
  const server = await Server.start(t);
  const { actor, heard } = await setUp(t, server);
  await actor.do("subscribe", 0, "Test-Events");
  await actor.do("emit", 0, 3);
  const { events, lost } = await server.get(actor.path);
  assert.deepEqual([heard().length, events, lost], [3, 0, 0]);
});

test("it gets a span's end only if it had the begin, and each change of a counter", async (t) => {
  const { actor, heard } = await setUp(t);
  await actor.do("listen", 1, "count");
  await actor.do("subscribe", 1, "Test-Spans");
  await actor.do("begin", 0);
  await actor.do("count", 5);
  await actor.do("subscribe", 0, "Test-*");
  for (const command of [["begin", 1], ["count", 2], ["set", 1.5], ["now"], ["end-span", 1], ["end-span", 0]])
    await actor.do(...command);
  const [begin, total, level, end, ...rest] = heard();
  assert.deepEqual([begin.fields, end.span.id, end.span.phase, rest], [{ number: 1 }, begin.span.id, "end", []]);
  assert.deepEqual(
    [total.role, total.fields, level.role, level.fields],
    ["counter", { value: 7 }, "gauge", { value: 1.5 }],
  );
  assert.ok(end.span.duration_ns >= 200_000);
  assert.equal(await actor.do("calls"), 4);
});

test("it gets the present code and each change, as a session does", async (t) => {
  const server = await Server.start(t);
  const { actor, heard } = await setUp(t, server);
  const heap = await actor.do("heap", "code", 0x10000, 0x10000);
  await actor.do("add-many", heap, 0x18000, 200);
  const providers = [{ name: "Ringside-Code" }];
  const session = await server.session({ providers, stubs: "individual", rundown: "start" });
  await actor.do("subscribe", 0, "Ringside-Code");
  await actor.do("add", heap, BLOCK, 0x11000, 0x100, "block");
  await actor.do("add", heap, STUB, 0x11000, 0x10, "stub");
  await actor.do("add", heap, METHOD, 0x12000, 0, "open-ended");
  await actor.do("add-detailed", heap, 0x13000, "detailed", 1);
  await actor.do("move", heap, BLOCK, 0x11000, 0x10000);
  await actor.do("add", heap, METHOD, 0x10000, 0x10, "over the block");
  await actor.do("remove", heap, METHOD, 0x13000);
  const records = await server.finish(session);
  assert.equal(eventsOf(records, "present").length, 200);
  assert.deepEqual(comparable(heard()), comparable(records));

  const before = heard().length;
  await actor.do("destroy", heap);
  assert.deepEqual(namesOf(heard().slice(before)), Array(202).fill("unload"));
});

test("keywords choose between compiled and precompiled code", async (t) => {
  const { actor, heard } = await setUp(t);
  const heap = await actor.do("heap", "code", 0x10000, 0x10000);
  for (const [i, keywords] of [JIT, PRECOMPILED].entries()) {
    await actor.do("subscribe", 0, "Ringside-Code", 0, keywords);
    await actor.do("add-detailed", heap, 0x10000 + 0x1000 * i, `compiled ${i}`, 0);
    await actor.do("add-detailed", heap, 0x18000 + 0x1000 * i, `precompiled ${i}`, 1);
  }
  assert.deepEqual(
    heard().map(({ fields }) => fields.name ?? fields.count),
    [0, "compiled 0", "precompiled 1"],
  );
});

test("a callback may write, and hears itself four deep", async (t) => {
  const server = await Server.start(t);
  const { actor } = await setUp(t, server);
  const session = await server.session({ providers: [{ name: "Test-Events" }] });
  await actor.do("listen", 1, "echo");
  await actor.do("subscribe", 1, "Test-Events");
  assert.equal(await actor.do("errno-after-write"), ERANGE);
  assert.deepEqual([await actor.do("calls"), await actor.do("missed", 1)], [4, 1]);
  assert.deepEqual(namesOf(eventsOf(await server.finish(session))), ["plain", "alarm", "alarm", "alarm", "alarm"]);
});

test("a callback may define providers, heaps and listeners, for an event and for code", async (t) => {
  const { actor, heard } = await setUp(t);
  await actor.do("subscribe", 0, "Test-Built");
  await actor.do("listen", 1, "build");
  await actor.do("subscribe", 1, "*");
  await actor.do("write-in-thread");
  await actor.do("add", await actor.do("heap", "code", 0, 0), METHOD, 0x1000, 16, "method");
  assert.deepEqual([namesOf(heard()), await actor.do("calls")], [["built", "built"], 4]);
});

test("a callback may close its own listener, whose handle then reaches no other", async (t) => {
  const { actor } = await setUp(t);
  await actor.do("listen", 1, "close-self");
  await actor.do("subscribe", 1, "*");
  await actor.do("emit", 0, 5);
  assert.deepEqual([await actor.do("calls"), await actor.do("evaluations")], [1, 0]);

  await actor.do("listen", 2, "count");
  await actor.do("subscribe", 2, "*");
  await actor.do("close-listener", 1);
  assert.equal(await actor.ask("subscribe", 1, "*"), -EBADF);
  await actor.do("emit", 0, 5);
  assert.equal(await actor.do("calls"), 6);
});

test("no callback runs once close has returned", async (t) => {
  const { actor } = await setUp(t);
  assert.equal(await actor.do("race-close", 200), 0);
});

test("two callbacks may close each other's listeners", async (t) => {
  const { actor } = await setUp(t);
  assert.equal(await actor.do("cross-close"), 2);
});

test("close does not wait for a thread that exited in a callback", async (t) => {
  const { actor } = await setUp(t);
  await actor.do("listen", 1, "exit-thread");
  await actor.do("subscribe", 1, "Test-Events");
  await actor.do("write-in-thread");
  await actor.do("close-listener", 1);
  assert.equal(await actor.do("calls"), 1);
});

test("a child that is forked in a callback keeps its listener, and can close it", async (t) => {
  const { actor } = await setUp(t);
  assert.equal(await actor.do("fork-in-callback"), 3);
});

test("writes in a signal handler are heard, and spoil no record that they interrupt", async (t) => {
  const { actor } = await setUp(t);
  assert.equal(await actor.do("listen-under-signals", 2000), 0);
});

test("bad calls are refused, and what cannot be delivered is counted", async (t) => {
  const { actor, heard } = await setUp(t);
  assert.equal(await actor.ask("subscribe", 0, ""), -EINVAL);
  assert.equal(await actor.ask("subscribe", 0, "*", 6), -EINVAL);
  assert.equal(await actor.ask("subscribe", 1, "*"), -EINVAL);
  assert.equal(await actor.ask("unsubscribe", 0, "*"), -ENOENT);
  for (let slot = 1; slot < 32; slot++) await actor.do("listen", slot, "count");
  assert.equal(await actor.ask("listen", 32, "count"), -ENOSPC);
  await actor.do("subscribe", 31, "*");
  await actor.do("emit", 0, 1);
  assert.equal(await actor.do("calls"), 1);

  await actor.do("subscribe", 0, "*");
  for (const way of ["flat", "gather"]) assert.equal(await actor.ask("write", way, 65537), -EMSGSIZE);
  assert.equal(await actor.ask("write", "reserve", 65537), -1);
  assert.deepEqual([heard(), await actor.do("missed", 0)], [[], 3]);
});

test("the example pool's listener counts exactly its work, and activities follow that work", async (t) => {
  const tally = "packed 1000, enqueued 1000, dequeued 1000 (1000 in an activity), missed 0, all paired\n";
  assert.equal(await output(t, POOL, ["500"], { env: isolatedEnvironment(makeFolder(t)) }), tally);

  const server = await Server.start(t);
  const session = await server.session();
  assert.equal(await output(t, POOL, ["500"], { env: server.env }), tally);
  const records = await server.finish(session);
  const packs = new Map(eventsOf(records, "pack").map((pack) => [pack.fields.item, pack]));
  const runs = eventsOf(records, "run").filter(({ span }) => span.phase === "end");
  assert.deepEqual([runs.length, new Set(runs.map(({ activity }) => activity)).size], [1000, 500]);
  for (const { fields, activity, span } of runs) {
    const pack = packs.get(fields.item);
    assert.deepEqual([activity, span.parent], [pack.activity, pack.span?.id ?? null]);
  }
  assert.equal(runs.filter(({ span }) => span.parent).length, 500);
});
