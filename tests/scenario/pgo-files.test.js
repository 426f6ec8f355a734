// Profiles are saved, merged, shown, and loaded into a later run.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { output, RINGSIDE, run } from "../support/children.js";
import * as pgo from "../support/pgo.js";
import { Server } from "../support/server.js";

const { allocate, block, LIVE, LOADED, readProfile, refusal, setSchema, types, values } = pgo;
const SCHEMA = [block(0), ...types(1), ...values(2)];

/** A run that meets one class, under a handle of its own. Returns the actor and its file. */
async function train(server, calls, handle, name, { hash = 7, schema = SCHEMA } = {}) {
  const actor = await Actor.start(server);
  await actor.do("pgo-name", "type", handle, name);
  await allocate(actor, schema, "draw", handle, hash);
  await actor.do("pgo-count", 0, calls);
  await actor.do("pgo-sample", 2, calls, handle);
  if (schema.length > 3) await actor.do("pgo-sample", 4, 2, 0, calls);
  const file = join(server.folder, `${actor.pid}.pgo`);
  await actor.do("pgo-save", file, LIVE);
  return { actor, file };
}

const command = (server, ...args) => output(server.owner, RINGSIDE, ["pgo", ...args], { env: server.env });

test("the program, the download and the command save the same documented bytes", async (t) => {
  const server = await Server.start(t);
  const { actor, file } = await train(server, 64, 100, "Circle");
  const bytes = readFileSync(file);
  const data = [[64], [64], [["Circle", 64]], [2], [0, 64].map((value) => [value, 1])];
  assert.deepEqual(readProfile(bytes), { runs: 1, methods: [{ name: "draw", hash: 7, schema: SCHEMA, data }] });
  assert.deepEqual((await server.request("GET", `${actor.path}/pgo/profile`)).bytes, bytes);
  const said = await command(server, "save", `${actor.pid}`, "--output", `${file}.copy`, "--json");
  assert.deepEqual(JSON.parse(said), { path: `${file}.copy`, bytes: bytes.length });
  assert.deepEqual(readFileSync(`${file}.copy`), bytes);
  assert.match(
    await command(server, "show", "--process", `${actor.pid}`),
    /64 {2}draw\n +64 {2}at 1, types: Circle 100%/,
  );
});

test("a merge weighs each run by its calls, in any order, and keeps changed code apart", async (t) => {
  const server = await Server.start(t);
  const runs = [
    await train(server, 320, 100, "Circle"),
    await train(server, 640, 200, "Circle"),
    await train(server, 320, 100, "Square"),
    await train(server, 5, 100, "Square", { hash: 8 }),
  ].map(({ file }) => file);
  const [one, other] = ["one", "other"].map((name) => join(server.folder, name));
  await command(server, "merge", ...runs, "--output", one);
  await command(server, "merge", "--output", other, runs[3], runs[1]);
  await command(server, "merge", "--output", other, runs[2], other, runs[0]);
  assert.deepEqual(readFileSync(other), readFileSync(one));

  const shown = JSON.parse(await command(server, "show", one, "--json"));
  const summary = ({ calls, histograms }) => [
    calls,
    ...histograms[0].likely.map((each) => `${each.name} ${each.likelihood}`),
  ];
  assert.deepEqual(
    [shown.runs, ...shown.methods.map(summary)],
    [4, [1280, "Circle 75", "Square 25"], [5, "Square 100"]],
  );
  assert.match(
    await command(server, "show", one, "--method=d*", "--limit=1"),
    /1280 {2}at 0, block\n.*Methods: 1 of 2/s,
  );
  assert.match(await command(server, "show", one, "--method=0"), /Methods: 0 of 0/, "a saved method has no id");
});

test("a later run gets the data under its own handles, and none for changed code or another schema", async (t) => {
  const server = await Server.start(t);
  const later = await Actor.start(server);
  await later.do("pgo-load", (await train(server, 960, 100, "Circle")).file);
  await later.do("pgo-load", (await train(server, 320, 200, "Square", { schema: SCHEMA.slice(0, 3) })).file);
  const read = async (schema, name = "draw", hash = 7, ...size) => {
    await setSchema(later, schema);
    return later.ask("pgo-read", name, 55, hash, ...size);
  };
  const likely = async (table) => [await later.do("pgo-likely", table, 0), await later.do("pgo-likely", table, 1)];

  await later.do("pgo-name", "type", 100, "Square");
  assert.equal(await read(types(1)), LOADED);
  assert.deepEqual(await likely(1), [100025, 0], "a class that this run has not named keeps its share");
  await later.do("pgo-name", "type", 900, "Circle");
  await read(types(1));
  assert.deepEqual(await likely(1), [900075, 100025]);
  await later.do("pgo-name", "type", 900, "Reused");
  await read(types(1));
  assert.deepEqual(await likely(1), [100025, 0]);

  await read(SCHEMA);
  assert.equal(await later.do("pgo-peek", 0), 960, "a run that lacks some entries has no part");
  assert.deepEqual(await likely(4), [50, 960050]);
  assert.equal(await read(SCHEMA, "draw", 8), refusal("ESTALE"));
  assert.equal(await read([...SCHEMA, block(3)]), refusal("ESTALE"));
  assert.equal(await read(SCHEMA, "other"), refusal("ENOENT"));
  assert.equal(await read(SCHEMA, "draw", 7, 8), refusal("ERANGE"));

  await allocate(later, SCHEMA, "draw", 55);
  assert.equal(await later.do("pgo-count", 0, 40), 40);
  assert.deepEqual([await read(SCHEMA), await later.do("pgo-peek", 0)], [LIVE | LOADED, 1000]);
  const saved = async (sources) => {
    await later.do("pgo-save", join(server.folder, "again"), sources);
    const { runs, methods } = readProfile(readFileSync(join(server.folder, "again")));
    return [runs, ...methods.map(({ data }) => data[0][0])];
  };
  assert.deepEqual(
    [await saved(LIVE), await saved(LIVE | LOADED)],
    [
      [1, 40],
      [3, 320, 1000],
    ],
  );
});

test("a bad file is refused by name and cause, and a failed save or merge leaves the old file", async (t) => {
  const server = await Server.start(t);
  const { actor, file } = await train(server, 64, 100, "Circle");
  const bytes = readFileSync(file);
  const changed = (at) => Buffer.from(bytes).fill(9, at, at + 1);
  const body = changed(28).subarray(0, -4);
  const cases = [
    [Buffer.alloc(0), "EBADMSG", "it is not a PGO profile"],
    [bytes.subarray(0, -1), "EBADMSG", "it is cut short"],
    [changed(60), "EBADMSG", "it is damaged: its checksum is wrong"],
    [Buffer.concat([body, pgo.checksumOf(body)]), "EBADMSG", "it is damaged: its contents break the format"],
    [changed(8), "ENOTSUP", "it is of a later version of the format"],
  ];
  const bad = join(server.folder, "bad");
  for (const [contents, error, reason] of cases) {
    writeFileSync(bad, contents);
    assert.equal(await actor.ask("pgo-load", bad), refusal(error));
    const { status, errors } = await run(t, RINGSIDE, ["pgo", "merge", file, bad, "--output", file]);
    assert.deepEqual([status, errors], [1, `ringside: ${bad}: ${reason}\n`]);
  }
  assert.equal(await actor.ask("pgo-load", server.folder), refusal("EINVAL"));
  assert.equal(await actor.ask("pgo-save", server.folder, LIVE), refusal("EINVAL"));
  assert.equal(await actor.ask("pgo-save", join(bad, "below"), LIVE), refusal("ENOTDIR"));
  assert.equal(await actor.ask("pgo-save", file, 0), refusal("EINVAL"));
  await actor.do("limit-file-size", 50);
  assert.equal(await actor.ask("pgo-save", file, LIVE), refusal("EFBIG"));
  assert.deepEqual(readFileSync(file), bytes);
  assert.ok(!readdirSync(server.folder).some((name) => name.endsWith(".tmp")));
  for (const args of [["show"], ["show", file, "--limit=0"], ["merge"], ["merge", file, "--json"], ["save"], ["fold"]])
    assert.equal((await run(t, RINGSIDE, ["pgo", ...args])).status, 64);
});
