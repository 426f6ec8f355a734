// Every thread has a name, whether or not its program does anything about that.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { waitFor } from "../support/children.js";
import { Server } from "../support/server.js";
import { totalOf } from "../support/stream.js";

const { EINVAL, ENAMETOOLONG } = constants.errno;
const LONGEST = `<b>"${"n".repeat(59)}`;

async function setUp(t, first = ["start"]) {
  const server = await Server.start(t);
  return { server, actor: await Actor.start(server, { program: "span-actor", first }) };
}

async function namesAt(server, path) {
  return Object.fromEntries((await server.get(`${path}/threads`)).threads.map(({ tid, name }) => [tid, name]));
}

test("the kernel's names are there with no session, and follow a change", async (t) => {
  const { server, actor } = await setUp(t);
  const idle = await actor.do("thread", "idle", "sleeper");
  const { id } = await server.get(actor.path);
  const findIdle = async () => (await server.get(`${actor.path}/threads`)).threads.find(({ tid }) => tid === idle);
  assert.deepEqual(await waitFor("the idle thread", findIdle), {
    process: id,
    pid: actor.pid,
    tid: idle,
    name: "sleeper",
  });
  assert.equal((await namesAt(server, actor.path))[actor.pid], "span-actor");
  await actor.do("kernel-name", "renamed");
  await waitFor("the new name", async () => (await namesAt(server, actor.path))[actor.pid] === "renamed");
});

test("a given name wins over the kernel's, leaves that alone, and is told to each server", async (t) => {
  const { server, actor } = await setUp(t, ["name first", "start"]);
  assert.equal((await namesAt(server, actor.path))[actor.pid], "first");
  await actor.do("name", LONGEST);
  assert.deepEqual([await actor.ask("name", `${LONGEST}n`), await actor.ask("name", "")], [-ENAMETOOLONG, -EINVAL]);
  assert.equal(readFileSync(`/proc/${actor.pid}/comm`, "utf8"), "span-actor\n");
  await actor.do("kernel-name", "renamed");
  assert.equal((await namesAt(server, actor.path))[actor.pid], LONGEST);

  await server.kill();
  const next = await Server.start(t, { folder: server.folder });
  await next.process(actor.pid);
  assert.equal((await namesAt(next, actor.path))[actor.pid], LONGEST);
});

test("names outlast their threads, a flight recorder's overwriting, and a killed process", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session({ max_bytes: "16K" });
  await server.child.pause();
  const expected = { [actor.pid]: "span-actor" };
  for (const way of ["early", "late", "given"]) expected[await actor.do("thread", way, `${way} one`)] = `${way} one`;
  await actor.do("emit", 0, 20000);
  actor.kill("SIGKILL");
  await actor.wait();
  server.child.kill("SIGCONT");
  await server.exited(actor.pid);
  assert.ok(totalOf(await server.finish(session), "gap") > 0);
  const names = await namesAt(server, session);
  for (const tid in expected) assert.equal(names[tid], expected[tid]);
});

test("a forked child keeps the name of the thread that forked", async (t) => {
  const { server, actor } = await setUp(t, ["start", "name forker"]);
  const child = await actor.do("fork-and-count");
  await server.exited(child);
  assert.equal((await namesAt(server, `/v1/processes/${child}`))[child], "forker");
});

test("a stopped process gives the names that are known, and they are uncertain", async (t) => {
  const { server, actor } = await setUp(t, ["start", "name known"]);
  const session = await server.session();
  await actor.do("emit", 0, 1);
  await actor.pause();
  for (const path of [actor.path, session]) {
    const { threads, uncertain } = await server.get(`${path}/threads`);
    assert.deepEqual([threads.find(({ tid }) => tid === actor.pid).name, uncertain], ["known", true], path);
  }
  actor.kill("SIGCONT");
  await waitFor("a certain answer", async () => (await server.get(`${actor.path}/threads`)).uncertain === false);
});
