// Kinds of fault that tracers are prone to, where no other file has a test. docs/testing.md lists them all.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor, METHOD } from "../support/actor.js";
import { BUILD, output, SANITIZER, SOURCE, waitFor } from "../support/children.js";
import { ofThreads } from "../support/proc.js";
import { parseLines } from "../support/recordings.js";
import { buildLibrary } from "../support/sampling.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

test("every test that the table of known faults names exists", () => {
  const [, table] = readFileSync(join(SOURCE, "docs/testing.md"), "utf8").split("## Known kinds of fault");
  const rows = table.split("\n## ")[0].match(/^\|.*/gm).slice(2);
  assert.ok(rows.length > 20);
  for (const row of rows) {
    const [, file, name] = row.match(/\| `([\w-]+)` \| (.+) \|$/);
    const titles = readFileSync(join(SOURCE, `tests/scenario/${file}.test.js`), "utf8").match(/^\s*test\(.*/gm);
    assert.ok(
      titles.some((title) => title.includes(name)),
      `${file} has no test "${name}"`,
    );
  }
});

test("a rundown that nobody reads does not hold up the compiler", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { first: ["heap jit 0 0", "start"] });
  const compile = (round) => actor.do("add-many", 0, 0x100000 * round, 15000);
  await compile(1);
  const reader = await server.stream(`${actor.path}/symbols?follow=true`);
  reader.transport.pause();
  await compile(2);
  await server.post(`${actor.path}/rundown`);

  // Nor does a server that stops reading: this agent begins with a rundown that is too large for its memory.
  await server.child.pause();
  const late = await Actor.start(server, {
    first: ["heap jit 0 0", "add-many 0 0x100000 40000", "start"],
    env: { RINGSIDE_CONNECT_TIMEOUT: "0", RINGSIDE_BUFFER: "256K" },
  });
  await late.do("add", 0, METHOD, 0x1000, 16, "meanwhile");
  server.child.kill("SIGCONT");
  await waitFor("the method", async () => (await server.request("GET", `${late.path}/symbols/0x1000`)).json.name);
});

test("a callback may stop the agent, and start it again", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { program: "fault-actor" });
  const session = await server.session({ providers: [{ name: "Test-Events" }] });
  assert.equal(await actor.ask("restart-in-callback"), 1);
  await actor.do("emit", 0, 3);
  assert.equal(eventsOf(await server.finish(session), "numbered").length, 3);
});

test("a start that waits for the loader holds up no call that is made under the loader's lock", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { program: "fault-actor", first: [] });
  assert.equal(await actor.ask("start-amid-loading", await buildLibrary(t)), 0);
  await server.process(actor.pid);
});

test("threads that start the agent at once start one, and leave no thread behind", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { program: "fault-actor", first: [] });
  const ids = new Set();
  for (let round = 0; round < 20; round++) {
    assert.equal(await actor.ask("start-together", 8), 0);
    const { id } = await server.process(actor.pid, ({ id, state }) => state === "running" && !ids.has(id));
    ids.add(id);
    await actor.do("stop");
  }
  assert.ok((await server.get("/v1/processes")).processes.every(({ id }) => ids.has(id)));
  await waitFor("the main thread to be alone", () => ofThreads(actor.pid, "comm").length === 1);
});

test("sessions may be deleted under their writers and readers, and the one that stays is exact", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const lasting = await server.session();
  for (const store of ["memory", "file", "memory", "file", "memory", "file"]) {
    const session = await server.session({ store, wait: "1s" });
    const readers = [await server.stream(`${session}/events`), await server.webSocket(`${session}/events`)];
    const writing = actor.do("threads", 2, 200, 50);
    await readers[0].find((record) => record.type === "event");
    // A download whose session goes may be broken off.
    const uses = ["summary", "trace", "timeline"].map((part) =>
      server.request("GET", `${session}/${part}`).catch(() => {}),
    );
    await Promise.all([writing, ...uses, server.request("POST", `${session}/stop`), server.expect("DELETE", session)]);
    for (const reader of readers) assert.match((await reader.all()).at(-1).reason, /^(stopped|deleted)$/);
  }
  const { events, lost } = await server.post(`${lasting}/stop`);
  assert.deepEqual([events, lost], [6 * 400, 0]);
});

test("level 0 and keywords 0 mean all, for a session, a change, a stream, a trigger and a listener", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { program: "span-actor" });
  const zeros = { level: 0, keywords: 0 };
  const providers = [{ name: "Test-Events", ...zeros }];
  const heard = join(server.folder, "heard");
  const counted = (session) => async () => eventsOf(await server.finish(session)).map(({ event }) => event);

  // One at a time, since an event that one of them enables is written for all.
  const ways = [
    async () => counted(await server.session({ providers })),
    async () => {
      const session = await server.session({ providers: [{ name: "None" }] });
      await server.expect("PATCH", session, { providers });
      return counted(session);
    },
    async () => {
      const stream = await server.stream("/v1/events?provider=Test-Events&level=0&keywords=0&limit=4");
      return async () => eventsOf(await stream.all()).map(({ event }) => event);
    },
    async () => {
      const when = JSON.stringify({ event: { provider: "Test-Events", ...zeros } });
      const actions = '[{"record": {"store": "memory", "providers": [{"name": "None"}]}}]';
      const { id } = await server.post("/v1/triggers", `{"when": ${when}, "then": ${actions}, "cooldown": "1h"}`);
      await waitFor("the trigger's rules", () => actor.ask("emit", 0, 0));
      return async () => {
        const seen = ({ fires, suppressed }) => fires + suppressed;
        await waitFor("four events", async () => seen(await server.get(`/v1/triggers/${id}`)) === 4);
        await server.expect("DELETE", `/v1/triggers/${id}`);
      };
    },
    async () => {
      await actor.do("listen", 0, heard);
      await actor.do("subscribe", 0, "Test-Events", 0, 0);
      return () => parseLines(readFileSync(heard, "utf8")).map(({ event }) => event);
    },
  ];
  for (const open of ways) {
    await waitFor("the events to be disabled", async () => (await actor.ask("emit", 0, 0)) === 0);
    const read = await open();
    await actor.do("mixed", "text");
    const names = await read();
    if (names) assert.deepEqual(names, ["numbered", "detail", "alarm", "plain"]);
  }
});

const OWN_ALLOCATOR = { skip: Boolean(SANITIZER) && "the sanitizer has an allocator of its own" };

test("a thread's first write, in a signal handler of a dlopened agent, allocates nothing", OWN_ALLOCATOR, async (t) => {
  const server = await Server.start(t);
  const program = join(server.folder, "handler-host");
  const source = join(SOURCE, "tests/programs/handler_host.c");
  await output(t, "cc", ["-I", join(SOURCE, "include"), source, "-pthread", "-ldl", "-o", program]);
  for (const stacks of [false, true]) {
    const session = await server.session({ stacks, providers: [{ name: "Test-Handler" }] });
    assert.equal(await output(t, program, [join(BUILD, "lib/libringside.so")], { env: server.env }), "0\n1\n");
    assert.equal(eventsOf(await server.finish(session)).length, 21);
  }
});

test("a host exits, with or without ringside_stop, while its server is stopped and its buffer full", async (t) => {
  const server = await Server.start(t);
  const env = { RINGSIDE_BUFFER: "256K" };
  const hosts = [await Actor.start(server, { env }), await Actor.start(server, { env })];
  const session = await server.session({ wait: "10ms" });
  await server.child.pause();
  for (const host of hosts) await host.do("emit", 0, 20000);
  await hosts[0].do("stop");
  for (const host of hosts) host.process.stdin.end();
  for (const host of hosts) assert.equal((await host.wait()).status, 0);
  server.child.kill("SIGCONT");
  const { events, lost } = await server.post(`${session}/stop`);
  assert.deepEqual([events + lost, lost > 0], [40000, true]);
});

test("a child that is forked while other threads are in the agent finds no lock held", OWN_ALLOCATOR, async (t) => {
  const server = await Server.start(t);
  const env = { RINGSIDE_BUFFER: "256K" };
  const actor = await Actor.start(server, { program: "fault-actor", first: ["heap jit 0 0", "start", "stir 0"], env });
  assert.equal(await actor.ask("fork-and-use", 25), 0);
  await actor.do("settle");
});
