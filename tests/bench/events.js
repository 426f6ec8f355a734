// What an event costs its writer.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BUILD } from "../support/children.js";
import { Server } from "../support/server.js";
import { Lttng } from "./lttng.js";
import { compile, direct, figure, median, processStatus, row } from "./tools.js";

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);
const BUFFER_BYTES = 32 << 20;

// Twenty times the buffer, in bursts of an eighth of it with a pause after each.
export const PAIRS = [(20 * BUFFER_BYTES) / 32, BUFFER_BYTES / 8 / 32, 3000];
const PAGES = [(20 * BUFFER_BYTES) / 4096, BUFFER_BYTES / 8 / 4096, 3000];

export async function startRingside(owner, source = "writer.c", libraries = []) {
  const server = await Server.start(owner);
  const program = await compile(owner, source, undefined, libraries);
  const launch = (env) => direct(server.spawn(program, [], { env }));
  const record = async (work, spec = {}) => {
    const session = await server.session(spec);
    const result = await work();
    const { events, lost } = await server.post(`${session}/stop`);
    if (!spec.max_bytes) await server.expect("DELETE", session);
    return { result, events, lost, session };
  };
  return { name: "Ringside", server, writer: await launch(), record, launch };
}

/** Says of each void run whose it was, and what it lost. */
export const voided = [];

/** What `work` returns while the tracer records its `count` events. A run that loses one is void, and is made again. */
export async function withoutLoss(tracer, count, work, spec) {
  for (let attempt = 0; attempt < 5; attempt++) {
    const { result, lost, events = count - lost, trace } = await tracer.record(work, spec);
    if (trace) rmSync(trace, { recursive: true });
    if (lost === 0 && events === count) return result;
    voided.push(`${tracer.name} lost ${count - events} of ${count}`);
  }
  throw new Error(`${tracer.name} lost events five times over; is the machine busy?`);
}

/** Nanoseconds of CPU for each write. `warmUp` more writes go first, at a gentler pace, and are not timed. */
export async function costOf(tracer, name, [count, burst, pause, ...rest], { recordsEach = 1, spec, warmUp = 0 } = {}) {
  const work = async () => {
    if (warmUp) await tracer.writer(name, warmUp, burst, 5 * pause, ...rest);
    return tracer.writer(name, count, burst, pause, ...rest);
  };
  return (await withoutLoss(tracer, recordsEach * (warmUp + count), work, spec)).cpu_ns / count;
}

/** The same for a loop that no session takes. */
export const bare = async (writer, name, pace) => (await writer(name, ...pace)).cpu_ns / pace[0];

/** The median of some samples, and that with their range as text. */
export function summarize(samples) {
  const [value, least, most] = [median(samples), Math.min(...samples), Math.max(...samples)];
  return { value, samples, text: `${figure(value)} (${figure(least)} to ${figure(most)})` };
}

/** Runs each measure once a round, so that all see the same machine, and returns their summaries. */
export async function interleave(measures, rounds = ROUNDS) {
  const samples = Object.fromEntries(Object.keys(measures).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) for (const name in measures) samples[name].push(await measures[name]());
  return Object.values(samples).map(summarize);
}

export async function spans(owner) {
  const [ringside, lttng] = [await startRingside(owner), await Lttng.start(owner)];
  const [pace, spec] = [[5e5, 25000, 10000], { providers: [{ name: "Bench" }] }];
  const [span, theirs, inActivity, spanOff, counter, atomic, listened] = await interleave({
    span: () => costOf(ringside, "spans", pace, { recordsEach: 2, spec }),
    theirs: async () => 2 * (await costOf(lttng, "pairs", pace)),
    inActivity: () => costOf(ringside, "in-activity", pace, { spec }),
    spanOff: () => bare(ringside.writer, "spans", [2e8, 2e8, 0]),
    counter: () => bare(ringside.writer, "counter", [2e7, 2e7, 0]),
    atomic: () => bare(ringside.writer, "atomic", [2e7, 2e7, 0]),
    listened: () => bare(ringside.writer, "listened", [2e6, 2e6, 0]),
  });
  return [
    row(
      "span of two u64, begin and end",
      `${span.text} ns; two LTTng-UST events ${theirs.text}: ${figure(theirs.value / span.value)}x ours`,
    ),
    row("disabled span", `${spanOff.text} ns`),
    row("event of two u64 in an activity", `${inActivity.text} ns`),
    row("add to a counter", `${counter.text} ns; a bare atomic add ${atomic.text}`),
    row("event of two u64, decoded for a listener", `${listened.text} ns`),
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
