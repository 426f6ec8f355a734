// Runs the commands of docs/incident.md as they stand there.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, output, PATIENCE_MS, RINGSIDE } from "../support/children.js";
import { examplesOf } from "../support/manual.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const blocks = examplesOf("docs/incident.md", "sh");
const parseLines = (text) => text.split("\n").filter(Boolean).map(JSON.parse);

test("the manual's incident can be followed with curl alone", async (t) => {
  const server = await Server.start(t);
  server.spawn(join(BUILD, "lib/ringside/example-shop"), []);
  await server.process("shop");

  // The shop has a slow payment about once in ten seconds.
  const options = { cwd: server.folder, env: { ...server.env, no_proxy: "*" }, patienceMs: PATIENCE_MS + 60000 };
  const replies = [];
  for (const block of blocks) {
    const unquoted = block.replace(/'[^']*'|"[^"]*"|\\\n/g, "");
    assert.match(unquoted, /^(curl [^|;&$`<>\n]*\n)+$/);
    replies.push(parseLines(await output(t, "sh", ["-ec", block], options)));
  }
  const [[flight], triggers, [snapshot], [durations], suspects, [reconnection, , gateways], ...rest] = replies;
  assert.deepEqual(rest, [[], []]);

  for (const reply of [flight, ...triggers, durations, gateways]) assert.deepEqual(reply.warnings, []);
  assert.deepEqual([snapshot.name, snapshot.store, snapshot.state], ["slow-1", "file", "stopped"]);
  const payments = durations.groups.find((group) => group.event === "charge_card");
  assert.ok(payments.max > 250e6 && payments.quantiles[0.5] <= payments.max);
  assert.equal(reconnection.fields.gateway, "cards-eu");
  assert.deepEqual(gateways.groups[0].top, [{ value: "cards-eu", count: gateways.events }]);

  const saved = parseLines(await output(t, RINGSIDE, ["print", "slow.ringside", "--format", "ndjson"], options));
  const slow = eventsOf(saved, "charge_card").find(({ span }) => span.duration_ns === payments.max);
  assert.match(slow.activity, /^[0-9a-f]{32}$/);
  // If the machine holds the shop up, every open span is slow, and the slowest payment need not be among the last five.
  const isSuspect = ({ span, level }) => span?.duration_ns > 250e6 || level === "error";
  assert.deepEqual(eventsOf(suspects), eventsOf(saved).filter(isSuspect).slice(-5));
  assert.ok(statSync(join(server.folder, "slow.pftrace")).size > 0);
  assert.deepEqual((await server.get("/v1/triggers")).triggers, []);
  assert.deepEqual(
    (await server.get("/v1/sessions")).sessions.map(({ name }) => name),
    ["slow-1"],
  );
});
