// Each sample is named by what was at its address at its own time. Red code is only called by call_red, and blue likewise.
import assert from "node:assert/strict";
import { chmodSync, copyFileSync, cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, makeFolder, waitFor } from "../support/children.js";
import { buildLibrary } from "../support/native.js";
import {
  hasPaused,
  PROFILED_HOST,
  profileOf,
  sampling,
  setUp,
  stacksOf,
  startHost,
  sum,
  timeIn,
} from "../support/profiles.js";
import { timeText } from "../support/server.js";

const callerOf = ({ names }) => names.find((name) => name?.startsWith("call_"))?.slice("call_".length);

/** Of the samples in the scratch heap, counts those that have the right name, a wrong one, and none. */
function judge(profile) {
  const counts = { right: 0, wrong: 0, unnamed: 0 };
  for (const stack of stacksOf(profile).filter((stack) => callerOf(stack) && stack.frames[0].kind !== "native"))
    counts[!stack.names[0] ? "unnamed" : stack.names[1] === callerOf(stack) ? "right" : "wrong"] += stack.samples;
  return counts;
}

test("code that is freed and replaced at one address is credited to what was there then", async (t) => {
  const { server, host } = await setUp(t);
  const profile = await profileOf(server, () => host.ask("reuse", 600));
  const { right, wrong, unnamed } = judge(profile);
  assert.deepEqual([wrong, unnamed, right > 100], [0, 0, true]);
  assert.ok(timeIn(profile, "red") > 100e6 && timeIn(profile, "blue") > 100e6);
  const common = { module: null, kind: "method", tier: "tier2" };
  assert.deepEqual(
    stacksOf(profile)
      .find(({ names }) => names[1] === "red")
      .frames.slice(0, 2),
    [
      { name: "count_down", file: "helpers.toy", line: 7, inlined: true, ...common },
      { name: "red", file: "colours.toy", line: 3, inlined: false, ...common },
    ],
  );
});

test("code that is reported only after it has begun to run has its name from the start", async (t) => {
  const { server, host } = await setUp(t);
  const { right, wrong, unnamed } = judge(await profileOf(server, () => host.ask("late", 700)));
  assert.deepEqual([wrong, unnamed, right > 100], [0, 0, true]);
});

test("code that nobody reports is counted, and its region is listed", async (t) => {
  const { server, host } = await setUp(t);
  let address;
  const profile = await profileOf(server, async () => {
    await host.ask("blue", 100);
    address = await host.ask("unreported", 100);
  });
  const region = profile.unresolved.find(({ module }) => module === null);
  assert.ok(BigInt(region.start) >= address && BigInt(region.start) + BigInt(region.size) <= address + 24n);
  assert.equal(region.leaf_samples, judge(profile).unnamed);
  const namedLeaves = stacksOf(profile).filter(({ names }) => names[0]);
  assert.equal(profile.resolved_leaf_share, sum(namedLeaves, "samples") / profile.samples);
  assert.ok(profile.resolved_leaf_share < 0.8 && profile.resolved_share < 1);
});

test("a library that was swapped for another, and then deleted, is never taken for it", async (t) => {
  const { server, host } = await setUp(t);
  const [red, blue] = ["red.so", "blue.so"].map((name) => join(makeFolder(t), name));
  copyFileSync(await buildLibrary(t, red, { flags: ["-fno-omit-frame-pointer"] }), blue);
  const profile = await profileOf(server, async () => {
    // One that comes and goes between two checks is never seen, so each stays for longer than a server is held up.
    const places = [await host.ask("library", 2600, red), await host.ask("library", 2600, blue)];
    assert.equal(places[0], places[1]);
    for (const path of [red, blue]) rmSync(path);
    host.process.stdin.end();
    await server.exited(host.pid);
  });
  const inLibrary = stacksOf(profile).filter((stack) => callerOf(stack) && stack.names.includes("entry"));
  for (const stack of inLibrary)
    assert.ok(stack.frames[stack.names.indexOf("entry")].module.endsWith(`${callerOf(stack)}.so`));
  assert.deepEqual([...new Set(inLibrary.map(callerOf))].sort(), ["blue", "red"]);
});

function programWithBrokenSymbolizer(t) {
  const folder = makeFolder(t);
  for (const part of ["bin/ringside", "lib/ringside/symbolizer"]) cpSync(join(BUILD, part), join(folder, part));
  chmodSync(join(folder, "lib/ringside/symbolizer"), 0o644);
  return join(folder, "bin/ringside");
}

test("a profile says why the symbolizer gave a module no names", async (t) => {
  const { server, host } = await setUp(t, ["grinder"], { program: programWithBrokenSymbolizer(t) });
  const reason = `${PROFILED_HOST} has frames with no name: the server cannot start lib/ringside/symbolizer`;
  const ofSession = await profileOf(server, () => host.ask("red", 100));
  const live = await waitFor("samples", async () => {
    const profile = await server.get(`/v1/processes/${host.pid}/profile?seconds=0.1&frequency=1000&format=json`);
    return profile.unresolved.some(({ module }) => module === PROFILED_HOST) && profile;
  });
  for (const { warnings } of [ofSession, live]) assert.ok(warnings.includes(reason), warnings.join("\n"));
});

test("a time range, a process and a filter each choose among a session's samples", async (t) => {
  const { server, host } = await setUp(t);
  const session = await sampling(server);
  const middle = timeText(await host.ask("red", 100));
  await host.ask("blue", 100);
  await server.post(`${session}/stop`);
  const ask = (query) => server.request("GET", `${session}/profile?format=json&${query}`);
  const colours = async (query) => [...new Set(stacksOf((await ask(query)).json).map(callerOf))].filter(Boolean).sort();
  assert.deepEqual(await colours(`to=${middle}`), ["red"]);
  assert.deepEqual(await colours(`from=${middle}`), ["blue"]);
  assert.deepEqual(await colours(`process=${host.pid}&filter=tid==${host.pid}`), ["blue", "red"]);
  assert.deepEqual(await colours(`filter=tid!=${host.pid}`), []);
  assert.match((await ask("filter=wieght_ns>0")).json.warnings.join(), /"wieght_ns".*the nearest is "weight_ns"/);
  const unsampled = await server.session();
  for (const range of ["", `from=${middle}`, "to=2001-01-01T00:00:00Z"]) {
    assert.equal((await ask(`process=other&${range}`)).status, 404, range);
    assert.equal((await ask(`process=${host.pid}&${range}`)).status, 200, range);
    assert.equal((await server.request("GET", `${unsampled}/profile?${range}`)).status, 409, range);
  }
});

test("a session's stream gives each sample with its named stack, also of a process that starts later", async (t) => {
  const { server } = await setUp(t);
  const session = await sampling(server, { process: "later" });
  const stream = await server.stream(`${session}/events`);
  const later = await startHost(server, ["grinder"], { env: { RINGSIDE_NAME: "later" } });
  const sample = await stream.find(({ stack }) => stack?.[0].name === "stir");
  assert.deepEqual([sample.provider, sample.event, sample.pid], ["Ringside-Profile", "sample", later.pid]);
  assert.deepEqual([sample.fields.mode, sample.fields.frequency, sample.fields.weight_ns > 0], ["cpu", 1000, true]);
  assert.deepEqual([sample.stack[1].name, sample.stack[1].address], ["grind", sample.stack[0].address]);
});

test("a flight recorder says when it no longer holds the time that is asked for", async (t) => {
  const { server, host } = await setUp(t);
  const session = await sampling(server, { max_bytes: 4096 });
  const start = timeText(await host.ask("now"));
  await host.ask("red", 600);
  await server.post(`${session}/stop`);
  const held = await server.get(`${session}/profile?format=json`);
  assert.equal(held.partial, hasPaused(held));
  const { partial, warnings } = await server.get(`${session}/profile?format=json&from=${start}`);
  assert.deepEqual(
    [partial, warnings.includes("the session no longer holds the beginning of that time")],
    [true, true],
  );
  const gone = await server.get(`${session}/profile?format=json&to=${start}`);
  assert.deepEqual([gone.partial, gone.warnings.at(-1)], [true, "the session no longer holds that time"]);
});
