// Rotation, the quota, and disks that are full or slow.
import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor, METHOD } from "../support/actor.js";
import { makeFolder, run, SOURCE, waitFor } from "../support/children.js";
import { preloading } from "../support/native.js";
import { checkSeqs, download, filesOf, numbersOf, print, range, successorOf } from "../support/recordings.js";
import { NEEDS_PLAIN_HOST } from "../support/sampling.js";
import { Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

async function setUp(t, options) {
  const server = await Server.start(t, options);
  return { server, actor: await Actor.start(server) };
}

/** Writes numbered events until the session has stopped by itself, and returns it. */
function fill(server, actor, session) {
  let next = 0;
  return waitFor("the session to stop", async () => {
    await actor.do("emit", 0, 20000, next);
    next += 20000;
    const found = await server.get(session);
    return found.state === "stopped" && found;
  });
}

const sizeOf = (session) => filesOf(session).reduce((sum, file) => sum + statSync(file).size, 0);

test("the oldest files give way, and each that is left reads by itself", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session({ store: "file", max_bytes: "16K", rotate_bytes: "4K", wait: "1s" });
  await actor.do("emit", 0, 30000);
  const stopped = await server.post(`${session}/stop`);
  assert.equal(stopped.bytes, sizeOf(stopped));
  assert.ok(stopped.bytes > 8 << 10 && stopped.bytes < 18 << 10 && stopped.first_seq > 1, JSON.stringify(stopped));
  const records = await server.finish(session);
  assert.deepEqual(records[0], { type: "gap", count: stopped.first_seq - 1 });
  assert.deepEqual(numbersOf(records), range(stopped.first_seq - 1, 30000));

  const alone = await Promise.all(filesOf(stopped).map((file) => print(t, file, "--strict")));
  assert.deepEqual(
    alone.map(({ status }) => status),
    Array(stopped.files).fill(0),
  );
  assert.deepEqual(
    alone.flatMap((file) => numbersOf(file.records)),
    numbersOf(records),
  );
  for (const file of alone) assert.equal(file.records.at(-1).events, checkSeqs(file.records));
});

test("a file that has gone missing between two others is a gap", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session({ store: "file", rotate_after: "10ms" });
  for (let file = 1; file <= 3; file++) {
    await actor.do("emit", 0, 1, file);
    await waitFor("a new file", async () => (await server.get(session)).files === file + 1);
  }
  const stopped = await server.post(`${session}/stop`);
  rmSync(filesOf(stopped)[1]);
  for (const records of [await server.finish(session), (await print(t, stopped.folder)).records])
    assert.deepEqual([numbersOf(records), totalOf(records, "gap")], [[1, 3], 1]);
  assert.equal((await server.get(session)).damage[0].reason, "the file is gone");

  rmSync(filesOf(stopped).at(-1));
  assert.match(
    (await print(t, stopped.folder)).errors,
    /cut short/,
    "no file that is left says that the session ended",
  );
  copyFileSync(join(SOURCE, "tests/samples/session-1.ringside"), join(stopped.folder, "other.ringside"));
  assert.match((await print(t, stopped.folder)).errors, /several sessions/);
});

test("a session that may not overwrite stops at max_bytes, and keeps the first records", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session({ store: "file", max_bytes: "16K", when_full: "stop", wait: "1s" });
  const stopped = await fill(server, actor, session);
  assert.deepEqual([stopped.reason, stopped.error, stopped.cut_short], ["full", null, false]);
  assert.ok(stopped.bytes < 18 << 10);
  const records = await server.finish(session);
  assert.deepEqual(numbersOf(records), range(0, stopped.events - stopped.dropped));
  assert.deepEqual(records.at(-2), { type: "gap", count: stopped.dropped });
});

test("a recording that has no room for its next file is full, and not cut short", async (t) => {
  for (const [args, limit] of [
    [[], { max_bytes: "16K" }],
    [["--quota", "12K"], {}],
  ]) {
    const server = await Server.start(t, { args });
    const actor = await Actor.start(server, { first: ["start", "heap jit 0x1000 0xf000"] });
    // With one event in a file, most of the bytes are those that end it and begin the next.
    const session = await server.session({ store: "file", when_full: "stop", rotate_after: "10ms", ...limit });
    let stopped = await server.get(session);
    while (stopped.state !== "stopped") {
      const { files } = stopped;
      await actor.do("emit", 0, 1);
      stopped = await waitFor("a new file, or the end", async () => {
        const found = await server.get(session);
        return (found.files > files || found.state === "stopped") && found;
      });
    }
    await server.stop();
    const restored = await (await successorOf(server)).get(session);
    assert.deepEqual([restored.reason, restored.cut_short], ["full", false]);
    assert.deepEqual([restored.error, restored.events], [stopped.error, stopped.events]);
    assert.equal((await print(t, stopped.folder, "--strict")).status, 0);
  }
});

test("a recording that fills up has the stacks of its last records", NEEDS_PLAIN_HOST, async (t) => {
  const { server, actor } = await setUp(t);
  const spec = { store: "file", max_bytes: "16K", rotate_bytes: "16K", when_full: "stop", stacks: true };
  const session = await server.session(spec);
  await fill(server, actor, session);
  const events = eventsOf(await server.finish(session), "numbered");
  assert.ok(events.length > 0);
  assert.equal(events.filter(({ stack }) => stack.length === 0).length, 0);
});

test("a recording that fills up has the last changes to its code, or says that it may not", async (t) => {
  const symbolAfter = async (args, spec) => {
    const server = await Server.start(t, { args });
    const actor = await Actor.start(server, { first: ["start", "heap jit 0x1000 0xf000"] });
    await actor.do("add", 0, METHOD, 0x1000, 0x40, "old");
    const session = await server.session({ store: "file", when_full: "stop", rotate_bytes: "16K", ...spec });
    await actor.do("add", 0, METHOD, 0x1000, 0x40, "new");
    await server.get(`${actor.path}/symbols/0x1010`);
    await fill(server, actor, session);
    await server.stop();
    return (await successorOf(server)).get(`${session}/symbols/0x1010`);
  };
  const [atMaxBytes, atQuota] = [await symbolAfter([], { max_bytes: "16K" }), await symbolAfter(["--quota", "12K"])];
  assert.deepEqual([atMaxBytes.name, atMaxBytes.uncertain], ["new", false]);
  assert.ok(atQuota.name === "new" || atQuota.uncertain, JSON.stringify(atQuota));
});

test("the quota stops or refuses what is new, and never takes a stopped recording", async (t) => {
  const args = ["--quota", "100K"];
  const { server, actor } = await setUp(t, { args });
  const first = await server.session({ store: "file", wait: "1s" });
  await actor.do("emit", 0, 1000);
  await server.post(`${first}/stop`);
  const file = await download(server, first);

  const ring = await server.session({ store: "file", rotate_bytes: "8K", wait: "1s" });
  await waitFor("its first file to give way", async () => {
    await actor.do("emit", 0, 20000);
    return (await server.get(ring)).first_seq > 1;
  });
  assert.equal((await server.post(`${ring}/stop`)).reason, "stopped");
  await server.expect("DELETE", ring);

  const flight = await server.session();
  const filler = await server.session({ store: "file", when_full: "stop", rotate_bytes: "2K", wait: "1s" });
  const stopped = await fill(server, actor, filler);
  assert.equal(stopped.reason, "full");
  assert.match(stopped.error, /quota .* of 102400 bytes; delete some/);
  assert.equal((await server.request("POST", `${flight}/snapshot`)).status, 507);
  await server.stop();

  const next = await successorOf(server, { args: ["--quota", "90K"] });
  for (const [path, body] of [["/v1/recordings", file], ["/v1/sessions", { store: "file" }], [`${first}/snapshot`]]) {
    const { status, json } = await next.request("POST", path, body);
    assert.deepEqual([status, /quota/.test(json.detail)], [507, true], path);
  }
  assert.deepEqual(numbersOf(await next.finish(first)), range(0, 1000));
  await next.expect("DELETE", filler);
  assert.equal((await next.request("POST", "/v1/recordings", file)).status, 201);
});

test("sizes that make no sense for the store are refused", async (t) => {
  const server = await Server.start(t);
  for (const [body, detail] of [
    [{ rotate_after: "1h" }, /^rotate_after: only files rotate/],
    [{ store: "file", max_bytes: 1024 }, /^max_bytes: "1024" is not a size from 16384/],
    [{ store: "file", max_bytes: "1M", rotate_bytes: "1M" }, /^rotate_bytes: "1M" is not a size from 2048 to 524288/],
    [{ store: "file", rotate_after: "1ms" }, /^rotate_after: /],
  ]) {
    const { status, json } = await server.request("POST", "/v1/sessions", body);
    assert.equal(status, 400);
    assert.match(json.detail, detail);
  }
});

test("a full disk stops the session with that reason, and what was written opens", async (t) => {
  if ((await run(t, "unshare", ["-rm", "true"])).status !== 0) return t.skip("user namespaces are not allowed here");
  const disk = join(makeFolder(t), "disk");
  mkdirSync(disk);
  const launcher = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=256k none "$0" && exec "$@"', disk];
  const { server, actor } = await setUp(t, { launcher, args: ["--data-dir", disk] });
  const flight = await server.session();
  const inside = (path) => `/proc/${server.child.pid}/root${path}`;
  const session = await server.session({ store: "file", wait: "1s" });
  const follower = await server.stream(`${session}/events?filter=number==1`);
  const stopped = await fill(server, actor, session);
  assert.match(stopped.error, /^the disk is full: .*No space left on device/);
  assert.deepEqual([stopped.reason, (await follower.all()).at(-1).reason], ["error", "error"]);
  const written = stopped.events - stopped.dropped;
  const { status, records } = await print(t, inside(stopped.folder), "--strict", "--after", `${written - 5}`);
  assert.deepEqual([status, numbersOf(records), records.at(-1).reason], [0, range(written - 5, written), "error"]);

  const file = await download(server, session);
  await run(t, "sh", ["-c", 'cat /dev/zero >"$0"', inside(`${disk}/ballast`)]);
  for (const [path, body] of [["/v1/recordings", file], ["/v1/sessions", { store: "file" }], [`${flight}/snapshot`]]) {
    const refusal = await server.request("POST", path, body);
    assert.deepEqual([refusal.status, /disk is full/.test(refusal.json.detail)], [507, true], path);
  }
  assert.equal((await server.get("/v1/sessions")).sessions.length, 2);
  await server.expect("DELETE", session);
  assert.equal((await server.request("POST", "/v1/recordings", file)).status, 201);
});

test("a write that fails halfway is taken back", async (t) => {
  const { server, actor } = await setUp(t, { launcher: ["sh", "-c", 'ulimit -f 256 && exec "$@"', "sh"] });
  const session = await server.session({ store: "file", wait: "1s" });
  const stopped = await fill(server, actor, session);
  assert.match(stopped.error, /File too large/);
  assert.deepEqual(stopped.damage, []);
  const written = stopped.events - stopped.dropped;
  const { records } = await print(t, stopped.folder, "--after", `${written - 5}`);
  assert.deepEqual(numbersOf(records), range(written - 5, written));
});

test("a disk that stalls holds up no request, and costs only what is counted", async (t) => {
  const stall = join(makeFolder(t), "stall");
  const env = { ...(await preloading(t, "slow_disk.c")), SLOW_DISK: stall };
  const server = await Server.start(t, { env });
  const actor = await Actor.start(server, { env: { LD_PRELOAD: "" } });
  const countIn = async (session) => (await server.get(`${session}/summary`)).events;
  const whileStalled = async (spec, work) => {
    const session = await server.session({ store: "file", ...spec });
    writeFileSync(stall, "");
    await work(session).finally(() => rmSync(stall));
    return [session, await server.post(`${session}/stop`)];
  };

  // More than the backlog at which writers are held, and less than that and their own buffer together.
  const [patient, kept] = await whileStalled({ wait: "1s" }, async (session) => {
    for (let part = 0; part < 20; part++) {
      await actor.do("emit", 0, 100000);
      await server.get(session);
    }
    const { backlog_bytes, events } = await server.get(session);
    assert.ok(backlog_bytes > 64 << 20 && events < 2e6, "the rest waits in the process");
  });
  assert.deepEqual([kept.lost, kept.dropped, await countIn(patient)], [0, 0, 2e6]);

  const [hasty, overrun] = await whileStalled({}, async (session) => {
    while ((await server.get(session)).events < 7e6) await actor.do("emit", 0, 500000);
  });
  assert.ok(overrun.dropped > 0);
  const summary = await server.get(`${hasty}/summary`);
  assert.deepEqual([summary.gap, summary.events], [overrun.dropped, overrun.events - overrun.dropped]);
});
