// The perf map and jitdump, live and on demand. tests/runtimes/ has perf itself read them.
import assert from "node:assert/strict";
import { chownSync, linkSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor, BLOCK, HELPER, METHOD, STUB } from "../support/actor.js";
import { makeFolder, onCleanup } from "../support/children.js";
import { isolatedEnvironment, Server } from "../support/server.js";

const ODD_NAME = Buffer.from("two\nlines \xff", "latin1");

const CALLS = [
  ["heap", "jit", 0x1000, 0xf000],
  ["end", 0, 0x4000],
  ["add", 0, METHOD, 0x1000, 0x40, ODD_NAME],
  ["add", 0, HELPER, 0x1040, 0x18, "barrier"],
  ["add", 0, BLOCK, 0x2000, 0, "stubs"],
  ["add", 0, STUB, 0x2000, 0x10, "first"],
  ["add", 0, STUB, 0x2020, 0x10, "second"],
  ["add", 0, BLOCK, 0x3000, 0x10, "covered"],
  ["add", 0, STUB, 0x3000, 0x10, "whole"],
];

const OUTER = ["1000 40 two lines \ufffd", "1040 18 barrier"];
const EXPECTED = {
  blocks: [...OUTER, "2000 1000 stubs", "3000 10 covered"],
  individual: [...OUTER, "2000 10 first", "2010 10 stubs", "2020 10 second", "2030 fd0 stubs", "3000 10 whole"],
};

const linesOf = (text) =>
  text
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => line.replace(/^0*(\w+) 0*/, "$1 "))
    .sort();

function liveMapOf(t, pid) {
  const path = `/tmp/perf-${pid}.map`;
  onCleanup(t, () => rmSync(path, { force: true }));
  return path;
}

for (const setting of ["blocks", "individual"]) {
  test(`the live map with ${setting} needs no server, and no two of its lines overlap`, async (t) => {
    const env = { ...isolatedEnvironment(makeFolder(t)), RINGSIDE_PERFMAP: setting };
    const actor = await Actor.start({ owner: t, env }, { first: [] });
    const path = liveMapOf(t, actor.pid);
    for (const call of CALLS) await actor.do(...call);
    assert.deepEqual(linesOf(readFileSync(path, "utf8")), EXPECTED[setting]);
    const child = await actor.do("fork", 0);
    assert.deepEqual(linesOf(readFileSync(liveMapOf(t, child), "utf8")), EXPECTED[setting]);
  });

  test(`the map on demand gives either form while the live setting is ${setting}`, async (t) => {
    const server = await Server.start(t);
    const actor = await Actor.start(server, { env: { RINGSIDE_PERFMAP: setting } });
    liveMapOf(t, actor.pid);
    for (const call of CALLS) await actor.do(...call);
    const mapWith = (query) => server.get(`${actor.path}/perfmap${query}`);
    assert.equal(await mapWith(""), `${EXPECTED.blocks.join("\n")}\n`);
    assert.equal(await mapWith("?stubs=Individual"), `${EXPECTED.individual.join("\n")}\n`);
    assert.equal((await server.symbols(actor.pid))[0].name, "two\nlines \ufffd");
  });
}

const TRAPS = [
  ["a symbolic link", symlinkSync],
  ["a hard link", linkSync],
];
// Only root can give a file away, and only root could then write to it.
if (process.getuid() === 0) {
  TRAPS.push([
    "another user's file",
    (victim, path) => {
      writeFileSync(path, readFileSync(victim));
      chownSync(path, 65534, 65534);
    },
  ]);
}

for (const [trap, lay] of TRAPS) {
  test(`the live map is never written through ${trap}`, async (t) => {
    const server = await Server.start(t);
    const actor = await Actor.start(server, { env: { RINGSIDE_PERFMAP: "blocks" }, first: [] });
    const [path, victim] = [liveMapOf(t, actor.pid), liveMapOf(t, `victim-${actor.pid}`)];
    writeFileSync(victim, "precious");
    lay(victim, path);
    for (const call of [["start"], ...CALLS]) await actor.do(...call);
    assert.equal(readFileSync(path, "utf8"), "precious");
    assert.match((await server.get(actor.path)).warnings[0], /\.map is not written: it is /);
  });
}

/** The code loads of a dump, each with the lines of the record before it. */
function readJitdump(bytes) {
  assert.deepEqual([bytes.readUInt32LE(0), bytes.readUInt32LE(4)], [0x4a695444, 1]);
  const loads = [];
  let lines = [];
  for (let at = bytes.readUInt32LE(8); at < bytes.length; at += bytes.readUInt32LE(at + 4)) {
    const record = bytes.subarray(at, at + bytes.readUInt32LE(at + 4));
    if (record.readUInt32LE(0) === 2) {
      for (let entry = 32; entry < record.length; entry = record.indexOf(0, entry + 16) + 1)
        lines.push(record.readUInt32LE(entry + 8));
      continue;
    }
    const nameEnd = record.indexOf(0, 56);
    loads.push({
      name: record.toString("utf8", 56, nameEnd),
      start: Number(record.readBigUInt64LE(32)),
      code: [...record.subarray(nameEnd + 1)],
      lines,
    });
    lines = [];
  }
  return loads;
}

test("a jitdump has code bytes and lines, live and on demand, and survives unmapped code", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { env: { RINGSIDE_JITDUMP: server.folder } });
  const base = await actor.do("map", 4096);
  await actor.do("heap", "jit", 0, 0);
  await actor.do("add-detailed", 0, base, "method", 0);
  await actor.do("add", 0, HELPER, 0x1000, 4, "unmapped");
  const expected = [
    { name: "method", start: base, code: Array.from({ length: 256 }, (_, i) => i % 251), lines: [10, 3, 12, 12] },
    { name: "unmapped", start: 0x1000, code: [0, 0, 0, 0], lines: [] },
  ];
  assert.deepEqual(readJitdump(readFileSync(join(server.folder, `jit-${actor.pid}.dump`))), expected);
  assert.match(readFileSync(`/proc/${actor.pid}/maps`, "utf8"), /r-xp .*\/jit-\d+\.dump/);

  const download = await server.request("GET", `${actor.path}/jitdump`);
  assert.deepEqual([readJitdump(download.bytes), download.headers["ringside-code-bytes"]], [expected, "present"]);
  actor.kill("SIGKILL");
  await server.exited(actor.pid);
  assert.equal((await server.request("GET", `${actor.path}/jitdump`)).headers["ringside-code-bytes"], "missing");
});
