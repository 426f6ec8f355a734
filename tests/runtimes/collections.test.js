// Collections with other toolchains: libtcc, the CI recipe and AArch64.
import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { BUILD, output, RINGSIDE, SOURCE } from "../support/children.js";
import * as format from "../support/collection-format.js";
import { assertHas, TOY_HOST, TOY_PLUGIN, Workshop } from "../support/collections.js";

const DRIVER = join(BUILD, "lib/ringside/ringside-tcc");
const EXAMPLES = "/usr/share/doc/zlib1g-dev/examples";
const INCLUDES = ["-D_GNU_SOURCE", `-I${SOURCE}`, `-I${SOURCE}/include`, `-I${BUILD}`];
const SLOW = { patienceMs: 600_000 };

/** Copies zlib's examples and the example JIT into src/, and returns the paths of their C files. */
function copySources(shop) {
  cpSync(join(SOURCE, "contrib/jit"), shop.path("src/jit"), { recursive: true });
  for (const name of readdirSync(EXAMPLES)) {
    const bytes = readFileSync(join(EXAMPLES, name));
    writeFileSync(shop.path(`src/${name.replace(/\.gz$/, "")}`), name.endsWith(".gz") ? gunzipSync(bytes) : bytes);
  }
  const sourcesIn = (folder) =>
    readdirSync(shop.path(folder))
      .filter((name) => name.endsWith(".c"))
      .map((name) => `${folder}/${name}`);
  return ["src", "src/jit/language"].flatMap(sourcesIn);
}

test("real C sources replay to identical objects where they and their headers are absent", async (t) => {
  const shop = new Workshop(t);
  const sources = copySources(shop);
  writeFileSync(shop.path("src/flags.rsp"), `-g "-DGREETING=\\"a b\\"" @src/nested.rsp`);
  writeFileSync(shop.path("src/nested.rsp"), "-I src/jit\n");
  writeFileSync(shop.path("src/dated.c"), "const char *text = GREETING __DATE__ __TIME__;");
  const summary = await shop.collect("c.rsc", [DRIVER, "-c", "@src/flags.rsp", ...sources, "src/dated.c"], 1);

  // This one includes a header that zlib does not install.
  assert.deepEqual(
    summary.failures.map(({ name }) => name),
    ["src/infcover.c"],
  );
  assert.match(summary.failures[0].reason, /include file 'inftrees.h' not found/);
  assertHas(summary, { compiled: sources.length, dropped: 0 });
  const contexts = await Promise.all((await shop.list("c.rsc")).map(({ context }) => shop.show("c.rsc", context)));
  const read = contexts.flatMap(({ files }) => files.filter(({ sha256 }) => sha256));
  assert.equal(summary.side_files, new Set(read.map(({ sha256 }) => sha256)).size);
  for (const path of ["src/nested.rsp", "/usr/include/stdio.h"])
    assert.ok(
      read.some((file) => file.path === path),
      path,
    );

  for (const { name, outputs } of contexts.filter(({ name }) => !/infcover|dated/.test(name))) {
    assert.equal((await shop.run("tcc", ["-c", "-g", "-Isrc/jit", name, "-o", "reference"])).status, 0);
    const reference = readFileSync(shop.path("reference"));
    assert.ok(reference.equals(Buffer.from(outputs[0].bytes, "base64")), `${name}, as recorded`);
    assert.ok(reference.equals(readFileSync(shop.path(basename(name).replace(/c$/, "o")))), `${name}, as written`);
  }

  // In another folder and time zone too, which debug information and __TIME__ would show.
  const hidden = [
    shop.path("src"),
    "/usr/include",
    read.find(({ path }) => path.endsWith("/stddef.h")).path.slice(0, -9),
  ];
  const script = `for folder in ${hidden.join(" ")}; do mount -t tmpfs none "$folder" || exit; done
    for file in ${read.map(({ path }) => path).join(" ")}; do test ! -e "$file" || exit; done; cd / && exec "$@"`;
  const replay = [RINGSIDE, "replay", "--json", shop.path("c.rsc")];
  const result = await shop.run("unshare", ["--map-root-user", "--mount", "sh", "-c", script, "sh", ...replay], {
    TZ: "XYZ-11",
  });
  assert.equal(result.status, 0, result.errors + result.output);
  assertHas(JSON.parse(result.output), { contexts: sources.length + 1, identical: sources.length + 1, rejected: 1 });

  const { findings } = await shop.replay(["c.rsc", "--context", "1", "--option", "flags=-include new.h"], 3);
  assert.match(findings[0].detail, /the file .*new\.h was not recorded/);
  assert.match(
    (await shop.replay(["c.rsc", "--context", "1", "--option", "flags=-zork"], 1)).findings[0].detail,
    /-zork/,
  );
});

test("ringside-tcc names the mistakes of a command line", async (t) => {
  const shop = new Workshop(t);
  writeFileSync(shop.path("loop.rsp"), "@loop.rsp");
  const mistakes = [
    [["a.c"], 64, /give -c/],
    [["-c", "a.c", "b.c", "-o", "a.o"], 64, /-o goes once/],
    [["-c", "@absent"], 64, /@absent: cannot read/],
    [["-c", "@loop.rsp"], 64, /too many response files/],
    [["-c", "absent.c"], 1, /absent\.c' not found/],
  ];
  for (const [args, status, cause] of mistakes) {
    const result = await shop.run(DRIVER, args);
    assert.equal(result.status, status, args.join(" "));
    assert.match(result.errors, cause);
  }
});

test("the CI recipe collects in shards, merges and replays, and fails when it should", async (t) => {
  const shop = new Workshop(t);
  const step = async (status, args, env) => {
    const result = await shop.run(join(SOURCE, "contrib/ci/replay.sh"), args, { RINGSIDE, ...env });
    assert.equal(result.status, status, `${args.join(" ")}: ${result.errors}`);
    return result.output + result.errors;
  };
  const sources = copySources(shop);
  writeFileSync(shop.path("inputs.txt"), [...sources, sources[0]].join("\n"));
  for (const shard of ["1", "2", "3"]) await step(0, ["collect", shard, "3", "inputs.txt", DRIVER, "-c", "-Isrc/jit"]);
  assert.match(await step(1, ["merge", "4"]), /cannot open replay\/shard-4.rsc/);
  await step(0, ["merge", "3"]);
  rmSync(shop.path("src"), { recursive: true });
  assert.deepEqual((await shop.names("replay/merged.rsc")).sort(), sources.sort());
  assert.match(await step(0, ["replay"]), new RegExp(`: ${sources.length} identical`));
  assert.match(readFileSync(shop.path("replay/junit.xml"), "utf8"), /failures="0"/);

  writeFileSync(shop.path("inputs.txt"), "compile a crash\ncompile b if:D emit:x if:M ask:new\n");
  assert.match(await step(1, ["collect", "1", "1", "inputs.txt", "true"]), /recorded nothing/);
  await step(0, ["collect", "1", "1", "inputs.txt", TOY_HOST]);
  await step(0, ["merge", "1"]);
  assert.deepEqual(await shop.names("replay/crashes.rsc"), ["a"]);
  await step(2, ["replay", "--plugin", TOY_PLUGIN], { D: "1" });
  assert.match(await step(0, ["replay", "--plugin", TOY_PLUGIN], { M: "1" }), /collect again/);
});

test("a compiler on AArch64 records the same bytes as one here, also from threads and forks", async (t) => {
  const shop = new Workshop(t);
  const agent = (await output(t, "find", [join(SOURCE, "agent"), join(SOURCE, "proto"), "-name", "*.c"]))
    .trim()
    .split("\n");
  const toy = ["toy_host.c", "toy_compiler.c"].map((name) => join(SOURCE, "tests/programs", name));
  await output(t, "aarch64-linux-gnu-gcc", ["-static", ...INCLUDES, ...agent, ...toy, "-o", shop.path("toy")], SLOW);

  writeFileSync(shop.path("a.h"), "a side file");
  const commands = [
    "option level 2",
    "compile one ask:x file:a.h file:no.h probe:65 output:o pad:90000",
    "compile two fail:why",
    "compile three ask:y exit",
  ];
  assertHas(await shop.collect("there.rsc", ["qemu-aarch64", "./toy", ...commands]), {
    compiled: 1,
    failed: 1,
    crashed: 1,
  });
  await shop.toy("here.rsc", commands);
  const contextsOf = (name) =>
    format
      .readBlocks(readFileSync(shop.path(name)))
      .filter(({ kind }) => kind === format.CONTEXTS)
      .flatMap(format.readContexts);
  assert.deepEqual(contextsOf("there.rsc"), contextsOf("here.rsc"));

  await shop.collect("many.rsc", ["qemu-aarch64", "./toy", "many 4 300 ask:a address:1 pad:700", "straddle emit:s"]);
  assertHas(await shop.replayToy(["many.rsc"]), { contexts: 1202, identical: 1202 });
});
