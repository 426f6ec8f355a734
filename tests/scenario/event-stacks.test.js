// Stacks on events, beside those that glibc's backtrace finds at the same place.
import assert from "node:assert/strict";
import { test } from "node:test";
import { waitFor } from "../support/children.js";
import {
  assertStacksMatchBacktrace,
  buildLibrary,
  callsOf,
  NEEDS_PLAIN_HOST,
  SampledHost,
} from "../support/sampling.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

test("an event's stack has the callers that glibc's unwinder finds", NEEDS_PLAIN_HOST, async (t) => {
  const server = await Server.start(t);
  const shapes = ["sorting", "signalled", "realigned", "deep=300", "wide", `library=${await buildLibrary(t)}`];
  await assertStacksMatchBacktrace(server, shapes);
});

test("only the sessions that ask for stacks get them, and only for what they take", async (t) => {
  const server = await Server.start(t);
  const sessions = await Promise.all([
    server.session({ providers: [{ name: "Test-*", level: "info" }], stacks: true }),
    server.session({ providers: [{ name: "Test-*" }] }),
  ]);
  assert.deepEqual(await Promise.all(sessions.map(async (session) => (await server.get(session)).stacks)), [
    true,
    false,
  ]);
  const host = await SampledHost.start(server, "auto", ["start", "generated"]);
  await host.advance("turns", 3);
  host.child.kill("SIGKILL");
  await server.exited(host.pid);
  const [asked, other] = await Promise.all(sessions.map(async (session) => eventsOf(await server.finish(session))));
  assert.ok(asked.length > 0 && other.some(({ event }) => event === "traced"));
  for (const { event, stack, stack_truncated } of asked) {
    assert.deepEqual([event, stack_truncated], ["traced", false]);
    assert.match(callsOf(stack), /innermost jit_method generated run_workload/);
  }
  assert.ok(other.every((event) => !("stack" in event)));
});

test("a session keeps its stacks when its providers are replaced", async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ providers: [{ name: "Other" }], stacks: true });
  await server.expect("PATCH", session, { providers: [{ name: "Test-*", level: "info" }] });
  await SampledHost.start(server, "auto", ["start", "generated"]);
  const [event] = eventsOf(await (await server.stream(`${session}/events?limit=1`)).all());
  assert.match(callsOf(event.stack ?? []), /innermost jit_method generated run_workload/);
});

test("a stream has stacks with stacks=true, and one that is too long is marked", async (t) => {
  const server = await Server.start(t);
  await SampledHost.start(server, "auto", ["start", "deep=600"]);
  const records = await (await server.stream("/v1/events?provider=Test-Sampled&stacks=true&limit=2")).all();
  const { stack, stack_truncated } = records.find(({ event }) => event === "plain");
  assert.equal(stack_truncated, true);
  assert.match(callsOf(stack), /innermost (descend ){400}/);
});

test("a library that takes the place of another is unwound by its own tables", async (t) => {
  const server = await Server.start(t);
  const libraries = [await buildLibrary(t), await buildLibrary(t, ["-DFRAME_BYTES=3000"])];
  const session = await server.session({ providers: [{ name: "Test-*" }], stacks: true });
  await SampledHost.start(server, "auto", ["start", `swapping=${libraries.join(":")}`]);
  await waitFor("events", async () => (await server.get(session)).events > 20);
  for (const { stack, stack_truncated } of eventsOf(await server.finish(session))) {
    assert.equal(stack_truncated, false);
    assert.match(callsOf(stack), /innermost \S+ swapping run_workload/);
  }
});

test("stacks must be true or false", async (t) => {
  const server = await Server.start(t);
  const { status, json } = await server.request("POST", "/v1/sessions", { stacks: 3 });
  assert.equal(status, 400);
  assert.match(json.detail, /^stacks: .*true or false/);
});
