// How soon a profile is finished once sampling has ended, and what it costs the server in memory.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { output, PATIENCE_MS, RINGSIDE, SOURCE } from "../support/children.js";
import { readPprof, startHost } from "../support/profiles.js";
import { Server } from "../support/server.js";
import { figure, median, processStatus, row, timed } from "./tools.js";

const HERTZ = 999;
const SECONDS = 4;
const RUNS = 3;
const NODE_WORKLOAD = join(SOURCE, "tests/runtimes/programs/workload.cjs");

const WORKLOADS = [
  ["C, one hot loop", (server) => startHost(server, ["grinder"])],
  ["Node", (server) => server.spawn(RINGSIDE, ["run", process.execPath, NODE_WORKLOAD, "1000"])],
];

/** Until the last byte of the pprof file is here. The server is new, so its symbolizer has read nothing yet. */
async function ringsideSeconds(server, pid) {
  const { bytes } = await server.request("GET", `/v1/processes/${pid}/profile?seconds=${SECONDS}&frequency=${HERTZ}`);
  const now = (performance.timeOrigin + performance.now()) / 1000;
  const { timeNanos, durationNanos } = readPprof(bytes);
  return now - Number(BigInt(timeNanos) + BigInt(durationNanos)) / 1e9;
}

/** In perf's favour: only `perf script` is timed, without the inlined calls and lines that Ringside gives. */
async function perfSeconds({ owner, folder }, data) {
  const script = `perf script --no-inline --input "$0" >/dev/null`;
  return timed(() => output(owner, "sh", ["-c", script, data], { cwd: folder, patienceMs: 5 * PATIENCE_MS }));
}

export async function profileTime(owner) {
  const rows = [];
  for (const [name, start] of WORKLOADS) {
    const [ours, theirs] = [[], []];
    for (let run = 0; run < RUNS; run++) {
      const server = await Server.start(owner);
      const host = await start(server);
      await server.process(host.pid);
      ours.push(await ringsideSeconds(server, host.pid));
      const data = join(server.folder, "perf.data");
      const options = `--quiet --no-buildid-cache --event cpu-clock:u --call-graph dwarf --freq ${HERTZ}`.split(" ");
      await output(owner, "perf", [
        "record",
        ...options,
        "--pid",
        `${host.pid}`,
        "--output",
        data,
        "--",
        "sleep",
        `${SECONDS}`,
      ]);
      host.kill("SIGKILL");
      theirs.push(await perfSeconds(server, data));
      await output(owner, "rm", [data]);
    }
    const ratio = median(theirs) / median(ours);
    const result = `${figure(1000 * median(ours))} ms beside ${figure(1000 * median(theirs))} ms: ${figure(ratio)} times`;
    rows.push(
      row(`From the end of sampling to a profile, beside \`perf script\`: ${name}`, result, "5 times", ratio >= 5),
    );
  }
  return rows;
}

/** How much the server grows over the last `seconds` of one profile, and that profile's size. */
async function growth(owner, command, seconds) {
  const server = await Server.start(owner);
  const host = await startHost(server);
  host.ask(command, 1e6).catch(() => {});
  const warmUp = 3;
  const reply = server.request(
    "GET",
    `/v1/processes/${host.pid}/profile?seconds=${warmUp + seconds + 1}&frequency=5000`,
  );
  await sleep(1000 * warmUp);
  const before = processStatus(server.child.pid, "RssAnon");
  await sleep(1000 * seconds);
  const bytes = processStatus(server.child.pid, "RssAnon") - before;
  const { headers, bytes: file } = await reply;
  host.kill("SIGKILL");
  const share = seconds / (warmUp + seconds + 1);
  return { bytes, samples: share * headers["ringside-samples"], stacks: readPprof(file).sample.length, share };
}

export async function profileMemory(owner) {
  const same = await growth(owner, "red", 16);
  const distinct = await growth(owner, "maze", 4);
  return [
    row(
      `The server's growth over ${figure(same.samples)} more samples of the same ${same.stacks} stacks`,
      `${figure(same.bytes / 1024)} KiB`,
      "under 4 bytes a sample",
      same.bytes < 4 * same.samples,
    ),
    row(
      "The same where nearly every sample has a new stack, 30 frames deep",
      `${figure(distinct.bytes / (distinct.share * distinct.stacks))} bytes a stack`,
    ),
  ];
}
