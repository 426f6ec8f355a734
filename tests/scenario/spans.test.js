// Spans and activities, from the program to a client.
import assert from "node:assert/strict";
import { constants } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { BUILD } from "../support/children.js";
import { Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

const { EINVAL, ENOENT } = constants.errno;
const [TRACE, CALLER] = ["0123456789abcdef00ff00ff00ff00f1", "00f0a1b2c3d4e5f6"];
const SPEC = { providers: [{ name: "Test-Spans" }, { name: "Test-Events" }] };

async function setUp(t, env) {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { program: "span-actor", env });
  const play = async (script) => {
    for (const command of script.split(", ")) await actor.do(...command.split(" "));
  };
  return { server, actor, play };
}

const nanoseconds = (time) => BigInt(Date.parse(`${time.slice(0, 19)}Z`)) * 1_000_000n + BigInt(time.slice(20, 29));
const inPhase = (records, phase) => eventsOf(records).filter(({ span }) => span?.phase === phase);

/** Such as "begin 1 in 0", where spans go by their slots. */
function outline(records) {
  const slots = new Map(inPhase(records, "begin").map(({ span, fields }) => [span.id, fields.number]));
  return eventsOf(records).map(({ span }) =>
    span ? `${span.phase} ${slots.get(span.id)}${span.parent ? ` in ${slots.get(span.parent)}` : ""}` : "outside",
  );
}

for (const clock of ["auto", "monotonic"]) {
  test(`an end has its begin's fields and its exact duration (${clock} clock)`, async (t) => {
    const { server, actor, play } = await setUp(t, { RINGSIDE_CLOCK: clock });
    const session = await server.session(SPEC);
    await play("begin 0 outer, begin 7, emit 0 1, now, end-span 7, end-span 0, emit 0 1");
    const [outer, inner, event, innerEnd, outerEnd, after] = eventsOf(await server.finish(session));
    assert.match(outer.span.id, /^[0-9a-f]{16}$/);
    assert.deepEqual(
      [outer.span, outer.fields],
      [{ id: outer.span.id, phase: "begin", parent: null }, { title: "outer" }],
    );
    assert.deepEqual([inner.span.parent, inner.fields], [outer.span.id, { number: 7 }]);
    assert.deepEqual(event.span, { id: inner.span.id, phase: "inside" });
    for (const [begin, end] of [
      [outer, outerEnd],
      [inner, innerEnd],
    ]) {
      const duration_ns = Number(nanoseconds(end.time) - nanoseconds(begin.time));
      assert.ok(duration_ns >= 200_000);
      assert.deepEqual(end, {
        ...begin,
        seq: end.seq,
        time: end.time,
        span: { ...begin.span, phase: "end", duration_ns },
      });
    }
    assert.deepEqual([after.span, after.activity, outer.activity], [undefined, undefined, undefined]);
    assert.equal((await server.get(actor.path)).undecodable, 0);
  });
}

test("a disabled span evaluates nothing, is nobody's parent, and has no end", async (t) => {
  const { server, actor, play } = await setUp(t);
  assert.equal(await actor.do("begin", 0), 0);
  const session = await server.session(SPEC);
  assert.equal(await actor.do("begin", 1), 1);
  await play("end-span 1, end-span 0");
  assert.deepEqual(outline(await server.finish(session)), ["begin 1", "end 1"]);
});

test("spans that end twice, out of order or on another thread leave the thread in the right one", async (t) => {
  const { server, actor, play } = await setUp(t);
  const session = await server.session(SPEC);
  await play("begin 0, begin 1, begin 2, end-span 1, end-span 1, emit 0 1, begin 3, begin 4, end-span 2, emit 0 1");
  await play("hand-over 4, emit 0 1, end-span 0, emit 0 1");
  const records = await server.finish(session);
  assert.deepEqual(outline(records), [
    ...["begin 0", "begin 1 in 0", "begin 2 in 1", "end 1 in 0", "inside 0"],
    ...["begin 3 in 0", "begin 4 in 3", "end 2 in 1", "inside 4"],
    ...["inside 4", "end 4 in 3", "inside 3", "end 0", "outside"],
  ]);
  const elsewhere = eventsOf(records).filter(({ tid }) => tid !== actor.pid);
  assert.deepEqual(
    elsewhere.map(({ fields }) => fields),
    [{ text: "elsewhere" }, { number: 4 }],
  );
});

test("spans nest to any depth", async (t) => {
  const { server, play } = await setUp(t);
  const session = await server.session(SPEC);
  await play("spans 1 300, emit 0 1");
  const chain = (phase) => Array.from({ length: 300 }, (_, i) => `${phase} ${i}${i ? ` in ${i - 1}` : ""}`);
  assert.deepEqual(outline(await server.finish(session)), [...chain("begin"), ...chain("end").reverse(), "outside"]);
});

test("spans that are drained all at once pair up, in any order, and each session gets its own", async (t) => {
  const { server, play } = await setUp(t);
  const sessions = [SPEC, { providers: [{ name: "Test-Events" }] }, { providers: [{ filter: "number == 2" }] }];
  const paths = await Promise.all(sessions.map((spec) => server.session(spec)));
  await server.child.pause();
  await play("begin 0 first, begin 1 second, begin 2 third, emit 0 1, end-span 0, end-span 2, spans 700 3, end-span 1");
  server.child.kill("SIGCONT");
  const [all, plain, filtered] = await Promise.all(paths.map((path) => server.finish(path)));

  const begins = new Map(inPhase(all, "begin").map((record) => [record.span.id, record]));
  const ends = inPhase(all, "end");
  assert.deepEqual([begins.size, ends.length], [2103, 2103]);
  for (const { span, event, fields } of ends)
    assert.deepEqual([event, fields], [begins.get(span.id).event, begins.get(span.id).fields]);
  assert.deepEqual(
    [ends[0], ends[1], ends.at(-1)].map(({ fields }) => fields.title),
    ["first", "third", "second"],
  );
  assert.deepEqual(
    eventsOf(plain).map(({ span }) => span.phase),
    ["inside"],
  );
  assert.deepEqual(
    eventsOf(filtered, "step").map(({ span }) => span.phase),
    ["begin", "end"],
  );
});

test("an end whose begin was lost still has its id and duration, and every record is accounted for", async (t) => {
  const { server, actor, play } = await setUp(t, { RINGSIDE_BUFFER: "256K" });
  const session = await server.session(SPEC);
  await server.child.pause();
  await play("spans 10000 3, begin 0 lost, now");
  server.child.kill("SIGCONT");
  await server.process(actor.pid, ({ lost }) => lost > 0);
  await play("emit 0 1, end-span 0");
  const records = await server.finish(session);
  const [inside, end] = eventsOf(records).slice(-2);
  assert.deepEqual([end.event, end.span.id, end.fields, end.error], ["titled", inside.span.id, null, undefined]);
  assert.ok(end.span.duration_ns >= 200_000);
  assert.equal(eventsOf(records).length + totalOf(records, "lost"), 60003);
  assert.equal((await server.get(actor.path)).undecodable, 0);
});

test("spans that never end give way, oldest first", async (t) => {
  const { server, play } = await setUp(t);
  const session = await server.session({ ...SPEC, max_bytes: "1M" });
  await play("begin 0, begin 1, leak-spans 65535, end-span 1, end-span 0");
  const ends = inPhase(await server.finish(session), "end");
  assert.deepEqual(
    ends.map(({ fields }) => fields),
    [{ number: 1 }, null],
  );
});

test("a span outlasts the loss of the agent's descriptors", async (t) => {
  const { server, play } = await setUp(t);
  const session = await server.session(SPEC);
  await play("begin 0, take-descriptors");
  await server.session(SPEC);
  await play("end-span 0");
  assert.deepEqual(inPhase(await server.finish(session), "end")[0].fields, { number: 0 });
});

test("an event that is used against its role is refused, and counted", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session();
  assert.equal(await actor.do("misuse"), 6);
  const records = await server.finish(session);
  assert.deepEqual([eventsOf(records).filter(({ role }) => !role), totalOf(records, "lost")], [[], 6]);
});

test("a traceparent comes in as the activity, and goes out with the current span", async (t) => {
  const { server, actor, play } = await setUp(t);
  const traceparent = async () => {
    actor.send("traceparent");
    return [await actor.readLine(), Number(await actor.readLine())];
  };
  const session = await server.session(SPEC);
  assert.deepEqual(await traceparent(), ["", -ENOENT]);
  await play(`activity 00-${TRACE}-${CALLER}-03`);
  assert.deepEqual(await traceparent(), [`00-${TRACE}-${CALLER}-03`, 0]);
  await play("begin 0");
  const [outgoing] = await traceparent();
  await play("activity new, emit 0 1, end-span 0");
  assert.match((await traceparent())[0], /^00-[0-9a-f]{32}-[0-9a-f]{16}-01$/);
  await play("activity, emit 0 1");

  const [begin, fresh, end, plain] = eventsOf(await server.finish(session));
  assert.deepEqual([begin.activity, begin.span.parent, end.activity], [TRACE, CALLER, TRACE]);
  assert.equal(outgoing, `00-${TRACE}-${begin.span.id}-03`);
  assert.ok(/^[0-9a-f]{32}$/.test(fresh.activity) && fresh.activity !== TRACE && !fresh.span);
  assert.deepEqual([plain.activity, plain.span], [undefined, undefined]);
});

test("only a valid traceparent is taken", async (t) => {
  const { actor } = await setUp(t);
  const valid = `00-${TRACE}-${CALLER}-01`;
  for (const text of [valid, ` \t${valid} `, `cc-${TRACE}-${CALLER}-00`, `cc-${TRACE}-${CALLER}-00-more`])
    assert.equal(await actor.ask("activity", text), 0, text);
  const invalid = [
    ...Array.from(valid.slice(1), (_, i) => valid.slice(0, i + 1)),
    ...Array.from(valid, (_, i) => `${valid.slice(0, i)}g${valid.slice(i + 1)}`),
    ...[valid.toUpperCase(), `${valid}-more`, `${valid}0`, `${valid},${valid}`, `cc-${TRACE}-${CALLER}-00.`],
    ...[`ff-${TRACE}-${CALLER}-01`, `00-${"0".repeat(32)}-${CALLER}-01`, `00-${TRACE}-${"0".repeat(16)}-01`],
  ];
  for (const text of invalid) assert.equal(await actor.ask("activity", text), -EINVAL, text);
});

test("a signal handler may have activities, spans and counters of its own", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session(SPEC);
  const count = await actor.do("spans-under-signals", 500, 40000);
  await actor.do("emit", 0, 1);
  const records = await server.finish(session);
  const [begins, ends] = [inPhase(records, "begin"), inPhase(records, "end")];
  const own = ends.filter(({ event }) => event === "step");
  assert.deepEqual([own.length, ends.length], [count, begins.length]);
  assert.ok(ends.length > count);
  assert.equal(new Set(begins.map(({ span }) => span.id)).size, begins.length);
  for (const { activity, fields, span } of own)
    assert.deepEqual(
      [activity, span.parent],
      [((fields.number % 255) + 1).toString(16).padStart(2, "0").repeat(16), null],
    );
  assert.equal(outline(records).at(-1), "outside");
  const { counters } = await server.get(`${actor.path}/counters`);
  assert.equal(counters.find(({ name }) => name === "total").value, ends.length);
});

test("a forked child repeats none of its parent's ids", async (t) => {
  const { server, actor, play } = await setUp(t);
  const session = await server.session(SPEC);
  await play("spans 1 1");
  await server.exited(await actor.do("fork-and-count"));
  const [one, other] = inPhase(await server.finish(session), "end").filter(({ event }) => event === "titled");
  assert.ok(one.pid !== other.pid && one.activity !== other.activity && one.span.id !== other.span.id);
});

test("the example shop fulfils each order on a till, under the span that accepted it", async (t) => {
  const server = await Server.start(t);
  const stream = await server.stream("/v1/events");
  server.spawn(join(BUILD, "lib/ringside/example-shop"), []);
  const end = await stream.find(({ event, span }) => event === "fulfil_order" && span.phase === "end");
  const accepted = stream.records.find(({ span }) => span?.id === end.span.parent);
  assert.deepEqual(
    [accepted.event, accepted.activity, accepted.fields.order],
    ["accept_order", end.activity, end.fields.order],
  );
  const { threads } = await server.get("/v1/processes/shop/threads");
  const nameOf = (record) => threads.find(({ tid }) => tid === record.tid).name;
  assert.match(`${nameOf(accepted)} ${nameOf(end)}`, /^desk till-\d$/);
});
