// The file format: its documentation, and files that are damaged or made up.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor, METHOD } from "../support/actor.js";
import { BUILD, makeFolder, RINGSIDE, run, SOURCE, waitFor } from "../support/children.js";
import { randomSource } from "../support/random.js";
import { forge, headOf, message, preamble, u64, varints } from "../support/recording-forger.js";
import {
  blocksOf,
  CODE,
  DEFINITIONS,
  RECORDS,
  readRecording,
  SESSION,
  STACKS,
  unpack,
} from "../support/recording-reader.js";
import { checkSeqs, download, parseLines, print, saveFile, stored, upload } from "../support/recordings.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const SAMPLE_PATH = join(SOURCE, "tests/samples/session-1.ringside");
const SAMPLE = readFileSync(SAMPLE_PATH);
const SEEDS = Array.from({ length: Number(process.env.TEST_SEEDS ?? 3) }, (_, i) => i + 1);
const numbered = (records) => records.filter(({ seq }) => seq !== undefined);

test("a reader that follows the documentation reads what the server does", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, {
    first: ["heap jit 0x1000 0xf000", "add-detailed 0 0x1000 detailed 1", "start"],
  });
  const shop = server.spawn(join(BUILD, "lib/ringside/example-shop"), []);
  const session = await server.session({ store: "file", stacks: true });
  for (const command of [
    "mixed é",
    "extremes",
    "no-schema",
    "write misfit 40",
    "write flat 100000",
    "threads 2 20",
    `remove 0 ${METHOD} 0x1000`,
  ])
    await actor.ask(...command.split(" "));
  const follower = await server.stream(`${session}/events`);
  await follower.find((record) => record.span?.phase === "end" && record.activity);
  await follower.find((record) => record.role === "gauge");
  await waitFor("a thread's name", async () =>
    (await server.get(`${session}/threads`)).threads.some(({ name }) => name === "desk"),
  );
  await server.post(`${session}/stop`);
  const live = await follower.all();
  assert.ok(live.some((record) => record.stack?.some(({ name }) => name === "emit_mixed")));
  assert.deepEqual(await server.finish(session), live);

  const file = await download(server, session);
  assert.equal((await print(t, saveFile(t, file))).output, await server.get(`${session}/events`));
  const read = readRecording(file);
  assert.deepEqual(read.records, stored(live));
  assert.deepEqual([read.session.reason, read.session.events], ["stopped", live.at(-1).events]);
  assert.equal(read.processes[read.threads.find(({ name }) => name === "desk").process].pid, shop.pid);
  const [range, ...others] = read.processes.find(({ pid }) => pid === actor.pid).code.values();
  assert.deepEqual(
    [range.name, range.start, range.unloaded, others],
    ["detailed", "0x1000", eventsOf(live, "unload")[0].time, []],
  );
  assert.ok(range.lines.some(([offset]) => offset === 0x10));

  const query = `filter=${encodeURIComponent('provider ~ "Test-T*" || number == 7')}`;
  const selected = parseLines(await server.get(`${session}/trace?format=ndjson&${query}`));
  assert.deepEqual(readRecording(await download(server, session, `?${query}`)).records, stored(selected));
});

/** The records of the original's blocks that `isWhole` accepts. */
function recordsWithin(original, isWhole) {
  const labels = blocksOf(SAMPLE)
    .filter((block) => block.kind === RECORDS && isWhole(block))
    .map(({ label }) => label);
  return original.filter(({ seq }) =>
    labels.some((label) => seq >= label.readBigUInt64LE(0) && seq < label.readBigUInt64LE(8)),
  );
}

/** Stacks have blocks of their own, which may be the ones that are lost. */
const withoutStacks = (records) => numbered(records).map(({ stack, stack_truncated, ...record }) => record);

/** Returns the session and its records, and deletes it. */
async function browse(server, file) {
  const session = await upload(server, file);
  const records = parseLines(await server.get(`${session}/events`));
  const described = await server.get(session);
  await server.expect("DELETE", session);
  return { ...described, records };
}

test("a file that is cut anywhere gives every whole block, and says that it is cut", async (t) => {
  const server = await Server.start(t);
  const original = withoutStacks((await print(t, SAMPLE_PATH)).records);
  const cuts = blocksOf(SAMPLE).flatMap(({ offset, head, end }) => [
    offset,
    offset + 3,
    offset + head.length - 1,
    end - 1,
  ]);
  for (const cut of cuts) {
    const { cut_short, damage, records } = await browse(server, SAMPLE.subarray(0, cut));
    assert.deepEqual(
      withoutStacks(records),
      recordsWithin(original, ({ end }) => end <= cut),
      `at ${cut}`,
    );
    assert.equal(cut_short, true);
    const { offset } = blocksOf(SAMPLE).findLast((block) => block.offset <= cut);
    assert.deepEqual(
      damage.map((part) => [part.offset, part.bytes]),
      cut > offset ? [[offset, cut - offset]] : [],
    );
  }
  const { status, errors } = await print(t, saveFile(t, SAMPLE.subarray(0, -50)));
  assert.equal(status, 0);
  assert.match(errors, /saved.ringside: skipped \d+ damaged bytes at offset \d+.*\n.*cut short/);
});

/** Each returns a file in which the bytes from `at` on, `count` of them, are spoilt. */
const HARMS = [
  (at, count) => Buffer.from(SAMPLE).map((byte, i) => (i >= at && i < at + count ? byte ^ 0x10 : byte)),
  (at, count) => Buffer.concat([SAMPLE.subarray(0, at), SAMPLE.subarray(at + count)]),
  (at, count) => Buffer.concat([SAMPLE.subarray(0, at), Buffer.alloc(count + 7, 0xa5), SAMPLE.subarray(at + count)]),
];

for (const seed of SEEDS) {
  test(`damage to any one block costs no other, and is named (seed ${seed})`, async (t) => {
    const server = await Server.start(t);
    const random = randomSource(seed);
    const original = withoutStacks((await print(t, SAMPLE_PATH)).records);
    for (const [i, block] of [{ offset: 0, end: 24 }, ...blocksOf(SAMPLE)].entries()) {
      const at = block.offset + 1 + random(block.end - block.offset - 2);
      const file = HARMS[(i + seed) % HARMS.length](at, 1 + random(block.end - at - 1));
      const expected = recordsWithin(original, ({ offset }) => offset !== block.offset);
      const { damage, records } = await browse(server, file);
      assert.deepEqual(withoutStacks(records), expected, `at ${at}`);
      assert.deepEqual(
        damage.map(({ offset }) => offset),
        [block.offset],
      );
      assert.equal(checkSeqs(records), original.length);
      if (block.kind !== RECORDS) continue;
      // With its index intact, print finds the damage only as it reads.
      const printed = await print(t, saveFile(t, HARMS[0](block.end - 1, 1)), "--strict");
      assert.deepEqual([printed.status, withoutStacks(printed.records)], [1, expected]);
      assert.match(
        printed.errors,
        new RegExp(`skipped ${block.end - block.offset} damaged bytes at offset ${block.offset}`),
      );
    }
  });

  test(`nonsense under right checksums harms nothing, and every reply stays JSON (seed ${seed})`, async (t) => {
    const server = await Server.start(t);
    const random = randomSource(seed);
    const blocks = unpack(blocksOf(SAMPLE));
    const kinds = [SESSION, DEFINITIONS, RECORDS, RECORDS, STACKS, CODE];
    for (let round = 0; round < 18; round++) {
      const candidates = blocks.filter(({ kind }) => kind === kinds[round % kinds.length]);
      const victim = candidates[random(candidates.length)];
      const spoilt = { ...victim, label: Buffer.from(victim.label), body: Buffer.from(victim.body) };
      for (let left = 1 + random(3); left > 0; left--) {
        const bytes = spoilt.label.length && random(4) === 0 ? spoilt.label : spoilt.body;
        bytes[random(random(2) ? bytes.length : Math.min(bytes.length, 40))] = [0, 1, 0x7f, 0x80, 0xff, random(256)][
          random(6)
        ];
      }
      const session = await upload(server, forge(blocks.map((block) => (block === victim ? spoilt : block))));
      assert.equal(parseLines(await server.get(`${session}/events`)).at(-1).type, "end");
      for (const path of [
        "",
        "/summary",
        "/timeline",
        "/threads",
        "/providers",
        "/symbols?process=actor",
        "/trace?format=chrome",
      ])
        assert.ok((await server.request("GET", session + path)).status < 500, path);
      for (const format of ["ringside", "text", "csv", "perfetto"])
        await download(server, session, `?format=${format}&after=1`);
      await server.expect("DELETE", session);
    }
  });
}

const defining = (fields, id = "p1") => ({
  kind: DEFINITIONS,
  body: message(
    [1, message([2, id], [3, 7], [4, "forged"])],
    [2, message([4, "P"], [5, "e"], [7, 4], ...fields.map((type, i) => [10, message([1, type], [2, `f${i}`])]))],
  ),
});

/** `count` records of type 0 at time 0. `columns` are those of their fields; by default there are none. */
const holding = (count, columns = [0], label = u64(1, count + 1, 0, 0, count, 0)) => ({
  kind: RECORDS,
  label,
  body: Buffer.concat([varints(count, 0, 1, 0, 0, 0, 0, 0), Buffer.from(columns)]),
});

test("what a later release may add is skipped", async (t) => {
  const plain = [defining([2]), holding(2, [1, 8, 9, 0])];
  const extended = [
    { kind: 999, label: u64(1), body: Buffer.from("new") },
    { kind: SESSION, body: Buffer.from('{"novelty":1,"options":{"novelty":1,"name":"later"}}') },
    { kind: DEFINITIONS, body: Buffer.concat([message([99, "new"]), plain[0].body]) },
    holding(2, [1, 8, 9, 77, 1, 5, 5, 0, 0xee], u64(1, 3, 0, 0, 2, 0, 42)),
  ];
  const [old, later] = await Promise.all(
    [plain, extended].map((blocks) => print(t, saveFile(t, forge(blocks)), "--strict")),
  );
  assert.deepEqual(
    eventsOf(old.records).map(({ fields }) => fields.f0),
    [8, 9],
  );
  assert.deepEqual([later.status, later.output], [0, old.output]);
});

test("a block that lies is skipped, with the reason", async (t) => {
  const server = await Server.start(t);
  const bomb = execFileSync("zstd", ["-c"], { input: Buffer.alloc(64 << 20) });
  const cases = [
    [[defining([]), holding(65537)], /cannot be decoded/],
    [[defining(Array(64).fill(5)), holding(65536, Array(65).fill(0))], /cannot be decoded/],
    [[defining([13]), holding(2, [16, 0xff, 0xff, 3, 0])], /cannot be decoded/],
    [[defining([5]), holding(1, [9, ...Array(10).fill(0)])], /cannot be decoded/],
    [[defining([]), holding(1, [6, 1, 4, 0])], /cannot be decoded/],
    [[defining([]), holding(1, [0], u64(1, 2, 5, 9, 1, 0))], /cannot be decoded/],
    [[defining([]), holding(1, [0], u64(1, 9, 0, 0, 1, 0))], /cannot be decoded/],
    [[defining([]), holding(1, [0], u64(1, -1, 0, 0, 1, 0))], /out of order/],
    [[holding(1)], /schema .* is missing/],
    [[defining([15]), holding(1)], /make no sense/],
    [[defining([], 'p"1'), holding(1)], /make no sense/],
    [
      [defining([]), { ...holding(1), body: bomb, claims: { codec: 1, bodyBytes: 16 << 20 } }],
      /cannot be decompressed/,
    ],
    [[{ kind: SESSION, body: Buffer.from("[".repeat(5000)) }], /no JSON/],
  ];
  for (const [blocks, reason] of cases) {
    const { damage, records } = await browse(server, forge(blocks));
    assert.match(damage[0]?.reason ?? "none", reason);
    assert.deepEqual(eventsOf(records), []);
  }
});

test("an index that lies is not believed, and heads that claim the same bytes do not take for ever", async (t) => {
  const blocks = [defining([]), holding(3)];
  for (const edit of [(index) => index.subarray(0, 40), (index) => Buffer.concat([index, index]), () => u64(-1)]) {
    const { status, records } = await print(t, saveFile(t, forge(blocks, edit)), "--strict");
    assert.deepEqual([status, eventsOf(records).length], [0, 3]);
  }
  const head = headOf({ kind: RECORDS, label: u64(1, 2, 0, 0, 0, 0), claims: { storedBytes: 8 << 20 } });
  const { errors } = await print(t, saveFile(t, Buffer.concat([preamble(), Buffer.alloc(16 << 20, head)])));
  assert.match(errors, /skipped 16777216 damaged bytes/);
});

test("a recording inside another is not taken for a part of it", async (t) => {
  const file = forge([defining([]), { kind: 999, body: SAMPLE }, holding(3)]);
  file[blocksOf(file)[1].offset] = 0;
  const { records } = await print(t, saveFile(t, file.subarray(0, -1)));
  assert.deepEqual(
    eventsOf(records).map(({ provider }) => provider),
    ["P", "P", "P"],
  );
});

test("a file of a newer format, or of none, says so", async (t) => {
  const newer = Buffer.concat([preamble(2), Buffer.alloc(100)]);
  for (const [path, cause] of [
    [saveFile(t, newer), /version 2 of the format.*use a newer Ringside/],
    [saveFile(t, "some text"), /not a Ringside recording/],
    [makeFolder(t), /no file that ends in .ringside/],
    ["/dev/null", /not a plain file/],
    ["missing", /missing: No such file/],
  ]) {
    const { status, errors } = await run(t, RINGSIDE, ["print", path]);
    assert.equal(status, 1);
    assert.match(errors, cause);
  }

  const folder = makeFolder(t);
  mkdirSync(join(folder, "ringside/recordings/s1-later"), { recursive: true });
  writeFileSync(join(folder, "ringside/recordings/s1-later/1.ringside"), newer);
  const server = await Server.start(t, { folder });
  const refusal = await server.request("POST", "/v1/recordings", newer);
  assert.deepEqual([refusal.status, /version 2/.test(refusal.json.detail)], [400, true]);
  assert.match((await server.get("/v1/sessions/s1-later")).error, /version 2/);
  assert.equal((await server.finish("/v1/sessions/s1-later")).at(-1).reason, "error");
});
