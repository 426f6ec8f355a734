// What counting costs, and what the example JIT gains by it. The ways that are compared take turns.
import { cpus } from "node:os";
import { join } from "node:path";
import { Child, makeFolder, output, SOURCE } from "../support/children.js";
import { EXAMPLE_JIT, NEEDS_COMPILER } from "../support/example-jit.js";
import { isolatedEnvironment } from "../support/server.js";
import { compile, direct, figure, median, row } from "./tools.js";

const TURNS = 20_000_000;

/** For each way, the results of `repeats` runs. */
async function inTurns(repeats, ways, measure) {
  const results = ways.map(() => []);
  for (let repeat = 0; repeat < repeats; repeat++)
    for (const [index, way] of ways.entries()) results[index].push(await measure(way));
  return results;
}

async function counters(owner) {
  const ask = await direct(new Child(owner, await compile(owner, "counters.c")));
  const styles = ["plain", "atomic", "scalable", "histogram"];
  const rows = [];
  for (const threads of new Set([1, Math.min(cpus().length, 16)])) {
    const results = await inTurns(7, styles, (style) => ask(style, threads, TURNS));
    const texts = results.map((runs, index) => {
      const error = median(runs.map(({ error }) => Math.abs(error)));
      return `${styles[index]} ${figure(median(runs.map(({ ns }) => ns)))} ns (off by ${figure(100 * error)}%)`;
    });
    rows.push(row(`a PGO count, ${threads} thread${threads > 1 ? "s on one counter" : ""}`, texts.join(", ")));
  }
  return rows;
}

async function speedUp(owner, file) {
  const cwd = makeFolder(owner);
  const rounds = async (flags) => {
    const args = ["--seconds=1", ...flags, join(SOURCE, "contrib/jit", file)];
    return Number(await output(owner, EXAMPLE_JIT, args, { cwd, env: isolatedEnvironment(cwd) }));
  };
  const ways = [
    ["--option=instrument=off"],
    ["--save-profile=saved"],
    ["--load-profile=saved"],
    ["--mode=baseline", "--option=instrument=off"],
    ["--mode=baseline"],
  ];
  const [without, live, loaded, plain, instrumented] = (await inTurns(3, ways, rounds)).map(median);
  const times = (one, other) => `${figure(one / other)} times`;
  const gains = `${times(live, without)} as fast; from a saved profile ${times(loaded, without)}`;
  return row(
    `the example JIT with PGO, ${file}`,
    `${gains}; its first tier takes ${times(plain, instrumented)} as long`,
  );
}

export async function pgo(owner) {
  const rows = await counters(owner);
  for (const file of NEEDS_COMPILER.skip ? [] : ["shapes.spar", "demo.spar"]) rows.push(await speedUp(owner, file));
  return rows;
}
