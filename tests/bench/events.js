// What an event costs its writer, and how fast it reaches a client.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BUILD, output } from "../support/children.js";
import { Server } from "../support/server.js";
import { Lttng } from "./lttng.js";
import { compile, direct, figure, median, processStatus, row, timed } from "./tools.js";

const ROUNDS = 5;
const BUFFER_BYTES = 32 << 20;

// Twenty times the buffer, in bursts of an eighth of it with a pause after each.
const PAIRS = [(20 * BUFFER_BYTES) / 32, BUFFER_BYTES / 8 / 32, 3000];
const PAGES = [(20 * BUFFER_BYTES) / 4096, BUFFER_BYTES / 8 / 4096, 3000];

async function startRingside(owner) {
  const server = await Server.start(owner);
  const writer = await direct(server.spawn(await compile(owner, "writer.c"), []));
  const record = async (work, spec = {}) => {
    const session = await server.session(spec);
    const result = await work();
    const { events, lost } = await server.post(`${session}/stop`);
    if (!spec.max_bytes) await server.expect("DELETE", session);
    return { result, events, lost, session };
  };
  return { server, writer, record };
}

/** Nanoseconds of CPU for each write. A run that loses an event is void, and is made again. */
async function costOf(tracer, name, pace) {
  for (let attempt = 0; attempt < 3; attempt++) {
    const { result, lost, events = pace[0], trace } = await tracer.record(() => tracer.writer(name, ...pace));
    if (trace) rmSync(trace, { recursive: true });
    if (lost === 0 && events === pace[0]) return result.cpu_ns / pace[0];
    console.error(`void: ${name} lost ${lost} events`);
  }
  throw new Error(`${name} lost events three times over; is the machine busy?`);
}

/** Runs each measure once a round, so that all see the same machine, and returns their medians and ranges. */
async function interleave(measures) {
  const samples = Object.fromEntries(Object.keys(measures).map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++) for (const name in measures) samples[name].push(await measures[name]());
  const spread = (values) =>
    `${figure(median(values))} (${figure(Math.min(...values))} to ${figure(Math.max(...values))})`;
  return Object.values(samples).map((values) => ({ value: median(values), text: spread(values) }));
}

const bare = async (writer, name, pace) => (await writer(name, ...pace)).cpu_ns / pace[0];

export async function write(owner) {
  const [ringside, lttng] = [await startRingside(owner), await Lttng.start(owner)];
  const disabled = [1e9, 1e9, 0];
  const [floor, ours, theirs, oursOff, theirsOff] = await interleave({
    floor: () => bare(ringside.writer, "floor", PAIRS),
    ours: () => costOf(ringside, "pairs", PAIRS),
    theirs: () => costOf(lttng, "pairs", PAIRS),
    oursOff: () => bare(ringside.writer, "pairs", disabled),
    theirsOff: () => bare(lttng.writer, "pairs", disabled),
  });
  const [overFloor, speedup, extra] = [
    ours.value / floor.value,
    theirs.value / ours.value,
    oursOff.value - theirsOff.value,
  ];
  return [
    row(
      "event of two u64",
      `${ours.text} ns; floor ${floor.text}: ${figure(overFloor)}x`,
      "at most 1.3x",
      overFloor <= 1.3,
    ),
    row("the same in LTTng-UST", `${theirs.text} ns: ${figure(speedup)}x ours`, "at least 10x", speedup >= 10),
    row("disabled event", `${oursOff.text} ns; LTTng-UST ${theirsOff.text}`, "within 0.3 ns", extra <= 0.3),
  ];
}

export async function gather(owner) {
  const ringside = await startRingside(owner);
  const [copy, ours] = await interleave({
    copy: () => bare(ringside.writer, "memcpy", PAGES),
    ours: () => costOf(ringside, "gather", PAGES),
  });
  const ratio = ours.value / copy.value;
  return [
    row(
      "gather of 8 blobs, 4 KiB",
      `${ours.text} ns; memcpy ${copy.text}: ${figure(ratio)}x`,
      "at most 1.5x",
      ratio <= 1.5,
    ),
  ];
}

/** From as fast as the writer goes, down by a tenth at a time, until three seconds pass with no loss. */
async function losslessRate(tracer) {
  const trial = (rate, count) => tracer.record(() => tracer.writer("steady", Math.round(count), Math.round(rate)));
  const warmUp = await trial(1e9, 5e6);
  for (let rate = 5e15 / warmUp.result.wall_ns; ; rate *= 0.9) {
    const { result, lost, trace } = await trial(rate, 3 * rate);
    if (trace) rmSync(trace, { recursive: true });
    if (lost === 0) return (3 * rate * 1e3) / result.wall_ns;
  }
}

export async function rate(owner) {
  const [ours, theirs] = [await losslessRate(await startRingside(owner)), await losslessRate(await Lttng.start(owner))];
  return [row("highest lossless rate, for 3 s", `${figure(ours)} million/s; LTTng-UST ${figure(theirs)} million/s`)];
}

export async function decode(owner) {
  const [ringside, lttng] = [await startRingside(owner), await Lttng.start(owner)];
  const pace = [3e6, ...PAIRS.slice(1)];
  const { session, events } = await ringside.record(() => ringside.writer("pairs", ...pace), { max_bytes: "1G" });
  const { trace } = await lttng.record(() => lttng.writer("pairs", ...pace));
  assert.deepEqual([events, await lttng.countEvents(trace)], [pace[0], pace[0]]);

  const { url, headers } = ringside.server;
  const curl = `curl -sf --noproxy '*' -H 'Authorization: ${headers.authorization}' ${url}${session}/events`;
  assert.equal(Number(await output(owner, "sh", ["-c", `${curl} | wc -l`])), events + 1);
  const millions = async (line) =>
    events / 1e6 / (await timed(() => output(owner, "sh", ["-c", `${line} >/dev/null`])));
  const [ours, theirs] = await interleave({
    ours: () => millions(curl),
    theirs: () => millions(`babeltrace2 ${trace}`),
  });
  const ratio = ours.value / theirs.value;
  return [
    row(
      "NDJSON to curl",
      `${ours.text} million/s; babeltrace2 ${theirs.text}: ${figure(ratio)}x`,
      "at least 5x",
      ratio >= 5,
    ),
  ];
}

export async function latency(owner) {
  const { server, writer } = await startRingside(owner);
  const rows = [];
  for (const [state, count, pauseUs] of [
    ["polling", 1000, 5000],
    ["asleep", 300, 40000],
  ]) {
    const stream = await server.stream("/v1/events");
    const delays = [];
    stream.transport.on("data", () => {
      const now = process.hrtime.bigint();
      for (const record of stream.records.splice(0)) delays.push(Number(now - BigInt(record.fields.second)) / 1e6);
    });
    await writer("stamps", count, 1, pauseUs);
    stream.close();
    assert.equal(delays.length, count);
    const worst = delays.sort((a, b) => a - b)[Math.floor(count * 0.99)];
    const measure = `emit to client, every ${pauseUs / 1000} ms (server ${state})`;
    rows.push(
      row(
        measure,
        `median ${figure(median(delays))} ms; 99th percentile ${figure(worst)} ms`,
        "under 10 ms",
        worst < 10,
      ),
    );
  }
  return rows;
}

export async function idle(owner) {
  const server = await Server.start(owner);
  const preload = join(BUILD, "lib/ringside/libringside-preload.so");
  const [bareHost, host] = [server.spawn("cat", []), server.spawn("cat", [], { env: { LD_PRELOAD: preload } })];
  await server.process(host.pid);
  await sleep(1000);
  const wakeUps = () => processStatus(server.child.pid, "ctxt_switches") + processStatus(host.pid, "ctxt_switches");
  const before = wakeUps();
  await sleep(10000);
  const count = wakeUps() - before;
  const [ofServer, ofHost, ofBareHost] = [server.child, host, bareHost].map(
    ({ pid }) => processStatus(pid, "VmRSS") / 1e6,
  );
  return [
    row("idle: wake-ups of agent and server in 10 s", `${count}`, "none", count === 0),
    row(
      "idle: resident memory that the agent adds",
      `${figure(ofHost - ofBareHost)} MB`,
      "under 1 MB",
      ofHost - ofBareHost < 1,
    ),
    row("idle: resident memory of the server", `${figure(ofServer)} MB`, "under 16 MB", ofServer < 16),
  ];
}
