// The Node adapter. TEST_NODE names another Node than the one that runs the tests.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { output, RINGSIDE, waitFor } from "../support/children.js";
import { companion, lineOf, perfMapPath, program, readPerfMap, Subject } from "../support/runtimes.js";
import { hex, Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const NODE = process.env.TEST_NODE ?? process.execPath;
const SUBJECT = program("subject.cjs");

async function setUp(t, ...options) {
  const server = await Server.start(t);
  const args = [NODE, "--allow-natives-syntax", "--expose-gc", "--no-concurrent-recompilation", ...options, SUBJECT];
  return { server, node: await Subject.run(server, args, { cwd: server.folder }) };
}

async function evaluate(server, args, env) {
  const child = server.spawn(RINGSIDE, ["run", NODE, ...args], { env });
  return { pid: child.pid, ...(await child.wait()) };
}

const isOptimized = (name) => (symbol) => symbol.tier === "turbofan" && symbol.name.includes(`${name} `);

test("the adapter's declarations of V8 match Node's own headers", async (t) => {
  const headers = [join(dirname(NODE), "../include/node"), "/usr/include/node"].find(existsSync);
  assert.ok(headers, "Node's headers are missing; install libnode-dev");
  await output(t, "c++", ["-std=c++20", "-fsyntax-only", "-isystem", headers, program("v8_layout.cpp")]);
});

test("functions, regular expressions and WebAssembly have their tiers, and the names of V8's own map", async (t) => {
  const { server, node } = await setUp(t, "--perf-basic-prof");
  const path = perfMapPath(t, node.pid);
  await node.do("heat");
  const symbols = await node.symbols();
  const outer = symbols.find(isOptimized("outer"));
  assert.deepEqual([outer.kind, outer.heap, outer.module], ["method", "main", SUBJECT]);
  assert.ok(symbols.some(({ name, tier }) => tier === "regexp" && name.includes("^sub(ject)+$")));
  assert.ok(symbols.some(({ heap, tier }) => heap === "wasm" && tier === "liftoff"));
  assert.ok(symbols.some(({ name, kind }) => name.startsWith("BytecodeHandler:Ldar") && kind === "helper"));
  assert.equal((await server.process(node.pid)).runtime, "node");
  assert.equal(await node.end(), "");

  // Code from before the adapter was loaded is among these.
  const own = new Set(
    readPerfMap(path).map(({ start, size, name }) => `${start} ${size} ${name.replace(/^\w+:/, "")}`),
  );
  const functions = symbols.filter(({ tier }) => ["sparkplug", "maglev", "turbofan"].includes(tier));
  const listed = functions.filter(({ start, size, name }) =>
    own.has(`${BigInt(start)} ${size} ${name.replace(/^\w+:/, "")}`),
  );
  assert.ok(listed.includes(outer));
  assert.ok(listed.some(({ module }) => module?.startsWith("node:")));
  assert.deepEqual(
    functions.filter((symbol) => !listed.includes(symbol) && !symbol.module?.startsWith("node:")),
    [],
  );
});

test("optimised code has its own lines, and code inlined from another file never gets a wrong one", async (t) => {
  const { node } = await setUp(t);
  await node.do("heat");
  const bytes = await node.bytesOf((await node.symbols()).findLast(isOptimized("outer")));
  const first = lineOf("subject.cjs", "function outer");
  const lines = new Set(bytes.map(({ line }) => line));
  assert.ok(bytes.every(({ file }) => file === SUBJECT));
  assert.equal(bytes[0].line, first);
  assert.ok(lines.has(lineOf("subject.cjs", "sum += inner")));
  assert.ok(lines.delete(undefined), "the inlined code has no line");
  assert.ok([...lines].every((line) => line >= first && line <= lineOf("subject.cjs", "return sum")));
});

test("builtins have names in Node's binary, and in each copy that V8 maps beside its code", async (t) => {
  const { node } = await setUp(t);
  const copies = (await node.symbols()).filter(({ name }) => name === "Builtin:ArrayPrototypeSort");
  assert.ok(copies.every(({ kind, precompiled }) => kind === "helper" && precompiled));

  // Find the builtin's bytes in every executable mapping, as V8 does not say whether it made a copy.
  const memory = await open(`/proc/${node.pid}/mem`);
  t.after(() => memory.close());
  const read = async (start, size) => (await memory.read(Buffer.alloc(size), 0, size, Number(start))).buffer;
  const code = await read(copies[0].start, copies[0].size);
  const found = [];
  for (const [, start, end] of readFileSync(`/proc/${node.pid}/maps`, "utf8").matchAll(/^(\w+)-(\w+) r-xp/gm)) {
    const at = (await read(`0x${start}`, Number(`0x${end}`) - Number(`0x${start}`))).indexOf(code);
    if (at >= 0) found.push(hex(Number(`0x${start}`) + at));
  }
  assert.deepEqual(
    copies.map(({ start }) => start),
    found,
  );
});

test("code that the collector moves resolves at its old address before, and its new one after", async (t) => {
  const { server, node } = await setUp(t, "--stress-compaction", "--no-flush-bytecode");
  const session = await server.session({ providers: [{ name: "Ringside-Code" }], rundown: "none" });
  const stream = await server.stream(`${session}/events`);
  await node.do("fragment");
  const move = await waitFor("a move", async () => {
    await node.do("collect");
    return eventsOf(stream.records, "move").find(({ fields }) => fields.name.includes("made"));
  });
  const { from, start, name } = move.fields;
  const load = eventsOf(stream.records).find(({ fields }) => fields.start === from && fields.name === name);
  const owners = await server.resolve(node.pid, [from, from, start], [load.time, move.time, move.time]);
  assert.deepEqual(
    owners.map((owner) => owner?.name),
    [name, undefined, name],
  );
  assert.equal(await node.end(), "");
});

test("a worker's code has a heap of its own, which goes with the worker", async (t) => {
  const { server, node } = await setUp(t);
  const session = await server.session({ providers: [{ name: "Ringside-Node", keywords: "0x10000" }] });
  await node.do("start worker");
  assert.equal((await node.symbols()).find(isOptimized("outer")).heap, "worker 1");
  await node.do("end worker", "heat");
  const heaps = new Set((await node.symbols()).map(({ heap }) => heap));
  assert.deepEqual([...heaps].sort(), ["builtins", "main", "wasm"]);
  assert.deepEqual(
    eventsOf(await server.finish(session)).map(({ event, fields }) => `${event} ${fields.worker}`),
    ["worker_start 1", "worker_end 1"],
  );
  assert.equal(await node.end(), "");
});

test("a collection is a span round a pair of events, with the heap's use as Node gives it", async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ providers: [{ name: "Ringside-Node", keywords: "0x1" }] });
  const source =
    "(() => { a = new Array(3e6).fill(1.5) })(); gc(); a = null; gc(); v8.getHeapStatistics().used_heap_size";
  const { pid, output: used } = await evaluate(server, ["--expose-gc", "-p", `const v8 = require("v8"); ${source}`]);
  await server.exited(pid);
  const [, start, end, pause] = eventsOf(await server.finish(session))
    .filter(({ fields }) => fields.kind === "major")
    .slice(-4);
  assert.deepEqual([pause.event, pause.span.phase, pause.span.id], ["gc", "end", start.span.id]);
  assert.deepEqual([start.event, end.event, end.fields.count], ["gc_start", "gc_end", start.fields.count]);
  assert.ok(start.fields.used_bytes - end.fields.used_bytes > 20e6);
  assert.ok(Math.abs(end.fields.used_bytes - Number(used)) < 1e6);
  assert.ok(end.fields.duration_ns > 0);
});

test("the user's own NODE_OPTIONS still hold, and a child Node gets the adapter too", async (t) => {
  const server = await Server.start(t);
  const source =
    "child_process.execFileSync(process.execPath, ['-p', 'process.pid']) + process.title + process.execArgv.length";
  const result = await evaluate(server, ["-p", source], { NODE_OPTIONS: "--title=mine" });
  const [child, rest] = result.output.split("\n");
  assert.deepEqual([rest, result.errors], ["mine2", ""]);
  const isChild = ({ pid, runtime, state }) => pid === Number(child) && runtime === "node" && state === "exited";
  await waitFor("the child's code", async () => {
    const children = (await server.get("/v1/processes")).processes.filter(isChild);
    const code = await Promise.all(children.map(({ id }) => server.symbols(id)));
    return code.some((symbols) => symbols.length > 0);
  });
});

test("under an unknown V8 the program runs with the agent alone, and a notice", async (t) => {
  const server = await Server.start(t);
  const disguise = join(server.folder, "disguise.cjs");
  writeFileSync(disguise, 'Object.defineProperty(process.versions, "v8", { value: "99.1" });');
  const node = server.spawn(NODE, ["-r", disguise, "-r", companion("ringside-node.cjs"), "-p", "6 * 7"]);
  const { status, output, errors } = await node.wait();
  assert.deepEqual([status, output], [0, "42\n"]);
  assert.match(errors, /^ringside: running without the Node adapter: Node \S+ has V8 99, .*\n$/);
  await server.exited(node.pid);
  assert.deepEqual(await server.symbols(node.pid), []);
});

test("options that keep addons out cost a notice, and the program runs", async (t) => {
  const server = await Server.start(t);
  const help = await output(t, NODE, ["--help"]);
  for (const option of ["--no-addons", ...(help.match(/--(experimental-)?permission/)?.slice(0, 1) ?? [])]) {
    const { status, output, errors } = await evaluate(server, [option, "-p", "6 * 7"]);
    assert.deepEqual([status, output], [0, "42\n"], errors);
    assert.match(errors, /^ringside: running without the node adapter/i);
  }
});

test("the permission model costs only a notice also when a variable or a script's first line turns it on", async (t) => {
  const [option] = (await output(t, NODE, ["--help"])).match(/--(experimental-)?permission/) ?? [];
  if (!option) return t.skip("this Node has no permission model");
  const server = await Server.start(t);
  const script = join(server.folder, "script");
  const firstLine = `#!/usr/bin/env -S ${NODE} ${option} --allow-fs-read=${server.folder}`;
  writeFileSync(script, `${firstLine}\nconsole.log(6 * 7);\n`, { mode: 0o755 });
  const results = [
    await evaluate(server, ["-p", "6 * 7"], { NODE_OPTIONS: `--no-warnings "${option}"` }),
    await evaluate(server, [option.replace("l-", "l_"), "-p", "6 * 7"]),
    await server.spawn(RINGSIDE, ["run", script]).wait(),
  ];
  for (const { status, output, errors } of results) {
    assert.deepEqual([status, output], [0, "42\n"], errors);
    assert.match(errors, /^ringside: running without the node adapter/);
  }
});
