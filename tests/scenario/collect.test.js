// The recorder, under `ringside collect`.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Child, RINGSIDE, waitFor } from "../support/children.js";
import { assertHas, TOY_HOST, tell, Workshop } from "../support/collections.js";
import { inTerminal } from "../support/terminal.js";

const base64 = (text) => Buffer.from(text).toString("base64");

/** A collector whose toy host takes commands. */
function startCollecting(shop, ...options) {
  const args = ["collect", "--json", "-o", "c.rsc", ...options, TOY_HOST];
  const collector = new Child(shop.owner, RINGSIDE, args, { cwd: shop.folder, env: shop.env });
  const finish = async () => {
    collector.process.stdin.end();
    const summary = JSON.parse(await collector.readLine());
    assert.equal((await collector.wait()).status, 0);
    return summary;
  };
  return Object.assign(collector, { finish });
}

test("a context holds the input, options, queries, side files and results of its compilation", async (t) => {
  const shop = new Workshop(t);
  writeFileSync(shop.path("a.h"), "header");
  writeFileSync(shop.path("empty.h"), "");
  const words = "emit:ab address:7 ask:x ask:x file:a.h file:empty.h file:no.h probe:65 probe:66 output:lines";
  await shop.toy("c.rsc", ["option level 2", `compile one ${words}`]);
  const context = await shop.show("c.rsc", 1);
  assertHas(context, {
    name: "one",
    compiler: "toy",
    target: "toy",
    outcome: "compiled",
    input: base64(words),
    options: [{ name: "level", value: "2" }],
    queries: ["<0>", "<1>"].map((answer) => ({ name: "ask", key: base64("x"), answer: base64(answer) })),
    relocations: [{ offset: 2, width: 4, kind: 1, target: 7 }],
    pgo_bytes: 16,
    pgo_schema: [65, 66].map((kind, index) => ({ kind, site: 0, count: 1, other: 0, offset: 8 * index })),
    outputs: [{ name: "lines", bytes: base64("output") }],
  });
  assert.deepEqual(
    context.files.map(({ path, sha256, size }) => [path, sha256?.length, size]),
    [
      ["a.h", 64, 6],
      ["empty.h", 64, 0],
      ["no.h", undefined, 0],
    ],
  );
  assert.match(Buffer.from(context.code, "base64").toString("latin1"), /^ab.{4}<0><1>headerabsent$/s);
});

test("threads, forked children and other programs all record, and each compilation arrives once", async (t) => {
  const shop = new Workshop(t);
  const script = `"$0" "many 8 500 ask:a pad:900" "fork many 2 50 emit:f" "compile large pad:3000000" cancel &
    "$0" "fork fork compile grandchild emit:g" "straddle emit:s" "compile last emit:l" & wait`;
  const summary = await shop.collect("c.rsc", ["sh", "-c", script, TOY_HOST]);
  assertHas(summary, { contexts: 4105, compiled: 4105, dropped: 0, processes: 5 });
  const methods = Array.from({ length: 4100 }, (_, index) => `method${index + 1}`);
  assert.deepEqual(
    (await shop.names("c.rsc")).sort(),
    [...methods, "large", "grandchild", "child", "straddling", "last"].sort(),
  );
  assertHas(await shop.replayToy(["c.rsc"]), { identical: 4105 });
});

test("the compilation that crashes is kept with its answers, and the collection goes on", async (t) => {
  const shop = new Workshop(t);
  const script = `ulimit -c 0; "$0" "compile fine emit:a" "compile fatal ask:why crash"
    "$0" "compile parent emit:p" "fork compile forked exit" "compile refused fail:too-big"; exit 7`;
  const { status, errors } = await shop.ringside(["collect", "-o", "c.rsc", "sh", "-c", script, TOY_HOST]);
  assert.equal(status, 7);
  assert.match(errors, /crashed: context \d, fatal: its process ended/);
  assert.match(errors, /failed: context \d, refused: too-big/);
  assert.match(errors, /5 contexts from 3 processes: 2 compiled, 1 failed, 2 crashed/);
  const [fatal] = await shop.list("c.rsc", "--name", "fatal");
  assertHas(fatal, { outcome: "crashed", query_count: 1 });
  const { findings } = await shop.replayToy(["c.rsc", "--context", fatal.context], 1);
  assert.match(findings[0].detail, /crashed with signal 11/);
});

test("a crashed child is noticed while its parent lives, and the chunks of ended processes are used again", async (t) => {
  const shop = new Workshop(t);
  const collector = startCollecting(shop, "--buffer", "256K");
  // Eight chunks serve any number of processes in turn. A refusal only means that the collector is yet to look.
  for (let round = 0; round < 30; round++) await tell(collector, "fork compile child emit:c exit");
  await waitFor("a chunk to be free", async () => {
    const before = await tell(collector, "recording");
    return (await tell(collector, "compile big pad:200000")).refused === before.refused;
  });
  const summary = await collector.finish();
  assert.equal(summary.compiled, 1);
  assert.ok(summary.crashed >= 8, JSON.stringify(summary));
});

test("a stopped collector never holds the compiler up, and every drop is counted", async (t) => {
  const shop = new Workshop(t);
  const collector = startCollecting(shop, "--buffer", "256K");
  await tell(collector, "recording");
  await collector.pause();
  const { refused } = await tell(collector, "many 4 500 ask:a pad:1000 ask:b");
  assert.ok(refused > 1500);
  collector.kill("SIGCONT");
  let attempts = 0;
  await waitFor(
    "room again",
    async () => (await tell(collector, "compile later pad:40000")).refused === refused + attempts++,
  );
  const summary = await collector.finish();
  assertHas(summary, { contexts: 2001 - refused, compiled: 2001 - refused, dropped: refused + attempts - 1 });
  assertHas(await shop.show("c.rsc"), { dropped: summary.dropped });
  assertHas(await shop.replayToy(["c.rsc"]), { identical: summary.contexts });
});

test("misuse is counted, and a host that closes descriptors or overwrites the spool comes to no harm", async (t) => {
  const shop = new Workshop(t);
  assertHas(await shop.toy("c.rsc", ["misuse", "sever", "compile after emit:a"]), {
    contexts: 1,
    compiled: 1,
    dropped: 5,
  });
  await shop.toy("d.rsc", [
    "many 2 50 pad:3000",
    "scribble",
    "many 4 200 pad:3000",
    "scribble",
    "compile big pad:500000",
  ]);
  assertHas(await shop.show("d.rsc"), { damage: null, lost: 0 });
});

test("with no collector nothing is recorded, and a stale variable touches no file", async (t) => {
  const shop = new Workshop(t);
  const contents = Buffer.alloc(1 << 20);
  contents.write("RSspool1");
  writeFileSync(shop.path("stale"), contents);
  for (const RINGSIDE_COLLECT of ["", shop.path("stale"), shop.path("absent"), shop.folder]) {
    const host = new Child(t, TOY_HOST, [], { env: { RINGSIDE_COLLECT } });
    assert.equal((await tell(host, "compile a emit:a")).recording, 0);
  }
  assert.ok(readFileSync(shop.path("stale")).equals(contents));
  assert.match((await shop.ringside(["collect", "true"])).errors, /no process recorded/);
  assertHas(await shop.show("collection.rsc"), { contexts: 0, damage: null });
});

test("a limit ends the recording and not the command", async (t) => {
  const shop = new Workshop(t);
  const collector = startCollecting(shop, "--max-contexts", "10");
  await tell(collector, "many 1 50 emit:a");
  await waitFor("the host to leave", async () => (await tell(collector, "compile more emit:a")).recording === 0);
  assertHas(await collector.finish(), { contexts: 10, dropped: 0 });
});

test("a limit is reported also when it is reached only after the command has ended", async (t) => {
  const shop = new Workshop(t);
  const args = ["collect", "--max-contexts", "1", "sh", "-c", 'echo "$RINGSIDE_COLLECT"; cat'];
  const collector = new Child(t, RINGSIDE, args, { cwd: shop.folder, env: shop.env });
  const env = { ...shop.env, RINGSIDE_COLLECT: await collector.readLine() };
  for (const name of ["a", "b"]) await new Child(t, TOY_HOST, [`compile ${name} say:stuck hang`], { env }).readLine();
  collector.process.stdin.end();
  assert.match((await collector.wait()).errors, /has 1 context.*recording stopped at its limit/s);
});

test("signals reach the command, and what a killed collector wrote can be read", async (t) => {
  const shop = new Workshop(t);
  const polite = startCollecting(shop);
  polite.process.stdin.write("compile stuck say:stuck hang\n");
  await polite.readLine();
  polite.kill("SIGTERM");
  assert.equal((await polite.wait()).status, 128 + 15);
  assertHas((await shop.list("c.rsc"))[0], { name: "stuck", outcome: "crashed" });

  const killed = startCollecting(shop);
  await tell(killed, "many 1 3 emit:a");
  const show = ["collection", "show", "--json", "c.rsc"];
  await waitFor("all three to be flushed", async () => (await shop.ringside(show)).output.includes('"contexts":3,'));
  killed.kill("SIGKILL");
  const census = await shop.json(show, 1);
  assert.equal(census.contexts, 3);
  assert.match(census.damage, /its end is gone/);
});

test("a hang-up reaches the command when collect leads the terminal's session", async (t) => {
  const shop = new Workshop(t);
  const words = [RINGSIDE, "collect", "-o", "c.rsc", TOY_HOST, "compile stuck say:stuck hang"];
  const terminal = inTerminal(t, words, { cwd: shop.folder, env: shop.env });
  await waitFor("the compilation", () => terminal.output.includes("stuck"));
  terminal.kill("SIGKILL");
  await waitFor("a whole file", async () => (await shop.ringside(["collection", "show", "c.rsc"])).status === 0);
  assertHas((await shop.list("c.rsc"))[0], { name: "stuck", outcome: "crashed" });
});

test("--wait-for-all collects from processes that outlive the command", async (t) => {
  const shop = new Workshop(t);
  const script = `(while kill -0 $$ 2>/dev/null; do sleep 0.05; done; "$0" "compile orphan emit:a") &`;
  assertHas(await shop.collect("c.rsc", ["--wait-for-all", "sh", "-c", script, TOY_HOST]), { compiled: 1 });
});

test("collect does not wait for a child that it has from its shell, such as the reader of its output", async (t) => {
  const shop = new Workshop(t);
  const script = `exec "$0" collect "$1" "compile a emit:a" 2> >(cat)`;
  const { status, output } = await shop.run("bash", ["-c", script, RINGSIDE, TOY_HOST]);
  assert.deepEqual([status, /has 1 context/.test(output)], [0, true]);
});

test("--wait-for-all waits for the command's orphans, and not for a child that it has from its shell", async (t) => {
  const shop = new Workshop(t);
  const orphan = `(while kill -0 $$ 2>/dev/null; do sleep 0.05; done; "$0" "compile orphan emit:a") &`;
  const script = `exec "$0" collect --wait-for-all sh -c "$1" "$2" 2> >(cat)`;
  const { status, output } = await shop.run("bash", ["-c", script, RINGSIDE, orphan, TOY_HOST]);
  assert.deepEqual([status, /has 1 context/.test(output)], [0, true]);
});

test("collect names the cause of a mistake", async (t) => {
  const shop = new Workshop(t);
  const mistakes = [
    [[], 64, /name a command/],
    [["--buffer", "1K", "true"], 64, /--buffer: "1K"/],
    [["./absent"], 127, /cannot run \.\/absent/],
    [["-o", "no/such.rsc", "true"], 1, /cannot write no\/such.rsc/],
    [["-o", "/dev/full", TOY_HOST, "compile a emit:a"], 1, /No space left/],
  ];
  for (const [args, status, cause] of mistakes) {
    const result = await shop.ringside(["collect", ...args]);
    assert.equal(result.status, status, args.join(" "));
    assert.match(result.errors, cause);
  }
});

test("a command that is misspelt leaves the last collection as it was", async (t) => {
  const shop = new Workshop(t);
  await shop.toy("c.rsc", ["compile kept emit:a"]);
  writeFileSync(shop.path("plain"), "");
  for (const [command, status] of [
    ["./absent", 127],
    ["./plain", 126],
  ]) {
    assert.equal((await shop.ringside(["collect", "-o", "c.rsc", command])).status, status);
    assert.deepEqual(await shop.names("c.rsc"), ["kept"]);
  }
});
