// What has been released keeps working: its agent, programs on each part of its C API, and its files.
// Nothing in tests/compatibility/*.c or tests/samples may change to make these pass.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, output, RINGSIDE, SOURCE, waitFor } from "../support/children.js";
import { assertHas, Workshop } from "../support/collections.js";
import { stacksOf } from "../support/profiles.js";
import { readRecording } from "../support/recording-reader.js";
import { print, stored, upload } from "../support/recordings.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const SAMPLES = join(SOURCE, "tests/samples");
const program = (name) => join(BUILD, "tests", name);

async function checkCountersAndThread(server) {
  const { counters } = await server.get("/v1/processes/old/counters");
  assert.deepEqual(Object.fromEntries(counters.map(({ name, value }) => [name, value])), { orders: 42, level: 0.5 });
  assert.ok((await server.get("/v1/processes/old/threads")).threads.some(({ name }) => name === "old-thread"));
}

const withoutReadings = (records) =>
  records.filter(({ type, role }) => type === "event" && !/counter|gauge/.test(role));

test("an agent of protocol 1 is served", async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ providers: [{ name: "Ol?", level: "info", keywords: "0x2" }], wait: "9ms" });
  const agent = server.spawn(program("agent-1"), [server.env.RINGSIDE_SOCKET, "1"]);
  const native = await agent.readLine();
  assert.equal(await agent.readLine(), "rule Ol?, keywords 2, wait 9, level 4");
  const identity = { pid: agent.pid, state: "suspended", agent_version: "0.1.0", warnings: ["an old warning"] };
  assertHas(await server.process("old"), identity);
  await server.post("/v1/processes/old/resume");
  await server.process("old", ({ events, lost }) => events >= 5 && lost === 5);

  await checkCountersAndThread(server);
  const generated = await server.get("/v1/processes/old/symbols/0x1108");
  assertHas(generated, { name: "old_sum", heap: "old-heap", offset: 8, tier: "t1", file: "sum.src", line: 12 });
  await waitFor("a native name", async () => (await server.resolve("old", [native]))[0]?.name === "write_events");
  const { methods } = await server.get("/v1/processes/old/pgo");
  assertHas(methods[0], { name: "old_sum", calls: 1000 });

  const records = await server.finish(session);
  const order = { id: 42, who: "Ada", total: 9.5 };
  assert.deepEqual(
    withoutReadings(records).map(({ event, tid, span, activity, fields }) => [
      event,
      tid,
      span?.phase,
      activity,
      fields,
    ]),
    [
      ["order", 77, undefined, undefined, order],
      ["step", 77, "begin", undefined, { n: 7 }],
      ["order", 77, "inside", Buffer.from("0123456789abcdef").toString("hex"), order],
      ["step", 77, "end", undefined, { n: 7 }],
      ["tick", 77, undefined, undefined, {}],
    ],
  );
  assertHas(
    records.find(({ type }) => type === "lost"),
    { tid: 77, count: 5 },
  );
});

test("an agent that is newer than its server is told so, and shows with the cause and the cure", async (t) => {
  const server = await Server.start(t);
  const session = await server.session();
  await server.post("/v1/triggers", '{"when": {"process": "start"}, "then": [{"record": {}}, {"profile": {}}]}');
  const agent = server.spawn(program("agent-1"), [server.env.RINGSIDE_SOCKET, "99"]);
  assert.match((await agent.wait()).output, /^the server speaks 1$/m);
  const { id, error } = await server.exited(agent.pid);
  assert.match(error, /its agent \(0\.1\.0\) speaks protocol 99, and this server .* after 1; upgrade the server/);
  assert.deepEqual((await server.get(session)).cut_off, [id]);
  await waitFor("the log to say so", () => server.child.errors.includes(error));
});

test("a program on the first events, spans, counters and listeners works", async (t) => {
  const server = await Server.start(t);
  const session = await server.session();
  await output(t, program("events-1"), [], { env: server.env });
  await server.exited("old");
  await checkCountersAndThread(server);
  const events = withoutReadings(await server.finish(session)).filter(({ provider }) => provider.startsWith("Old"));
  assert.deepEqual(
    events.map(({ fields }) => fields),
    [
      ...[{ n: 1 }, { a: -2, b: 0.5, c: "0x0" }, { flag: true, text: "three", blob: "YWJj" }],
      ...[{ n: 4 }, { n: 5 }, { n: 6 }, {}, { line: 7 }, { n: 8 }, { name: "nine" }, { name: "nine" }, { n: 8 }],
    ],
  );
  const { activity, span } = events.at(-1);
  assert.deepEqual([activity, span.parent], ["0123456789abcdef".repeat(2), "00000000000000aa"]);
});

test("a runtime on the first code heaps, walkers and PGO works", async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ providers: [{ name: "Old" }], stacks: true });
  const runtime = server.spawn(program("runtime-1"), [join(server.folder, "old.pgo")]);
  const base = BigInt(await runtime.readLine());
  await waitFor("the enumerator's range", async () => {
    await server.request("POST", `/v1/processes/${runtime.pid}/rundown`);
    return (await server.resolve(runtime.pid, [base + 2048n]))[0]?.name === "enumerated";
  });
  const symbols = await server.resolve(runtime.pid, [base, base + 1024n, base + 1032n]);
  assert.deepEqual(
    symbols.map(({ name }) => name),
    ["method", "block", "stub"],
  );
  assertHas((await server.get(`/v1/processes/${runtime.pid}/pgo`)).methods[0], { name: "method", calls: 3 });
  assertHas(eventsOf(await server.finish(session), "walked")[0].stack[0], { name: "interpreted", line: 3 });
  runtime.process.stdin.end();
  assertHas(await runtime.wait(), { status: 0, errors: "" });
});

test("a compiler and a plug-in on the first replay interface work", async (t) => {
  const shop = new Workshop(t);
  await shop.collect("old.rsc", [program("compiler-1")]);
  assertHas(await shop.replay(["--plugin", program("compiler-1.so"), "old.rsc"]), { identical: 1, contexts: 1 });
});

const SAMPLE_CHECKS = {
  async "session-1.ringside"(t, path) {
    const { status, records } = await print(t, path, "--strict");
    assert.equal(status, 0);
    assert.deepEqual(stored(records), readRecording(readFileSync(path)).records);
    assert.equal(eventsOf(records, "every")[0].fields.u64, "18446744073709551615");
    assert.ok(records.some(({ stack }) => stack?.some(({ name }) => name === "emit_extremes")));
    assert.ok(records.some(({ span }) => span?.duration_ns > 0));
    const server = await Server.start(t);
    const symbol = await server.get(`${await upload(server, readFileSync(path))}/symbols/0x1014?process=actor`);
    assert.deepEqual([symbol.name, symbol.frames.length, symbol.uncertain], ["detailed", 2, false]);
  },

  async "profile-1.ringside"(t, path) {
    assert.equal((await print(t, path, "--strict")).status, 0);
    const profile = JSON.parse(await output(t, RINGSIDE, ["profile", "--json", "--recording", path]));
    assertHas(profile, { lost: 0, partial: false, mode: "cpu" });
    const { frames } = stacksOf(profile).find(({ names }) => names[1] === "red");
    assert.deepEqual(
      frames.slice(0, 3).map(({ name, kind, tier, inlined }) => [name, kind, tier, inlined]),
      [
        ["count_down", "method", "tier2", true],
        ["red", "method", "tier2", false],
        ["call_red", "native", null, false],
      ],
    );
  },

  async "shapes-1.pgo"(t, path) {
    const { methods } = JSON.parse(await output(t, RINGSIDE, ["pgo", "show", "--json", path]));
    const { calls, histograms } = methods.find(({ name }) => name === "area_of");
    assert.deepEqual([calls, histograms[0].likely[0].name], [1000, "Circle"]);
  },

  async "toy-aarch64-1.rsc"(t, path) {
    const shop = new Workshop(t);
    assertHas(await shop.show(path), { version: 1, contexts: 3, compiled: 1, failed: 1, crashed: 1, side_files: 1 });
    assertHas(await shop.replayToy([path], 1), { identical: 2, failed: 1 });
  },

  async "server-1.conf"(t, path) {
    const server = await Server.start(t, { args: ["--config", path] });
    const { sessions } = await server.get("/v1/sessions");
    const { triggers } = await server.get("/v1/triggers");
    assertHas(sessions[0], { name: "flight", process: "shop", max_bytes: 16 << 20, when_full: "overwrite" });
    const [events, code] = sessions[0].providers;
    assertHas(events, { level: "info", keywords: "0x1", filter: 'event != "heartbeat"', rate_limit: 50000 });
    assert.equal(code.name, "Ringside-Code");
    assertHas(triggers[0], { name: "death", when: { process: "exit" }, cooldown: "300s", max_fires: 3 });
    assertHas(triggers[1].when.rate, { level: "error", above: 5, window: "30s" });
    const [{ record }, { profile }] = triggers[1].then;
    assert.deepEqual([record.duration, record.providers[0].name, profile.frequency], ["60s", "Acme-Shop", 499]);
    const headers = { ...server.headers, host: "ringside.example.com" };
    assert.equal((await server.request("GET", "/v1/processes", undefined, headers)).status, 200);
  },

  async "server-1.tokens"(t, path) {
    const server = await Server.start(t, { args: ["--read-token-file", path] });
    for (const [token, status] of Object.entries({ "with-a-name": 200, "without-one": 200, unlisted: 401 })) {
      const headers = { authorization: `Bearer sample-token-${token}` };
      assert.equal((await server.request("GET", "/v1/processes", undefined, headers)).status, status);
    }
  },
};

for (const name of new Set([...readdirSync(SAMPLES), ...Object.keys(SAMPLE_CHECKS)]))
  test(`the sample ${name} opens whole`, (t) => SAMPLE_CHECKS[name](t, join(SAMPLES, name)));
