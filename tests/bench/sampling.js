// What sampling costs the host, and how many stacks it gets whole.
import { statSync } from "node:fs";
import { join } from "node:path";
import { makeFolder, waitFor } from "../support/children.js";
import { sampling } from "../support/profiles.js";
import { finishProfile, moreSamples, SAMPLERS } from "../support/sampling.js";
import { Server } from "../support/server.js";
import { measureRoots, PROGRAMS, samplersOf } from "../support/stack-roots.js";
import { compile, direct, figure, median, row } from "./tools.js";

const FREQUENCY = 5000;
const DEPTH = 25;
const ROUNDS = 5;

/** Shares of a processor: what interrupts take from the busy thread, and what the agent's threads use. */
async function watch(ask) {
  const { own, stolen, others } = await ask("watch", DEPTH, 700);
  return { stolen: stolen / own, others: others / own, own };
}

/** `measure` runs `watch` while something samples, and adds `rate`: the samples for each second that the thread ran. */
async function costRow(name, ask, measure, target) {
  const [perSample, fixed, rates] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    const quiet = await watch(ask);
    const { stolen, others, rate } = await measure();
    perSample.push((stolen - quiet.stolen) / rate);
    fixed.push(Math.max(others, 0));
    rates.push(rate);
  }
  const [each, agent] = [median(perSample), median(fixed)];
  const share = 99 * each + agent;
  const result =
    `${figure(each * 1e6)} µs a sample at ${figure(median(rates))} a second; at 99 Hz ${figure(100 * share)}%` +
    (target ? `, of which ${figure(100 * agent)}% is the agent's thread` : "");
  return row(`Cost to the host, ${DEPTH} frames of 1 KiB deep: ${name}`, result, target, target && share < 0.01);
}

export async function sampleCost(owner) {
  const server = await Server.start(owner);
  const program = await compile(owner, "sampled.c");
  const rows = [];
  let ask;
  for (const sampler of SAMPLERS) {
    ask = await direct(server.spawn(program, [], { env: { RINGSIDE_SAMPLER: sampler } }));
    const measure = async () => {
      const session = await sampling(server, { process: String(ask.child.pid), profile: { frequency: FREQUENCY } });
      await Promise.all([ask("watch", DEPTH, 100), moreSamples(server, session, 1)]);
      const measured = await watch(ask);
      const { samples, weight_ns } = await finishProfile(server, session);
      await server.expect("DELETE", session);
      return { ...measured, rate: (samples / weight_ns) * 1e9 };
    };
    rows.push(await costRow(sampler, ask, measure, "under 1% at 99 Hz"));
  }
  const withPerf = async () => {
    const data = join(makeFolder(owner), "perf.data");
    const options = [
      "-e",
      "cpu-clock",
      "-F",
      FREQUENCY,
      "--call-graph",
      "dwarf,32768",
      "-p",
      ask.child.pid,
      "-o",
      data,
    ];
    const perf = server.spawn("perf", ["record", "-N", "-B", ...options.map(String)]);
    const hasBegun = async () =>
      (await ask("watch", DEPTH, 20)) && statSync(data, { throwIfNoEntry: false })?.size > 1e6;
    await waitFor("perf to begin", hasBegun);
    const measured = await watch(ask);
    perf.kill("SIGKILL");
    await perf.wait();
    return { ...measured, rate: FREQUENCY };
  };
  return [...rows, await costRow("`perf record --call-graph dwarf`", ask, withPerf)];
}

export async function eventStacks(owner) {
  const server = await Server.start(owner);
  const ask = await direct(server.spawn(await compile(owner, "sampled.c"), []));
  await server.session({ providers: [{ name: "Bench-Stacks" }], stacks: true, wait: "1s" });
  const rows = [];
  for (const depth of [1, DEPTH]) {
    const [ours, theirs] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      ours.push(await ask("emit", depth, 100000));
      theirs.push(await ask("backtrace", depth, 20000));
    }
    const [event, backtrace] = [median(ours), median(theirs)];
    const result = `${figure(event)} ns; glibc's \`backtrace\` alone takes ${figure(backtrace / event)} times as long`;
    rows.push(row(`An event with its stack of ${depth + 4} frames`, result));
  }
  return rows;
}

export async function stackRoots(owner) {
  const rows = [];
  for (const subject of PROGRAMS) {
    const results = [];
    for (const choice of samplersOf(subject)) {
      const { sampler, samples, whole, falselyWhole } = await measureRoots(
        owner,
        subject,
        choice,
        choice === "perf_event" ? 3000 : 1200,
      );
      const share = Math.floor((1000 * (whole - falselyWhole)) / samples) / 10;
      results.push(`${share}% of ${samples.toLocaleString("en")} by ${sampler}`);
    }
    rows.push(row(`Stacks that reach their thread's root: ${subject.name}`, results.join("; ")));
  }
  return rows;
}
