// `ringside attach`: a process with no agent, and the perf map that it writes.
import assert from "node:assert/strict";
import {
  appendFileSync,
  chmodSync,
  chownSync,
  closeSync,
  copyFileSync,
  linkSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { Child, makeFolder, onCleanup, output, RINGSIDE, run, waitFor } from "../support/children.js";
import { childrenOf } from "../support/proc.js";
import { isolatedEnvironment, Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const NOBODY = 65534;
const asRoot = { skip: process.getuid() !== 0 && "it takes root to be another user" };

async function startCat(t, command = "cat", args = []) {
  const child = new Child(t, command, args);
  child.process.stdin.write("ready\n");
  await child.readLine();
  return child;
}

/** The test writes the map in the process's place. */
async function setUp(t) {
  const server = await Server.start(t);
  const child = await startCat(t);
  const { pid } = child;
  const map = `/tmp/perf-${pid}.map`;
  rmSync(map, { force: true });
  onCleanup(t, () => rmSync(map, { force: true }));
  return {
    ...{ server, child, pid, map },
    attach: () => server.post("/v1/processes", { pid }),
    describe: () => server.get(`/v1/processes/${pid}`),
    names: async () => (await server.symbols(pid)).map(({ name }) => name),
  };
}

test("a process is adopted once, and its exit is noticed", async (t) => {
  const { server, child, pid } = await setUp(t);
  const first = await server.request("POST", "/v1/processes", { pid });
  const { id, name, state, agent_version, perf_map } = first.json;
  assert.deepEqual([first.status, name, state, agent_version, perf_map], [201, "cat", "running", null, null]);
  const second = await server.request("POST", "/v1/processes", { pid });
  assert.deepEqual([second.status, second.json.id], [200, id]);
  const printed = await output(t, RINGSIDE, ["attach", pid], { env: server.env });
  assert.equal(printed, `cat is attached as ${id} (native, 0 ranges of generated code)\n`);
  assert.deepEqual((await server.post("/v1/sessions", {})).unresponsive, []);

  child.kill("SIGKILL");
  await server.exited(id);
  assert.equal((await server.get("/v1/processes")).processes.length, 1);
});

test("its native code resolves", async (t) => {
  const { server, pid, attach } = await setUp(t);
  await attach();
  const [, start] = readFileSync(`/proc/${pid}/maps`, "utf8").match(/^(\w+)-\w+ r-xp .*\/libc[.-]/m);
  const [symbol] = await server.resolve(pid, [BigInt(`0x${start}`) + 0x10000n]);
  assert.match(symbol.module, /libc/);
});

test("a request that cannot be met says why", async (t) => {
  const { server, child, pid } = await setUp(t);
  const actor = await Actor.start(server);
  child.kill("SIGKILL");
  await child.wait();
  for (const [body, status, detail] of [
    [{ pid }, 404, /no running process/],
    [{ pid: actor.pid }, 409, /has an agent, and is listed already as p\d/],
    [{}, 400, /^pid: it is missing/],
    [{ pid: 0 }, 400, /^pid: /],
    [{ pid: -1 }, 400, /^pid: /],
    [{ pid: 1.5 }, 400, /^pid: /],
    [{ pid: 2 ** 32 + actor.pid }, 400, /^pid: /],
    [{ pid, name: "x" }, 400, /name/],
  ]) {
    const reply = await server.request("POST", "/v1/processes", body);
    assert.equal(reply.status, status, reply.text);
    assert.match(reply.json.detail, detail);
  }
  const statusOf = async (...args) => (await run(t, RINGSIDE, ["attach", ...args], { env: server.env })).status;
  assert.deepEqual([await statusOf(), await statusOf("cat"), await statusOf(pid)], [64, 64, 1]);
});

test("a server that may not inspect the process says so", asRoot, async (t) => {
  const child = await startCat(t);
  const folder = makeFolder(t);
  chmodSync(folder, 0o777);
  copyFileSync(RINGSIDE, join(folder, "ringside"));
  const options = { env: isolatedEnvironment(folder), uid: NOBODY, gid: NOBODY };
  const server = new Child(t, join(folder, "ringside"), ["serve", "--listen", "127.0.0.1:0"], options);
  const url = (await server.readLine()).match(/http:\/\/\S+/)[0];
  const { status, errors } = await run(t, RINGSIDE, ["attach", "--url", url, child.pid], { env: options.env });
  assert.equal(status, 1);
  assert.match(errors, /the server \(uid 65534\) has no permission to inspect process/);
});

test("a map is read as runtimes write it, and what cannot be is counted", async (t) => {
  const { server, pid, map, attach } = await setUp(t);
  const lines = [
    "\ufeff1000 10 first\r\n\r\n",
    "0x2000 0X1F  JS:*a b  c \n",
    "not a line\n",
    "3000\t0\tlabel\n",
    "2004 0 a label inside\n",
    Buffer.from("4000 8 bad\xff\0byte\n", "latin1"),
    `5000 8 ${"é".repeat(200000)}\n`,
    "ffffffffffffffff 2 wraps\n6000 8\n",
  ];
  writeFileSync(map, Buffer.concat(lines.map((line) => Buffer.from(line))));
  const { perf_map, warnings } = await attach();
  assert.deepEqual(
    (await server.symbols(pid)).map(({ start, size, name }) => [start, size, name]),
    [
      ["0x1000", 16, "first"],
      ["0x2000", 31, "JS:*a b  c"],
      ["0x3000", 1, "label"],
      ["0x4000", 8, "bad\ufffd byte"],
      ["0x5000", 8, "é".repeat(2047)],
    ],
  );
  assert.deepEqual(perf_map, { lines: 6, unreadable_lines: 3, unfinished_line: false });
  assert.match(warnings.join(), /line 4 is the first/);
});

test("a map that comes later is followed unasked, and a reused address keeps its past", async (t) => {
  const { server, pid, map, attach } = await setUp(t);
  await attach();
  const stream = await server.stream("/v1/events?provider=Ringside-Code&rundown=none");
  writeFileSync(map, "1000 10 old\n");
  const { time } = await stream.find(({ fields }) => fields?.name === "old");
  appendFileSync(map, "1000 20 new\n");
  await stream.find(({ fields }) => fields?.name === "new");
  const story = eventsOf(stream.records).map(({ event, fields }) => `${event} ${fields.name}`);
  assert.deepEqual(story, ["load old", "unload old", "load new"]);
  assert.equal((await server.resolve(pid, [0x1000], [time]))[0].name, "old");
});

test("a recording has the same lifetimes as the process, for lines from before it was attached too", async (t) => {
  const { server, pid, map, attach, names } = await setUp(t);
  const session = await server.session({ store: "file" });
  writeFileSync(map, "1000 10 old\n");
  const { connected_at } = await attach();
  assert.deepEqual(await names(), ["old"]);
  writeFileSync(map, "2000 10 new\n");
  assert.deepEqual(await names(), ["new"]);
  await server.finish(session);
  for (const path of [`/v1/processes/${pid}`, session]) {
    const namesAt = async (query) => (await server.get(`${path}/symbols?${query}`)).symbols.map(({ name }) => name);
    assert.deepEqual([await namesAt(`at=${connected_at}`), await namesAt("")], [["old"], ["new"]], path);
  }
});

test("a half-written line waits for its end, or for the process's", async (t) => {
  const { server, child, pid, map, attach, describe, names } = await setUp(t);
  writeFileSync(map, "1000 10 wh");
  await attach();
  assert.deepEqual([await names(), (await describe()).perf_map.unfinished_line], [[], true]);
  appendFileSync(map, "ole\n2000 10 last");
  assert.deepEqual(await names(), ["whole"]);
  child.process.stdin.end();
  await server.exited(pid);
  assert.deepEqual(await names(), ["whole", "last"]);
});

test("a map that is truncated, rewritten or replaced is read anew", async (t) => {
  const { map, attach, names } = await setUp(t);
  writeFileSync(map, "1000 10 one\n2000 10 two\n");
  await attach();
  writeFileSync(map, "3000 10 short\n");
  assert.deepEqual(await names(), ["short"]);
  writeFileSync(map, "4000 10 longer than before\n");
  assert.deepEqual(await names(), ["longer than before"]);
  writeFileSync(`${map}.new`, "5000 10 replaced\n");
  renameSync(`${map}.new`, map);
  assert.deepEqual(await names(), ["replaced"]);
  rmSync(map);
  assert.deepEqual(await names(), ["replaced"]);
});

test("a large map is whole before a lookup is answered", async (t) => {
  const { server, pid, map, attach } = await setUp(t);
  await attach();
  writeFileSync(map, Array.from({ length: 100000 }, (_, i) => `${(i + 1).toString(16)}0 10 f${i}\n`).join(""));
  assert.equal((await server.resolve(pid, [100000 * 16]))[0].name, "f99999");
});

const strangers = {
  "is a symbolic link": (map, file) => symlinkSync(file, map),
  "has several hard links": (map, file) => linkSync(file, map),
  "is not a regular file": (map, _, t) => output(t, "mkfifo", [map]),
  "is older than the process": (map, file) => {
    utimesSync(file, 1, 1);
    renameSync(file, map);
  },
  "belongs to another user": (map, file) => {
    chownSync(file, NOBODY, NOBODY);
    renameSync(file, map);
  },
};

for (const [objection, place] of Object.entries(strangers)) {
  test(`a map is ignored while it ${objection}`, objection.includes("user") ? asRoot : {}, async (t) => {
    const { map, attach, names } = await setUp(t);
    const file = `${map}.other`;
    onCleanup(t, () => rmSync(file, { force: true }));
    writeFileSync(file, "1000 10 not its own\n");
    await place(map, file, t);
    assert.deepEqual((await attach()).warnings, [`${map} is ignored while it ${objection}`]);
    assert.deepEqual(await names(), []);
    rmSync(map);
    writeFileSync(map, "2000 10 its own\n");
    assert.deepEqual(await names(), ["its own"]);
  });
}

test("a removed map is still followed unasked when a file that is ignored takes its name", async (t) => {
  const { server, map, attach, describe } = await setUp(t);
  const writer = openSync(map, "a");
  onCleanup(t, () => closeSync(writer));
  await attach();
  const stream = await server.stream("/v1/events?provider=Ringside-Code&rundown=none");
  const file = `${map}.other`;
  onCleanup(t, () => rmSync(file, { force: true }));
  writeFileSync(file, "1000 10 not its own\n");
  strangers["is older than the process"](map, file);
  await waitFor("the warning", async () => (await describe()).warnings.length > 0);
  for (const name of ["first", "second", "third"]) {
    appendFileSync(writer, `2000 10 ${name}\n`);
    await stream.find(({ fields }) => fields?.name === name);
  }
  writeFileSync(map, "3000 10 written anew\n");
  await stream.find(({ fields }) => fields?.name === "written anew");
});

test("in a container, the map is the one under its own root and inner pid", async (t) => {
  const server = await Server.start(t);
  const inner = join(server.folder, "tmp");
  mkdirSync(inner);
  const namespaces = ["--user", "--map-root-user", "--pid", "--mount", "--fork", "--kill-child"];
  if ((await run(t, "unshare", [...namespaces, "true"])).status !== 0) return t.skip("namespaces are not allowed");
  const script = 'mount --bind "$0" /tmp && echo "1000 10 inside" > /tmp/perf-$$.map && exec cat';
  const outer = await startCat(t, "unshare", [...namespaces, "sh", "-c", script, inner]);
  const [pid] = childrenOf(outer.pid);
  const process = await server.post("/v1/processes", { pid });
  assert.equal(process.pid, 1);
  assert.equal((await server.resolve(process.id, [0x1000]))[0].name, "inside");
});

test("Node's own map gives names to its functions", async (t) => {
  const server = await Server.start(t);
  const script = "process.stdin.on('data', function answer(line) { process.stdout.write(line); })";
  const flags = ["--perf-basic-prof", "--interpreted-frames-native-stack", "--no-logfile-per-isolate"];
  const child = await startCat(t, process.execPath, [...flags, `--logfile=${server.folder}/log`, "-e", script]);
  onCleanup(t, () => rmSync(`/tmp/perf-${child.pid}.map`, { force: true }));
  const { perf_map } = await server.post("/v1/processes", { pid: child.pid });
  assert.equal(perf_map.unreadable_lines, 0);
  await waitFor("the function", async () => (await server.symbols(child.pid)).some(({ name }) => /answer /.test(name)));
});

test("nothing wakes the server while the map stays as it is", async (t) => {
  const { server, map, attach } = await setUp(t);
  writeFileSync(map, "1000 10 still\n");
  await attach();
  const switches = () => readFileSync(`/proc/${server.child.pid}/status`, "utf8").match(/^voluntary.*/m)[0];
  let [last, quietProbes] = ["", 0];
  await waitFor("a second with no wake-up", () => {
    quietProbes = switches() === last ? quietProbes + 1 : 0;
    last = switches();
    return quietProbes === 110;
  });
});
