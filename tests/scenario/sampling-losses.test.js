// Samples for which the kernel's rings had no room.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { waitFor } from "../support/children.js";
import { preloading } from "../support/native.js";
import { hasPaused, sampling, startHost } from "../support/profiles.js";
import { finishProfile } from "../support/sampling.js";
import { Server } from "../support/server.js";

const [FREQUENCY, WORK_MS] = [5000, 400];
const UNCOUNTED = /samples may have been lost .* Linux 6\.0/;

/** The profile of twice as many samples as the rings can hold, taken while the server is stopped. */
async function overflowOnce(server, host, afterwards = async () => {}) {
  const session = await sampling(server, { profile: { frequency: FREQUENCY } });
  await waitFor("a sample", async () => (await host.ask("red", 2)) && (await server.get(session)).events > 0);
  await server.child.pause();
  await host.ask("blue", WORK_MS);
  await waitFor("the host to rest", () => readFileSync(`/proc/${host.pid}/status`, "utf8").includes("State:\tS"));
  server.child.kill("SIGCONT");
  await afterwards(session);
  const profile = await finishProfile(server, session);
  assert.equal(profile.sampler, "perf_event");
  return profile;
}

/** On a very busy machine the work may outlast the agent's patience with a stopped server, and then shows nothing. */
const overflow = (...args) =>
  waitFor("a profile with no pause", async () => {
    const profile = await overflowOnce(...args);
    return !hasPaused(profile) && profile;
  });

function assertAllAreCounted({ samples, lost, warnings }, workMs) {
  const share = (samples + lost) / ((FREQUENCY * workMs) / 1000);
  assert.ok(lost > 0 && share > 0.75 && share < 1.4, `${samples} samples, and ${lost} lost`);
  assert.doesNotMatch(warnings.join(), UNCOUNTED);
}

test("samples that are lost at a profile's very end are counted", async (t) => {
  const server = await Server.start(t);
  assertAllAreCounted(await overflow(server, await startHost(server)), WORK_MS);
});

test("samples that are lost before others are counted once", async (t) => {
  const server = await Server.start(t);
  const host = await startHost(server);
  const profile = await overflow(server, host, async (session) => {
    await waitFor("the loss", async () => (await server.get(`${session}/profile?format=json`)).lost > 0);
    await host.ask("red", 50);
  });
  assertAllAreCounted(profile, WORK_MS + 50);
});

test("where the kernel does not count the losses at a profile's end, the profile says so", async (t) => {
  const server = await Server.start(t);
  const env = await preloading(t, "old_kernel.c");
  const { warnings } = await overflow(server, await startHost(server, [], { env }));
  assert.match(warnings.join(), UNCOUNTED);
});
