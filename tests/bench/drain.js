// How fast the server takes events in, and what that costs.
import assert from "node:assert/strict";
import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { interleave, startRingside } from "./events.js";
import { Lttng } from "./lttng.js";
import { figure, median, row } from "./tools.js";
import { familyCpu, KINDS, paceOf, threadsCpu } from "./traffic.js";

const RECORD_SECONDS = Number(process.env.BENCH_RECORD_SECONDS ?? 10);
const SEARCH_ROUNDS = 3;
export const FLAT_OUT = 1e9;

function bytesIn(path) {
  const status = statSync(path);
  return status.isDirectory()
    ? readdirSync(path).reduce((sum, name) => sum + bytesIn(join(path, name)), 0)
    : status.size;
}

/** As Lttng's `record`, with a recording for `trace`. What never reached the file counts as lost. */
export async function startRecorder(owner, source) {
  const { server, writer } = await startRingside(owner, source);
  const record = async (work, spec) => {
    const session = await server.session({ store: "file", max_bytes: "8G", when_full: "stop", ...spec });
    const result = await work();
    const stopped = await server.post(`${session}/stop`);
    assert.equal(stopped.reason, "stopped", stopped.error);
    const discard = () => server.expect("DELETE", session);
    return { ...stopped, result, lost: stopped.lost + stopped.dropped, trace: stopped.folder, discard };
  };
  return { server, daemon: server.child, writer, record };
}

/** Returns the bytes that it took on the disk. */
async function throwAway({ trace, discard }) {
  const bytes = trace ? bytesIn(trace) : 0;
  if (trace) await (discard ? discard() : rmSync(trace, { recursive: true }));
  return bytes;
}

/** From as fast as the writer goes, down by a tenth at a time. A rate must pass a short trial before it gets the long one. */
async function losslessRate(tracer, loop, seconds) {
  const trial = async (rate, count) => {
    const recorded = await tracer.record(() => tracer.writer(loop, Math.round(count), Math.round(rate)));
    const bytesEach = (await throwAway(recorded)) / count;
    return { lost: recorded.lost, bytesEach, rate: (count * 1e9) / recorded.result.wall_ns };
  };
  const warmUps = [await trial(FLAT_OUT, 3e6), await trial(FLAT_OUT, 3e6)];
  for (let rate = Math.max(...warmUps.map((warmUp) => warmUp.rate)); ; rate *= 0.9) {
    const found = (await trial(rate, (seconds / 10) * rate)).lost === 0 && (await trial(rate, seconds * rate));
    if (found.lost === 0) return found;
  }
}

async function compareRates(tracers, loop, seconds) {
  const bytesEach = [];
  const search = (tracer, index) => async () => {
    const found = await losslessRate(tracer, loop, seconds);
    bytesEach[index] = found.bytesEach;
    return found.rate / 1e6;
  };
  const [ours, theirs] = await interleave(tracers.map(search), SEARCH_ROUNDS);
  const ratio = ours.value / theirs.value;
  return { text: `${ours.text} million/s; LTTng-UST ${theirs.text}: ${figure(ratio)}x`, ratio, bytesEach };
}

export async function rate(owner) {
  const { text } = await compareRates([await startRingside(owner), await Lttng.start(owner)], "steady", 3);
  return [row("highest lossless rate, for 3 s", text)];
}

function bytesRow(measure, [ours, theirs]) {
  const result = `${figure(ours)}; LTTng-UST ${figure(theirs)}: ${figure(ours / theirs)}x`;
  return row(measure, result, "at most 0.5x", ours <= theirs / 2);
}

export async function record(owner) {
  const tracers = [await startRecorder(owner), await Lttng.start(owner)];
  const { text, ratio, bytesEach } = await compareRates(tracers, "random", RECORD_SECONDS);
  return [
    row(`lossless rate to disk, for ${RECORD_SECONDS} s`, text, "at least 4x", ratio >= 4),
    bytesRow("bytes on disk for each event", bytesEach),
  ];
}

/** LTTng's time is taken before its session stops, since that also frees its buffers. Ringside's is taken after. */
async function cpuOfRecording(tracer, pace) {
  const times = () => [threadsCpu(tracer.writer.child.pid), familyCpu(tracer.daemon.pid)];
  let before;
  const recorded = await tracer.record(async () => {
    before = times();
    await tracer.writer(...pace);
    return times();
  });
  const [host, server] = (tracer.server ? times() : recorded.result).map((time, i) => (time - before[i]) / pace[1]);
  assert.equal(recorded.lost + (recorded.events ?? pace[1] - recorded.lost), pace[1]);
  return { host, server, lost: recorded.lost, bytesEach: (await throwAway(recorded)) / (pace[1] - recorded.lost) };
}

export async function totalCpu(owner) {
  const sides = [await startRecorder(owner, "traffic.c"), await Lttng.start(owner, "traffic.c")];
  const rows = [];
  for (const [kind, count] of Object.entries({ pairs: 8e6, mixed: 4e6, strings: 2e6 })) {
    const runs = [[], []];
    const measure = (side, index) => async () => {
      const run = await cpuOfRecording(side, paceOf(kind, count));
      runs[index].push(run);
      return run.host + run.server;
    };
    const [ours, theirs] = await interleave(sides.map(measure));
    const typical = (key) => runs.map((list) => median(list.map((run) => run[key])));
    const [hosts, share] = [typical("host").map(figure), ours.value / theirs.value];
    const lost = runs.map((list) => list.reduce((sum, run) => sum + run.lost, 0));
    rows.push(
      row(
        `CPU of host and server for a recorded event: ${KINDS[kind]}`,
        `${ours.text} ns, ${hosts[0]} in the host; LTTng-UST ${theirs.text}, ${hosts[1]} in the host: ${figure(share)}x; lost ${lost.join(" and ")}`,
        "at most 0.25x",
        share <= 0.25 && lost[0] === 0,
      ),
      bytesRow("its bytes on disk", typical("bytesEach")),
    );
  }
  return rows;
}

export async function bursts(owner) {
  const { server, record, writer: traffic } = await startRingside(owner, "traffic.c");
  const cases = [
    { measure: "bursts of 100,000 plain events", kind: "pairs", recordsEach: 1, burst: 1e5 },
    { measure: "bursts of 50,000 spans", kind: "spans", recordsEach: 2, burst: 5e4 },
    {
      measure: "bursts of 50,000 nested spans, with events, in an activity",
      kind: "nested",
      recordsEach: 5,
      burst: 25e3,
    },
  ].map((each) => ({ ...each, written: 0, lost: 0 }));
  const costOf = (each) => async () => {
    const [steps, before] = [40 * each.burst, threadsCpu(server.child.pid)];
    const { events, lost } = await record(() => traffic(each.kind, steps, each.burst, 3000));
    assert.equal(events + lost, steps * each.recordsEach);
    each.written += events + lost;
    each.lost += lost;
    return (threadsCpu(server.child.pid) - before) / events;
  };
  const costs = await interleave(cases.map(costOf));
  return cases.map(({ measure, written, lost }, i) =>
    row(
      measure,
      `${costs[i].text} ns of the server's for a record; lost ${figure((100 * lost) / written)}%`,
      "no loss",
      lost === 0,
    ),
  );
}
