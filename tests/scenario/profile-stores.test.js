// Pushing to Pyroscope, and the targets that Parca and Alloy scrape.
import assert from "node:assert/strict";
import { hostname } from "node:os";
import { test } from "node:test";
import { makeFolder, RINGSIDE, run, waitFor } from "../support/children.js";
import { setUp, startHost } from "../support/profiles.js";
import { startPyroscope } from "../support/pyroscope.js";
import { isolatedEnvironment } from "../support/server.js";

const QUICK = { interval: "200ms", frequency: 1000 };

async function startPush(server, body) {
  const path = `/v1/pushes/${(await server.post("/v1/pushes", { ...QUICK, ...body })).id}`;
  const until = (test) =>
    waitFor(`a push for which ${test}`, () => server.get(path).then((push) => test(push) && push));
  return { path, until };
}

const hasGrind = ({ profile }) => profile.stacks.some(({ names }) => names.includes("grind"));

test("a push sends each matching process's profiles, one after another with no gap", async (t) => {
  const store = await startPyroscope(t);
  const { server } = await setUp(t);
  const name = "shop {a=b}, é";
  const push = await startPush(server, { url: store.url, process: name, labels: { zone: "eu west" } });
  const host = await startHost(server, [], { env: { RINGSIDE_NAME: name } });
  // The host works only while the server answers, so a server that is held up finds no more than its rings can hold.
  const workUntil = (what, test) =>
    waitFor(what, async () => {
      await host.ask("red", 20);
      await server.get(push.path);
      return test();
    });
  await workUntil("three profiles", () => store.received.filter(hasGrind).length >= 3);

  const { id, runtime } = await server.process(host.pid);
  for (const { labels, profile } of store.received) {
    assert.deepEqual(labels, {
      service_name: "shop__a_b_____",
      process: id,
      pid: `${host.pid}`,
      runtime,
      host: hostname(),
      zone: "eu west",
    });
    assert.deepEqual(profile.types, ["samples/count", "cpu/nanoseconds"]);
  }
  // A profile with no samples is not sent, so not every two are neighbours.
  await workUntil("neighbours", () => {
    const ends = store.received.map(({ profile }) => BigInt(profile.timeNanos) + BigInt(profile.durationNanos));
    return store.received.some(({ profile }) => ends.includes(BigInt(profile.timeNanos)));
  });

  host.kill("SIGKILL");
  // A profile that is being encoded is not yet queued, so the queue tells only once the last one has arrived.
  await push.until(({ processes, profiles }) => processes.length === 0 && profiles === store.received.length);
  const done = await push.until(({ queued }) => queued === 0);
  const samples = store.received.reduce((sum, { profile }) => sum + Number.parseInt(profile.comments[0], 10), 0);
  assert.deepEqual([done.sent, done.dropped, done.lost, done.last_error], [samples, 0, 0, null]);
  await server.expect("DELETE", push.path);
  assert.deepEqual(await server.get("/v1/pushes"), { pushes: [] });
});

test("429 and 500 are tried again, a refusal is dropped and counted, and no credential is shown", async (t) => {
  const store = await startPyroscope(t);
  const { server } = await setUp(t, ["grinder"]);
  store.statuses = [429, 500];
  const url = store.url.replace("//", "//user:secret-one@");
  const push = await startPush(server, { url, headers: { "X-Scope-OrgID": "secret-two" } });
  const retried = await push.until(({ sent }) => sent > 0);
  assert.deepEqual([retried.retries, retried.dropped], [2, 0]);
  const { headers } = store.received[0];
  assert.deepEqual(
    [headers.authorization, headers["x-scope-orgid"]],
    [`Basic ${btoa("user:secret-one")}`, "secret-two"],
  );

  store.status = 401;
  const refused = await push.until(({ dropped }) => dropped > 0);
  assert.match(refused.last_error, /401/);
  const shown = JSON.stringify([refused, await server.get("/v1/pushes")]) + server.child.output + server.child.errors;
  assert.ok(!/secret/.test(shown) && !shown.includes(btoa("user:secret-one")), shown);
});

test("while the receiver is down the profiles wait, and the cause is shown", async (t) => {
  const store = await startPyroscope(t);
  const { server } = await setUp(t, ["grinder"]);
  const push = await startPush(server, { url: store.url });
  await push.until(({ sent }) => sent > 0);
  store.hangsUp = true;
  const { last_error, dropped } = await push.until(({ retries, queued }) => retries > 0 && queued > 0);
  assert.deepEqual([typeof last_error, dropped], ["string", 0]);
  await server.expect("DELETE", push.path);
});

test("the options of serve start a push, whose last profile is sent at shutdown", async (t) => {
  const store = await startPyroscope(t);
  const args = ["--pyroscope-interval=10m", "--pyroscope-frequency=1000", "--pyroscope-label=service_name=till"];
  const env = { RINGSIDE_PYROSCOPE: store.url };
  const { server, host } = await setUp(t, [], { args: [...args, "--pyroscope-header=X-Scope-OrgID=a=b"], env });
  await waitFor("sampling", async () => (await server.get("/v1/pushes")).pushes[0].processes[0]?.sampler);
  await host.ask("red", 100);
  await server.stop();
  const [last] = store.received;
  assert.deepEqual([hasGrind(last), last.labels.service_name, last.headers["x-scope-orgid"]], [true, "till", "a=b"]);
});

test("a push that makes no sense is refused, with its cause", async (t) => {
  const { url } = await startPyroscope(t);
  const { server } = await setUp(t);
  for (const [body, field] of [
    [{}, "url"],
    [{ url: "not a url" }, "url"],
    [{ url, interval: "1ms" }, "interval"],
    [{ url, frequency: 0 }, "frequency"],
    [{ url, labels: { "a-b": "c" } }, "labels"],
    [{ url, labels: { __name__: "c" } }, "labels"],
    [{ url, labels: { a: "b,c=d" } }, "labels.a"],
    [{ url, labels: { a: 1 } }, "labels.a"],
    [{ url, labels: ["a"] }, "labels"],
  ]) {
    const { status, json } = await server.request("POST", "/v1/pushes", body);
    assert.deepEqual([status, json.detail.split(":")[0]], [400, field]);
  }
  assert.equal((await server.request("DELETE", "/v1/pushes/none")).status, 404);
  const env = isolatedEnvironment(makeFolder(t));
  const { status, errors } = await run(t, RINGSIDE, ["serve", "--listen=127.0.0.1:0", "--pyroscope-mode=wall"], {
    env,
  });
  assert.deepEqual([status, /--pyroscope: url/.test(errors)], [64, true]);
});

test("discovery lists each live process as a target of its own", async (t) => {
  const { server, host } = await setUp(t);
  const other = await startHost(server, [], { env: { RINGSIDE_NAME: "other" } });
  const { id, runtime } = await server.process(other.pid);
  const labels = { __param_process: id, service_name: "other", process: id, pid: `${other.pid}`, runtime };
  assert.deepEqual(await server.get("/v1/discovery?process=other"), [{ targets: [new URL(server.url).host], labels }]);
  assert.equal((await server.get("/v1/discovery")).length, 2);
  host.kill("SIGKILL");
  await server.exited(host.pid);
  assert.deepEqual(await server.get("/v1/discovery?address=shop.test:1"), [{ targets: ["shop.test:1"], labels }]);
  assert.equal((await server.request("GET", "/v1/discovery?address=http://shop.test")).status, 400);
});
