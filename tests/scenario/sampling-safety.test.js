// Sampling never harms the host. TEST_SAMPLING_SECONDS is how long the churn lasts.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { output, waitFor } from "../support/children.js";
import { descriptorsOf } from "../support/proc.js";
import { hasPaused, sampling, sum } from "../support/profiles.js";
import {
  buildLibrary,
  finishProfile,
  moreSamples,
  NEEDS_PLAIN_HOST,
  profileUntil,
  SAMPLERS,
  SampledHost,
  stacksIn,
} from "../support/sampling.js";
import { Server } from "../support/server.js";

const CHURN_SECONDS = Number(process.env.TEST_SAMPLING_SECONDS ?? 1);

const isSampling = (host) => host.threadNames().includes("ringside-sample");
const timerCount = (host) => host.read("timers").match(/^ID:/gm)?.length ?? 0;

async function endsCleanly(host) {
  host.child.process.stdin.end();
  const { status, signal, errors } = await host.child.wait();
  assert.deepEqual({ status, signal, errors }, { status: 0, signal: null, errors: "" });
}

for (const sampler of SAMPLERS) {
  test(`1 kHz under malloc, dlopen, fork and thread churn neither hangs nor crashes the host, by ${sampler}`, async (t) => {
    const server = await Server.start(t);
    const libraries = [await buildLibrary(t), await buildLibrary(t, ["-DFRAME_BYTES=3000"])];
    const first = ["start", `throttle=${CHURN_SECONDS > 10 ? 500 : 0}`, "allocating", "forking", "spawning"];
    const host = await SampledHost.start(server, sampler, [...first, ...libraries.map((path) => `loading=${path}`)]);
    const process = (await server.get(host.path)).id;
    const session = await sampling(server, { process });
    let wallProfiles = 0;
    for (const end = Date.now() + 1000 * CHURN_SECONDS; Date.now() < end; wallProfiles++) {
      await moreSamples(server, session, 50);
      await profileUntil(server, { process, mode: "wall", samples: 100 });
      await host.advance("turns", 20);
    }
    const { events } = await server.post(`${session}/stop`);
    t.diagnostic(`${events} samples, ${wallProfiles} wall-clock profiles, ${(await host.do("report")).turns} turns`);
    await waitFor("the agent to stop", () => !isSampling(host));
    assert.equal(timerCount(host), 0);
    await endsCleanly(host);
  });

  test(`a corrupt stack is cut short, and crashes nobody, by ${sampler}`, NEEDS_PLAIN_HOST, async (t) => {
    const server = await Server.start(t);
    const host = await SampledHost.start(server, sampler, ["start", "corrupt", "corrupt", "flickering"]);
    const profile = await profileUntil(server, { frequency: 5000, samples: sampler === "signal" ? 200 : 2000 });
    const cut = stacksIn(profile, "corrupt").filter(({ truncated }) => truncated);
    assert.ok(sum(cut, "samples") > 0);
    await endsCleanly(host);
  });

  test(`corrupt unwind tables crash nobody, by ${sampler}`, NEEDS_PLAIN_HOST, async (t) => {
    const server = await Server.start(t);
    const path = await buildLibrary(t);
    const sections = await output(t, "readelf", ["-SW", path]);
    const [index, frames] = [...sections.matchAll(/\.eh_frame\S*\s+\S+\s+\S+\s+(\S+)\s+(\S+)/g)].map((match) =>
      match.slice(1).map((digits) => Number.parseInt(digits, 16)),
    );
    const commands = [index, frames, index, frames, frames, frames].map(([offset, size], seed) => {
      const bytes = readFileSync(path);
      for (let at = seed; at < size; at += 1 + 2 * seed) bytes[offset + at] = (at * 151 + seed * 47) % 256;
      writeFileSync(`${path}.${seed}`, bytes);
      return `library=${path}.${seed}`;
    });
    const host = await SampledHost.start(server, sampler, ["start", ...commands]);
    const modules = ({ frames: all }) =>
      new Set(all.map(({ module }) => module).filter((name) => name?.includes(path)));
    const profile = await profileUntil(server, { until: (found) => modules(found).size === commands.length });
    assert.ok(profile.truncated_samples > 0);
    await endsCleanly(host);
  });

  test(`a stopped server's sampling pauses, and a killed one's ends, by ${sampler}`, async (t) => {
    const server = await Server.start(t);
    const host = await SampledHost.start(server, sampler, ["start", "shares", "throttle=500"]);
    const [descriptors, handlers] = [
      () => descriptorsOf(host.pid).length,
      () => host.read("status").match(/SigCgt.*/)[0],
    ];
    const heldBefore = descriptors();
    // A wall-clock profile wakes the agent's thread at its frequency, and a paused one four times a second.
    const session = await sampling(server, { profile: { frequency: 1000, mode: "wall" } });
    await moreSamples(server, session, 10);
    const wakings = () => Number(host.read(`task/${host.tidOf("ringside-sample")}/schedstat`).split(" ")[2]);
    await server.child.pause();
    await waitFor("the agent to pause", async () => {
      const [before, began] = [wakings(), Date.now()];
      await host.advance("turns", 300);
      return wakings() - before <= 1 + (Date.now() - began) / 200 && timerCount(host) === 0;
    });
    server.child.kill("SIGCONT");
    await moreSamples(server, session, 500);
    await waitFor("the timers to be back", () => sampler !== "signal" || timerCount(host) > 0);
    await waitFor("sampling to hold no descriptor", () => descriptors() <= heldBefore);
    const handlersDuring = handlers();

    await server.kill();
    await waitFor("the agent to stop", () => !isSampling(host));
    assert.equal(timerCount(host), 0);
    assert.equal(handlers() !== handlersDuring, sampler === "signal");
    assert.doesNotMatch(host.read("maps"), /ringside-samples/);
    await endsCleanly(host);
  });

  test(`exec, ringside_stop and the exit of the last thread work while sampled, by ${sampler}`, async (t) => {
    const server = await Server.start(t);
    for (const command of ["exec=cat", "stop", "leave"]) {
      const host = await SampledHost.start(server, sampler, ["start", "shares"]);
      const session = await sampling(server, { process: String(host.pid) });
      await moreSamples(server, session, 10);
      host.child.process.stdin.write(`${command}\n`);
      await server.exited(host.pid);
      assert.ok((await finishProfile(server, session)).samples > 0);
      await endsCleanly(host);
      assert.equal(host.child.output.includes("left in the buffer"), command === "leave");
    }
  });
}

test("the host's own SIGPROF timer and SIGURG handler get all of their signals, and none of ours", async (t) => {
  const server = await Server.start(t);
  for (const workload of ["profiling", "urgent"]) {
    const host = await SampledHost.start(server, "signal", ["start", workload]);
    await host.advance("ownSignals", 1);
    const session = await sampling(server, { process: String(host.pid) });
    await moreSamples(server, session, 30);
    await host.advance("ownSignals", 10);
    await finishProfile(server, session);
    await host.advance("ownSignals", 10);
    const { ownSignals, signalsSent, foreignSignals } = await host.do("report");
    assert.equal(foreignSignals, 0);
    // Two signals of one number that are pending at once become one.
    assert.ok(ownSignals > 0.98 * signalsSent);
    await endsCleanly(host);
  }
});

/** Runs the commands, and returns the host's handlers that a SIGURG then reaches, in order, as digits. */
async function handlersAfter(host, ...commands) {
  for (const command of commands) await host.do(command);
  return (await host.do("raise")).handlers;
}

test("SIGURG handlers that come and go during a profile are called just as they would be without it", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "signal", ["start", "push=1", "shares"]);
  const session = await sampling(server);
  assert.equal(await handlersAfter(host, "await-agent"), 1);
  assert.equal(await handlersAfter(host, "push=2", "await-agent"), 21);
  assert.equal(await handlersAfter(host, "pop=2"), 1);
  await moreSamples(server, session, 10);
  assert.equal(await handlersAfter(host, "push=2", "await-agent"), 21);
  await finishProfile(server, session);
  await waitFor("sampling to end", () => !isSampling(host));
  assert.equal(await handlersAfter(host), 21);
  assert.equal(await handlersAfter(host, "pop=2"), 1);
  assert.equal(await handlersAfter(host, "pop=1"), 0);
  await endsCleanly(host);
});

test("a SIGURG handler that installs itself again in front of the agent's is called once", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "signal", ["start", "push=1", "shares"]);
  await sampling(server);
  assert.equal(await handlersAfter(host, "await-agent", "push=1", "await-agent"), 1);
  await endsCleanly(host);
});

test("a host with more SIGURG handlers than the agent can stand in for keeps the last, and gets no timers", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "signal", ["start", "variant=0", "shares"]);
  const session = await sampling(server);
  for (let variant = 1; variant <= 16; variant++) await handlersAfter(host, "await-agent", `variant=${variant}`);
  const { turns } = await host.do("report");
  await waitFor("the timers to stay away", async () => {
    return (await host.do("report")).turns > turns + 100 && timerCount(host) === 0;
  });
  assert.equal(await handlersAfter(host), 3);
  assert.equal(await handlersAfter(host, "variant=1", "await-agent"), 3);
  await moreSamples(server, session, 10);
  await endsCleanly(host);
});

test("a host that resets its signals while it is sampled lives, and is sampled on", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "signal", ["start", "shares"]);
  const session = await sampling(server);
  await moreSamples(server, session, 10);
  await host.do("resetting");
  await host.advance("turns", 100);
  await moreSamples(server, session, 30);
  await endsCleanly(host);
});

test("timers interrupt no system call", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "signal", ["start", "bursts", "bursts", "bursts", "polling"]);
  await profileUntil(server, { samples: 60 });
  assert.equal((await host.do("report")).interruptions, 0);
});

test("a ninth profile of one process is refused, and the others go on", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "signal", ["start", "shares"]);
  const sessions = await Promise.all(Array.from({ length: 8 }, () => sampling(server)));
  for (const session of sessions) await moreSamples(server, session, 3);
  const { status, json } = await server.request("GET", `${host.path}/stacks`);
  assert.deepEqual([status >= 400, /sampled 8 times already/.test(json.detail)], [true, true]);
  await finishProfile(server, sessions[0]);
  await moreSamples(server, sessions[1], 3);
  await server.get(`${host.path}/stacks`);
});

test("a profile of a time in which sampling paused is partial, and one of a later time is not", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "signal", ["start", "shares", "throttle=500"]);
  const session = await sampling(server);
  await moreSamples(server, session, 10);
  await waitFor("a timer", () => timerCount(host) > 0);
  await server.child.pause();
  await waitFor("the agent to pause", () => timerCount(host) === 0);
  server.child.kill("SIGCONT");
  const paused = await waitFor("the pause to be told", async () => {
    const profile = await server.get(`${session}/profile?format=json`);
    return hasPaused(profile) && profile;
  });
  assert.equal(paused.partial, true);
  await waitFor("a time with no pause", async () => {
    const from = new Date().toISOString();
    await moreSamples(server, session, 10);
    return !(await server.get(`${session}/profile?format=json&from=${from}`)).partial;
  });
});
