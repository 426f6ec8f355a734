// At its memory budget the server refuses new work by name, and what it holds gives way only visibly.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Actor, METHOD } from "../support/actor.js";
import { SANITIZER, waitFor } from "../support/children.js";
import { scrape } from "../support/metrics.js";
import { assertRefused, refusals } from "../support/refusals.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const MIB = 1 << 20;
const BUDGET = 32 * MIB;
const ROUND = 100_000;
const BOUNDLESS = { max_bytes: "4G", rundown: "none" };

async function setUp(t, args = ["--memory-budget", String(BUDGET)]) {
  const server = await Server.start(t, { args });
  return { server, actor: await Actor.start(server) };
}

const kernelBytes = (server, field) =>
  1024 * readFileSync(`/proc/${server.child.pid}/status`, "utf8").match(`${field}:\\s+(\\d+)`)[1];

async function assertWithinBudget(server) {
  const { memory } = await server.get("/v1/server");
  assert.equal(memory.budget_bytes, BUDGET);
  assert.ok(memory.used_bytes > BUDGET / 4 && memory.used_bytes <= BUDGET, `${memory.used_bytes} in use`);
  if (!SANITIZER) assert.ok(kernelBytes(server, "RssAnon") <= BUDGET);
}

/** Writes in rounds that fit the process's buffer, until the session passes the test. Returns how many, and its state. */
async function fill(server, actor, session, test, first = 0) {
  let emitted = first;
  const state = await waitFor(`a session for which ${test}`, async () => {
    await actor.do("emit", 0, ROUND, emitted);
    emitted += ROUND;
    const now = await server.get(session);
    return test(now) && now;
  });
  return { emitted, state };
}

const admitted = (server, spec) =>
  waitFor("room for a session", async () => {
    const { status, json } = await server.request("POST", "/v1/sessions", spec);
    return status === 201 && `/v1/sessions/${json.id}`;
  });

test("a log that outgrows the budget leaves a gap, and new sessions are refused until it goes", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session(BOUNDLESS);
  const { emitted, state } = await fill(server, actor, session, ({ first_seq }) => first_seq > 1_000_000);
  await assertWithinBudget(server);
  assert.deepEqual([state.events, state.lost], [emitted, 0]);
  assert.match(state.warnings.join(), /memory budget/);
  const [gap, first] = await (await server.stream(`${session}/events?limit=1`)).all();
  assert.deepEqual([gap.type, gap.count, first.fields.number], ["gap", state.first_seq - 1, state.first_seq - 1]);

  // The log may have given way for memory that is free again, so it is filled up once more.
  const refusal = await waitFor("a refusal", async () => {
    const reply = await server.request("POST", "/v1/sessions");
    if (reply.status !== 201) return reply;
    await server.expect("DELETE", `/v1/sessions/${reply.json.id}`);
    await actor.do("emit", 0, ROUND);
  });
  // Nearer the budget, the request is refused before anyone asks what it is for.
  assertRefused(refusal, /^memory: .* of its memory budget of 32 MiB, and (a new session|new work) .* --memory-budget/);
  assert.equal(await refusals(server, "memory"), 1);
  assert.equal((await scrape(server)).get("ringside_memory_budget_bytes"), String(BUDGET));
  const addresses = Array(500_000).fill("0x1000");
  assertRefused(await server.request("POST", `${actor.path}/symbols/resolve`, { addresses }), /^memory: .* this body/);

  await server.expect("DELETE", session);
  await admitted(server);
});

test("a session that may not overwrite ends as full, with every event up to there", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session({ ...BOUNDLESS, when_full: "stop" });
  const { state } = await fill(server, actor, session, ({ state }) => state === "stopped");
  await assertWithinBudget(server);
  assert.deepEqual([state.reason, state.first_seq, state.lost], ["full", 1, 0]);
  assert.match(state.warnings.join(), /memory budget/);
  const [last, end] = await (await server.stream(`${session}/events?after=${state.events - 1}`)).all();
  assert.deepEqual([last.fields.number, end.reason], [state.events - 1, "full"]);
});

test("the largest log gives way, so a small session loses nothing to a greedy one", async (t) => {
  const { server, actor } = await setUp(t);
  const quiet = await Actor.start(server, { name: "quiet" });
  const modest = await server.session({ process: "quiet", when_full: "stop" });
  const greedy = await server.session({ ...BOUNDLESS, process: "actor" });
  await fill(server, actor, greedy, ({ first_seq }) => first_seq > 1);
  await quiet.do("emit", 0, ROUND);
  const { state, events, first_seq } = await server.get(modest);
  assert.deepEqual([state, events, first_seq], ["running", ROUND, 1]);
  await assertWithinBudget(server);
});

test("code that does not fit makes lookups uncertain, and is there once there is room", async (t) => {
  const { server, actor } = await setUp(t);
  const hoard = await server.session({ ...BOUNDLESS, when_full: "stop" });
  await fill(server, actor, hoard, ({ state }) => state === "stopped");
  const heap = await actor.do("heap", "jit", 0, 0);
  const lookUp = (address) => server.request("GET", `${actor.path}/symbols/0x${address.toString(16)}`);
  let next = 0x10000000;
  const missing = await waitFor("a range to be left out", async () => {
    await actor.do("add-many", heap, next, 10_000);
    next += 16 * 10_000;
    const reply = await lookUp(next - 16);
    return reply.status !== 200 && reply;
  });
  assert.deepEqual([missing.status, missing.json.uncertain], [404, true]);
  assert.ok((await server.get(actor.path)).lost > 0);
  await assertWithinBudget(server);

  await server.expect("DELETE", hoard);
  const healed = await waitFor("a certain answer", async () => {
    const { json } = await lookUp(next - 16);
    return !json.uncertain && json;
  });
  assert.equal(healed.name, "method_9999");
});

test("unloaded code gives way behind its horizon", async (t) => {
  const { server, actor } = await setUp(t);
  const heap = await actor.do("heap", "jit", 0, 0);
  await actor.do("add", heap, METHOD, 0x1000, 16, "early");
  const then = await actor.now();
  const early = () => server.request("GET", `${actor.path}/symbols/0x1000?at=${then}`);
  assert.equal((await early()).json.name, "early");
  const forgotten = await waitFor("the horizon to move", async () => {
    await actor.do("add-many", heap, 0x1000, 5000);
    const reply = await early();
    return reply.status !== 200 && reply;
  });
  assert.deepEqual([forgotten.status, forgotten.json.before_horizon], [404, true]);
  assert.ok((await server.get("/v1/server")).memory.used_bytes < BUDGET / 2);
});

test("a reply that would be many times the budget is refused before it is made", async (t) => {
  const { server, actor } = await setUp(t);
  await actor.do("add", await actor.do("heap", "jit", 0, 0), METHOD, 0x1000, 16, "n".repeat(4000));
  const addresses = Array(50_000).fill("0x1000");
  assertRefused(await server.request("POST", `${actor.path}/symbols/resolve`, { addresses }), /this reply/);
  if (!SANITIZER) assert.ok(kernelBytes(server, "VmHWM") - kernelBytes(server, "RssFile") < 3 * BUDGET);
});

test("a download that is refused has none of the file's headers", async (t) => {
  const origin = "https://example.com";
  const { server, actor } = await setUp(t, ["--memory-budget", String(BUDGET), "--allow-origin", origin]);
  const heap = await actor.do("heap", "jit", 0, 0);
  let next = 0x1000;
  const { status, headers } = await waitFor("a map that is too large", async () => {
    for (let i = 0; i < 500; i++, next += 16)
      await actor.do("add", heap, METHOD, next, 16, `${next}`.padEnd(4000, "n"));
    const reply = await server.request("GET", `${actor.path}/perfmap`, undefined, { ...server.headers, origin });
    return /this reply/.test(reply.json.detail) && reply;
  });
  assert.deepEqual(
    [status, headers["content-disposition"], headers["ringside-uncertain"]],
    [429, undefined, undefined],
  );
  assert.equal(headers["access-control-allow-origin"], origin);
});

test("jitdumps that wait for their clients stay within the budget", async (t) => {
  const { server, actor } = await setUp(t, ["--memory-budget", "128M"]);
  await actor.do("add", await actor.do("heap", "jit", 0, 0), METHOD, 0x1000, 16 * MIB - 4096, "large");
  actor.kill("SIGKILL");
  await server.exited(actor.pid);
  const statuses = [];
  while (statuses.length < 8) statuses.push((await server.stalledDownload(`${actor.path}/jitdump`)).statusCode);
  assert.deepEqual([statuses[0], statuses[7]], [200, 429]);
});

// A sanitizer takes its address space at the start, and ends the program itself when that runs out.
if (!SANITIZER)
  test("when the system refuses memory the server lives on with what it has, until there is more", async (t) => {
    const { server, actor } = await setUp(t, []);
    const limitData = (soft) => execFileSync("prlimit", [`--pid=${server.child.pid}`, `--data=${soft}:`]);
    const budget = async () => (await server.get("/v1/server")).memory.budget_bytes;
    const given = await budget();
    const session = await server.session(BOUNDLESS);
    limitData(kernelBytes(server, "VmData") + 16 * MIB);
    // Until the reserve is drawn on, a connection may be what the system has no memory for.
    let before = 0;
    await waitFor("the shortage", async () => {
      await actor.do("emit", 0, ROUND, before);
      before += ROUND;
      await server.get(session).catch((error) => assert.match(error.code, /^E(CONNRESET|PIPE)$/));
      return /the system refuses memory/.test(server.child.errors);
    });
    const { emitted, state } = await fill(server, actor, session, ({ first_seq }) => first_seq > 1_000_000, before);
    assert.deepEqual([state.events, state.lost], [emitted, 0]);
    assert.ok((await budget()) < given);

    limitData("unlimited");
    await waitFor("the whole budget", async () => (await budget()) === given);
    const records = await (await server.stream(`${session}/events?after=${emitted - 1}&follow=false`)).all();
    assert.equal(eventsOf(records)[0].fields.number, emitted - 1);
  });
