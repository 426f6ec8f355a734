// What the benchmarks share. They use an installed build, as a user's program would.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { BUILD, makeFolder, output, SOURCE } from "../support/children.js";
import { ofThreads } from "../support/proc.js";

export const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

/** Three significant digits. */
export const figure = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 6 });

/** A row of the report. `holds` is undefined where there is no target. `data` is only saved. */
export const row = (measure, result, target = "", holds = undefined, data = undefined) => ({
  measure,
  result,
  target,
  holds,
  data,
});

/** Builds a program of this folder against the installed shared library, or with other flags. */
export async function compile(owner, source, flags, libraries = []) {
  const program = join(makeFolder(owner), source.replace(".c", ""));
  const env = { PKG_CONFIG_PATH: join(BUILD, "lib/pkgconfig") };
  const ringside = async () =>
    (await output(owner, "pkg-config", ["--cflags", "--libs", "ringside"], { env })).trim().split(" ");
  const common = ["-O2", "-g", "-D_GNU_SOURCE", `-I${SOURCE}`, join(SOURCE, "tests/bench", source), "-o", program];
  await output(owner, "cc", [
    ...common,
    ...(flags ?? [...(await ringside()), `-Wl,-rpath,${BUILD}/lib`]),
    ...libraries,
  ]);
  return program;
}

/** Waits until the program is ready, and returns a function that runs one command in it. */
export async function direct(child) {
  await child.readLine();
  const ask = async (...words) => {
    child.process.stdin.write(`${words.join(" ")}\n`);
    return JSON.parse(await child.readLine());
  };
  return Object.assign(ask, { child });
}

/** Seconds that `work` takes. */
export async function timed(work) {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

/** The sum of a field of /proc/PID/status over all threads, or, for a size, its value in bytes. */
export function processStatus(pid, field) {
  const find = (status) => [...status.matchAll(new RegExp(`${field}:\\s+(\\d+)( kB)?`, "g"))];
  const [[, value, unit]] = find(readFileSync(`/proc/${pid}/status`, "utf8"));
  if (unit) return value * 1024;
  const matches = ofThreads(pid, "status").flatMap(find);
  return matches.reduce((sum, match) => sum + Number(match[1]), 0);
}
