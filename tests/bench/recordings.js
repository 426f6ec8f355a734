// What reading a recording takes, and what more sessions cost a writer.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Child, output, RINGSIDE } from "../support/children.js";
import { FLAT_OUT, startRecorder } from "./drain.js";
import { costOf, interleave, PAIRS, startRingside } from "./events.js";
import { figure, processStatus, row, timed } from "./tools.js";

const recordRandom = async (tracer, count) => {
  const recorded = await tracer.record(() => tracer.writer("random", count, FLAT_OUT), {
    wait: "1s",
    max_bytes: "8G",
    rotate_bytes: "8G",
  });
  assert.equal(recorded.lost, 0);
  return recorded;
};

/** The most that `ringside print` held in memory, in bytes. */
async function peakMemory(owner, trace) {
  const child = new Child(owner, RINGSIDE, ["print", trace], { stdio: ["ignore", "ignore", "pipe"] });
  let peak = 0;
  for (; child.running; await sleep(5)) {
    try {
      peak = processStatus(child.pid, "VmHWM");
    } catch {
      // It has ended, and has yet to be reaped.
    }
  }
  assert.equal((await child.wait()).status, 0);
  return peak;
}

export async function printMemory(owner) {
  const ringside = await startRecorder(owner);
  const peakFor = async (count) => peakMemory(owner, (await recordRandom(ringside, count)).trace);
  const [small, large] = [await peakFor(3e6), await peakFor(3e7)];
  const result = `${figure(small / 1e6)} and ${figure(large / 1e6)} MB`;
  return [row("memory of ringside print, for 3 and 30 million events", result, "constant", large < 1.1 * small)];
}

export async function seek(owner) {
  const ringside = await startRecorder(owner);
  const sample = await recordRandom(ringside, 1e7);
  const { trace, bytes, first_time, last_time } = await recordRandom(
    ringside,
    Math.round((1.1e9 / sample.bytes) * 1e7),
  );
  const middle = Math.round((Date.parse(first_time) + Date.parse(last_time)) / 2);
  const [from, to] = [middle, middle + 10].map((time) => new Date(time).toISOString());

  // A shell's own count of bytes read takes in those of a child that it has waited for.
  const lines = join(trace, "lines.txt");
  const command = `${RINGSIDE} print ${trace} --from ${from} --to ${to} >${lines}; cat /proc/$$/io`;
  let read;
  const seconds = await timed(
    async () => (read = Number((await output(owner, "sh", ["-c", command])).match(/rchar: (\d+)/)[1])),
  );
  const events = readFileSync(lines, "utf8").split("\n").length - 1;
  return [
    row(
      `10 ms from the middle of a ${figure(bytes / 1e9)} GB file`,
      `${figure(events)} events in ${figure(seconds * 1000)} ms, reading ${figure(read / 1e6)} MB`,
      "no scan",
      events > 0 && bytes >= 1e9 && read < bytes / 100,
    ),
  ];
}

export async function sessions(owner) {
  const ringside = await startRingside(owner);
  // The pause lets the server copy each burst eight times.
  const pace = [PAIRS[0] / 2, PAIRS[1], 15000];
  const costWith = async (others) => {
    const paths = await Promise.all(Array.from({ length: others }, () => ringside.server.session()));
    const cost = await costOf(ringside, "pairs", pace);
    for (const path of paths) await ringside.server.expect("DELETE", path);
    return cost;
  };
  const [one, eight] = await interleave({ one: () => costWith(0), eight: () => costWith(7) });
  const ratio = eight.value / one.value;
  return [
    row(
      "event of two u64, in eight sessions",
      `${eight.text} ns; in one ${one.text}: ${figure(ratio)}x`,
      "within 1.05x",
      ratio <= 1.05,
    ),
  ];
}
