// What samples say: shares of time, whole stacks, and which mechanism took them.
import assert from "node:assert/strict";
import { chmodSync, cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, makeFolder, waitFor } from "../support/children.js";
import { sampling, sum, timeIn } from "../support/profiles.js";
import { startPyroscope } from "../support/pyroscope.js";
import {
  buildLibrary,
  callsOf,
  finishProfile,
  moreSamples,
  NEEDS_PLAIN_HOST,
  profileUntil,
  SAMPLERS,
  SampledHost,
  stacksIn,
} from "../support/sampling.js";
import { Server } from "../support/server.js";

const NOBODY = 65534;

/** As root, a server and a host of another user, from a copy that this user may read. */
async function unprivileged(t, launcher = []) {
  const folder = makeFolder(t);
  for (const part of ["bin/ringside", "lib/libringside.so.0", "lib/ringside/symbolizer", "tests/sampled-host"])
    cpSync(join(BUILD, part), join(folder, part));
  chmodSync(folder, 0o777);
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  const server = await Server.start(t, { folder, launcher, program: join(folder, "bin/ringside"), ...user });
  return { server, options: { command: [join(folder, "tests/sampled-host")], ...user } };
}

/** Three points are then over four standard deviations. */
const ENOUGH_FOR_SHARES = { perf_event: 5000, signal: 1000 };

for (const sampler of SAMPLERS) {
  test(`60, 30 and 10 percent show within 3 points, for an unprivileged user, by ${sampler}`, async (t) => {
    const { server, options } = await unprivileged(t);
    const first = sampler === "signal" ? ["deny=perf_event_open", "start"] : ["start"];
    await SampledHost.start(server, sampler === "signal" ? "auto" : sampler, [...first, "shares", "shares"], options);
    const session = await sampling(server, { profile: { frequency: 2000 } });
    // Chance shrinks as samples are added, and a bias does not.
    for (let round = 1; ; round++) {
      await moreSamples(server, session, ENOUGH_FOR_SHARES[sampler]);
      const profile = await server.get(`${session}/profile?format=json`);
      assert.equal(profile.sampler, sampler);
      const shares = ["sixty", "thirty", "ten"].map((name) => (100 * timeIn(profile, name)) / profile.weight_ns);
      t.diagnostic(`${profile.samples} samples: ${shares.map((share) => share.toFixed(1)).join(", ")}`);
      if ([60, 30, 10].every((share, i) => Math.abs(shares[i] - share) <= 3)) break;
      assert.ok(round < 6, `the shares are ${shares}`);
    }
  });

  test(
    `stacks are whole through libc, signals, the vDSO, realigned frames and generated code, by ${sampler}`,
    NEEDS_PLAIN_HOST,
    async (t) => {
      const server = await Server.start(t);
      const library = await buildLibrary(t);
      const paths = {
        sorting: /^innermost compare_slowly (\S+ )+sorting run_workload /,
        signalled: /^innermost in_handler (\S+ )+signalled run_workload /,
        realigned: /^innermost realigned run_workload /,
        deep: /^innermost (descend ){100}deep run_workload /,
        generated: /^(innermost|jit_stub) jit_method generated run_workload /,
        clocks: /^(\S+ )+clocks run_workload /,
        library: /^innermost call_back library run_workload /,
      };
      const first = [
        "start",
        "sorting",
        "signalled",
        "realigned",
        "deep=100",
        "generated",
        "clocks",
        `library=${library}`,
      ];
      const host = await SampledHost.start(server, sampler, first);
      await waitFor("every workload", () => Object.keys(paths).every((name) => host.threadNames().includes(name)));
      await host.advance("turns", 1000);
      const hasAll = (profile) =>
        Object.entries(paths).every(([name, path]) => stacksIn(profile, name).some(({ calls }) => path.test(calls))) &&
        timeIn(profile, "jit_stub") > 0 &&
        stacksIn(profile, "clocks").some(({ frames }) => frames[0].module === "[vdso]");
      const profile = await profileUntil(server, { samples: 300, until: hasAll });
      for (const name of Object.keys(paths)) {
        for (const { calls, truncated } of stacksIn(profile, name)) {
          // While the kernel returns from a handler, the registers are partly the old ones and partly the new.
          if (name === "signalled" && !calls.includes(" ")) continue;
          assert.equal(truncated, false, calls);
          assert.match(calls, /run_workload \S+ \S+$/);
          if (/^(innermost|jit_stub)/.test(calls)) assert.match(calls, paths[name]);
        }
      }
    },
  );

  test(`a thread that starts later is sampled, and its time adds up, by ${sampler}`, async (t) => {
    const server = await Server.start(t);
    const host = await SampledHost.start(server, sampler, ["start", "realigned"]);
    const session = await sampling(server);
    await moreSamples(server, session, 10);
    await host.do("small");
    const ticksOfSmall = () => {
      const tid = host.tidOf("small");
      return tid ? Number(host.read(`task/${tid}/schedstat`).split(" ")[0]) : 0;
    };
    await waitFor("the thread to run", () => ticksOfSmall() > 0.5e9);
    const profile = await finishProfile(server, session);
    const sampled = sum(stacksIn(profile, "small"), "weight_ns") + profile.lost * 1e6;
    assert.ok(sampled > 0.25e9 && sampled < 1.5 * ticksOfSmall(), `${sampled} ns of ${ticksOfSmall()}`);
  });

  test(`profiles at different frequencies run at once, by ${sampler}`, async (t) => {
    const server = await Server.start(t);
    await SampledHost.start(server, sampler, ["start", "shares"]);
    const slow = await sampling(server, { profile: { frequency: 50 } });
    const fast = await profileUntil(server, { frequency: 200, samples: 80 });
    await moreSamples(server, slow, 5);
    for (const [profile, period] of [
      [fast, 5e6],
      [await finishProfile(server, slow), 20e6],
    ]) {
      assert.equal(profile.weight_ns % period, 0);
      assert.ok(profile.weight_ns / profile.samples < 3 * period);
      assert.ok(timeIn(profile, "sixty") > 0);
    }
  });

  test(`wall-clock mode gives every thread all of the time, and wakes none, by ${sampler}`, async (t) => {
    const server = await Server.start(t);
    const host = await SampledHost.start(server, sampler, ["start", "shares", "polling", "waiting", "bursts"]);
    await waitFor("the threads", () => ["shares", "polling", "waiting"].every((name) => host.tidOf(name)));
    const until = (profile) => stacksIn(profile, "bursts").some(({ calls }) => /^\S*poll polling bursts/.test(calls));
    const profile = await profileUntil(server, { mode: "wall", frequency: 200, samples: 400, until });
    const timeOf = (name, path) =>
      sum(
        stacksIn(profile, name).filter(({ calls, truncated }) => path.test(calls) && !truncated),
        "weight_ns",
      );
    const blocked = timeOf("polling", /poll polling run_workload/);
    assert.ok(blocked > 0.3e9);
    for (const time of [timeOf("waiting", /pthread_cond_wait\S* waiting run_workload/), timeOf("shares", /shares/)])
      assert.ok(Math.abs(time / blocked - 1) < 0.2, `${time} ns beside ${blocked}`);
    assert.equal((await host.do("report")).interruptions, 0);
  });

  test(`…/stacks tells what each thread is doing, by ${sampler}`, async (t) => {
    const server = await Server.start(t);
    const host = await SampledHost.start(server, sampler, ["start", "realigned", "polling", "hidden"]);
    const threads = await waitFor("each thread to be in its place", async () => {
      const reply = await server.get(`${host.path}/stacks`);
      assert.deepEqual([reply.sampler, reply.warnings, reply.threads.length], [sampler, [], 4]);
      const found = Object.fromEntries(reply.threads.map((thread) => [thread.name, thread]));
      const isIn = (name, leaf) => found[name] && leaf.test(callsOf(found[name].stack));
      return isIn("realigned", /^innermost/) && isIn("polling", /poll /) && isIn("hidden", /poll /) && found;
    });
    const summary = ({ state, stack, stack_truncated }) => `${state} ${stack_truncated} ${callsOf(stack)}`;
    assert.match(summary(threads.realigned), /^running false innermost realigned run_workload/);
    assert.match(summary(threads.polling), /^blocked false \S*poll polling run_workload/);
    assert.match(summary(threads["sampled-host"]), /^blocked false \S*read .* main .* _start$/);
    assert.equal(threads["sampled-host"].tid, host.pid);
    if (process.arch === "x64") assert.match(summary(threads.hidden), /^blocked true \S*poll hidden$/);
    assert.equal((await host.do("report")).interruptions, 0);
  });
}

test("a stack that is too long, or larger than perf's copy, is marked", NEEDS_PLAIN_HOST, async (t) => {
  const server = await Server.start(t);
  for (const sampler of SAMPLERS) {
    const host = await SampledHost.start(server, sampler, ["start", "deep=2000", "wide"]);
    const innermost = (profile, name) => stacksIn(profile, name).filter(({ calls }) => calls.startsWith("innermost"));
    const until = (profile) => innermost(profile, "deep").length > 0 && innermost(profile, "wide").length > 0;
    const profile = await profileUntil(server, { process: String(host.pid), samples: 10, frequency: 200, until });
    for (const { truncated, calls } of innermost(profile, "deep"))
      assert.deepEqual([truncated, calls.split(" ").length], [true, 512]);
    for (const { truncated } of innermost(profile, "wide")) assert.equal(truncated, sampler === "perf_event");
    await host.do("quit");
  }
});

test("RINGSIDE_SIGNALS=all wakes only a blocked thread whose stack cannot be had otherwise", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "auto", ["start", "polling"], { env: { RINGSIDE_SIGNALS: "all" } });
  const isWhole = async (name) =>
    (await server.get(`${host.path}/stacks`)).threads.some(
      ({ state, stack }) => state === "blocked" && callsOf(stack).includes(`poll ${name} run_workload`),
    );
  await waitFor("one stack", () => isWhole("polling"));
  assert.equal((await host.do("hidden")).interruptions, 0);
  await waitFor("the other", () => isWhole("hidden"));
});

test("with RINGSIDE_SIGNALS=off no handler is installed, and the server samples from outside", async (t) => {
  const server = await Server.start(t);
  const env = { RINGSIDE_SIGNALS: "off" };
  const host = await SampledHost.start(server, "auto", ["deny=perf_event_open", "start", "shares"], { env });
  const handlers = () => host.read("status").match(/SigCgt:.*/)[0];
  await host.advance("turns", 1);
  const before = handlers();
  const session = await sampling(server);
  await moreSamples(server, session, 20);
  assert.equal(handlers(), before);
  assert.equal((await finishProfile(server, session)).sampler, "perf_event");
});

test("where nothing may sample, the error says why, and blocked threads still give their stacks", async (t) => {
  const server = await Server.start(t, {
    launcher: [join(BUILD, "tests/sampled-host"), "deny=perf_event_open", "become"],
  });
  const env = { RINGSIDE_SIGNALS: "off" };
  const host = await SampledHost.start(server, "perf_event", ["deny=perf_event_open", "start", "polling"], { env });
  const { status, json } = await server.request("GET", `${host.path}/profile?seconds=30`);
  assert.equal(status, 409);
  assert.match(json.detail, /may not open perf events, and RINGSIDE_SIGNALS is off; the server may not open perf/);
  await waitFor("the thread to block", async () => {
    const { sampler, warnings, threads } = await server.get(`${host.path}/stacks`);
    assert.equal(sampler, "procfs");
    assert.match(warnings[0], /^running threads have no stacks/);
    return threads.some(({ stack }) => callsOf(stack).includes("poll polling run_workload"));
  });
});

test("a session and a push say that running threads have no stacks while they run, and for any time", async (t) => {
  const store = await startPyroscope(t);
  const server = await Server.start(t, {
    launcher: [join(BUILD, "tests/sampled-host"), "deny=perf_event_open", "become"],
  });
  const env = { RINGSIDE_SIGNALS: "off" };
  await SampledHost.start(server, "perf_event", ["deny=perf_event_open", "start", "polling"], { env });
  const blindness = (texts) => texts.filter((text) => text.includes("running threads have no stacks"));
  const session = await sampling(server, { profile: { mode: "wall" } });
  await moreSamples(server, session, 5);
  const whole = await server.get(`${session}/profile?format=json`);
  assert.match(blindness(whole.warnings).join("\n"), /^.*RINGSIDE_SIGNALS is off.*$/);
  await moreSamples(server, session, 5);
  const { to } = await server.get(`${session}/profile?format=json`);
  assert.equal(blindness((await server.get(`${session}/profile?format=json&from=${to}`)).warnings).length, 1);

  const { id } = await server.post("/v1/pushes", { url: store.url, mode: "wall", interval: "200ms" });
  await waitFor("two profiles", () => store.received.length >= 2);
  for (const { profile } of store.received) assert.equal(blindness(profile.comments).length, 1);
  assert.match((await server.get(`/v1/pushes/${id}`)).processes[0].error, /^running threads have no stacks/);
});

test("a filter that kills for perf_event_open, or forbids process_vm_readv, costs no stack", async (t) => {
  const server = await Server.start(t);
  await SampledHost.start(server, "auto", ["kill=perf_event_open", "deny=process_vm_readv", "start", "sorting"]);
  const profile = await profileUntil(server, { samples: 30 });
  assert.deepEqual([profile.sampler, profile.truncated_samples], ["signal", 0]);
});

test("when the server can lock no more memory, further profiles are taken by signal", async (t) => {
  const { server, options } = await unprivileged(t, ["prlimit", "--memlock=0"]);
  const host = await SampledHost.start(server, "auto", ["start", "shares"], options);
  const sessions = [];
  for (let i = 0; i < 4; i++) {
    sessions.push(await sampling(server));
    await moreSamples(server, sessions[i], 5);
  }
  assert.equal((await finishProfile(server, sessions[3])).sampler, "signal");
  await host.do("quit");
});

test("a process without an agent is sampled from outside", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "auto", ["sorting", "polling"]);
  await server.post("/v1/processes", { pid: host.pid });
  const has = (profile, name, path) => stacksIn(profile, name).some((s) => path.test(s.calls) && !s.truncated);
  const sorts = (profile) => has(profile, "sorting", /^innermost compare_slowly .* sorting run_workload/);
  assert.equal((await profileUntil(server, { samples: 20, until: sorts })).sampler, "perf_event");
  const until = (profile) => sorts(profile) && has(profile, "polling", /poll polling run_workload/);
  await profileUntil(server, { mode: "wall", samples: 20, until });
});

test("a server that may not read the process finds a stub's caller by the code map", async (t) => {
  const { server, options } = await unprivileged(t);
  const host = await SampledHost.start(server, "perf_event", ["start", "generated"], options);
  await server.get(`${host.path}/stacks`);
  await host.do("private");
  const profile = await profileUntil(server, { until: (found) => timeIn(found, "jit_stub") > 0 });
  for (const { calls } of stacksIn(profile, "generated").filter(({ names }) => names[0] === "jit_stub"))
    assert.match(calls, /^jit_stub jit_method generated run_workload/);
});

test("a runtime's walker names its frames, until it is removed", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "auto", ["start", "interpreted"]);
  await host.advance("turns", 1);
  const innermost = (profile) => stacksIn(profile, "interpreted").filter(({ calls }) => calls.startsWith("innermost"));
  const until = (profile) => innermost(profile).length > 0;
  const profile = await profileUntil(server, { samples: 5, until });
  assert.equal(profile.sampler, "signal");
  const [{ calls, frames }] = innermost(profile);
  assert.match(calls, /^innermost builtin script_inner script_outer run_workload/);
  const { module, file, line, tier } = frames.find(({ name }) => name === "script_outer");
  assert.deepEqual([module, file, line, tier], ["scripts", "main.script", 11, "interpreter"]);

  await host.do("unwalk");
  await host.advance("turns", 2);
  assert.match(innermost(await profileUntil(server, { samples: 5, until }))[0].calls, /^innermost builtin interpreted/);
});

test("time that no sample can show is reported", async (t) => {
  const server = await Server.start(t);
  const host = await SampledHost.start(server, "signal", ["start", "masked"]);
  await host.advance("turns", 1);
  // The warning takes 100 ms of the processor, for which a busy machine needs longer.
  let seconds = 0.5;
  await waitFor("a warning", async () => {
    seconds *= 2;
    const { warnings } = await server.get(`${host.path}/profile?seconds=${seconds}&frequency=1000&format=json`);
    return /\d+% of its processor time was not sampled: .*block SIGURG/.test(warnings.join());
  });
});
