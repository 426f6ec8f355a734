// Collections that the server takes from a running process.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { RINGSIDE, waitFor } from "../support/children.js";
import { assertHas, TOY_HOST, tell, Workshop } from "../support/collections.js";
import { Server } from "../support/server.js";

async function startHost(server, command = [TOY_HOST]) {
  const host = server.spawn(command[0], command.slice(1), { cwd: server.folder, env: { RINGSIDE_NAME: "toy" } });
  await tell(host, "start");
  await server.process("toy");
  return host;
}

/** On a loaded machine the agent may join after the reply. */
async function startCollection(server, body = {}) {
  const path = `/v1/collections/${(await server.post("/v1/processes/toy/collections", body)).id}`;
  await waitFor("the agent to join", async () => !(await server.get(path)).unresponsive);
  return path;
}

const recording = (host, state) =>
  waitFor(`recording to be ${state}`, async () => (await tell(host, "cancel")).recording === state);

async function download(server, shop, path) {
  const reply = await server.request("GET", `${path}/file?wait_for_stop=true`);
  assert.equal(reply.status, 200, reply.text);
  writeFileSync(shop.path("c.rsc"), reply.bytes);
  return shop.list("c.rsc");
}

test("a collection holds what was compiled while it ran, also in forked children, and another can follow", async (t) => {
  const [server, shop] = [await Server.start(t), new Workshop(t)];
  const host = await startHost(server);
  for (const round of ["first", "second"]) {
    await tell(host, "compile before emit:a");
    const path = await startCollection(server);
    await recording(host, 1);
    for (const command of [`compile ${round} ask:a`, "compile bad fail:why", "fork compile child crash"])
      await tell(host, command);
    assert.equal((await server.request("GET", `${path}/file`)).status, 409);
    assert.equal((await server.request("POST", "/v1/processes/toy/collections")).status, 409);
    const stopped = await server.post(`${path}/stop`);
    assertHas(stopped, { state: "stopped", reason: "stopped", contexts: 3, failed: 1, crashed: 1, processes: 2 });
    assertHas(stopped.failures[0], { name: "bad", outcome: "failed", reason: "why" });
    assert.deepEqual(await server.post(`${path}/stop`), stopped);
    assert.equal((await tell(host, "compile after emit:a")).recording, 0);
    assert.doesNotMatch(readFileSync(`/proc/${host.pid}/maps`, "utf8"), /ringside-spool/);
    assert.deepEqual(
      (await download(server, shop, path)).map(({ name }) => name),
      [round, "bad", "child"],
    );

    const all = await server.get("/v1/collections");
    assert.deepEqual(all.collections, [stopped]);
    await server.expect("DELETE", path);
    assert.equal((await server.request("GET", path)).status, 404);
  }
});

test("the compilation that hangs or crashes the process is kept", async (t) => {
  const [server, shop] = [await Server.start(t), new Workshop(t)];
  for (const [outcome, reason] of [
    ["unfinished", "stopped"],
    ["crashed", "exited"],
  ]) {
    const host = await startHost(server);
    const path = await startCollection(server);
    await recording(host, 1);
    host.process.stdin.write("compile fatal ask:a say:stuck hang\n");
    await host.readLine();
    if (reason === "stopped") await server.post(`${path}/stop`);
    host.kill("SIGKILL");
    assertHas((await download(server, shop, path))[0], { name: "fatal", outcome, query_count: 1 });
    assertHas(await server.get(path), { reason });
    await server.exited(host.pid);
    const late = await server.request("POST", `/v1/processes/${host.pid}/collections`);
    assert.deepEqual([late.status, late.json.detail], [409, "the process has exited"]);
  }
});

test("a collection stops by itself at its duration or its limit", async (t) => {
  const [server, shop] = [await Server.start(t), new Workshop(t)];
  const host = await startHost(server);
  const full = await startCollection(server, { max_contexts: 5, buffer_bytes: "1M" });
  await recording(host, 1);
  await tell(host, "many 1 20 emit:a");
  assert.equal((await download(server, shop, full)).length, 5);
  assertHas(await server.get(full), { reason: "full", max_contexts: 5, buffer_bytes: 1 << 20 });

  const brief = `/v1/collections/${(await server.post("/v1/processes/toy/collections", { duration: "20ms" })).id}`;
  assert.deepEqual(await download(server, shop, brief), []);
  assertHas(await server.get(brief), { reason: "duration" });
});

test("a stopped process joins when it goes on, and a killed server's collection ends", async (t) => {
  const first = await Server.start(t);
  const host = await startHost(first);
  await host.pause();
  assertHas(await first.post("/v1/processes/toy/collections"), { unresponsive: true });
  host.kill("SIGCONT");
  await recording(host, 1);
  await first.kill();
  await recording(host, 0);

  const second = await Server.start(t, { folder: first.folder });
  await second.process("toy");
  await second.expect("DELETE", await startCollection(second));
  await startCollection(second);
  await recording(host, 1);
});

test("a bad request names its cause, and a process under `ringside collect` stays there", async (t) => {
  const server = await Server.start(t);
  const host = await startHost(server, [RINGSIDE, "collect", "--json", TOY_HOST]);
  const mistakes = [
    [{ seconds: 1 }, /seconds/],
    [{ duration: "soon" }, /duration/],
    [{ max_contexts: 0 }, /max_contexts/],
    [{ max_bytes: [] }, /max_bytes/],
    [{ buffer_bytes: "2G" }, /buffer_bytes/],
  ];
  for (const [body, cause] of mistakes) {
    const { status, json } = await server.request("POST", "/v1/processes/toy/collections", body);
    assert.equal(status, 400);
    assert.match(json.detail, cause);
  }
  assert.equal((await server.request("POST", "/v1/processes/nobody/collections")).status, 404);
  assert.equal((await server.request("GET", "/v1/collections/c9/file")).status, 404);

  const refusal = await waitFor("a prompt answer", async () => {
    const reply = await server.request("POST", "/v1/processes/toy/collections");
    if (reply.status !== 201) return reply;
    await server.expect("DELETE", reply.headers.location);
  });
  assert.deepEqual(
    [refusal.status, refusal.json.detail],
    [409, "the process cannot record: it is part of another collection"],
  );
  assert.deepEqual(await server.get("/v1/collections"), { collections: [] });
  await tell(host, "compile kept emit:a");
  host.process.stdin.end();
  assertHas(JSON.parse(await host.readLine()), { compiled: 1 });
});
