// Targets as the real Prometheus reads them, and pushes that are too large or cannot be sent.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { waitFor } from "../support/children.js";
import { readPprof, setUp, startHost } from "../support/profiles.js";
import { startPyroscope } from "../support/pyroscope.js";
import { TOKEN } from "../support/server.js";

test("Prometheus discovers each process, and the URL that it makes gives that process's profile", async (t) => {
  const { server } = await setUp(t);
  const busy = await startHost(server, ["grinder"], { env: { RINGSIDE_NAME: 'the "busy" one' } });
  const job = {
    job_name: "ringside",
    metrics_path: "/debug/pprof/profile",
    params: { seconds: ["0.5"] },
    scrape_interval: "1h",
    http_sd_configs: [{ url: `${server.url}/v1/discovery`, authorization: { type: "Bearer", credentials: TOKEN } }],
  };
  const config = join(server.folder, "prometheus.yml");
  writeFileSync(config, JSON.stringify({ scrape_configs: [job] }));
  const args = [
    `--config.file=${config}`,
    `--storage.tsdb.path=${server.folder}/tsdb`,
    "--web.listen-address=127.0.0.1:0",
  ];
  const prometheus = server.spawn("prometheus", args);
  const [, address] = await waitFor("Prometheus", () => prometheus.errors.match(/"Listening on" address=(\S+)/));
  const targets = await waitFor("two targets", async () => {
    const reply = await fetch(`http://${address}/api/v1/targets`);
    const active = reply.ok ? (await reply.json()).data.activeTargets : [];
    return active.length === 2 && active;
  });
  const { labels, scrapeUrl } = targets.find(({ labels }) => labels.pid === `${busy.pid}`);
  assert.equal(labels.service_name, 'the "busy" one');
  assert.ok(scrapeUrl.startsWith(server.url));
  const { stacks } = readPprof((await server.request("GET", scrapeUrl.slice(server.url.length))).bytes);
  assert.ok(stacks.some(({ names }) => names.includes("grind")));
});

test("a profile with more stacks than Pyroscope takes is sent in parts", async (t) => {
  const store = await startPyroscope(t);
  const { server, host } = await setUp(t);
  const path = `/v1/pushes/${(await server.post("/v1/pushes", { url: store.url, frequency: 10000, interval: "10m" })).id}`;
  await waitFor("perf events", async () => (await server.get(path)).processes[0].sampler === "perf_event");
  // Three times what is needed, since samples are lost while a busy machine holds the server up.
  await host.ask("maze", 5000);
  host.process.stdin.end();
  const samples = Number.parseInt((await waitFor("a part", () => store.received[0])).profile.comments[0], 10);
  await waitFor("all to be sent", async () => (await server.get(path)).sent === samples);
  const stacks = store.received.flatMap(({ profile }) => profile.stacks).length;
  assert.ok(stacks > 16000 && stacks <= samples, `${stacks} stacks of ${samples} samples`);
});

test("while Pyroscope stays down the queue stops growing, and the drops are counted", async (t) => {
  const store = await startPyroscope(t);
  const { server } = await setUp(t);
  for (let count = 0; count < 40; count++) await startHost(server);
  store.status = 500;
  const { id } = await server.post("/v1/pushes", { url: store.url, mode: "wall", interval: "100ms" });
  const until = (test) => waitFor(`${test}`, () => server.get(`/v1/pushes/${id}`).then((push) => test(push) && push));
  const full = await until(({ dropped }) => dropped > 0);
  const later = await until(({ profiles }) => profiles > full.profiles + 200);
  assert.ok(full.profiles > 1024 && later.dropped > full.dropped);
  assert.deepEqual([later.queued, later.sent], [full.queued, 0]);
  await server.expect("DELETE", `/v1/pushes/${id}`);
});
