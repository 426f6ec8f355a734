// The real `perf` names the example JIT's code, from the perf map and the jitdump, live and downloaded.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { makeFolder, onCleanup, output } from "../support/children.js";
import { DEMO_SOURCE, EXAMPLE_JIT, linesOf, NEEDS_COMPILER } from "../support/example-jit.js";
import { isolatedEnvironment, Server } from "../support/server.js";

// A fixed amount of work, so that a loaded machine gets as many samples.
const ROUNDS = 100;
const SOURCE = DEMO_SOURCE.replace("while running() {", `while round < ${ROUNDS} {`);

/** Records the workload, and returns a function that runs perf beside the recording, with its `cwd` and `pid`. */
async function record(t, variables, flags = []) {
  const cwd = makeFolder(t);
  // perf keeps its cache under HOME.
  const env = { ...isolatedEnvironment(cwd), HOME: cwd, DEBUGINFOD_URLS: "", ...variables };
  const perf = (...args) => output(t, "perf", args, { cwd, env });
  writeFileSync(join(cwd, "demo.spar"), SOURCE);
  const command = ["sh", "-c", 'echo $$; exec "$0" demo.spar', EXAMPLE_JIT];
  const sampling = ["--no-buildid-cache", "--event=cpu-clock:u", "--count=100000", "--clockid=monotonic"];
  const [pid] = (await perf("record", "--output=perf.data", ...sampling, ...flags, "--", ...command)).split("\n");
  onCleanup(t, () => rmSync(`/tmp/perf-${pid}.map`, { force: true }));
  return Object.assign(perf, { cwd, pid });
}

/** The samples of each name that `perf report` gives in generated code. */
async function report(perf, file = "perf.data") {
  const text = await perf("report", `--input=${file}`, "--stdio", "--fields=sample,dso,symbol", "--field-separator=\t");
  const samples = new Map();
  for (const [, count, name] of text.matchAll(/^\s*(\d+)\s*\t(?:\[JIT\]|jitted-|perf-\d)[^\t]*\t\[\.\] (.*?)\s*$/gm))
    samples.set(name, (samples.get(name) ?? 0) + Number(count));
  return samples;
}

function assertNames(samples, wanted) {
  const names = [...samples.keys()];
  assert.deepEqual(
    wanted.filter((name) => !samples.has(name)),
    [],
    `perf gave: ${names}`,
  );
  assert.deepEqual(
    names.filter((name) => name.startsWith("0x")),
    [],
  );
}

const STUBS = ["jump stub: fib", "dispatch stub: make_mixer.fn", "lookup stub: area"];
const OTHERS = ["checked write barrier", "fib", "Circle.area"];

test("perf alone names none of the generated code", NEEDS_COMPILER, async (t) => {
  const names = [...(await report(await record(t, {}))).keys()];
  assert.ok(names.length > 0 && names.every((name) => name.startsWith("0x")), `perf gave: ${names}`);
});

test("perf report names the barrier and each stub from the live perf map", NEEDS_COMPILER, async (t) => {
  const samples = await report(await record(t, { RINGSIDE_PERFMAP: "individual" }));
  assertNames(samples, [...OTHERS, ...STUBS]);
  assert.ok(!samples.has("jump stubs") && !samples.has("dispatch stubs"), "no code runs between stubs");
});

test("perf report names blocks, also those of size 0, from a perf map of blocks", NEEDS_COMPILER, async (t) => {
  const samples = await report(await record(t, { RINGSIDE_PERFMAP: "blocks" }));
  assertNames(samples, [...OTHERS, "jump stubs", "dispatch stubs"]);
  assert.ok(![...samples.keys()].some((name) => name.includes("stub:")));
});

test("perf inject takes the jitdump, and names methods, reused addresses and lines", NEEDS_COMPILER, async (t) => {
  const perf = await record(t, { RINGSIDE_JITDUMP: "." });
  await perf("inject", "--jit", "--input=perf.data", "--output=jit.data");
  assertNames(await report(perf, "jit.data"), [...OTHERS, ...STUBS]);

  const script = (...args) => perf("script", "--input=jit.data", ...args);
  // The drivers take turns at a few addresses. Each runs once, after those with lower numbers.
  const drivers = [...(await script("--fields=ip,sym")).matchAll(/make_driver\.fn#(\d+)/g)].map(([, id]) => Number(id));
  assert.ok(new Set(drivers).size > ROUNDS / 2);
  assert.deepEqual(
    drivers,
    [...drivers].sort((a, b) => a - b),
  );

  const places = await script("--fields=ip,sym,srcline", "--symbols=fib");
  const lines = new Set([...places.matchAll(/ fib\n\s*(\S+)/g)].map(([, place]) => place));
  assert.deepEqual(
    [...lines].filter((place) => !linesOf(SOURCE, "fn fib(").some((line) => place === `demo.spar:${line}`)),
    [],
  );
  assert.ok(lines.size >= 3, `perf gave: ${[...lines]}`);
});

test("perf reads the perf map and the jitdump that the server gives", NEEDS_COMPILER, async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ providers: [{ name: "Example-JIT" }] });
  const perf = await record(t, { RINGSIDE_SOCKET: server.env.RINGSIDE_SOCKET, RINGSIDE_JITDUMP: "." });
  const path = `/v1/processes/${(await server.exited(perf.pid)).id}`;

  // A map is of one moment, so it cannot name the code that came and went.
  const { time } = (await server.finish(session)).at(-2);
  writeFileSync(`/tmp/perf-${perf.pid}.map`, await server.get(`${path}/perfmap?stubs=individual&at=${time}`));
  const fromMap = await report(perf);
  assert.deepEqual(
    [...OTHERS, ...STUBS].filter((name) => !fromMap.has(name)),
    [],
  );

  rmSync(`/tmp/perf-${perf.pid}.map`);
  writeFileSync(join(perf.cwd, `jit-${perf.pid}.dump`), (await server.request("GET", `${path}/jitdump`)).bytes);
  await perf("inject", "--jit", "--input=perf.data", "--output=jit.data");
  assertNames(await report(perf, "jit.data"), [...OTHERS, ...STUBS]);
});

test("perf walks generated code's frame pointers, up to the native main", NEEDS_COMPILER, async (t) => {
  const perf = await record(t, { RINGSIDE_PERFMAP: "individual" }, ["--call-graph=fp"]);
  const stacks = (await perf("script", "--input=perf.data", "--fields=ip,sym"))
    .split("\n\n")
    .map((stack) => stack.replace(/^\s*\w+ /gm, "").split("\n"))
    .filter((frames) => frames.filter((name) => name === "fib").length > 5);
  assert.ok(stacks.length > 50);
  for (const frames of stacks) {
    const outermost = frames.lastIndexOf("fib");
    assert.deepEqual(frames.slice(outermost + 1, outermost + 3), ["main", "main"]);
  }
});
