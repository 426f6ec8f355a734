// `ringside profile`.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { RINGSIDE, run, waitFor } from "../support/children.js";
import { readPprof, sampling, setUp, timeIn } from "../support/profiles.js";
import { timeText } from "../support/server.js";

const profile = (server, ...args) => run(server.owner, RINGSIDE, ["profile", ...args], { env: server.env });

/**
 * Starts an hour's profile, and waits until it samples. The host works only while the server answers, so a server that
 * is held up finds no more than its rings can hold.
 */
async function begin(server, host, ...args) {
  const command = server.spawn(RINGSIDE, ["profile", "--duration=1h", "--frequency=1000", ...args, `${host.pid}`]);
  await waitFor("sampling", async () => {
    await host.ask("red", 5);
    return (await server.get("/v1/sessions")).sessions[0]?.events > 0;
  });
  return command;
}

test("Ctrl-C ends the sampling, and the table and the file have what was taken", async (t) => {
  const { server, host } = await setUp(t);
  const file = join(server.folder, "cpu.pb.gz");
  const command = await begin(server, host, "--output", file, "--top=3");
  await host.ask("blue", 200);
  command.kill("SIGINT");
  const { status, output } = await command.wait();
  assert.equal(status, 0);
  const lines = output.trimEnd().split("\n");
  assert.match(lines[0], /^\d+ samples, [\d.]+ s of CPU time at 1000 Hz, by \w+$/);
  assert.match(lines[1], /^0 lost, \d+ truncated, [\d.]+% of frames resolved$/);
  assert.match(lines[3], /^ +SELF +TOTAL +FUNCTION +WHERE$/);
  assert.match(lines[4], /^ +(9\d|100)\.\d% +(9\d|100)\.\d% +stir +profiled_host\.c:\d+$/);
  assert.equal(lines.length, 7);
  assert.equal(readPprof(readFileSync(file)).comments[0].split(" ")[0], lines[0].split(" ")[0]);
  assert.deepEqual((await server.get("/v1/sessions")).sessions, []);
});

test("it ends when the process does, and says so", async (t) => {
  const { server, host } = await setUp(t);
  const command = await begin(server, host, "--json");
  await host.ask("blue", 50);
  host.kill("SIGKILL");
  const { status, output, errors } = await command.wait();
  assert.deepEqual([status, /the process exited/.test(errors)], [0, true]);
  assert.ok(JSON.parse(output).partial && timeIn(JSON.parse(output), "call_blue") > 0);
});

test("it reads a time range of a session, and leaves the session alone", async (t) => {
  const { server, host } = await setUp(t);
  await sampling(server, { name: "flight recorder" });
  const middle = timeText(await host.ask("red", 50));
  await host.ask("blue", 50);
  await server.post("/v1/sessions/flight%20recorder/stop");
  const { output } = await profile(server, "--session=flight recorder", `--from=${middle}`, "--format=folded");
  assert.ok(output.includes(";call_blue;grind;stir ") && !output.includes("call_red"), output);
  assert.equal((await server.get("/v1/sessions")).sessions.length, 1);
});

test("a mistake is reported before any sampling", async (t) => {
  const { server, host } = await setUp(t);
  const file = join(server.folder, "never.folded");
  for (const [args, expected, cause] of [
    [[], 64, /give the process/],
    [["--duration=5", host.pid], 64, /--duration/],
    [["--frequency=0", host.pid], 64, /--frequency/],
    [["--format=svg", host.pid], 64, /--format.*folded/],
    [["--filter=tid ==", host.pid], 64, /filter/],
    [["--from=2026-01-01T00:00:00Z", host.pid], 64, /need --session/],
    [["--duration=1h", `--output=${server.folder}/none/a`, host.pid], 1, /none\/a/],
    [[`--output=${file}`, "nobody"], 1, /"nobody"/],
  ]) {
    const { status, errors } = await profile(server, ...args.map(String));
    assert.equal(status, expected, errors);
    assert.match(errors, cause);
  }
  assert.ok(!existsSync(file));
  const idle = await profile(server, "--duration=50ms", "--frequency=1", `${host.pid}`);
  assert.deepEqual([idle.status, /--mode wall/.test(idle.errors)], [0, true]);
});
