// What the server says of the example JIT's code. example-jit-language.test.js checks that the code is right.
import assert from "node:assert/strict";
import { closeSync, openSync, readFileSync, readSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { waitFor } from "../support/children.js";
import { DEMO_SOURCE, EXAMPLE_JIT, linesOf, NEEDS_COMPILER } from "../support/example-jit.js";
import { hex, Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const HEAPS = ["helpers", "jump stubs", "dispatch stubs", "baseline", "optimized", "dynamic"];
const HEAP_BYTES = 64 << 20;

// The built-in workload, which pauses after 20 rounds, with holes in its dynamic heap.
const PAUSING_DEMO = DEMO_SOURCE.replace("while running() {", "while round < 20 {").replace(
  "print(round);",
  "collect(); make_mixer(3, 4)(5); print(round); read();",
);

/** Runs a program until it first prints. */
async function start(server, source, flags = []) {
  writeFileSync(join(server.folder, "test.spar"), source);
  const jit = server.spawn(EXAMPLE_JIT, [...flags, "test.spar"], { cwd: server.folder });
  await jit.readLine();
  await server.process(jit.pid);
  return jit;
}

/** The agent refused none of its calls. */
async function assertEndsCleanly(jit) {
  jit.process.stdin.end();
  const { status, errors } = await jit.wait();
  assert.deepEqual({ status, errors }, { status: 0, errors: "" });
}

const namesOf = (symbols, kind) => symbols.filter((symbol) => symbol.kind === kind).map((symbol) => symbol.name);
const endOf = (symbol) => Number(symbol.start) + symbol.size;

function readMemory(pid, address, size) {
  const file = openSync(`/proc/${pid}/mem`);
  const bytes = Buffer.alloc(size);
  assert.equal(readSync(file, bytes, 0, size, Number(address)), size);
  closeSync(file);
  return bytes;
}

/** From the process itself: the addresses in its code heaps that hold neither 0 nor a trap. */
function generatedAddresses(pid) {
  const maps = readFileSync(`/proc/${pid}/maps`, "utf8");
  const mappings = [...maps.matchAll(/^(\w+)-(\w+) rwxp/gm)].map((match) =>
    match.slice(1).map((n) => Number(`0x${n}`)),
  );
  assert.deepEqual(
    mappings.map(([from, to]) => to - from),
    [HEAPS.length * HEAP_BYTES],
  );
  return HEAPS.flatMap((_, index) => {
    const base = mappings[0][0] + index * HEAP_BYTES;
    return [...readMemory(pid, base, 1 << 17)].flatMap((byte, at) => (byte === 0 || byte === 0xcc ? [] : [base + at]));
  });
}

async function assertEveryByteIsNamed(server, jit) {
  const { heaps } = await server.get(`/v1/processes/${jit.pid}/heaps`);
  assert.deepEqual(
    heaps.map((heap) => [heap.name, heap.unnamed_bytes]),
    HEAPS.map((name) => [name, 0]),
  );
  const addresses = generatedAddresses(jit.pid);
  assert.ok(addresses.length > 5000);
  const resolved = await server.resolve(jit.pid, addresses);
  // A block's name would do, but the example promises more: each stub has its own.
  const unnamed = addresses.filter((_, index) => !["method", "helper", "stub"].includes(resolved[index]?.kind));
  assert.deepEqual(unnamed.map(hex), []);
  return heaps;
}

test("the example JIT's code", NEEDS_COMPILER, async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ providers: [{ name: "Ringside-Code" }], stubs: "individual" });
  const jit = await start(server, PAUSING_DEMO);
  const symbols = await server.symbols(jit.pid);

  await t.test("has a name for every byte", async () => {
    for (const heap of await assertEveryByteIsNamed(server, jit))
      assert.ok(heap.used_bytes > 0 && heap.used_bytes < 1 << 17, `${heap.name} uses ${heap.used_bytes} bytes`);
  });

  await t.test("has each copied barrier as a helper, with its own name and size", () => {
    assert.deepEqual(
      symbols.filter(({ kind }) => kind === "helper").map(({ name, size, heap }) => [name, size, heap]),
      [
        ["checked write barrier", 32, "helpers"],
        ["object write barrier", 32, "helpers"],
      ],
    );
  });

  await t.test("has its jump, dispatch and lookup stubs inside blocks, which name the gaps", async () => {
    const blocks = symbols.filter(({ kind }) => kind === "block");
    const expected = {
      "jump stub: fib": "jump stubs",
      "jump stub: runtime_new": "jump stubs",
      "dispatch stub: Link.next": "dispatch stubs",
      "dispatch stub: make_mixer.fn": "dispatch stubs",
      "lookup stub: area": "dispatch stubs",
    };
    for (const [name, blockName] of Object.entries(expected)) {
      const stub = symbols.find((symbol) => symbol.name === name);
      const block = blocks.find((block) => Number(block.start) <= Number(stub.start) && endOf(stub) <= endOf(block));
      const [last, gap] = await server.resolve(jit.pid, [endOf(stub) - 1, endOf(stub)]);
      assert.deepEqual([last.kind, last.name, gap.start, gap.name], ["stub", name, block.start, blockName]);
    }
    assert.ok(!namesOf(symbols, "stub").includes("lookup stub: next"), "a site that meets one class stays cached");
  });

  await t.test("has blocks of size 0, bounded by the next block and by the heap's end", async () => {
    const isDispatchBlock = ({ kind, name }) => kind === "block" && name === "dispatch stubs";
    const loads = eventsOf(await server.finish(session), "load").map((event) => event.fields);
    const stubCount = symbols.filter(({ kind, heap }) => kind === "stub" && heap === "dispatch stubs").length;
    assert.deepEqual(
      loads.filter(isDispatchBlock).map(({ size }) => size),
      [0, 0],
    );
    assert.deepEqual(
      symbols.filter(isDispatchBlock).map(({ size }) => size),
      [8 * 32, (stubCount - 8) * 32],
    );
  });

  await t.test("has a hot method in both tiers, with one id, its module and its lines", async () => {
    const versions = symbols.filter(({ name }) => name === "fib");
    const id = versions[0].method_id;
    assert.deepEqual(
      versions.map(({ tier, heap, module, method_id }) => [tier, heap, module, method_id]),
      ["baseline", "optimized"].map((tier) => [tier, tier, "test.spar", id]),
    );
    assert.equal(symbols.filter(({ method_id }) => method_id === id).length, 2);
    assert.ok(versions[1].size < versions[0].size);

    const lines = linesOf(PAUSING_DEMO, "fn fib(");
    for (const { start, size, tier } of versions) {
      const addresses = Array.from({ length: size }, (_, offset) => Number(start) + offset);
      const places = new Set((await server.resolve(jit.pid, addresses)).map(({ file, line }) => `${file}:${line}`));
      // The optimizer sees that the closing brace is never reached.
      const expected = tier === "baseline" ? lines : lines.slice(0, -1);
      assert.deepEqual(
        [...places],
        expected.map((line) => `test.spar:${line}`),
      );
    }
  });

  await t.test("keeps a frame pointer in every method", () => {
    const methods = symbols.filter(({ kind }) => kind === "method");
    const openings = new Set(methods.map(({ start }) => readMemory(jit.pid, start, 4).toString("hex")));
    assert.deepEqual([...openings], ["554889e5"]); // push rbp; mov rbp, rsp
  });

  await assertEndsCleanly(jit);
});

test("with no copied barrier there is no helper, no error, and still no unnamed byte", NEEDS_COMPILER, async (t) => {
  const server = await Server.start(t);
  const jit = await start(server, PAUSING_DEMO, ["--no-barrier-copy"]);
  const symbols = await server.symbols(jit.pid);
  assert.deepEqual(namesOf(symbols, "helper"), []);
  assert.ok(namesOf(symbols, "stub").includes("jump stub: checked write barrier"));
  const [helpers] = await assertEveryByteIsNamed(server, jit);
  assert.equal(helpers.used_bytes, 0);
  await assertEndsCleanly(jit);
});

test("freed methods unload, and a reused address resolves to what was there at the time", NEEDS_COMPILER, async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ rundown: "none" });
  const source = `
    fn use(n) { return (fn () { return n; })(); }
    fn main() { var n = 0; while n < 20 { use(n); collect(); n = n + 1; } print(n); read(); }`;
  const jit = await start(server, source);
  const present = namesOf(await server.symbols(jit.pid), "method");
  await assertEndsCleanly(jit);
  await server.exited(jit.pid);

  const records = await server.finish(session);
  const dynamic = (name) => eventsOf(records, name).filter(({ fields }) => fields.name.startsWith("use.fn#"));
  const [compilations, unloads] = [dynamic("compilation"), dynamic("unload")];
  const unloaded = unloads.map(({ fields }) => fields.name);
  assert.equal(new Set(compilations.map(({ fields }) => fields.name)).size, 20);
  assert.ok(new Set(compilations.map(({ fields }) => fields.start)).size <= 5, "addresses are reused");

  const lookUp = (start, time) => server.request("GET", `/v1/processes/${jit.pid}/symbols/${start}?at=${time}`);
  for (const { time, fields } of compilations) {
    assert.equal((await lookUp(fields.start, time)).json.name, fields.name);
    assert.notEqual(unloaded.includes(fields.name), present.includes(fields.name));
  }
  // Between a collection and the next compilation, nothing is there.
  for (const unload of unloads) {
    const collection = eventsOf(records, "collection").find(({ time }) => time > unload.time);
    assert.equal((await lookUp(unload.fields.start, collection.time)).status, 404);
  }
});

test("events tell of each compilation, tier-up and collection", NEEDS_COMPILER, async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ providers: [{ name: "Example-JIT" }] });
  const source = `
    class Cell {}
    fn often() {}
    fn seldom() {}
    fn loops() { var n = 0; while n < 9 { n = n + 1; } }
    fn main() {
      seldom(); seldom(); loops();
      often(); often(); often(); often(); often();
      new Cell(); new Cell(); new Cell();
      print(collect()); read();
    }`;
  const jit = await start(server, source, ["--hot=5"]);
  const symbols = await server.symbols(jit.pid);
  await assertEndsCleanly(jit);

  const records = await server.finish(session);
  const plain = eventsOf(records).filter(({ span }) => !span || span.phase === "inside");
  const story = plain.map(({ event, fields }) => `${event} ${fields.name} ${fields.tier ?? fields.count}`);
  assert.deepEqual(story.slice(0, -1), [
    "compilation main baseline",
    "compilation seldom baseline",
    "compilation loops baseline",
    "tier_up loops 5",
    "compilation loops optimized",
    "compilation often baseline",
    "tier_up often 5",
    "compilation often optimized",
  ]);
  for (const { fields } of eventsOf(records, "compilation")) {
    const { name, size, tier, method_id } = symbols.find(({ start }) => start === fields.start);
    assert.deepEqual(fields, { ...fields, name, size, tier, method_id });
  }
  const spanAround = (event) => records.find(({ span }) => span?.id === event.span.id && span.phase === "end");
  for (const compilation of eventsOf(records, "compilation")) {
    const { method_id, name, tier } = compilation.fields;
    assert.deepEqual(
      [spanAround(compilation).event, spanAround(compilation).fields],
      ["compile", { method_id, name, tier }],
    );
  }
  const [collection] = eventsOf(records, "collection");
  const { fields } = collection;
  assert.deepEqual([spanAround(collection).event, spanAround(collection).fields], ["gc", { full: true }]);
  assert.deepEqual([fields.full, fields.live_objects, fields.freed_objects], [true, +jit.output, 3 - jit.output]);
});

test("interpreted, it generates no code and still tells of collections", async (t) => {
  const server = await Server.start(t);
  const session = await server.session();
  const jit = await start(server, "fn main() { (fn () {})(); print(collect()); read(); }", ["--mode=interpreted"]);
  assert.deepEqual(await server.symbols(jit.pid), []);
  await assertEndsCleanly(jit);
  assert.equal(eventsOf(await server.finish(session), "collection").length, 1);
});

test("--demo keeps compiling, tiering up and freeing until it is killed", NEEDS_COMPILER, async (t) => {
  const server = await Server.start(t);
  const stream = await server.stream(`${await server.session()}/events`);
  const jit = server.spawn(EXAMPLE_JIT, ["--demo"]);
  const dynamicCount = (name) => eventsOf(stream.records, name).filter(({ fields }) => /#/.test(fields.name)).length;
  await waitFor("ten of each", () => ["compilation", "tier_up", "unload"].every((name) => dynamicCount(name) >= 10));
  jit.kill("SIGTERM");
  const { signal, errors } = await jit.wait();
  assert.deepEqual({ signal, errors }, { signal: "SIGTERM", errors: "" });
});

test("--seconds ends by itself, and prints how many rounds ran", async (t) => {
  const server = await Server.start(t);
  const jit = server.spawn(EXAMPLE_JIT, ["--seconds", "1"]);
  await assertEndsCleanly(jit);
  assert.match(jit.output, /^[1-9]\d*\n$/);
});
