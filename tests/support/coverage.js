// How many of the addresses that `perf record` samples does Ringside resolve? One row for each runtime.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { output, PATIENCE_MS, RINGSIDE } from "./children.js";
import { compileCSharp } from "./dotnet.js";
import { companion, compileJava, perfMapPath, program, readPerfMap } from "./runtimes.js";
import { Server, timeText } from "./server.js";

export const LEAST_SAMPLES = 20000;
export const LEAST_SHARE = 0.999;

/** No single piece of generated code is this large, so such a range is a catch-all and does not count. */
const CATCH_ALL_BYTES = 512 * 1024;
const BATCH = 20000;

/**
 * `command` uses at least `seconds` of CPU time. With `ownMap`, it also has the runtime write /tmp/perf-PID.map, and
 * `ownMap(theirs, ours)` says whether a name there and one of ours mean the same. `runsEarly` matches native
 * functions that may be missed while the runtime starts, in at most 0.1% of native samples.
 */
export const RUNTIMES = [
  {
    name: "Example JIT",
    hertz: 10000,
    command: ({ seconds }) => [companion("example-jit"), "--seconds", String(seconds)],
    // It names its code only where it compiles.
    skip: process.arch !== "x64",
  },
  {
    name: "Java",
    hertz: 2000,
    // Each round of compiling takes several seconds.
    command: async ({ owner, folder, seconds }) => [
      ...[RINGSIDE, "run", "java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"],
      ...["-cp", await compileJava(owner, "CompileJdk.java"), "CompileJdk", folder, String(seconds)],
    ],
    // JVMTI adds to a blob's name, as in "I2C/C2I adapters(0xab)@0x7f…".
    ownMap: (theirs, ours) => (ours.kind === "method" ? theirs === ours.name : ours.name.includes(theirs)),
  },
  {
    name: "Node",
    hertz: 10000,
    command: ({ seconds }) => [
      RINGSIDE,
      "run",
      process.execPath,
      "--perf-basic-prof",
      program("workload.cjs"),
      String(2 * seconds),
    ],
    // Each thread maps and runs a copy of V8's builtins before it can load an adapter.
    runsEarly: /^Builtins_/,
    // Code from before the adapter was loaded is listed under another tag, and a regular expression without its text.
    ownMap: (theirs, { name, tier }) =>
      tier === "regexp" ? theirs.startsWith("RegExp") : theirs.replace(/^\w+:/, "") === name.replace(/^\w+:/, ""),
  },
  {
    name: "LuaJIT",
    hertz: 10000,
    command: ({ seconds }) => [RINGSIDE, "run", "luajit", program("workload.lua"), String(seconds)],
  },
  {
    name: ".NET",
    hertz: 10000,
    command: async ({ owner, seconds }) => [
      ...["env", "DOTNET_PerfMapEnabled=3", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", RINGSIDE, "run", "dotnet"],
      ...[await compileCSharp(owner, "Subject.cs"), `work ${1500 * seconds}`],
    ],
    // The runtime's map adds the result's type and the assembly, and spells types in another way.
    ownMap: (theirs, { kind, name, tier }) =>
      kind === "method" ? theirs.includes(name.match(/::[^(]*\(/)[0]) && theirs.endsWith(`[${tier}]`) : theirs === name,
  },
].filter(({ skip }) => !skip);

/** Returns [{pid, time, address, symbol, generated}]. `perf` alone says which samples are in generated code. */
async function readSamples(owner, data) {
  const fields = ["--fields", "pid,time,ip,sym,dso", "--ns", "--no-inline", "--show-task-events"];
  const all = await output(owner, "perf", ["script", "--input", data, ...fields]);
  // Until its exec, the pid belongs to `ringside run`.
  const text = all.slice(Math.max(0, all.lastIndexOf("PERF_RECORD_COMM exec")));
  return [...text.matchAll(/^ *(\d+) +(\d+)\.(\d{9}): +([0-9a-f]+) (.*) \(([/[].*)\)$/gm)].map(
    ([, pid, seconds, nanoseconds, address, symbol, file]) => ({
      pid: Number(pid),
      time: timeText(seconds + nanoseconds),
      address: BigInt(`0x${address}`),
      symbol: symbol === "[unknown]" ? null : symbol,
      generated: /^\/tmp\/perf-\d+\.map$|^\/\/anon|^\/memfd:|^\[anon/.test(file),
    }),
  );
}

async function resolveAll(server, key, samples, timeOf) {
  let symbols = [];
  for (let first = 0; first < samples.length; first += BATCH) {
    const batch = samples.slice(first, first + BATCH);
    const addresses = batch.map(({ address }) => address);
    symbols = symbols.concat(await server.resolve(key, addresses, timeOf && batch.map(timeOf)));
  }
  return symbols;
}

/** Returns a function that gives every entry that covers an address: a perf map has no times, so there may be many. */
function indexMap(entries) {
  const pages = new Map();
  for (const entry of entries) {
    for (let page = entry.start >> 12n; page << 12n < entry.start + BigInt(entry.size); page++) {
      if (!pages.has(page)) pages.set(page, []);
      pages.get(page).push(entry);
    }
  }
  return (address) =>
    (pages.get(address >> 12n) ?? []).filter(({ start, size }) => address >= start && address - start < size);
}

/**
 * A map that is written at exit knows only the last owner of an address. Where Ringside gives an earlier one for the
 * sample's time, and the map's for the end, the code was `replaced`: there the map is wrong, not Ringside.
 */
function compareWithMap(runtime, entries, blocks, samples) {
  const covering = indexMap(entries);
  const blocksAt = indexMap(blocks.map((block) => ({ ...block, start: BigInt(block.start) })));
  const same = (entry, ours) => BigInt(ours.start) === entry.start && runtime.ownMap(entry.name, ours);
  // A runtime's map may list a block where Ringside gives the stub inside it.
  const agrees = (entry, ours) =>
    same(entry, ours) || (ours.kind === "stub" && blocksAt(BigInt(ours.start)).some((block) => same(entry, block)));
  const result = { agreeing: 0, replaced: 0, differing: [] };
  for (const { address, ours, oursAtEnd } of samples) {
    const theirs = covering(address);
    if (theirs.length === 0) continue;
    if (theirs.some((entry) => agrees(entry, ours))) result.agreeing++;
    else if (oursAtEnd && theirs.some((entry) => agrees(entry, oursAtEnd))) result.replaced++;
    else result.differing.push(`${ours.name} is ${theirs.at(-1).name}`);
  }
  return result;
}

async function record(server, runtime, seconds) {
  const { owner, folder } = server;
  const data = join(folder, "perf.data");
  const options = [
    "--quiet",
    "--no-buildid",
    "--no-buildid-cache",
    "--event",
    "cpu-clock:u",
    "--freq",
    String(runtime.hertz),
  ];
  const command = await runtime.command({ owner, folder, seconds });
  const args = ["record", ...options, "--clockid", "CLOCK_REALTIME", "--output", data, "--", ...command];
  await output(owner, "perf", args, { env: server.env, cwd: folder, patienceMs: seconds * PATIENCE_MS });
  const [{ id, pid }] = (await server.get("/v1/processes")).processes;
  await server.exited(id);
  return { data, id, pid };
}

const count = (items, test) => items.filter(test).length;

/** Runs one runtime under `perf record`, and returns its counts. */
export async function measureCoverage(owner, runtime, seconds) {
  const server = await Server.start(owner);
  const { data, id, pid } = await record(server, runtime, seconds);

  const map = perfMapPath(owner, pid);
  const ofProcess = async () => (await readSamples(owner, data)).filter((sample) => sample.pid === pid);
  const entries = runtime.ownMap && readPerfMap(map);
  const withMap = runtime.ownMap && (await ofProcess());
  rmSync(map, { force: true });
  const samples = await ofProcess();

  const resolved = await resolveAll(server, id, samples, ({ time }) => time);
  const atEnd = await resolveAll(server, id, samples);
  for (const [i, sample] of samples.entries()) Object.assign(sample, { ours: resolved[i], oursAtEnd: atEnd[i] });
  const blocks = (await server.symbols(id)).filter(({ kind }) => kind === "block");
  const generated = samples.filter((sample) => sample.generated);
  const native = samples.filter((sample) => !sample.generated);
  const named = generated.filter(({ ours }) => ours?.heap && !ours.uncertain && ours.size < CATCH_ALL_BYTES);
  const isTooEarly = ({ symbol, ours }) => !ours && runtime.runsEarly?.test(symbol);
  const judged = native.filter((sample) => !isTooEarly(sample));
  assert.ok(generated.length > 0, "perf took no sample in generated code");

  return {
    samples: samples.length,
    generated: {
      samples: generated.length,
      perfAlone: count(generated, ({ symbol }) => symbol),
      perfWithMap: withMap && count(withMap, ({ generated, symbol }) => generated && symbol),
      ringside: named.length,
      ownMap: entries && compareWithMap(runtime, entries, blocks, named),
    },
    native: {
      samples: native.length,
      perfAlone: count(native, ({ symbol }) => symbol),
      ringside: count(native, ({ ours }) => ours?.name),
      tooEarly: count(native, isTooEarly),
      onlyPerf: judged.filter(({ symbol, ours }) => symbol && !ours?.name).map(({ symbol }) => symbol),
      unplaced: count(judged, ({ ours }) => !ours?.name && !(ours?.module && ours.offset !== undefined)),
    },
  };
}
