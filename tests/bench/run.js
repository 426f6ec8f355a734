// `./dev bench [--publish] [NAME]...`. Prints a Markdown table, and saves it with its samples as JSON. A missed target
// is shown, and is no failure: machines differ.
import { dashboard, flood } from "./dashboard.js";
import { bursts, rate, record, totalCpu } from "./drain.js";
import { gather, idle, spans, voided } from "./events.js";
import { formats } from "./formats.js";
import { latency } from "./latency.js";
import { pgo } from "./pgo.js";
import { profileMemory, profileTime } from "./profiles.js";
import { filters, summaries } from "./queries.js";
import { ranges } from "./ranges.js";
import { printMemory, seek, sessions } from "./recordings.js";
import { replay } from "./replay.js";
import { MACHINE, saveResults } from "./results.js";
import { adapters, coverage } from "./runtimes.js";
import { eventStacks, sampleCost, stackRoots } from "./sampling.js";
import { scale } from "./scale.js";
import { soak } from "./soak.js";
import { decode, fanOut } from "./streams.js";
import { row } from "./tools.js";
import { sqlite, start, tail, threads, waiting, write } from "./writes.js";

/** Each takes an owner for its processes, and returns rows. */
const benchmarks = {
  write,
  tail,
  threads,
  waiting,
  start,
  sqlite,
  spans,
  gather,
  rate,
  bursts,
  "total-cpu": totalCpu,
  decode,
  "fan-out": fanOut,
  formats,
  sessions,
  record,
  "print-memory": printMemory,
  seek,
  latency,
  idle,
  filters,
  summaries,
  ranges,
  pgo,
  coverage,
  "sample-cost": sampleCost,
  "event-stacks": eventStacks,
  "stack-roots": stackRoots,
  adapters,
  "profile-time": profileTime,
  "profile-memory": profileMemory,
  replay,
  dashboard,
  flood,
  scale,
  soak,
};

const publish = process.argv.includes("--publish");
const chosen = process.argv.slice(2).filter((word) => word !== "--publish");
const names = chosen.length > 0 ? chosen : Object.keys(benchmarks);
const unknown = names.find((name) => !Object.hasOwn(benchmarks, name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}"; use ${Object.keys(benchmarks).join(", ")}.`);
  process.exit(64);
}

console.log(`${MACHINE}\n`);
console.log("| measure | result | target | |\n|---|---|---|---|");
for (const name of names) {
  const cleanups = [];
  try {
    voided.length = 0;
    const rows = await benchmarks[name]({ after: (step) => cleanups.push(step) });
    if (voided.length > 0) rows.push(row(`${name}: runs made again for loss`, voided.join("; ")));
    saveResults(name, rows, publish);
    for (const { measure, result, target, holds } of rows)
      console.log(`| ${measure} | ${result} | ${target} | ${holds === undefined ? "" : holds ? "met" : "MISSED"} |`);
  } catch (error) {
    // The others take long, and should not be lost to this one.
    console.error(`The benchmark "${name}" failed:`, error);
    process.exitCode = 1;
  } finally {
    for (const step of cleanups) await step();
  }
}
