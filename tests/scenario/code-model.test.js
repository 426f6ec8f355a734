// Seeded adds, moves, frees and reuse, against a naive model: every address, at every time.
import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import { Actor, BLOCK, HELPER, METHOD, STUB } from "../support/actor.js";
import { onCleanup } from "../support/children.js";
import { CodeModel } from "../support/code-model.js";
import { randomSource } from "../support/random.js";
import { hex, Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

const KIND_NAMES = [null, "method", "helper", "block", "stub"];
const STEPS = 500;
const BASE = 0x1000;
const CELL = 8;
const CELLS = 96;
const ADDRESSES = Array.from({ length: 2 * CELLS + 4 }, (_, i) => BASE - CELL + (i >> 1) * CELL + (i % 2) * (CELL - 1));
const FLOOD = 0x1000000;

function chooseCall(model, random, step) {
  const pick = (items) => items[random(items.length)];
  const cell = () => BASE + random(CELLS) * CELL;
  const heap = Number(pick(Object.keys(model.heaps)));
  const range = pick(model.ranges);
  const block = pick(model.ranges.filter(({ kind }) => kind === BLOCK));
  const inBlock = () => block.start + random(8) * CELL;
  const choice = random(100);
  if (choice < 25 && block) return ["add", block.heap, STUB, inBlock(), random(3) * CELL, `stub${step}`];
  if (choice < 50 && range)
    return ["move", range.heap, range.kind, range.start, range.kind === STUB ? inBlock() : cell()];
  if (choice < 60 && range) return ["remove", range.heap, range.kind, range.start];
  if (choice < 66) return ["end", heap, cell()];
  if (choice < 67) return ["destroy", heap];
  return ["add", heap, pick([METHOD, HELPER, BLOCK, BLOCK]), cell(), pick([0, 0, 1, 2, 5, 9]) * CELL, `range${step}`];
}

/** Plays the calls on both, and returns what the model held after each. `atStep` may meddle. */
async function play(actor, seed, atStep) {
  const random = randomSource(seed);
  const model = new CodeModel({});
  const createHeap = async (bounds) => {
    model.heaps[await actor.do("heap", "heap", bounds.base ?? 0, bounds.base ? bounds.limit - bounds.base : 0)] =
      bounds;
  };
  const middle = BASE + (CELLS / 2) * CELL;
  for (const bounds of [{ base: BASE, limit: middle }, { base: middle, limit: BASE + CELLS * CELL }, {}])
    await createHeap(bounds);

  const describe = (range) =>
    range && `${hex(range.start)}+${model.endOf(range) - range.start} ${KIND_NAMES[range.kind]} ${range.name}`;
  const moments = [];
  for (let step = 0; step < STEPS; step++) {
    await atStep(step);
    const [call, ...values] = chooseCall(model, random, step);
    const { base, limit } = model.heaps[values[0]];
    assert.equal((await actor.ask(call, ...values)) === 0, model[call](...values), `step ${step}: ${call} ${values}`);
    if (call === "destroy") await createHeap({ base, limit });
    moments.push({
      time: await actor.now(),
      found: ADDRESSES.map((address) => describe(model.resolve(address))),
      all: model.ranges.map(describe).sort(),
    });
  }
  return moments;
}

const describeSymbol = (symbol) =>
  symbol ? `${symbol.start}+${symbol.size} ${symbol.kind} ${symbol.name}` : undefined;
const isOurs = ({ start }) => Number(start) < FLOOD;

/** Returns how many moments the server was unsure of. */
async function assertHistory(server, actor, moments) {
  let uncertain = 0;
  for (const [step, { time, found }] of moments.entries()) {
    const reply = await server.post(`${actor.path}/symbols/resolve?at=${time}`, { addresses: ADDRESSES.map(hex) });
    if (reply.uncertain) uncertain++;
    else assert.deepEqual(reply.symbols.map(describeSymbol), found, `step ${step}`);
  }
  return uncertain;
}

async function assertStreamMatchesRundown(server, actor, session, last) {
  await server.post(`${actor.path}/rundown`);
  assert.deepEqual((await server.symbols(actor.pid)).filter(isOurs).map(describeSymbol).sort(), last.all);
  const records = await server.finish(session);
  const keyOf = (start, { kind, name }) => `${start} ${kind} ${name}`;
  const live = new Set();
  for (const { event, fields } of eventsOf(records)) {
    if (event === "unload" || event === "move") assert.ok(live.delete(keyOf(fields.from ?? fields.start, fields)));
    if (event === "load" || event === "move") live.add(keyOf(fields.start, fields));
  }
  assert.deepEqual(live, new Set(eventsOf(records, "present").map(({ fields }) => keyOf(fields.start, fields))));
  return records;
}

async function setUp(t, env) {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { env });
  return { server, actor, session: await server.session({ stubs: "individual", rundown: "none" }) };
}

const SEEDS = Array.from({ length: Number(process.env.TEST_SEEDS ?? 3) }, (_, i) => i + 1);

for (const seed of SEEDS) {
  test(`every lookup at every time agrees with the model (seed ${seed})`, async (t) => {
    const { server, actor, session } = await setUp(t, { RINGSIDE_PERFMAP: "individual" });
    onCleanup(t, () => rmSync(`/tmp/perf-${actor.pid}.map`));
    const moments = await play(actor, seed, () => {});
    assert.equal(await assertHistory(server, actor, moments), 0);
    for (const { time, all } of moments.filter((_, step) => step % 25 === 0))
      assert.deepEqual((await server.symbols(actor.pid, `at=${time}&limit=7`)).map(describeSymbol).sort(), all);

    // The live perf map keeps the lines of code that is gone, and a freed stub keeps its part of its block.
    const lines = [...readFileSync(`/tmp/perf-${actor.pid}.map`, "utf8").matchAll(/^(\w+) (\w+) (.*)$/gm)];
    for (const [i, expected] of moments.at(-1).found.entries()) {
      const names = lines
        .filter(([, start, size]) => (ADDRESSES[i] - Number(`0x${start}`)) >>> 0 < Number(`0x${size}`))
        .map((line) => line[3]);
      const [, kind, name] = expected?.split(" ") ?? [];
      const isRight = (given) => given === name || (kind === "block" && given.startsWith("stub"));
      assert.ok(!expected || names.some(isRight), `${hex(ADDRESSES[i])}: ${expected} in ${names}`);
    }
    await assertStreamMatchesRundown(server, actor, session, moments.at(-1));
  });

  test(`with changes being dropped, answers are right or uncertain, and it heals (seed ${seed})`, async (t) => {
    const { server, actor, session } = await setUp(t, { RINGSIDE_BUFFER: "256K" });
    const flood = await actor.do("heap", "flood", FLOOD, FLOOD);
    const moments = await play(actor, seed + 1000, async (step) => {
      if (step % 200 === 100) {
        await server.symbols(actor.pid);
        await server.child.pause();
        await actor.do("add-many", flood, FLOOD, 15000);
      }
      // The calls that follow at once race with the rundown that heals.
      if (step % 200 === 160) server.child.kill("SIGCONT");
    });
    const uncertain = await assertHistory(server, actor, moments);
    assert.ok(uncertain >= 120 && uncertain <= STEPS - 90, `${uncertain} moments were uncertain`);
    assert.ok(totalOf(await assertStreamMatchesRundown(server, actor, session, moments.at(-1)), "lost") > 0);
  });
}
