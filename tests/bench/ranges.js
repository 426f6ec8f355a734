// A million code ranges: what they cost the runtime and the server, and how that grows from a tenth of it.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { output } from "../support/children.js";
import { hex, Server } from "../support/server.js";
import { compile, direct, figure, median, processStatus, row, timed } from "./tools.js";

const [BASE, STRIDE, NAME_BYTES] = [0x10000000, 64, 24];
const BATCH = 100_000;

async function repeated(count, measure) {
  const values = [];
  for (let i = 0; i < count; i++) values.push(await measure());
  return median(values);
}

/** Seconds for each address, scattered over all the ranges, from curl's first byte out to its last byte in. */
async function timeResolve(owner, server, path, count) {
  const addresses = Array.from({ length: BATCH }, (_, i) => hex(BASE + ((i * 611953) % count) * STRIDE + 5));
  const body = join(server.folder, "addresses.json");
  writeFileSync(body, JSON.stringify({ addresses }));
  assert.ok(
    (await server.post(`${path}/symbols/resolve`, { addresses })).symbols.every((symbol) => symbol.offset === 5),
  );
  const curl = [
    "-sf",
    "--noproxy",
    "*",
    "-H",
    `Authorization: ${server.headers.authorization}`,
    "-o",
    "/dev/null",
    "-w",
    "%{time_total}",
  ];
  const url = `${server.url}${path}/symbols/resolve`;
  return (
    (await repeated(7, async () => Number(await output(owner, "curl", [...curl, "--data-binary", `@${body}`, url])))) /
    BATCH
  );
}

async function measure(owner, program, count) {
  const server = await Server.start(owner);
  const runtime = await direct(server.spawn(program, [join(server.folder, "perf.map")]));
  const path = `/v1/processes/${runtime.child.pid}`;
  const emptyBytes = processStatus(server.child.pid, "RssAnon");

  const addNs = (await runtime("add", count)).cpu_ns / count;
  assert.equal((await server.get(`${path}/heaps`)).heaps[0].ranges, count);
  const bytes = (processStatus(server.child.pid, "RssAnon") - emptyBytes) / count - NAME_BYTES;
  const resolveSeconds = await timeResolve(owner, server, path, count);

  // All the way: from the agent's table, through the server's map, into a session.
  const rundown = async () => {
    const session = await server.session({ rundown: "none" });
    const seconds = await timed(async () => assert.equal((await server.post(`${path}/rundown`)).uncertain, false));
    assert.ok((await server.get(session)).events > count);
    await server.expect("DELETE", session);
    return seconds;
  };
  const rundownSeconds = await repeated(3, rundown);
  const meanwhile = runtime("meanwhile", 1e6);
  await repeated(5, () => server.post(`${path}/rundown`));
  runtime.child.process.stdin.write("stop\n");
  const { p999_ns, count: adds } = await meanwhile;
  const lineNs = (await runtime("lines", count)).cpu_ns / count;
  await server.stop();
  runtime.child.kill("SIGKILL");
  return { addNs, lineNs, bytes, resolveSeconds, rundownSeconds, p999Us: p999_ns / 1000, adds };
}

/** Memory that a virtual machine touches for the first time can be several times slower, so one run says little. */
async function medianOfThree(owner, program, count) {
  const runs = [];
  while (runs.length < 3) runs.push(await measure(owner, program, count));
  return Object.fromEntries(Object.keys(runs[0]).map((key) => [key, median(runs.map((run) => run[key]))]));
}

export async function ranges(owner) {
  const program = await compile(owner, "ranges.c");
  const [small, { addNs, lineNs, bytes, resolveSeconds, rundownSeconds, p999Us, adds }] = [
    await medianOfThree(owner, program, 1e5),
    await medianOfThree(owner, program, 1e6),
  ];
  const growth = [(10 * addNs) / small.addNs, rundownSeconds / small.rundownSeconds, (10 * bytes) / small.bytes];
  return [
    row(
      "add, up to a million ranges",
      `${figure(addNs)} ns; a perf-map line ${figure(lineNs)} ns`,
      "under 300 ns, and under the line",
      addNs < Math.min(300, lineNs),
    ),
    row("rundown of a million, into a session", `${figure(rundownSeconds)} s`, "under 1 s", rundownSeconds < 1),
    row("add during rundowns", `99.9th percentile ${figure(p999Us)} µs, of ${adds}`, "under 100 µs", p999Us < 100),
    row("server memory beside the names", `${figure(bytes)} bytes a range`, "under 150", bytes < 150),
    row(
      "batch resolve",
      `${figure(1e-6 / resolveSeconds)} million addresses/s`,
      "over 1 million",
      resolveSeconds < 1e-6,
    ),
    row(
      "ten times the ranges: adds, rundown, memory",
      growth.map((ratio) => `${figure(ratio)}x`).join(", "),
      "at most 12x (n log n)",
      Math.max(...growth) <= 12,
    ),
  ];
}
