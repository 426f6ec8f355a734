// /metrics and /readyz.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { output, waitFor } from "../support/children.js";
import { scrape, valuesOf } from "../support/metrics.js";
import { descriptorsOf } from "../support/proc.js";
import { Server } from "../support/server.js";

const readiness = (server) => server.request("GET", "/readyz", undefined, {});

test("metrics agree with the API, and totals outlast a process", async (t) => {
  const server = await Server.start(t, { args: ["--quota", "5M"] });
  const actor = await Actor.start(server, { first: ["heap jit 0x1000 0x9000", "add 0 1 0x1000 8 f", "start"] });
  const hook = `{"webhook": "${server.url}/no/such/route"}`;
  await server.post("/v1/triggers", `{"name": "any", "when": {"event": {"filter": "number == 3"}}, "then": [${hook}]}`);
  const session = await server.session();
  await actor.do("emit", 0, 10);
  await actor.ask("write", "flat", 100000);
  await server.post(`${session}/snapshot`);
  await server.request("GET", "/v1/processes/nobody");
  await waitFor("the drop", async () => (await scrape(server)).get("ringside_outbound_dropped_total") === "1");

  const series = await scrape(server);
  const process = await server.get(actor.path);
  const labels = `{process="${process.id}",pid="${actor.pid}",service_name="actor",runtime="native"}`;
  assert.ok(process.events >= 10 && process.code_ranges === 1);
  for (const [name, value] of [
    [`ringside_process_events_total${labels}`, process.events],
    [`ringside_process_lost_events_total${labels}`, process.lost],
    [`ringside_process_buffer_bytes${labels}`, process.buffer_bytes],
    [`ringside_process_code_ranges${labels}`, 1],
    ['ringside_processes{state="running"}', 1],
    ['ringside_sessions{state="running"}', 1],
    ['ringside_sessions{state="stopped"}', 1],
    ["ringside_triggers", 1],
    ["ringside_recordings_quota_bytes", 5 << 20],
    ['ringside_http_requests_total{code="404"}', 1],
    ['ringside_http_requests_total{code="201"}', 3],
  ])
    assert.equal(series.get(name), `${value}`, name);
  assert.deepEqual(valuesOf(series, "ringside_trigger_fires_total", 'name="any"'), ["1"]);
  for (const name of ["ringside_recordings_bytes", "ringside_http_connections", "process_open_fds"])
    assert.ok(Number(series.get(name)) > 0, name);
  assert.ok(Math.abs(series.get("process_start_time_seconds") - Date.now() / 1000) < 3600);

  actor.kill("SIGKILL");
  const { events, lost } = await server.exited(actor.pid);
  const later = await scrape(server);
  assert.deepEqual(valuesOf(later, "ringside_process_events_total"), []);
  assert.deepEqual(
    [later.get("ringside_events_total"), later.get("ringside_lost_events_total")],
    [`${events}`, `${lost}`],
  );
});

test("a host's counters and gauges are fresh and exact", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { program: "span-actor" });
  await actor.do("count", 2n ** 63n + 1n);
  assert.deepEqual(valuesOf(await scrape(server), "ringside_host_total"), [`${2n ** 63n + 1n}`]);
  for (const [given, written] of [
    ["-0.1", "-0.1"],
    ["inf", "+Inf"],
    ["-inf", "-Inf"],
    ["nan", "NaN"],
  ]) {
    await actor.do("set", given);
    assert.deepEqual(valuesOf(await scrape(server), "ringside_host_value", 'name="level"'), [written]);
  }
});

test("series beyond the limit are left out, and counted", async (t) => {
  const server = await Server.start(t);
  let defined = 0;
  for (let count = 0; count < 25; count++) {
    const actor = await Actor.start(server, { program: "span-actor", env: { RINGSIDE_BUFFER: "256K" } });
    await actor.do("define-roles", 4050);
    defined += (await server.get(`${actor.path}/counters`)).counters.length;
  }
  const series = await scrape(server);
  assert.equal([...series.keys()].filter((key) => key.startsWith("ringside_host_")).length, 100000);
  assert.deepEqual(valuesOf(series, "ringside_process_omitted_series").map(Number), [
    ...Array(24).fill(0),
    defined - 100000,
  ]);
});

test("a server whose socket is gone or replaced is alive, but not ready", async (t) => {
  const server = await Server.start(t);
  assert.deepEqual((await readiness(server)).json, { status: "ok" });
  for (const change of [rmSync, (path) => writeFileSync(path, "")]) {
    change(server.env.RINGSIDE_SOCKET);
    const { status, json } = await readiness(server);
    assert.equal(status, 503);
    assert.match(json.detail, /socket was removed or replaced/);
  }
  await server.get("/healthz");
});

test("a server is not ready while it is short of descriptors", async (t) => {
  const server = await Server.start(t);
  const allow = (count) => output(t, "prlimit", [`--pid=${server.child.pid}`, `--nofile=${count}:`]);
  await allow(descriptorsOf(server.child.pid).length + 4);
  assert.match((await readiness(server)).json.detail, /out of file descriptors/);
  await allow(512);
  assert.equal((await readiness(server)).status, 200);
});

test("a server that shuts down is not ready", async (t) => {
  const server = await Server.start(t);
  // A request whose body never comes keeps it from ending at once.
  const held = connect(new URL(server.url).port, "127.0.0.1").on("error", () => {});
  t.after(() => held.destroy());
  held.write(
    `POST /v1/sessions HTTP/1.1\r\nHost: ${new URL(server.url).host}\r\nAuthorization: ${server.headers.authorization}\r\nContent-Length: 2\r\n\r\n`,
  );
  await waitFor("the request", async () => (await scrape(server)).get("ringside_http_requests_in_flight") === "2");
  server.child.kill("SIGTERM");
  const { json } = await waitFor("503", () => readiness(server).then((reply) => reply.status === 503 && reply));
  assert.match(json.detail, /shutting down/);
});
