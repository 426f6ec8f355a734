// Events that take their time from a word that the server advances.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Actor } from "../support/actor.js";
import { waitFor } from "../support/children.js";
import { download, print, range, saveFile, successorOf } from "../support/recordings.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const [EVENT, SPAN, COUNTER] = [0, 1, 2];
const [PRECISE, COARSE] = [0, 1];

async function setUp(t, env) {
  const server = await Server.start(t);
  return { server, actor: await Actor.start(server, { program: "coarse-actor", env }) };
}

/** The events that `work` writes. */
async function eventsDuring(server, work) {
  const session = await server.session({ rundown: "none" });
  await work();
  return eventsOf(await server.finish(session));
}

const numbersIn = (events) => events.map(({ fields }) => fields.number ?? fields.size);

test("a reader can tell which times are coarse, in a stream and in a recording", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session();
  await actor.do("hot", 1);
  await actor.do("emit", 0, 1);
  await actor.do("define-with", EVENT, COARSE);
  await actor.do("define-with", EVENT, PRECISE);

  const streamed = eventsOf(await server.finish(session));
  assert.deepEqual(
    streamed.map(({ event, clock }) => `${event} ${clock}`),
    ["hot coarse", "numbered undefined", "defined coarse", "defined undefined"],
  );
  const printed = await print(t, saveFile(t, await download(server, session)));
  assert.deepEqual(eventsOf(printed.records), streamed);

  const { providers } = await server.get(`${actor.path}/providers`);
  const { events } = providers.find(({ name }) => name === "Test-Coarse");
  const clocks = Object.fromEntries(events.map(({ name, clock }) => [name, clock]));
  assert.deepEqual(clocks, { hot: "coarse", worded: "coarse", exact: "precise" });
});

test("only a plain event may be coarse, and there is no third clock", async (t) => {
  const { actor } = await setUp(t);
  assert.equal(await actor.ask("define-with", SPAN, COARSE), -constants.errno.EINVAL);
  assert.equal(await actor.ask("define-with", COUNTER, COARSE), -constants.errno.EINVAL);
  assert.equal(await actor.ask("define-with", EVENT, 2), -constants.errno.EINVAL);
});

test("events share a time while the server polls", async (t) => {
  const { server, actor } = await setUp(t);
  const source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
  const hasCounter = /^(tsc|arch_sys_counter)$/m.test(existsSync(source) ? readFileSync(source, "utf8") : "");
  await waitFor(`times that are ${hasCounter ? "shared" : "precise"}`, async () => {
    const times = (await eventsDuring(server, () => actor.do("hot", 200, 0, 20))).map(({ time }) => time);
    return new Set(times).size < times.length / 2 === hasCounter;
  });
});

test("events have their own times while the server sleeps", async (t) => {
  const { server, actor } = await setUp(t);
  await waitFor("the server to be stopped in its sleep", async () => {
    let before;
    const events = await eventsDuring(server, async () => {
      await actor.do("hot", 10, 0, 500);
      await sleep(60);
      await server.child.pause();
      before = await actor.now();
      await actor.do("hot", 2, 10, 100);
      server.child.kill("SIGCONT");
    });
    return before < events[10].time && events[10].time < events[11].time;
  });
});

for (const clock of ["auto", "monotonic"]) {
  test(`a thread's records keep their order, and their times never go back (${clock} clock)`, async (t) => {
    const { server, actor } = await setUp(t, { RINGSIDE_CLOCK: clock });
    const events = await eventsDuring(server, () => actor.do("mix", 3, 5000));
    const after = await actor.now();

    const threads = new Set(events.map(({ tid }) => tid));
    assert.equal(threads.size, 3);
    for (const thread of threads) {
      const own = events.filter(({ tid }) => tid === thread);
      assert.deepEqual(numbersIn(own), range(1, 5001));
      // Refitting the server's clock may move a change of code by nanoseconds, whichever clock the events have.
      const times = [...own.filter(({ event }) => event !== "load").map(({ time }) => time), after];
      assert.deepEqual(times, [...times].sort());
    }
  });
}

test("a session holds what was written after it began, and nothing from before", async (t) => {
  const { server, actor } = await setUp(t);
  await server.session();
  for (let round = 0; round < 20; round++) {
    await actor.do("hot", 20, 1000, 50);
    const events = await eventsDuring(server, () => actor.do("hot", 20));
    assert.deepEqual(numbersIn(events), range(0, 20));
  }
});

test("a stopped server loses no event, and the next one does not go by its clock", async (t) => {
  const { server, actor } = await setUp(t);
  const events = await eventsDuring(server, async () => {
    await actor.do("hot", 50, 0, 100);
    await server.child.pause();
    await actor.do("hot", 5000, 50);
    server.child.kill("SIGCONT");
  });
  assert.deepEqual(numbersIn(events), range(0, 5050));

  await server.session();
  await actor.do("hot", 50, 0, 100);
  await server.kill();
  const next = await successorOf(server);
  await next.process(actor.pid);
  const before = await actor.now();
  const later = await eventsDuring(next, () => actor.do("hot", 10));
  assert.deepEqual(numbersIn(later), range(0, 10));
  assert.ok(before < later[0].time, `${before} < ${later[0].time}`);
});
