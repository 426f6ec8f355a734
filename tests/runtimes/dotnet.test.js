// A real .NET runtime, by `ringside run` and by `ringside attach`.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { after, test } from "node:test";
import { Child, makeFolder, output, RINGSIDE, run, waitFor } from "../support/children.js";
import { compileCSharp, DOTNET_ENVIRONMENT } from "../support/dotnet.js";
import { childrenOf } from "../support/proc.js";
import { perfMapPath, readPerfMap, Subject } from "../support/runtimes.js";
import { isolatedEnvironment, Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

const assembly = await compileCSharp({ after }, "Subject.cs");
const RUNTIME = "Microsoft-Windows-DotNETRuntime";
const SHOP = { providers: [{ name: "Acme-Shop" }] };

/** A killed runtime leaves its socket in TMPDIR. */
const optionsFor = (server, env) => ({ env: { ...DOTNET_ENVIRONMENT, TMPDIR: server.folder, ...env } });

const ways = {
  run: (server, env) => Subject.run(server, ["dotnet", assembly], optionsFor(server, env)),
  async attach(server, env) {
    const subject = await Subject.start(server, "dotnet", [assembly], optionsFor(server, env));
    await output(server.owner, RINGSIDE, ["attach", subject.pid], { env: server.env });
    return subject;
  },
};

const named = (symbols, text) => symbols.find((symbol) => symbol.name.includes(text));
const fieldsOf = (records, name) => eventsOf(records, name).map((event) => event.fields);

/** A lookup says when a busy machine kept the runtime from answering in time. */
const symbolsOf = ({ server, pid }) =>
  waitFor("a certain answer", async () => {
    const page = await server.get(`/v1/processes/${pid}/symbols?limit=100000`);
    return !page.uncertain && page.symbols;
  });

/** Likewise, a session says so. */
const sessionInForce = (server, spec) =>
  waitFor("a session that the runtime answered", async () => {
    const session = await server.post("/v1/sessions", spec);
    if (session.unresponsive.length === 0) return `/v1/sessions/${session.id}`;
    await server.expect("DELETE", `/v1/sessions/${session.id}`);
  });

const relayOf = ({ child: { pid } }) => childrenOf(pid)[0];

async function recordsAfterExit(subject, session) {
  await subject.end();
  await subject.server.exited(subject.pid);
  return subject.server.finish(session);
}

for (const [way, start] of Object.entries(ways)) {
  test(`${way}: methods and stubs are those of the runtime's own map, with tier and module`, async (t) => {
    const server = await Server.start(t);
    const subject = await start(server, { DOTNET_PerfMapEnabled: "3", DOTNET_TieredCompilation: "0" });
    const path = perfMapPath(t, subject.pid);
    await subject.do("early", "work 50", "late");
    // A perf map keeps the lines of dynamic methods that were freed, and has wrong addresses for dynamic helpers.
    const own = readPerfMap(path).filter(({ name }) => !/dynamicClass::|stub Create.*<DynamicHelper>/.test(name));
    const symbols = await symbolsOf(subject);
    const byStart = new Map(symbols.map((symbol) => [BigInt(symbol.start), symbol]));
    for (const { start, size, name } of own) {
      const symbol = byStart.get(start);
      assert.equal(symbol?.size, size, name);
      if (name.startsWith("stub ")) assert.equal(symbol.name, name);
      else assert.ok(name.includes(symbol.name.match(/::[^(]*\(/)[0]) && name.endsWith(`[${symbol.tier}]`), name);
    }
    const late = named(symbols, "Subject::Late()");
    assert.deepEqual([late.kind, late.heap, late.module], ["method", "jit", "Subject.dll"]);
    assert.notEqual(BigInt(late.method_id), 0n);
    assert.equal(named(symbols, "WriteBarrier").kind, "helper");
    assert.equal(named(symbols, "VSD_ResolveStub").kind, "block");

    const { processes } = await server.get("/v1/processes");
    assert.deepEqual(
      processes.map(({ pid, runtime, warnings }) => ({ pid, runtime, warnings })),
      [{ pid: subject.pid, runtime: "dotnet", warnings: [] }],
    );
    assert.ok(existsSync(path), "a map that the user asked for stays");
  });

  test(`${way}: a lookup sees precompiled code come into use, and a dynamic method come and go`, async (t) => {
    const server = await Server.start(t);
    const subject = await start(server);
    assert.equal(named(await symbolsOf(subject), "Convert::ToHexString"), undefined);
    await subject.do("library", "dynamic fleeting");
    const symbols = await symbolsOf(subject);
    const library = named(symbols, "System.Convert::ToHexString(");
    assert.deepEqual([library.precompiled, library.module], [true, "System.Private.CoreLib.dll"]);
    const { start: address } = named(symbols, "::fleeting(");
    const whileLoaded = new Date().toISOString();

    await subject.do("collect");
    assert.equal(named(await symbolsOf(subject), "::fleeting("), undefined);
    assert.equal(existsSync(perfMapPath(t, subject.pid)), false, "no map is left behind");
    await subject.end();
    await server.exited(subject.pid);
    assert.match((await server.resolve(subject.pid, [address], [whileLoaded]))[0].name, /::fleeting\(/);
  });

  test(`${way}: each session gets an EventSource's events, by its own level and keywords`, async (t) => {
    const server = await Server.start(t);
    const subject = await start(server);
    const all = await sessionInForce(server, { providers: [{ name: "Acme-Shop" }, { name: "Acme-Described" }] });
    const orders = await sessionInForce(server, { providers: [{ name: "Acme-Shop", keywords: "0x1" }] });
    const warnings = await sessionInForce(server, { providers: [{ name: "Acme-Shop", level: "warning" }] });
    await subject.do("samples");
    const records = await recordsAfterExit(subject, all);
    assert.deepEqual(Object.fromEntries(eventsOf(records).map(({ event, fields }) => [event, fields])), {
      Order: { number: 42 },
      Stock: { item: "tea" },
      Mixed: {
        flag: true,
        letter: "é",
        tiny: -128,
        small: 65535,
        large: "18446744073709551615",
        single: 1.5,
        real: -0.1,
        text: "naïve 😀\n",
        id: "00112233-4455-6677-8899-aabbccddeeff",
        when: "2020-01-02T03:04:05.0000000Z",
      },
      Blob: { payload: Buffer.from([3, 0, 0, 0, 1, 2, 3]).toString("base64") },
      Nested: { flag: true, "place.city": "Oslo", "place.floor": 3, last: 9 },
      Listed: { payload: Buffer.from("0200010000000200000009000000", "hex").toString("base64") },
    });
    assert.equal(records[0].tid, subject.pid);
    const namesIn = async (session) => eventsOf(await server.finish(session)).map(({ event }) => event);
    assert.deepEqual(await namesIn(orders), ["Order", "Mixed", "Blob"]);
    assert.deepEqual(await namesIn(warnings), ["Mixed"]);
  });

  test(`${way}: a stopped server does not hold up the program or its exit`, async (t) => {
    const server = await Server.start(t);
    const subject = await start(server);
    const session = await sessionInForce(server, SHOP);
    server.child.kill("SIGSTOP");
    await subject.do("orders 200000", "late");
    await subject.end();
    server.child.kill("SIGCONT");
    await server.exited(subject.pid);
    assert.equal(eventsOf(await server.finish(session), "Order").length, 200000);
    assert.ok(named(await symbolsOf(subject), "Subject::Late()"));
  });

  test(`${way}: a killed server leaves no session behind, and the next one takes over`, async (t) => {
    const first = await Server.start(t);
    const subject = await start(first);
    await sessionInForce(first, SHOP);
    // Each session's connection bears the name of the socket that accepted it.
    const name = `/dotnet-diagnostic-${subject.pid}-`;
    const sessions = () => readFileSync("/proc/net/unix", "utf8").split(name).length - 2;
    await waitFor("two sessions for code, and one for events", () => sessions() === 3);
    await first.kill();
    await waitFor("the runtime's sessions to end", () => sessions() === 0);
    await subject.do("late");

    subject.server = await Server.start(t, { folder: first.folder });
    if (way === "attach") await subject.server.post("/v1/processes", { pid: subject.pid });
    await subject.server.process(subject.pid);
    assert.equal(named(await symbolsOf(subject), "Subject::Late()").module, "Subject.dll");
    await subject.end();
  });
}

test("single stubs are named inside their block, and never at the address of a writable view", async (t) => {
  const server = await Server.start(t);
  for (const [protection, kinds] of [
    ["0", ["stub"]],
    ["1", []],
  ]) {
    const subject = await ways.run(server, { DOTNET_EnableWriteXorExecute: protection });
    const helpers = (await symbolsOf(subject)).filter(({ name }) => name === "stub CreateHelper<DynamicHelper>");
    assert.deepEqual([...new Set(helpers.map(({ kind }) => kind))], kinds);
  }
});

test("a session gets a short program's first event, its runtime's events and its code", async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ providers: [{ name: "*" }, { name: "Acme-Shop" }] });
  const child = server.spawn(RINGSIDE, ["run", "dotnet", assembly, "collect", "pool", "throw"], optionsFor(server));
  const { status, output: text, errors } = await child.wait();
  assert.deepEqual([status, text, errors], [0, "4\nTrue\n0\n", ""]);
  await server.exited(child.pid);
  const records = await server.finish(session);
  const { joined_late, cut_off, lost } = await server.get(session);
  assert.deepEqual([joined_late, cut_off, lost], [[], [], 0]);

  assert.equal(eventsOf(records, "Started").length, 1);
  assert.deepEqual(
    fieldsOf(records, "GCStart").map(({ Count, Depth, Reason }) => [Count, Depth, Reason]),
    [1, 2, 3, 4].map((count) => [count, 2, 1]),
  );
  const pauses = eventsOf(records, "GCPause");
  assert.deepEqual(
    pauses.map(({ span, fields }) => [span.phase, fields.Reason, fields.Count]),
    [0, 1, 2, 3].flatMap((count) => ["begin", "end"].map((phase) => [phase, 1, count])),
  );
  assert.ok(pauses[1].span.id === pauses[0].span.id && pauses[1].span.duration_ns > 0);
  assert.ok(fieldsOf(records, "GCHeapStats").at(-1).GenerationSize2 > 0);
  assert.equal(eventsOf(records, "ThreadPoolWorkerThreadStart")[0].provider, RUNTIME);
  assert.ok(fieldsOf(records, "ThreadPoolWorkerThreadStart")[0].ActiveWorkerThreadCount >= 1);
  assert.equal(fieldsOf(records, "ExceptionThrown").at(-1).ExceptionMessage, "on purpose");
  const raw = eventsOf(records).filter(({ event, fields }) => "payload" in fields && !event.startsWith("event_"));
  assert.deepEqual(raw, [], "every layout that the server brings fits");
  for (const name of ["Subject::Main(", "WriteBarrier", "System.Console::WriteLine("])
    assert.ok(named(fieldsOf(records, "load"), name), name);
});

test("a session holds what was written between its start and its stop, and no more", async (t) => {
  const server = await Server.start(t);
  const subject = await ways.attach(server);
  await subject.do("orders 5");
  const session = await sessionInForce(server, SHOP);
  await subject.do("orders 3");
  const records = await server.finish(session);
  await subject.do("orders 5");
  if ((await server.get(session)).unresponsive.length > 0) return t.diagnostic("the machine was too busy to tell");
  assert.deepEqual(fieldsOf(records, "Order"), [{ number: 0 }, { number: 1 }, { number: 2 }]);
});

test("events that EventPipe drops are counted as lost", async (t) => {
  const server = await Server.start(t);
  const subject = await ways.attach(server);
  const session = await sessionInForce(server, { ...SHOP, max_bytes: 1024 });
  // With the relay stopped, nothing leaves the runtime's buffers.
  const relay = relayOf(server);
  process.kill(relay, "SIGSTOP");
  await subject.do("orders 2000000").finally(() => process.kill(relay, "SIGCONT"));
  const { events, lost } = (await recordsAfterExit(subject, session)).at(-1);
  assert.ok(lost > 0);
  // The runtime ends each stream with an event of its own, which may be dropped too.
  assert.ok([2000000, 2000001].includes(events + lost), `${events} + ${lost}`);
});

test("a server that stays stopped through a flood is cut off, and the program exits", async (t) => {
  const server = await Server.start(t);
  const subject = await ways.run(server);
  const session = await sessionInForce(server, { ...SHOP, max_bytes: 1024 });
  server.child.kill("SIGSTOP");
  await subject.do("flood 5000");
  await subject.end();
  server.child.kill("SIGCONT");
  const { id } = await server.exited(subject.pid);
  assert.deepEqual((await server.get(session)).cut_off, [id]);
});

test("after code changes were lost, a rundown heals the map, and sessions go on", async (t) => {
  const server = await Server.start(t);
  const subject = await ways.run(server);
  const session = await sessionInForce(server, SHOP);
  await subject.do("dynamic fleeting");
  assert.ok(named(await symbolsOf(subject), "::fleeting("));
  const relay = relayOf(server);
  process.kill(relay, "SIGSTOP");
  await subject.do("collect", "late").finally(() => process.kill(relay, "SIGKILL"));
  await server.process(subject.pid, ({ warnings }) => /a session lacks .NET events/.test(warnings));
  const symbols = await symbolsOf(subject);
  assert.deepEqual([named(symbols, "::fleeting("), named(symbols, "::Late(").tier], [undefined, "QuickJitted"]);
  assert.deepEqual((await server.get(session)).cut_off, [(await server.process(subject.pid)).id]);
  await waitFor("events to resume", async () => {
    await subject.do("orders 1");
    return eventsOf(await (await server.stream(`${session}/events?follow=false`)).all(), "Order").length > 0;
  });
  await subject.end();
});

test("a session is told when a killed process took events with it", async (t) => {
  const server = await Server.start(t);
  const subject = await ways.run(server);
  const session = await sessionInForce(server, SHOP);
  subject.child.kill("SIGKILL");
  const { id } = await server.exited(subject.pid);
  assert.equal(totalOf(await server.finish(session), "lost"), 0);
  assert.deepEqual((await server.get(session)).cut_off, [id]);
  assert.equal(existsSync(perfMapPath(t, subject.pid)), false);
});

test("a process may be asked for samples while what it left is still being read", async (t) => {
  const server = await Server.start(t);
  const subject = await ways.run(server);
  await symbolsOf(subject);
  // With the relay stopped, the runtime's streams outlast its agent.
  const relay = relayOf(server);
  process.kill(relay, "SIGSTOP");
  try {
    subject.child.kill("SIGKILL");
    await subject.child.wait();
    await server.finish(await server.session({ profile: { frequency: 99 } }));
  } finally {
    process.kill(relay, "SIGCONT");
  }
  await server.exited(subject.pid);
});

test("an EventSource's events are filtered, and a change of providers neither drops nor repeats one", async (t) => {
  const server = await Server.start(t);
  const subject = await ways.run(server);
  const session = await sessionInForce(server, { providers: [{ name: "Acme-Described" }] });
  const change = () => server.expect("PATCH", session, { providers: [{ name: "Acme-Shop", filter: "number & 1" }] });
  await subject.do("orders 10");
  await change();
  await waitFor("the change to be in force", async () => {
    await subject.do("orders 1");
    return (await server.get(session)).left_out.filter > 0;
  });
  let rounds = 0;
  let changed = false;
  const changing = change().then(() => (changed = true));
  for (; !changed || rounds < 10; rounds++) await subject.do("orders 10");
  await changing;
  const numbers = fieldsOf(await recordsAfterExit(subject, session), "Order").map(({ number }) => number);
  assert.deepEqual(
    numbers.sort(),
    [1, 3, 5, 7, 9].flatMap((number) => Array(rounds).fill(number)),
  );
});

test("a pattern that cannot enable an EventSource is reported", async (t) => {
  const server = await Server.start(t);
  const subject = await ways.run(server);
  await server.session({ providers: [{ name: "Acme-*" }] });
  await server.process(subject.pid, ({ warnings }) => /"Acme-\*" enables no EventSource/.test(warnings));
});

test("RINGSIDE_SUSPEND holds the runtime until it is resumed", async (t) => {
  const server = await Server.start(t);
  const options = optionsFor(server, { RINGSIDE_SUSPEND: "60s" });
  const child = server.spawn(RINGSIDE, ["run", "dotnet", assembly, "early"], options);
  await server.process(child.pid, ({ state }) => state === "suspended");
  const session = await sessionInForce(server, SHOP);
  await server.post(`/v1/processes/${child.pid}/resume`);
  await server.exited(child.pid);
  assert.equal(eventsOf(await server.finish(session), "Started").length, 1);
});

test("with no server, a stopped one, or diagnostics off, the program runs and sees no trace", async (t) => {
  const stopped = await Server.start(t);
  stopped.child.kill("SIGSTOP");
  const folder = makeFolder(t);
  const commands = ["variable DOTNET_DefaultDiagnosticPortSuspend", "variable DOTNET_PerfMapEnabled"];
  for (const place of [
    isolatedEnvironment(folder),
    { ...stopped.env, RINGSIDE_CONNECT_TIMEOUT: "100ms" },
    { ...isolatedEnvironment(folder), DOTNET_EnableDiagnostics: "0" },
  ]) {
    const env = { ...place, ...DOTNET_ENVIRONMENT, TMPDIR: folder, DOTNET_PerfMapJitDumpPath: folder };
    const { status, output: text, errors } = await run(t, RINGSIDE, ["run", "dotnet", assembly, ...commands], { env });
    assert.deepEqual([status, text, errors], [0, "unset\nunset\n", ""]);
    assert.deepEqual(readdirSync(folder), []);
  }
});

test("a wrapper that starts dotnet is native, and its child is .NET", async (t) => {
  const server = await Server.start(t);
  const args = ["run", "--runtime", "dotnet", "sh", "-c", 'dotnet "$0" early; true', assembly];
  const child = new Child(t, RINGSIDE, args, { env: { ...server.env, ...optionsFor(server).env } });
  assert.equal((await child.wait()).output, "1\n");
  assert.equal((await server.exited(child.pid)).runtime, "native");
  const { pid } = await server.exited("dotnet");
  assert.ok(named(await symbolsOf({ server, pid }), "Subject::Early()"));
});
