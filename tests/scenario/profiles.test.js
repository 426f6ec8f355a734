// Profiles of a live process: their formats, and what cuts them short.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import Ajv from "ajv";
import { output, SOURCE, waitFor } from "../support/children.js";
import { descriptorsOf, ofThreads } from "../support/proc.js";
import {
  hasPaused,
  PROFILED_HOST,
  readPprof,
  sampling,
  setUp,
  stacksOf,
  startHost,
  sum,
  timeIn,
} from "../support/profiles.js";
import { checkProfile } from "../support/pyroscope.js";

const HOT_LINE = readFileSync(join(SOURCE, "tests/programs/profiled_host.c"), "utf8")
  .split("\n")
  .findIndex((line) => line.includes("the hot line"));

/** Asks again until there are samples, and no losses: on a busy machine host or server may not run for a while. */
const sampled = (server, path, least = 20) =>
  waitFor("samples, with none lost", async () => {
    const reply = await server.request("GET", path);
    assert.equal(reply.status, 200, reply.text);
    return reply.headers["ringside-samples"] >= least && reply.headers["ringside-lost"] === "0" && reply;
  });

const isSampling = (server) => ofThreads(server.child.pid, "comm").includes("sampler\n");

/** Leaves the server with the host's modules open, and with no sampler. */
async function sampleOnce(server, host) {
  await sampled(server, `/v1/processes/${host.pid}/profile?seconds=0.1&frequency=1000`, 1);
  await waitFor("the first sampler to end", () => !isSampling(server));
}

const descriptors = (server) => descriptorsOf(server.child.pid).length;

test("a profile names each frame, with its inlined calls, line, module and thread", async (t) => {
  const { server, host } = await setUp(t, ["grinder"]);
  const { json } = await sampled(server, `/v1/processes/${host.pid}/profile?seconds=0.3&frequency=997&format=json`);
  assert.deepEqual(
    [json.process, json.mode, json.frequency, json.lost, json.partial],
    [(await server.process(host.pid)).id, "cpu", 997, 0, hasPaused(json)],
  );
  assert.ok(Date.parse(json.to) - Date.parse(json.from) >= 299);
  assert.equal(sum(json.stacks, "samples"), json.samples);

  const [top] = stacksOf(json).sort((a, b) => b.samples - a.samples);
  assert.deepEqual(top.names.slice(0, 4), ["stir", "grind", "call_red", "grind_for_ever"]);
  const { file, line, ...leaf } = top.frames[0];
  assert.deepEqual(leaf, { name: "stir", module: PROFILED_HOST, kind: "native", tier: null, inlined: true });
  assert.ok(file.endsWith("profiled_host.c") && [HOT_LINE, HOT_LINE + 1].includes(line), `${file}:${line}`);
  assert.equal(json.threads[top.thread].name, "grinder");
  assert.equal(json.threads[top.thread].tid, top.tid);
});

test("/debug/pprof/profile gives what Parca and Pyroscope take, with build ids and thread labels", async (t) => {
  const { server } = await setUp(t, ["grinder"]);
  // A scraper with parameters of its own sends `seconds` once for each of its targets.
  const reply = await sampled(server, "/debug/pprof/profile?seconds=0.3&seconds=0.3&frequency=1000");
  const profile = readPprof(reply.bytes);
  checkProfile(profile);
  assert.deepEqual(profile.types, ["samples/count", "cpu/nanoseconds"]);
  assert.equal(Number(profile.period), 1e6);
  assert.ok(profile.durationNanos >= 0.299e9);
  const [program] = profile.mapping;
  assert.equal(profile.text(program.filename), PROFILED_HOST);
  assert.ok(
    (await output(t, "readelf", ["-n", PROFILED_HOST])).includes(`Build ID: ${profile.text(program.buildId)}\n`),
  );
  const { labels } = profile.stacks.find(({ names }) => names.includes("grind"));
  assert.deepEqual([labels.thread_name, labels.kind, labels.tid > 0], ["grinder", "native", true]);
  assert.match(
    profile.comments[0],
    new RegExp(`^${reply.headers["ringside-samples"]} samples .* 0 lost, .*% of frames`),
  );
});

test("every format tells the same, and a hostile name stays one frame", async (t) => {
  const { server, host } = await setUp(t);
  const session = await sampling(server);
  const name = 'a;b "c" <d>\u001b é 9';
  await host.ask("named", 150, name);
  await host.ask("blue", 100);
  await server.post(`${session}/stop`);
  const as = (format) => server.request("GET", `${session}/profile?format=${format}`);
  const { json } = await as("json");
  const expected = [timeIn(json, "call_red", name), timeIn(json, "call_blue", "grind")];
  assert.ok(expected.every((time) => time > 50e6));
  const totals = (stacks, title = name) =>
    [title, "grind"].map((wanted) =>
      sum(
        stacks.filter(({ names }) => names.includes(wanted)),
        "weight",
      ),
    );

  const { stacks } = readPprof((await as("pprof")).bytes);
  assert.deepEqual(totals(stacks.map(({ names, values }) => ({ names, weight: values[1] }))), expected);

  const speedscope = (await as("speedscope")).json;
  const schema = JSON.parse(readFileSync(join(SOURCE, "node_modules/speedscope/dist/release/file-format-schema.json")));
  const ajv = new Ajv({ strict: false });
  assert.ok(ajv.validate(schema, speedscope), ajv.errorsText());
  const [{ samples, weights, endValue }] = speedscope.profiles;
  const named = samples.map((stack, i) => ({
    names: stack.map((k) => speedscope.shared.frames[k].name),
    weight: weights[i],
  }));
  assert.deepEqual(totals(named), expected);
  assert.equal(endValue, sum(named, "weight"));

  const lines = (await as("folded")).text.trimEnd().split("\n");
  assert.equal(new Set(lines.map((line) => line.replace(/ \d+$/, ""))).size, lines.length);
  const folded = lines
    .map((line) => line.match(/^(.*) (\d+)$/))
    .map(([, path, count]) => ({ names: path.split(";"), weight: +count }));
  for (const [i, count] of totals(folded, 'a,b "c" <d>  é 9').entries())
    assert.ok(Math.abs(count - expected[i] / 1e6) <= lines.length, `${count} for ${expected[i]} ns`);
  assert.match((await as("folded&threads=true")).text, new RegExp(`^profiled-host \\(tid ${host.pid}\\);`, "m"));
});

test("a profile of an idle process is empty in every format, and wall mode shows where it waits", async (t) => {
  const { server, host } = await setUp(t);
  const session = await sampling(server);
  const as = (format) => server.request("GET", `${session}/profile?filter=tid==0&format=${format}`);
  assert.deepEqual(readPprof((await as("pprof")).bytes).stacks, []);
  assert.deepEqual((await as("speedscope")).json.profiles[0].samples, []);
  assert.equal((await as("folded")).text, "");
  assert.equal((await as("json")).json.samples, 0);

  const reply = await server.request("GET", `/v1/processes/${host.pid}/profile?seconds=0.3&mode=wall`);
  const profile = readPprof(reply.bytes);
  assert.deepEqual(profile.types, ["samples/count", "wall/nanoseconds"]);
  assert.ok(profile.stacks.some(({ labels }) => labels.tid === host.pid));
});

test("values outside the limits get a 400 that names them", async (t) => {
  const { server, host } = await setUp(t);
  const queries = {
    seconds: ["0", "-1", "0.009", "3601", "1e3", "1m", "nan", "1..2", "9".repeat(100)],
    frequency: ["0", "-99", "1000000", "9.5", "fast"],
    mode: ["heap"],
    threads: ["maybe"],
  };
  for (const [name, values] of Object.entries(queries))
    for (const value of values)
      for (const path of [`/v1/processes/${host.pid}/profile`, "/debug/pprof/profile"]) {
        const { status, json } = await server.request("GET", `${path}?${name}=${value}`);
        assert.deepEqual([status, json.detail.split(":")[0]], [400, name], value);
      }
  assert.match((await server.request("GET", `/v1/processes/${host.pid}/profile?format=svg`)).json.detail, /speedscope/);
  for (const [profile, field] of [
    [{ frequency: 0 }, "profile.frequency"],
    [{ frequency: 1.5 }, "profile.frequency"],
    [{ mode: 1 }, "profile.mode"],
    [{ hertz: 9 }, "profile"],
    ["cpu", "profile"],
  ]) {
    const { status, json } = await server.request("POST", "/v1/sessions", { profile });
    assert.deepEqual([status, json.detail.startsWith(field)], [400, true], json.detail);
  }

  await startHost(server);
  const ambiguous = await server.request("GET", "/debug/pprof/profile");
  assert.deepEqual([ambiguous.status, ambiguous.json.detail.includes(`(pid ${host.pid})`)], [409, true]);
  host.kill("SIGKILL");
  await server.exited(host.pid);
  assert.equal((await server.request("GET", `/v1/processes/${host.pid}/profile`)).status, 409);
});

test("a process that cannot be sampled gives an error, or a session's warning and a partial profile", async (t) => {
  const { server, host } = await setUp(t);
  for (let count = 0; count < 8; count++) await sampling(server);
  const { status, json } = await server.request("GET", `/v1/processes/${host.pid}/profile`);
  assert.deepEqual([status, /sampled 8 times/.test(json.detail)], [429, true]);
  const session = await sampling(server);
  assert.deepEqual((await server.get(session)).warnings, [`profile: ${json.detail}`]);
  assert.equal((await server.get(`${session}/profile?format=json`)).partial, true);
});

/** Starts a request for an hour's profile, and waits until the server is sampling for it. */
async function beginLongProfile(server, host) {
  await sampleOnce(server, host);
  const path = `/v1/processes/${host.pid}/profile?seconds=3600&frequency=1000&format=json`;
  const reply = server.request("GET", path);
  await waitFor("sampling to begin", () => isSampling(server));
  // The long one began first, so it has its samples when this one does.
  await sampled(server, `/v1/processes/${host.pid}/profile?seconds=0.5&frequency=1000`);
  return { reply };
}

test("a process that is killed midway gives the profile so far, marked and with names", async (t) => {
  const { server, host } = await setUp(t, ["grinder"]);
  const { reply } = await beginLongProfile(server, host);
  host.kill("SIGKILL");
  const { json, headers } = await reply;
  assert.deepEqual(
    [json.partial, headers["ringside-partial"], json.warnings.includes("the process exited")],
    [true, "true", true],
  );
  assert.ok(timeIn(json, "grind") > 0.8 * json.weight_ns);
});

test("a server that is shut down gives the profile so far, marked", async (t) => {
  const { server, host } = await setUp(t, ["grinder"]);
  const { reply } = await beginLongProfile(server, host);
  await server.stop();
  const { json } = await reply;
  assert.deepEqual([json.partial, json.warnings.includes("the server was shut down")], [true, true]);
  assert.ok(timeIn(json, "grind") > 0);
});

test("a client that leaves stops its sampling", async (t) => {
  const { server, host } = await setUp(t, ["grinder"]);
  await sampleOnce(server, host);
  const idle = descriptors(server);
  const request = get(`${server.url}/debug/pprof/profile?seconds=3600`, { headers: server.headers, agent: false });
  request.on("error", () => {});
  await waitFor("sampling to begin", () => isSampling(server));
  request.destroy();
  await waitFor("sampling to end", () => !isSampling(server) && descriptors(server) <= idle);
});
