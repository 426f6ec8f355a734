// Which events a session takes, and for how long.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { waitFor } from "../support/children.js";
import { Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

const namesOf = (records) => eventsOf(records).map((event) => event.event);
const numbersOf = (records) => eventsOf(records).map((event) => event.fields.number);

test("a hundred sessions at once each take their own providers, level and keywords", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const everything = ["numbered", "detail", "alarm", "plain", "packed"];
  const cases = [
    [undefined, everything],
    [[{ level: 0, keywords: "0x0" }], everything],
    [[{ name: "Test-Types" }], ["packed"]],
    [[{ name: "Test-E*", level: "WARNING" }], ["alarm", "plain"]],
    [[{ name: "T?st-Events", level: 4 }], ["numbered", "alarm", "plain"]],
    [[{ keywords: "0x2" }], ["detail", "plain", "packed"]],
    [[{ keywords: 5, level: "Error" }], ["alarm"]],
    [[{ level: "critical" }], []],
    [[{ name: "Other" }], []],
    [
      [{ name: "*Types" }, { level: "error" }, { name: "Test-*", level: "error" }],
      ["alarm", "packed"],
    ],
  ];
  const sessions = await Promise.all(
    Array.from({ length: 100 }, (_, i) => server.session({ providers: cases[i % 10][0] })),
  );
  assert.equal((await server.get("/v1/sessions")).sessions.length, 100);
  await actor.do("mixed", "text");
  for (const [i, session] of sessions.entries())
    assert.deepEqual(namesOf(await server.finish(session)), cases[i % 10][1]);
  assert.equal((await server.get(actor.path)).events, 5, "each event is written once");
});

test("a session holds what was written between its start and its stop, and nothing else", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  await server.session();
  for (let round = 0; round < 20; round++) {
    await actor.do("emit", 0, 100, 0);
    await actor.ask("write", "flat", 100000);
    const session = await server.session();
    await actor.do("emit", 0, 2, 1000);
    await server.post(`${session}/stop`);
    await actor.do("emit", 0, 100, 2000);
    const records = await server.finish(session);
    assert.deepEqual(numbersOf(records), [1000, 1001]);
    assert.equal(totalOf(records, "lost"), 0);
  }
});

test("a session hears only of its own losses", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const blobs = await server.session({ providers: [{ keywords: "0x8" }] });
  const others = await server.session({ providers: [{ keywords: "0x1" }] });
  await actor.ask("write", "flat", 100000);
  const { id } = await server.get(actor.path);
  assert.deepEqual((await server.finish(blobs))[0], { type: "lost", seq: 1, process: id, tid: actor.pid, count: 1 });
  assert.equal((await server.finish(others)).length, 1);
});

test("a name takes every match, later ones too, from their first event", async (t) => {
  const server = await Server.start(t);
  const [early, other] = [await Actor.start(server, { name: "shop" }), await Actor.start(server, { name: "other" })];
  const [byName, byPid] = [
    await server.session({ process: "shop" }),
    await server.session({ process: `${other.pid}` }),
  ];
  await early.do("emit", 0, 1, 1);
  await other.do("emit", 0, 1, 2);
  await Actor.launch(server, { name: "shop", first: ["start", "emit 0 1 3", "exit"] }).wait();

  // Events of different processes come in no set order.
  assert.deepEqual(numbersOf(await server.finish(byName)).sort(), [1, 3]);
  assert.deepEqual(numbersOf(await server.finish(byPid)), [2]);
  assert.deepEqual((await server.get(byName)).joined_late, []);
});

test("a process that did not wait for the rules is listed as late", async (t) => {
  const server = await Server.start(t);
  const session = await server.session();
  await server.child.pause();
  const actor = await Actor.start(server, { env: { RINGSIDE_CONNECT_TIMEOUT: "1ms" } });
  server.child.kill("SIGCONT");
  const { id } = await server.process(actor.pid);
  assert.deepEqual((await server.post(`${session}/stop`)).joined_late, [id]);
});

test("stopping is idempotent, and deleting ends readers and forgets the session", async (t) => {
  const server = await Server.start(t);
  const session = await server.session();
  const first = await server.post(`${session}/stop`);
  assert.equal(first.state, "stopped");
  assert.deepEqual(await server.post(`${session}/stop`), first);

  const running = await server.session();
  const reader = await server.stream(`${running}/events`);
  assert.equal((await server.request("DELETE", running)).status, 204);
  assert.deepEqual(await reader.all(), [{ type: "end", reason: "deleted", events: 0, lost: 0 }]);
  assert.equal((await server.request("GET", running)).status, 404);
});

test("a session ends by itself when its time is up or it is full", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const timed = await server.session({ duration: "20ms" });
  assert.equal((await (await server.stream(`${timed}/events`)).all()).at(-1).reason, "duration");

  const small = await server.session({ max_bytes: 4000, when_full: "stop" });
  await actor.do("emit", 0, 1000);
  const records = await (await server.stream(`${small}/events`)).all();
  assert.deepEqual(numbersOf(records), [...Array(100).keys()]);
  assert.equal(records.at(-1).reason, "full");
  assert.equal(await actor.ask("emit", 0, 0), 0, "the event is disabled again");
});

test("a suspended process waits to be resumed, but not for ever", async (t) => {
  const server = await Server.start(t);
  const actor = Actor.launch(server, { env: { RINGSIDE_SUSPEND: "10m" }, first: ["start", "emit 0 1 5"] });
  await server.process(actor.pid, (process) => process.state === "suspended");
  const session = await server.session();
  await server.post(`${actor.path}/resume`);
  await actor.readLine();
  assert.deepEqual(numbersOf(await server.finish(session)), [5]);

  const impatient = await Actor.start(server, { env: { RINGSIDE_SUSPEND: "10ms" } });
  await server.process(impatient.pid, (process) => process.state === "running");
});

test("a process is found by id, pid or name, and a live one wins", async (t) => {
  const server = await Server.start(t);
  const name = "a/b c%";
  const path = `/v1/processes/${encodeURIComponent(name)}`;
  const [one, two] = [await Actor.start(server, { name }), await Actor.start(server, { name })];
  const ids = [(await server.get(one.path)).id, (await server.get(two.path)).id];

  const ambiguous = await server.request("GET", path);
  assert.deepEqual([ambiguous.status, ambiguous.json.candidates], [409, ids]);
  one.kill("SIGKILL");
  await server.exited(ids[0]);
  assert.equal((await server.get(path)).id, ids[1]);
});

test("a session with an idle_timeout goes when nobody reads or names it, and its events are disabled", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const listed = async () => (await server.get("/v1/sessions")).sessions.map(({ id }) => `/v1/sessions/${id}`);
  const read = await server.session({ idle_timeout: "3s" });
  const stream = await server.stream(`${read}/events`);
  const forgotten = await server.session({ idle_timeout: "4s" });
  await waitFor("the forgotten session to go", async () => !(await listed()).includes(forgotten));
  assert.deepEqual(await listed(), [read]);
  const lastReadAt = performance.now();
  stream.close();
  await waitFor("the other to go", async () => (await listed()).length === 0);
  assert.ok(performance.now() - lastReadAt > 2500, "its time begins when its reader leaves");
  await waitFor("events to be disabled", async () => (await actor.do("evaluations")) === 0);
});

test("a process's buffer peak shows how full it got while the server was away", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { env: { RINGSIDE_BUFFER: "1M" } });
  await server.session();
  assert.equal((await server.get(actor.path)).buffer_peak_bytes, 0);
  await server.child.pause();
  await actor.do("emit", 0, 100_000);
  server.child.kill("SIGCONT");
  const { buffer_bytes, buffer_peak_bytes, lost } = await server.get(actor.path);
  assert.ok(lost > 0);
  assert.ok(buffer_peak_bytes > 0.9 * buffer_bytes && buffer_peak_bytes <= buffer_bytes, `${buffer_peak_bytes} bytes`);
});
