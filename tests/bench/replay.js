// Recording and replaying the example JIT's compilations of random programs.
import assert from "node:assert/strict";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUILD, output, RINGSIDE, SOURCE } from "../support/children.js";
import { Workshop } from "../support/collections.js";
import { EXAMPLE_JIT } from "../support/example-jit.js";
import { randomSource } from "../support/random-spar.js";
import { figure, median, row, timed } from "./tools.js";

const CONTEXTS = 50_000;
const PROGRAMS_AT_ONCE = 100;
const ROUNDS = 5;

async function collectDistinct(shop) {
  const shards = [];
  for (let contexts = 0; contexts < CONTEXTS; ) {
    for (let index = 0; index < PROGRAMS_AT_ONCE; index++)
      writeFileSync(shop.path(`${index}.spar`), randomSource(shards.length * PROGRAMS_AT_ONCE + index + 1));
    shards.push(`${shards.length}.rsc`);
    const script = `ls *.spar | xargs -P2 -n1 "$0" --hot 1 >/dev/null 2>&1; true`;
    await shop.collect(shards.at(-1), ["sh", "-c", script, EXAMPLE_JIT]);
    ({ contexts } = await shop.json(["collection", "merge", "--dedup", "--json", "-o", "all.rsc", ...shards]));
  }
  for (const [name, count] of [
    ["c.rsc", CONTEXTS],
    ["tenth.rsc", CONTEXTS / 10],
  ])
    await shop.json(["collection", "filter", "--json", "--context", `1-${count}`, "-o", name, "all.rsc"]);
}

async function buildTimer(shop) {
  const jit = join(SOURCE, "contrib/jit");
  const flags = ["-O2", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE", "-iquote", jit, `-I${SOURCE}/include`];
  const cc = (...args) => output(shop.owner, "cc", [...flags, ...args], { cwd: shop.folder });
  await cc(
    "-c",
    "-Dcompiler_compile=timed_compile",
    join(jit, "replay/plugin.c"),
    join(SOURCE, "tests/bench/jit_timer.c"),
  );
  const compiler = readdirSync(join(jit, "compiler"))
    .filter((name) => name.endsWith(".c"))
    .map((name) => `compiler/${name}`);
  const sources = [...compiler, "language/operators.c", "replay/encoding.c", "replay/record.c", "support.c"];
  const library = [`-L${BUILD}/lib`, "-lringside", `-Wl,-rpath,${BUILD}/lib`];
  await cc(
    "-shared",
    "plugin.o",
    "jit_timer.o",
    ...sources.map((name) => join(jit, name)),
    ...library,
    "-o",
    "timer.so",
  );
}

/** Seconds inside the compiler: [without the recorder, with it]. */
async function timeCompiler(shop, BENCH_PARITY) {
  const replay = ["replay", "--jobs", "0", "--plugin", "timer.so", "c.rsc"];
  const { status, errors } = await (BENCH_PARITY
    ? shop.ringside(["collect", "-o", "again.rsc", RINGSIDE, ...replay], { BENCH_PARITY })
    : shop.ringside(replay));
  assert.equal(status, 0, errors);
  assert.ok(!BENCH_PARITY || errors.includes(`has ${CONTEXTS / 2} contexts`), errors);
  return JSON.parse(errors.match(/^\[.*\]$/m)[0]).map((nanoseconds) => nanoseconds / 1e9);
}

/** The largest resident size among the command's processes, in MiB. */
async function peakMemory(shop, file) {
  const { errors } = await shop.run("time", ["-f", "%M", RINGSIDE, "replay", "--jobs", "2", file]);
  return Number(errors) / 1024;
}

export async function replay(owner) {
  const shop = new Workshop(owner);
  await Promise.all([collectDistinct(shop), buildTimer(shop)]);
  const replayOn = async (jobs) => {
    const report = await shop.replay(["--jobs", jobs, "c.rsc"]);
    assert.equal(report.identical, CONTEXTS);
    return { elapsed: report.elapsed_ns / 1e9, inPlugin: report.compile_ns / 1e9 };
  };
  const show = (file, number) => timed(() => shop.show(file, number));

  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const [even, odd] = [await timeCompiler(shop, "0"), await timeCompiler(shop, "1")];
    const [[bare], one, two] = [await timeCompiler(shop), await replayOn(1), await replayOn(2)];
    rounds.push({
      recording: 100 * ((even[1] + odd[1]) / (even[0] + odd[0]) - 1),
      bare: (1e6 * bare) / CONTEXTS,
      overPlugin: one.elapsed / one.inPlugin,
      overCompiler: one.elapsed / bare,
      speedUp: one.elapsed / two.elapsed,
      first: 1000 * (await show("tenth.rsc", 1)),
      last: 1000 * (await show("c.rsc", CONTEXTS)),
    });
  }
  const { recording, bare, overPlugin, overCompiler, speedUp, first, last } = Object.fromEntries(
    Object.keys(rounds[0]).map((key) => [key, median(rounds.map((round) => round[key]))]),
  );
  const [small, large] = [await peakMemory(shop, "tenth.rsc"), await peakMemory(shop, "c.rsc")];
  const { context_bytes } = await shop.show("c.rsc");
  const bytes = statSync(shop.path("c.rsc")).size;
  return [
    row(
      "Recording, added to the example JIT's compile time",
      `${figure(recording)}% of ${figure(bare)} µs`,
      "under 10%",
      recording < 10,
    ),
    row(
      "Replay of 50,000 contexts, against the time inside the plug-in",
      `${figure(overPlugin)} times`,
      "at most 1.2",
      overPlugin <= 1.2,
    ),
    row(
      "The same, against the compiler without its plug-in's decoding",
      `${figure(overCompiler)} times`,
      "at most 1.2",
      overCompiler <= 1.2,
    ),
    row("Replay on two workers, against one", `${figure(speedUp)} times as fast`, "at least 1.7", speedUp >= 1.7),
    row(
      "Replay's peak memory: 5,000 contexts, and 50,000",
      `${figure(small)} MiB, ${figure(large)} MiB`,
      "does not grow",
      large < 1.1 * small,
    ),
    row(
      "`collection show`: the first of 5,000, and the last of 50,000",
      `${figure(first)} ms, ${figure(last)} ms`,
      "no scan",
      last < 1.5 * first,
    ),
    row("A context in its file", `${figure(bytes / CONTEXTS)} bytes, from ${figure(context_bytes / CONTEXTS)}`),
  ];
}
