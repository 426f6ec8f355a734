// /metrics as promtool and the real Prometheus read it.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { Child, waitFor } from "../support/children.js";
import { Server, TOKEN } from "../support/server.js";

const AWKWARD = 'a "b"\\n\n} 1\r# é';

test("promtool finds no fault, and Prometheus stores every series whatever its names", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { program: "span-actor", name: AWKWARD, first: ["set -2.5", "start"] });
  const names = [AWKWARD, Buffer.from([120, 0xff]), Buffer.from([120, 0xfe])];
  for (const [index, name] of names.entries()) await actor.do("define-counter", index + 1, name);
  await server.post("/v1/triggers", '{"when": {"process": "exit"}, "then": [{"record": {"store": "memory"}}]}');

  const promtool = new Child(t, "promtool", ["check", "metrics"]);
  promtool.process.stdin.end((await server.request("GET", "/metrics")).bytes);
  assert.deepEqual(await promtool.wait(), { status: 0, signal: null, output: "", errors: "" });

  const job = {
    job_name: "ringside",
    scrape_interval: "1s",
    authorization: { credentials: TOKEN },
    static_configs: [{ targets: [new URL(server.url).host] }],
  };
  const config = join(server.folder, "prometheus.yml");
  writeFileSync(config, JSON.stringify({ scrape_configs: [job] }));
  const prometheus = server.spawn("prometheus", [
    `--config.file=${config}`,
    `--storage.tsdb.path=${server.folder}/tsdb`,
    "--web.listen-address=127.0.0.1:0",
  ]);
  const [, address] = await waitFor("Prometheus", () => prometheus.errors.match(/"Listening on" address=(\S+)/));
  const query = (text) =>
    waitFor(text, async () => {
      const reply = await fetch(`http://${address}/api/v1/query?query=${encodeURIComponent(text)}`);
      const found = reply.ok ? (await reply.json()).data.result : [];
      return found.length > 0 && found;
    });
  const counters = await query('ringside_host_total{provider="Test-Named"}');
  assert.deepEqual(counters.map(({ metric, value }) => [value[1], metric.name, metric.duplicate]).sort(), [
    ["1", AWKWARD, undefined],
    ["2", "x\ufffd", undefined],
    ["3", "x\ufffd", "2"],
  ]);
  assert.equal(counters[0].metric.service_name, (await server.get(actor.path)).name);
  assert.equal((await query('ringside_host_value{name="level"}'))[0].value[1], "-2.5");
});
