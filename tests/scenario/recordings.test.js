// Sessions in files: what they hold, and what becomes of them.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { Actor, BLOCK, METHOD, STUB } from "../support/actor.js";
import { BUILD, makeFolder, RINGSIDE, run, waitFor } from "../support/children.js";
import { sampling, startHost } from "../support/profiles.js";
import {
  checkSeqs,
  download,
  filesOf,
  numbersOf,
  parseLines,
  print,
  range,
  saveFile,
  successorOf,
  upload,
} from "../support/recordings.js";
import { Server } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

async function setUp(t, first = []) {
  const server = await Server.start(t);
  return { server, actor: await Actor.start(server, { first: [...first, "start"] }) };
}

/** Every way to read the session gives the very lines that it gives now. */
async function checkRoundTrips(t, server, session) {
  const lines = await server.get(`${session}/events`);
  const file = await download(server, session);
  assert.equal((await print(t, saveFile(t, file))).output, lines);
  const uploaded = await upload(server, file);
  assert.equal(await server.get(`${uploaded}/events`), lines);
  assert.deepEqual(await download(server, uploaded), file);
  const snapshot = `/v1/sessions/${(await server.post(`${uploaded}/snapshot`)).id}`;
  assert.equal(await server.get(`${snapshot}/events`), lines);
  const threadsOf = async (path) => (await server.get(`${path}/threads`)).threads;
  assert.deepEqual(await threadsOf(snapshot), await threadsOf(session));
  return lines;
}

test("a file gives the same lines as memory, for every kind of record", async (t) => {
  const { server, actor } = await setUp(t, ["heap jit 0x1000 0xf000", `add 0 ${METHOD} 0x1000 0x40 early`]);
  const [memory, file] = [
    await server.session({ rundown: "none" }),
    await server.session({ store: "file", rundown: "none" }),
  ];
  const follower = await server.stream(`${file}/events`);
  const commands = [
    "mixed é",
    "extremes",
    "no-schema",
    "write flat 65536",
    "write misfit 40",
    "define Late made value",
  ];
  for (const command of [...commands, "add-detailed 0 0x2000 detailed 1", "threads 4 5000"])
    await actor.do(...command.split(" "));
  const [inMemory, inFile] = [await server.finish(memory), await server.finish(file)];
  assert.ok(inMemory.length > 20000);
  assert.deepEqual(inFile, inMemory);
  assert.deepEqual(await follower.all(), inMemory);
  assert.equal(await checkRoundTrips(t, server, file), await checkRoundTrips(t, server, memory));
});

test("losses and rundowns survive the round trip", async (t) => {
  const { server, actor } = await setUp(t, ["heap jit 0x1000 0xf000", "add-many 0 0x1000 100"]);
  const session = await server.session();
  await actor.ask("write", "flat", 100000);
  await server.post(`${session}/stop`);
  const records = parseLines(await checkRoundTrips(t, server, session));
  assert.deepEqual([totalOf(records, "lost"), eventsOf(records, "present").length], [1, 200]);
});

test("spans, activities, counters and thread names survive the round trip", async (t) => {
  const server = await Server.start(t);
  server.spawn(join(BUILD, "lib/ringside/example-shop"), []);
  const session = await server.session({ store: "file" });
  const follower = await server.stream(`${session}/events`);
  await follower.find((record) => record.span?.phase === "end" && record.activity);
  await follower.find((record) => record.role === "counter");
  await waitFor("a thread's name", async () =>
    (await server.get(`${session}/threads`)).threads.some(({ name }) => name === "desk"),
  );
  await server.post(`${session}/stop`);
  assert.deepEqual(parseLines(await checkRoundTrips(t, server, session)), await follower.all());
  assert.ok((await server.get(`${session}/threads`)).threads.some(({ name }) => name === "desk"));
});

test("a profile of a recording is the same after a restart, and from a copy", async (t) => {
  const server = await Server.start(t);
  await startHost(server, ["grinder"]);
  const session = await sampling(server, { store: "file", rotate_after: "50ms" });
  const follower = await server.stream(`${session}/events`);
  await waitFor("several files", async () => (await server.get(session)).files > 2);
  await follower.find((record) => record.stack?.some(({ name }) => name === "grind"));
  await server.post(`${session}/stop`);
  assert.deepEqual(parseLines(await checkRoundTrips(t, server, session)), await follower.all());
  const [folded, file] = [await server.get(`${session}/profile?format=folded`), await download(server, session)];
  assert.match(folded, /grind/);
  await server.stop();
  const next = await successorOf(server);
  for (const path of [session, await upload(next, file)])
    assert.equal(await next.get(`${path}/profile?format=folded`), folded);
  assert.equal((await next.get(`${await upload(next, file.subarray(0, -1))}/profile?format=json`)).partial, true);
});

test("after a restart a recording is listed as it was, and reads the same", async (t) => {
  const { server, actor } = await setUp(t);
  const spec = {
    store: "file",
    name: "kept",
    process: "actor",
    providers: [{ name: "Test-*", filter: "number < 900" }],
  };
  const [stopped, running] = [await server.session(spec), await server.session({ store: "file" })];
  await server.session();
  await actor.do("emit", 0, 1000);
  const before = await server.post(`${stopped}/stop`);
  assert.deepEqual([before.events, before.left_out.filter, before.first_seq, before.last_seq], [900, 100, 1, 900]);
  assert.deepEqual(
    before.processes.map(({ pid, name }) => [pid, name]),
    [[actor.pid, "actor"]],
  );
  assert.equal(before.bytes, statSync(filesOf(before)[0]).size);
  const lines = await server.get(`${stopped}/events`);
  await server.stop();

  const next = await successorOf(server);
  const [first, second, ...others] = (await next.get("/v1/sessions")).sessions;
  assert.deepEqual([first, others], [before, []]);
  assert.equal(await next.get("/v1/sessions/kept/events"), lines);
  assert.deepEqual([second.reason, second.cut_short, second.events], ["shutdown", false, 1000]);
  assert.deepEqual(numbersOf(await next.finish(running)), range(0, 1000));
});

test("a server that is killed while recording leaves a file with all but the last second", async (t) => {
  const { server, actor } = await setUp(t, ["heap jit 0x1000 0xf000", `add 0 ${METHOD} 0x1000 0x40 hot`]);
  const session = await server.session({ store: "file", providers: [{ name: "Test-*" }] });
  const { folder } = await server.get(session);
  // A few events fill no block, so only the passing of time brings them to the file.
  await actor.do("emit", 0, 3);
  await waitFor("the events to reach the file", async () => numbersOf((await print(t, folder)).records).length === 3);
  await actor.do("emit", 0, 50000, 3);
  await waitFor("the burst to reach the file", async () =>
    (await print(t, folder, "--after", "50002")).output.includes('"seq"'),
  );
  actor.send("emit", 0, 100000, 50003);
  await server.kill();

  const next = await successorOf(server);
  const found = await next.get(session);
  assert.deepEqual([found.state, found.reason, found.cut_short], ["stopped", "error", true]);
  const records = await next.finish(session);
  assert.ok(found.events >= 50003);
  assert.deepEqual(numbersOf(records), range(0, found.events));
  assert.match(records.at(-2).detail, /cut short/);
  assert.equal((await next.get(`${session}/symbols/0x1010?at=${found.first_time}`)).name, "hot");
  assert.equal((await next.get(`${session}/symbols/0x1010`)).uncertain, true, "its last changes may be missing");

  const copy = await print(t, saveFile(t, await download(next, session)), "--strict");
  assert.deepEqual([copy.status, numbersOf(copy.records).length], [1, found.events]);
  assert.match(copy.errors, /cut short/);
});

test("a snapshot is of one moment, and the flight recorder runs on", async (t) => {
  const { server, actor } = await setUp(t, ["heap jit 0x1000 0xf000", `add 0 ${METHOD} 0x1000 0x40 hot`]);
  const session = await server.session({ name: "flight", max_bytes: "64K", providers: [{ name: "Test-*" }] });
  await actor.do("emit", 0, 5000);
  const reply = await server.request("POST", "/v1/sessions/flight/snapshot", { name: "evidence" });
  const { id, state, store, source, events } = reply.json;
  assert.deepEqual([reply.status, reply.headers.location], [201, `/v1/sessions/${id}`]);
  assert.deepEqual([state, store, events, `/v1/sessions/${source.session}`], ["stopped", "file", 5000, session]);
  await actor.do("emit", 0, 5000, 5000);
  assert.equal((await server.get(session)).state, "running");

  const records = await server.finish("/v1/sessions/evidence");
  assert.ok(records[0].count > 3000 && records[0].count < 4000);
  assert.deepEqual(numbersOf(records), range(records[0].count, 5000));
  await server.stop();
  const next = await successorOf(server);
  assert.deepEqual(await next.get("/v1/sessions/evidence"), reply.json);
  assert.equal((await next.get("/v1/sessions/evidence/symbols/0x1000")).name, "hot");
});

test("copies of a session that is overwriting fast have no hole in them", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session({ max_bytes: "1M", wait: "1s" });
  await actor.do("emit", 0, 30000);
  for (let round = 0; round < 4; round++) {
    actor.send("emit", 0, 3000000);
    const copy =
      round % 2
        ? await upload(server, await download(server, session))
        : `/v1/sessions/${(await server.post(`${session}/snapshot`)).id}`;
    const records = await server.finish(copy);
    assert.equal(checkSeqs(records), (await server.get(copy)).last_seq);
    assert.deepEqual(
      records.slice(1).filter(({ type }) => type === "gap"),
      [],
    );
    assert.ok(eventsOf(records).length > 19000);
    await actor.readLine();
  }
});

test("a running recording can be read from anywhere, and downloaded", async (t) => {
  const { server, actor } = await setUp(t);
  const session = await server.session({ store: "file", max_bytes: "1G", rotate_bytes: "16K", wait: "1s" });
  await actor.do("emit", 0, 60000);
  await waitFor("files", async () => (await server.get(session)).files > 2);
  const follower = await server.webSocket(`${session}/events?after=10`);
  await actor.do("emit", 0, 10, 60000);
  const copy = await print(t, saveFile(t, await download(server, session)), "--strict");
  assert.deepEqual([copy.status, numbersOf(copy.records)], [0, range(0, 60010)]);
  await server.post(`${session}/stop`);
  assert.deepEqual(numbersOf(await follower.all()), range(10, 60010));
  assert.deepEqual(numbersOf(parseLines(await server.get(`${session}/events?last=3&filter=number<100`))), [97, 98, 99]);
});

test("a selection gives the same from a file, from a copy of that selection, and from memory", async (t) => {
  const { server, actor } = await setUp(t);
  const [memory, file] = [
    await server.session(),
    await server.session({ store: "file", max_bytes: "1G", rotate_bytes: "32K" }),
  ];
  const times = [];
  for (let part = 0; part < 4; part++) {
    times.push(await actor.now());
    await actor.do("emit", 0, 20000, part * 20000);
  }
  await Promise.all([server.post(`${memory}/stop`), server.post(`${file}/stop`)]);
  const selections = [
    `from=${times[1]}&to=${times[2]}&filter=${encodeURIComponent("number & 0xfff < 3")}`,
    `from=${times[3]}&after=79000`,
    `to=${times[0]}`,
    "filter=number==41234",
    "after=90000",
  ];
  for (const query of selections) {
    const expected = await server.get(`${memory}/trace?format=ndjson&${query}`);
    assert.equal(await server.get(`${file}/trace?format=ndjson&${query}`), expected, query);
    for (const session of [memory, file])
      assert.equal((await print(t, saveFile(t, await download(server, session, `?${query}`)))).output, expected, query);
  }
  const { records } = await print(t, (await server.get(file)).folder, "--from", times[1], "--to", times[2]);
  assert.deepEqual(numbersOf(records), range(20000, 40000));
});

test("a recording knows what was at an address at any time, whatever it takes", async (t) => {
  const { server, actor } = await setUp(t, ["heap jit 0x1000 0xf000", "add-detailed 0 0x1000 detailed 1"]);
  const session = await server.session({ store: "file", providers: [{ name: "Test-*" }], rotate_after: "10ms" });
  const late = await Actor.start(server, {
    name: "late",
    first: ["heap other 0 0", `add 0 ${METHOD} 0x1000 8 its_own`, "start"],
  });
  const steps = [
    `add 0 ${BLOCK} 0x2000 0 stubs`,
    "end 0 0x3000",
    `add 0 ${STUB} 0x2010 0x10 stub`,
    `add 0 ${METHOD} 0x2800 0x40 first`,
    `add 0 ${METHOD} 0x2800 0x20 second`,
    `move 0 ${METHOD} 0x2800 0x4000`,
    `remove 0 ${BLOCK} 0x2000`,
  ];
  const times = [];
  for (const step of steps) {
    await actor.do(...step.split(" "));
    times.push(await actor.now());
    const { files } = await server.get(session);
    await actor.do("emit", 0, 1);
    await waitFor("a new file", async () => (await server.get(session)).files > files);
  }
  const ask = (from, path, query = "") =>
    Promise.all(
      times.flatMap((time) => [
        from.get(`${path}/symbols?at=${time}${query}`),
        ...["0x1014", "0x2014", "0x2810", "0x4000"].map(async (address) => {
          const { status, json } = await from.request("GET", `${path}/symbols/${address}?at=${time}${query}`);
          return status === 200 && json;
        }),
      ]),
    );
  const expected = await ask(server, actor.path);
  assert.deepEqual(await ask(server, session, "&process=actor"), expected);
  const copy = await upload(server, await download(server, session));
  const lastFile = readFileSync(filesOf(await server.post(`${session}/stop`)).at(-1));
  await server.stop();

  const next = await successorOf(server);
  for (const path of [session, copy]) assert.deepEqual(await ask(next, path, `&process=${actor.pid}`), expected);
  const resolved = await next.post(`${session}/symbols/resolve?process=${late.pid}`, { addresses: ["0x1004"] });
  assert.equal(resolved.symbols[0].name, "its_own");
  const alone = await next.get(`${await upload(next, lastFile)}/symbols?process=actor`);
  assert.deepEqual([alone.symbols.map(({ name }) => name), alone.uncertain], [["detailed", "second"], false]);
  assert.equal((await next.request("GET", `${session}/symbols`)).status, 409);
  assert.equal((await next.request("GET", `${session}/symbols?process=nobody`)).status, 404);
});

test("deleting a recording removes its files, also while it is written and read", async (t) => {
  const { server, actor } = await setUp(t);
  for (const stopFirst of [true, false]) {
    const session = await server.session({ store: "file" });
    await actor.do("emit", 0, 200000);
    const { folder } = await (stopFirst ? server.post(`${session}/stop`) : server.get(session));
    const reader = await server.stream(`${session}/events`);
    assert.equal((await server.request("DELETE", session)).status, 204);
    assert.equal(existsSync(folder), false);
    assert.equal(checkSeqs(await reader.all()), 200000);
    assert.equal(totalOf(reader.records, "warning"), 0);
  }
});

test("an upload that is no recording, or is broken off, leaves nothing behind", async (t) => {
  const server = await Server.start(t);
  const folder = join(server.folder, "ringside/recordings");
  for (const [body, detail] of [
    [Buffer.alloc(0), /empty/],
    [Buffer.alloc(3 << 20, "text"), /not a Ringside recording/],
  ]) {
    const { status, json } = await server.request("POST", "/v1/recordings", body);
    assert.equal(status, 400);
    assert.match(json.detail, detail);
  }
  const broken = request(`${server.url}/v1/recordings`, { method: "POST", headers: server.headers }).on(
    "error",
    () => {},
  );
  broken.write(Buffer.alloc(5 << 20));
  await waitFor("the upload to reach the disk", () => readdirSync(folder).length === 2);
  broken.destroy();
  await waitFor("the upload to be removed", () => readdirSync(folder).length === 1);
  assert.deepEqual((await server.get("/v1/sessions")).sessions, []);
});

test("a second server does not touch the first one's recordings, and says so", async (t) => {
  const server = await Server.start(t);
  await server.session({ store: "file" });
  const args = ["--data-dir", join(server.folder, "ringside")];
  const second = await Server.start(t, { args });
  assert.deepEqual((await second.get("/v1/sessions")).sessions, []);
  const attempts = [
    ["/v1/sessions", { store: "file" }],
    [`${await second.session()}/snapshot`, {}],
    ["/v1/recordings", "x"],
  ];
  for (const [path, body] of attempts) {
    const { status, json } = await second.request("POST", path, body);
    assert.equal(status, 409);
    assert.match(json.detail, /another server had .*recordings.*--data-dir/);
  }
  await waitFor("its warning", () => /keeps no recordings/.test(second.child.errors));
});

test("ringside record writes a file until it is interrupted or its time is up", async (t) => {
  const { server, actor } = await setUp(t);
  const cwd = makeFolder(t);
  const command = server.spawn(RINGSIDE, ["record", "actor", "--filter", "number < 70", "-o", "a.ringside", "--json"], {
    cwd,
  });
  await waitFor("the recording to begin", () => /Ctrl-C/.test(command.errors));
  await actor.do("emit", 0, 100);
  command.kill("SIGINT");
  const { status, output, errors } = await command.wait();
  assert.deepEqual([status, JSON.parse(output).events], [0, 70], errors);
  assert.match(errors, /wrote a.ringside: 70 events, 0 lost/);
  assert.deepEqual(numbersOf((await print(t, join(cwd, "a.ringside"))).records), range(0, 70));
  assert.match((await run(t, RINGSIDE, ["print", "a.ringside"], { cwd })).output, /Test-Events.numbered.*number=69/);
  assert.deepEqual((await server.get("/v1/sessions")).sessions, []);

  const record = (...args) => run(t, RINGSIDE, ["record", ...args], { cwd, env: server.env });
  assert.equal((await record("--duration", "10ms", "--keep")).status, 0);
  const [kept] = (await server.get("/v1/sessions")).sessions;
  assert.equal((await print(t, join(cwd, `${kept.id}.ringside`))).records.at(-1).reason, "duration");

  assert.equal((await record("--duration", "soon")).status, 64);
  assert.match((await record("-o", "no/such/folder")).errors, /cannot write no\/such\/folder/);
  assert.equal((await server.get("/v1/sessions")).sessions.length, 1);
});

test("under nohup, ringside record goes on ignoring a hang-up", async (t) => {
  const server = await Server.start(t);
  const command = server.spawn("nohup", [RINGSIDE, "record"], { cwd: makeFolder(t) });
  await waitFor("the recording to begin", () => /Ctrl-C/.test(command.errors));
  const [, ignored] = readFileSync(`/proc/${command.pid}/status`, "utf8").match(/^SigIgn:\t(\w+)/m);
  assert.equal(BigInt(`0x${ignored}`) & 1n, 1n);
  command.kill("SIGTERM");
  assert.equal((await command.wait()).status, 0);
});

test("a second Ctrl-C ends ringside record, and leaves no part of a file", async (t) => {
  const [server, cwd] = [await Server.start(t), makeFolder(t)];
  const command = server.spawn(RINGSIDE, ["record"], { cwd });
  await waitFor("the recording to begin", () => /Ctrl-C/.test(command.errors));
  await server.child.pause();
  await waitFor("the command to end", () => {
    command.kill("SIGINT");
    return !command.running;
  });
  server.child.kill("SIGCONT");
  assert.deepEqual([(await command.wait()).signal, readdirSync(cwd)], ["SIGINT", []]);
});
