// `./dev bench [NAME]...`. Prints a Markdown table. A missed target is shown, and is no failure: machines differ.
import { cpus, release } from "node:os";
import { decode, gather, idle, latency, rate, write } from "./events.js";
import { ranges } from "./ranges.js";
import { adapters, coverage } from "./runtimes.js";

/** Each takes an owner for its processes, and returns rows. */
const benchmarks = { write, gather, rate, decode, latency, idle, ranges, coverage, adapters };

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(benchmarks);
const unknown = names.find((name) => !Object.hasOwn(benchmarks, name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}"; use ${Object.keys(benchmarks).join(", ")}.`);
  process.exit(64);
}

console.log(`${cpus().length} x ${cpus()[0].model}, Linux ${release()}\n`);
console.log("| measure | result | target | |\n|---|---|---|---|");
for (const name of names) {
  const cleanups = [];
  try {
    for (const { measure, result, target, holds } of await benchmarks[name]({ after: (step) => cleanups.push(step) }))
      console.log(`| ${measure} | ${result} | ${target} | ${holds === undefined ? "" : holds ? "met" : "MISSED"} |`);
  } finally {
    for (const step of cleanups) await step();
  }
}
