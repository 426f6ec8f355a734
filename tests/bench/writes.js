// What a write costs its host, beside the floor and beside other tracers.
import { join } from "node:path";
import { makeFolder, output } from "../support/children.js";
import { startEventPipe } from "./eventpipe.js";
import { bare, costOf, interleave, PAIRS, startRingside, summarize, withoutLoss } from "./events.js";
import { startJfr } from "./jfr.js";
import { Lttng } from "./lttng.js";
import { compile, figure, row } from "./tools.js";

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 9);

/** In the bursts of PAIRS. Half as many writes go first, to touch the buffers and to wake the compilers. */
const WRITES = [2 ** 22, ...PAIRS.slice(1)];
const warmly = (tracer, name, pace = WRITES) => costOf(tracer, name, pace, { warmUp: pace[0] / 2 });

const samplesOf = (summaries) =>
  Object.fromEntries(Object.entries(summaries).map(([name, { samples }]) => [name, samples]));

/** `interleave`, with the summaries by name. */
async function measure(measures) {
  const summaries = await interleave(measures, ROUNDS);
  return Object.fromEntries(Object.keys(measures).map((name, index) => [name, summaries[index]]));
}

/** A row for the ratio of two medians, with the samples of both. */
function ratioRow(title, [name, over], [otherName, under], target = "", holds = undefined) {
  const ratio = over.value / under.value;
  const result = `${name} ${over.text} ns; ${otherName} ${under.text}: ${figure(ratio)}x`;
  return row(title, result, target, holds?.(ratio), samplesOf({ [name]: over, [otherName]: under }));
}

export async function write(owner) {
  const [ringside, lttng] = [await startRingside(owner), await Lttng.start(owner)];
  const [jfr, eventPipe] = [await startJfr(owner), await startEventPipe(owner)];
  const disabled = [1e8, 1e8, 0];
  const costs = await measure({
    JFR: () => warmly(jfr, "pairs"),
    "LTTng-UST": () => warmly(lttng, "pairs"),
    Ringside: () => warmly(ringside, "pairs"),
    floor: () => bare(ringside.writer, "floor", WRITES),
    coarse: () => warmly(ringside, "coarse"),
    text: () => warmly(ringside, "text"),
    lttngText: () => warmly(lttng, "text"),
    EventPipe: () => warmly(eventPipe, "pairs"),
    off: () => bare(ringside.writer, "pairs", disabled),
    lttngOff: () => bare(lttng.writer, "pairs", disabled),
  });
  const named = (name) => [name, costs[name]];
  const [pair, ours, floor] = ["event of two u64", named("Ringside"), named("floor")];
  const { text, lttngText, off, lttngOff } = costs;
  return [
    ratioRow(pair, ours, floor, "at most 1.15x", (ratio) => ratio <= 1.15),
    ratioRow(pair, named("LTTng-UST"), ours, "at least 12x", (ratio) => ratio >= 12),
    ratioRow(pair, named("JFR"), ours, "at least 4x", (ratio) => ratio >= 4),
    ratioRow(pair, named("EventPipe"), ours),
    ratioRow(pair, ["Ringside, coarse clock", costs.coarse], floor, "under 0.5x", (ratio) => ratio < 0.5),
    ratioRow(
      "event of a 32-byte string",
      ["LTTng-UST", lttngText],
      ["Ringside", text],
      "at least 8x",
      (ratio) => ratio >= 8,
    ),
    row(
      "disabled event",
      `${off.text} ns; LTTng-UST ${lttngOff.text}`,
      "within 0.3 ns",
      off.value - lttngOff.value <= 0.3,
    ),
  ];
}

export async function tail(owner) {
  const [ringside, lttng] = [await startRingside(owner), await Lttng.start(owner)];
  const pace = [2 ** 20, ...PAIRS.slice(1)];
  const timeEach = (tracer, writer) => withoutLoss(tracer, pace[0], () => writer("tail", ...pace));
  const [ours, theirs, none] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    // A new process, so that the first touch of each page counts.
    const writer = await ringside.launch();
    ours.push(await timeEach(ringside, writer));
    theirs.push(await timeEach(lttng, lttng.writer));
    none.push(await writer("tail", ...pace));
    writer.child.process.stdin.end();
  }
  const of = (results, key) => summarize(results.map((result) => result[key]));
  const [ourTail, theirMedian] = [
    ["Ringside's 99.9th percentile", of(ours, "tail_ns")],
    ["LTTng-UST's median", of(theirs, "median_ns")],
  ];
  return [
    ratioRow("one write", ourTail, theirMedian, "at most 1x", (ratio) => ratio <= 1),
    ratioRow("one write", ["LTTng-UST's 99.9th percentile", of(theirs, "tail_ns")], ourTail),
    row("one write, Ringside's median", `${of(ours, "median_ns").text} ns`),
    row(
      "the timing alone, around a disabled event",
      `median ${of(none, "median_ns").text} ns; 99.9th percentile ${of(none, "tail_ns").text}`,
    ),
  ];
}

export async function threads(owner) {
  const ringside = await startRingside(owner);
  const paceOf = (count) => [2 ** 23, 2 * PAIRS[1], 3 * PAIRS[2], count];
  const both = (count) => [
    [`ours${count}`, () => warmly(ringside, "pairs", paceOf(count))],
    [`floor${count}`, () => bare(ringside.writer, "floor", paceOf(count))],
  ];
  const costs = await measure(Object.fromEntries([1, 2, 64].flatMap(both)));
  const against = (title, kind, count, ...target) =>
    ratioRow(title, [`${count} threads`, costs[kind + count]], ["one", costs[`${kind}1`]], ...target);
  return [
    ...[2, 64].map((count) => against("event of two u64", "ours", count, "at most 1.15x", (ratio) => ratio <= 1.15)),
    ...[2, 64].map((count) => against("the floor", "floor", count)),
  ];
}

export async function waiting(owner) {
  const ringside = await startRingside(owner);
  const [count, results] = [64, []];
  for (let round = 0; round < ROUNDS; round++)
    results.push(await ringside.record(() => ringside.writer("contend", count, 500), { wait: "1s" }));
  const of = (pick) => summarize(results.map(({ result }) => pick(result))).text;
  const lost = results.reduce((sum, result) => sum + result.lost, 0);
  return [
    row(
      `${count} threads that wait for room: the longest wait`,
      `${of((result) => result.longest_ns / 1e6)} ms; ${lost} lost`,
    ),
    row(
      "the fewest events of one, to the mean",
      of((result) => (result.fewest * count) / result.total),
    ),
  ];
}

export async function start(owner) {
  const program = await compile(owner, "start.c");
  const env = { RINGSIDE_SOCKET: join(makeFolder(owner), "nobody.sock") };
  const [took] = await interleave({ took: async () => Number(await output(owner, program, [], { env })) / 1000 }, 201);
  return [
    row("ringside_start with no server", `${took.text} µs`, "under 200 µs", took.value < 200, samplesOf({ took })),
  ];
}

export async function sqlite(owner) {
  const build = ["sqlite.c", ["-lsqlite3"]];
  const [ringside, lttng] = [await startRingside(owner, ...build), await Lttng.start(owner, ...build)];
  const [count, turn] = [400000, 2000];
  const untraced = [];
  const compare = (tracer) => () => tracer.writer("compare", count, turn);
  const slowdown = (result) => {
    untraced.push(result.untraced_ns / count);
    return 100 * (result.traced_ns / result.untraced_ns - 1);
  };
  const slowdowns = await measure({
    Ringside: async () => slowdown(await withoutLoss(ringside, count, compare(ringside))),
    "LTTng-UST": async () => slowdown(await withoutLoss(lttng, count, compare(lttng))),
    "the hook with no session": async () => slowdown(await compare(ringside)()),
  });
  const result = Object.entries(slowdowns).map(([name, { text }]) => `${name} ${text}%`);
  return [
    row("SQLite, slowed by an event for each statement", result.join("; "), "", undefined, samplesOf(slowdowns)),
    row("a statement with no hook", `${summarize(untraced).text} ns`),
  ];
}
