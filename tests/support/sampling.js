// Directs tests/programs/sampled_host.c, and samples until there is enough to judge by.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUILD, makeFolder, output, PATIENCE_MS, SANITIZER, SOURCE, waitFor } from "./children.js";
import { threadFiles } from "./proc.js";
import { sampling, stacksOf } from "./profiles.js";

export const SAMPLERS = ["perf_event", "signal"];
export const SAMPLED_HOST = join(BUILD, "tests/sampled-host");

export class SampledHost {
  /** `sampler` is a value of RINGSIDE_SAMPLER. `first` are its first commands. */
  static async start(server, sampler, first, { command = [SAMPLED_HOST], env, ...options } = {}) {
    const child = server.spawn(command[0], [...command.slice(1), ...first], {
      env: { RINGSIDE_SAMPLER: sampler, ...env },
      ...options,
    });
    await child.readLine();
    return Object.assign(new SampledHost(), { child, pid: child.pid, path: `/v1/processes/${child.pid}` });
  }

  /** Returns its counts. */
  async do(command) {
    this.child.process.stdin.write(`${command}\n`);
    return JSON.parse(await this.child.readLine());
  }

  /** Waits until a count has grown by so much. */
  async advance(count, amount) {
    const goal = (await this.do("report"))[count] + amount;
    await waitFor(`${amount} more ${count}`, async () => (await this.do("report"))[count] >= goal);
  }

  read = (file) => readFileSync(`/proc/${this.pid}/${file}`, "utf8");

  /** Returns [[tid, name]]. */
  threads = () => threadFiles(this.pid, "comm").map(([tid, name]) => [tid, name.trim()]);
  threadNames = () => this.threads().map(([, name]) => name);
  tidOf = (wanted) => this.threads().find(([, name]) => name === wanted)?.[0];

  /** Builds one with the agent inside it, by any compiler. */
  static async build(owner, compiler, flags) {
    const folder = makeFolder(owner);
    const inFolder = (path) =>
      readdirSync(join(SOURCE, path), { withFileTypes: true }).flatMap((entry) =>
        entry.isDirectory()
          ? inFolder(join(path, entry.name))
          : entry.name.endsWith(".c")
            ? join(path, entry.name)
            : [],
      );
    const sources = ["host", "shapes", "hazards", "handlers"].map((part) => `tests/programs/sampled_${part}.c`);
    writeFileSync(join(folder, "config.h"), '#define PACKAGE_VERSION "test"\n');
    const args = ["-O1", "-g", "-D_GNU_SOURCE", "-I.", "-Iinclude", `-I${folder}`, "-pthread", ...flags];
    args.push(...sources, ...inFolder("agent"), ...inFolder("proto"), "-o", join(folder, "sampled-host"));
    await output(owner, compiler, args, { cwd: SOURCE, patienceMs: 10 * PATIENCE_MS });
    return args.at(-1);
  }
}

/** Waits until the session has taken so many more samples. */
export async function moreSamples(server, session, samples) {
  const events = async () => (await server.get(session)).events;
  const first = await events();
  // In steps, so that patience runs out only if they stop coming.
  for (let step = 100; step < samples + 100; step += 100)
    await waitFor(`${samples} samples`, async () => (await events()) >= first + Math.min(step, samples));
}

export async function finishProfile(server, session) {
  await server.post(`${session}/stop`);
  return server.get(`${session}/profile?format=json`);
}

/** A JSON profile with at least that many samples, for which `until` holds too. */
export async function profileUntil(server, { samples = 100, until, frequency = 1000, mode = "cpu", ...spec } = {}) {
  const session = await sampling(server, { profile: { frequency, mode }, ...spec });
  await moreSamples(server, session, samples);
  if (until) await waitFor(until, async () => until(await server.get(`${session}/profile?format=json`)));
  const profile = await finishProfile(server, session);
  await server.expect("DELETE", session);
  return profile;
}

/** The stacks of the threads of that name, each with `calls`: its names, leaf first, but for the inlined ones. */
export const stacksIn = (profile, thread) =>
  stacksOf(profile)
    .filter((stack) => profile.threads[stack.thread].name === thread)
    .map((stack) => ({ ...stack, calls: callsOf(stack.frames) }));

export const callsOf = (frames) =>
  frames
    .filter(({ inlined }) => !inlined)
    .map(({ name }) => name ?? "?")
    .join(" ");

/** Builds tests/programs/sampled_library.c, and returns its path. */
export async function buildLibrary(owner, flags = []) {
  const path = join(makeFolder(owner), "libsampled.so");
  const source = join(SOURCE, "tests/programs/sampled_library.c");
  await output(owner, "cc", ["-O2", "-fomit-frame-pointer", "-shared", "-fPIC", ...flags, source, "-o", path]);
  return path;
}

/** Runs those workloads, each of which writes what glibc's backtrace gives into an event that has a stack of ours. */
export async function assertStacksMatchBacktrace(server, workloads, options) {
  const session = await server.session({ providers: [{ name: "Test-Sampled", level: "info" }], stacks: true });
  const stream = await server.stream(`${session}/events`);
  const host = await SampledHost.start(server, "auto", ["start", ...workloads], options);
  for (const workload of workloads) {
    const { fields, stack, stack_truncated } = await stream.find(
      (event) => event.fields?.shape === workload.split("=")[0],
    );
    const bytes = Buffer.from(fields.callers, "base64");
    // The first of theirs is the call of backtrace itself. Ours lie inside the call; without tail calls the agent adds some.
    const theirs = Array.from({ length: bytes.length / 8 - 1 }, (_, i) => bytes.readBigUInt64LE(8 * (i + 1)));
    const ours = stack.filter(({ inlined }) => !inlined).map(({ address }) => BigInt(address));
    assert.ok(theirs.length >= 4 && ours.length > theirs.length && ours.length <= theirs.length + 3, callsOf(stack));
    const differing = ours.slice(-theirs.length).filter((address, i) => address + 1n !== theirs[i]);
    // Where a signal came, and where its handler returns to, there is no call.
    assert.equal(differing.filter((address) => !theirs.includes(address)).length, 0, callsOf(stack));
    assert.equal(differing.length, fields.shape === "signalled" ? 2 : 0, callsOf(stack));
    assert.equal(stack_truncated, false);
  }
  await server.expect("DELETE", session);
  return host;
}

/** For tests that count on the host's own frames, or that corrupt them. */
export const NEEDS_PLAIN_HOST = { skip: SANITIZER !== undefined && "a sanitizer changes the host's frames" };
