// Real runtimes: how many sampled addresses get a name, and what the adapters cost.
import { join } from "node:path";
import { makeFolder, output, PATIENCE_MS, RINGSIDE, SOURCE } from "../support/children.js";
import { LEAST_SAMPLES, LEAST_SHARE, measureCoverage, RUNTIMES } from "../support/coverage.js";
import { compileJava } from "../support/runtimes.js";
import { Server } from "../support/server.js";
import { figure, median, row } from "./tools.js";

const number = (value) => value.toLocaleString("en");

/** Rounded down, so that only all is 100%. */
const share = (part, whole) => `${Math.floor((10000 * part) / whole) / 100}%`;

function coverageRows(name, { samples, generated, native }) {
  const { ownMap } = generated;
  const of = (part) => share(part, generated.samples);
  const withMap = ownMap ? `, with the runtime's map ${of(generated.perfWithMap)}` : "";
  const rows = [
    row(
      `${name}: ${number(generated.samples)} of ${number(samples)} samples are in generated code`,
      `Ringside ${of(generated.ringside)}; perf alone ${of(generated.perfAlone)}${withMap}`,
      "99.9%",
      samples >= LEAST_SAMPLES && generated.ringside >= LEAST_SHARE * generated.samples,
    ),
    row(
      `${name}: ${number(native.samples)} native samples`,
      `a function from Ringside ${share(native.ringside, native.samples)}, from perf ` +
        `${share(native.perfAlone, native.samples)}; ${native.unplaced + native.tooEarly} with no module either`,
      "all that perf names",
      native.onlyPerf.length + native.unplaced + native.tooEarly === 0,
    ),
  ];
  if (ownMap) {
    const { agreeing, replaced, differing } = ownMap;
    const result = `${number(agreeing)} agree, ${differing.length} differ; in ${number(replaced)} the map has later code`;
    const holds = generated.ringside - differing.length >= LEAST_SHARE * generated.samples;
    rows.splice(1, 0, row(`${name}: beside the runtime's map`, result, "99.9% agree", holds));
  }
  return rows;
}

export async function coverage(owner) {
  const rows = [];
  for (const runtime of RUNTIMES) rows.push(...coverageRows(runtime.name, await measureCoverage(owner, runtime, 4)));
  return rows;
}

/** User and system time, in all threads. */
async function cpuSeconds(server, command) {
  const args = ["-c", 'TIMEFORMAT="%3U %3S"; { time "$@" >/dev/null 2>&1; } 2>&1', "bash", ...command];
  const times = await output(server.owner, "bash", args, { env: server.env, patienceMs: 5 * PATIENCE_MS });
  return times.split(" ").reduce((sum, seconds) => sum + Number(seconds), 0);
}

export async function adapters(owner) {
  const server = await Server.start(owner);
  const classes = await compileJava(owner, "CompileJdk.java");
  const typescript = [join(SOURCE, "node_modules/typescript/bin/tsc"), "--project", join(SOURCE, "web")];
  const loops =
    'for i = 1, 20000 do load("local s = 0 for k = 1, 50000 do s = s + k % " .. i .. " end return s")() end';
  const workloads = [
    ["java --version", () => ["java", "--version"]],
    ["javac on java.util", () => ["java", "-cp", classes, "CompileJdk", makeFolder(owner), "1"]],
    ["an empty Node program", () => [process.execPath, "-e", ""]],
    ["tsc on the dashboard", () => [process.execPath, ...typescript]],
    ["20,000 new LuaJIT loops", () => ["luajit", "-e", loops]],
  ];
  const rows = [];
  for (const [name, command] of workloads) {
    const [alone, traced] = [[], []];
    for (let run = 0; run < 5; run++) {
      alone.push(await cpuSeconds(server, command()));
      traced.push(await cpuSeconds(server, [RINGSIDE, "run", ...command()]));
    }
    const [before, after] = [median(alone), median(traced)];
    const result = `${figure(after)} s beside ${figure(before)} s: ${figure(after / before)} times`;
    rows.push(row(`CPU time under \`ringside run\`: ${name}`, result));
  }
  return rows;
}
