// Samples in files: a time range gives a profile with all its names, when the process and the server are long gone.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { output, RINGSIDE, run, waitFor } from "../support/children.js";
import { hasPaused, sampling, setUp, timeIn } from "../support/profiles.js";
import { download, filesOf, print, saveFile, successorOf, upload } from "../support/recordings.js";
import { timeText } from "../support/server.js";

const fromFile = async (t, path, ...options) =>
  JSON.parse(await output(t, RINGSIDE, ["profile", "--json", "--recording", path, ...options]));

test("a recording gives the profile that its session gave: after a restart, uploaded, and with no server", async (t) => {
  const { server, host } = await setUp(t);
  const session = await sampling(server, { store: "file", rotate_after: "1s" });
  const middle = timeText(await host.ask("red", 100));
  await waitFor("a second file", async () => (await host.ask("reuse", 50)) && (await server.get(session)).files > 1);
  await host.ask("blue", 100);
  await server.post(`${session}/stop`);
  const query = `profile?format=json&from=${middle}`;
  const expected = await server.get(`${session}/${query}`);
  assert.deepEqual(
    [expected.lost, expected.partial, timeIn(expected, "call_red", "grind")],
    [0, hasPaused(expected), 0],
  );
  assert.ok(timeIn(expected, "call_blue", "grind") > 50e6 && timeIn(expected, "call_red", "red", "count_down") > 0);
  assert.deepEqual(
    expected.threads.find(({ tid }) => tid === host.pid),
    { process: expected.process, pid: host.pid, tid: host.pid, name: "profiled-host" },
  );
  host.kill("SIGKILL");
  await server.stop();

  const successor = await successorOf(server);
  assert.deepEqual(await successor.get(`${session}/${query}`), expected);
  const bytes = await download(successor, session);
  assert.deepEqual(await successor.get(`${await upload(successor, bytes)}/${query}`), expected);
  assert.deepEqual(await fromFile(t, saveFile(t, bytes), "--from", middle), expected);
  // A file may have begun after the last sample, and then gives no profile.
  const later = filesOf(await successor.get(session)).slice(1);
  const profiles = (await Promise.all(later.map((file) => fromFile(t, file).catch(() => {})))).filter(Boolean);
  assert.ok(profiles.length > 0 && profiles.every(({ lost, samples }) => lost === 0 && samples > 0));
});

test("a snapshot of a flight recorder has the names of its very last samples", async (t) => {
  const { server, host } = await setUp(t);
  const session = await sampling(server);
  // A snapshot does not wait for the samples that are still in the rings.
  await waitFor("samples", async () => (await host.ask("red", 10)) && (await server.get(session)).events > 20);
  await host.ask("blue", 100);
  const { id } = await server.post(`${session}/snapshot`);
  const path = saveFile(t, await download(server, `/v1/sessions/${id}`));
  const samples = (await print(t, path)).records.filter(({ event }) => event === "sample");
  assert.ok(samples.length > 20 && samples.every(({ stack }) => stack.length > 0));
  const profile = await fromFile(t, path);
  assert.deepEqual([profile.samples, profile.lost], [samples.length, 0]);
});

test("a recording that is cut short gives a profile that says so", async (t) => {
  const { server, host } = await setUp(t, ["grinder"]);
  const path = join(server.folder, "whole.ringside");
  const recorder = server.spawn(RINGSIDE, ["record", "--profile", "--output", path, `${host.pid}`]);
  const { id } = await waitFor("samples", async () =>
    (await server.get("/v1/sessions")).sessions.find(({ events }) => events > 10),
  );
  await server.post(`/v1/sessions/${id}/stop`);
  assert.equal((await recorder.wait()).status, 0);
  const whole = await fromFile(t, path);
  assert.equal(whole.partial, hasPaused(whole));
  const cut = await run(t, RINGSIDE, [
    "profile",
    "--json",
    "--recording",
    saveFile(t, readFileSync(path).subarray(0, -3)),
  ]);
  assert.deepEqual([JSON.parse(cut.output).partial, /cut short/.test(cut.errors)], [true, true], cut.errors);
});
