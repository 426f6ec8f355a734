// `ringside replay` and `ringside diff`, on the toy compiler.
import assert from "node:assert/strict";
import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, SOURCE } from "../support/children.js";
import { assertHas, TOY_PLUGIN, Workshop } from "../support/collections.js";

const detailsOf = ({ findings }) =>
  Object.fromEntries(findings.map(({ name, verdict, detail }) => [name, `${verdict}: ${detail}`]));

test("a crash, an exit or a hang fails that context alone, and its command reproduces it", async (t) => {
  const shop = new Workshop(t);
  const bad = ["crash", "exit", "fail:why"].map((word) => `compile ${word} if:BROKEN ${word}`);
  await shop.toy("c.rsc", ["many 1 70 say:noise", ...bad, "many 1 70 emit:a", "compile hang if:SLOW hang"]);
  renameSync(shop.path("c.rsc"), shop.path("it's $here.rsc"));
  for (const jobs of ["1", "3"]) {
    const report = await shop.replayToy(["it's $here.rsc", "--jobs", jobs, "--option", "BROKEN=a b"], 1);
    assertHas(report, { contexts: 144, identical: 141, failed: 3 });
    assert.deepEqual(detailsOf(report), {
      crash: "failed: the compiler crashed with signal 11 (Segmentation fault)",
      exit: "failed: the compiler exited with status 0",
      "fail:why": "failed: why",
    });
    const again = await shop.run("sh", ["-c", report.findings[0].reproduce]);
    assert.equal(again.status, 1);
    assert.match(again.output, /^failed: context 71, crash: the compiler crashed.*\n {4}.*--context 71 .*\n1 context /);
  }
  const hung = await shop.replayToy(["it's $here.rsc", "--context", "143-144", "--timeout", "1500ms"], 1, {
    SLOW: "1",
  });
  assertHas(hung, { identical: 1, failed: 1 });
  assert.deepEqual(detailsOf(hung), { hang: "failed: the compiler hung for over 1.5 s" });
});

test("the exit status puts failures before differences, and those before missing queries", async (t) => {
  const shop = new Workshop(t);
  await shop.toy("c.rsc", [
    'compile <f&"> if:F fail:]]>\x01\uffff',
    "compile d if:D emit:more",
    "compile m if:M ask:new",
  ]);
  const cases = [
    ["", 0],
    ["M", 3],
    ["D", 2],
    ["DM", 2],
    ["F", 1],
    ["FDM", 1],
  ];
  for (const [faults, status] of cases) {
    const env = Object.fromEntries([...faults].map((name) => [name, "1"]));
    assertHas(await shop.replayToy(["c.rsc", "--junit", "junit.xml"], status, env), {
      status,
      identical: 3 - faults.length,
    });
  }
  assert.match(readFileSync(shop.path("junit.xml"), "utf8"), /tests="3" failures="2" errors="0" skipped="1"/);
  const script = `import json, xml.etree.ElementTree as tree
print(json.dumps([[case.get("name"), case[0].tag, case[0].get("message")] for case in tree.parse("junit.xml").iter("testcase")]))`;
  assert.deepEqual(JSON.parse((await shop.run("python3", ["-c", script])).output), [
    ["2 d", "failure", "code of 0 bytes became 4"],
    ["3 m", "skipped", "the query ask with the key 6e6577 was not recorded"],
    ['1 <f&">', "failure", "]]> \ufffd"],
  ]);
});

test("answers are found in any order, and what was never recorded is missing even if the compiler then crashes", async (t) => {
  const shop = new Workshop(t);
  await shop.toy("c.rsc", [
    "compile reordered unless:NEW ask:a ask:b if:NEW ask:a ask:a",
    "compile skipping ask:a unless:NEW ask:b ask:a ask:c if:NEW ask:a",
    "compile query if:NEW ask:new if:NEW crash",
    "compile file file:absent.h if:NEW file:new.h",
  ]);
  const { output } = await shop.ringside([
    "diff",
    "--plugin",
    TOY_PLUGIN,
    "--option",
    "NEW=1",
    "--context",
    "1-2",
    "c.rsc",
  ]);
  const code = (text) => `.byte ${[...Buffer.from(text.slice(0, 8))].map((byte) => byte.toString(16)).join(" ")}`;
  for (const expected of ["<1><0><2>", "<0><2><3><2>"]) assert.ok(output.includes(`| 0000  ${code(expected)}`), output);
  assert.ok(output.includes(`| 0008  ${code("><2>")}`), output);

  assert.deepEqual(detailsOf(await shop.replayToy(["c.rsc", "--context", "3-4"], 3, { NEW: "1" })), {
    query:
      "missing: the query ask with the key 6e6577 was not recorded, and then the compiler crashed with signal 11 (Segmentation fault)",
    file: "missing: the file new.h was not recorded",
  });
});

test("relocated bytes are masked, and every other change of a result is named", async (t) => {
  const shop = new Workshop(t);
  await shop.toy("c.rsc", [
    "compile masked emit:a address:1 emit:b",
    "compile target unless:NEW address:1 if:NEW address:2",
    "compile byte address:1 unless:NEW emit:a if:NEW emit:b",
    "compile schema probe:65 unless:NEW probe:65",
    "compile output unless:NEW output:old if:NEW output:new",
    "compile more output:lines if:NEW output:lines",
    "compile fewer output:lines unless:NEW output:lines",
    "compile reordered unless:NEW output:a output:b if:NEW output:a",
    "compile fixed unless:NEW fail:why",
    "compile rejected fail:why",
    "compile layout if:NEW probe:195",
  ]);
  const report = await shop.replayToy(["c.rsc", "--jobs", "0"], 1, { NEW: "1" });
  assertHas(report, { identical: 3, rejected: 1 });
  assert.deepEqual(detailsOf(report), {
    target: "different: relocations differ",
    byte: "different: code differs from offset 0x4",
    schema: "different: a PGO schema of 2 entries became 1",
    output: 'different: the output "old" is gone; the output "new" is new',
    more: 'different: the output "lines" is new',
    fewer: 'different: the output "lines" is gone',
    fixed: "different: it compiles, where it failed with: why",
    layout: "failed: its PGO schema cannot be laid out",
  });
});

test("options are overridden or ignored, and only then is a changed result clean", async (t) => {
  const shop = new Workshop(t);
  await shop.toy("c.rsc", [
    "compile plain option:level if:NEW emit:x",
    "option level 22",
    "compile set option:level if:NEW emit:x",
  ]);
  const sizes = async (...args) =>
    (await shop.replayToy(["c.rsc", ...args])).findings.map((each) => [each.name, each.verdict, each.new.code_bytes]);
  assert.deepEqual(await sizes(), []);
  assert.deepEqual(await sizes("--option", "level=1", "--option", "level=333"), [
    ["plain", "changed", 3],
    ["set", "changed", 3],
  ]);
  assert.deepEqual(await sizes("--ignore-stored-options"), [["set", "changed", "default".length]]);
  assertHas(await shop.replayToy(["c.rsc", "--option", "level=22"], 2, { NEW: "1" }), { changed: 1, different: 1 });
});

test("diff gives totals and each change, the largest first, and blames the side that fails", async (t) => {
  const shop = new Workshop(t);
  await shop.toy("c.rsc", [
    "compile same pad:100",
    "compile grows pad:10 if:NEW pad:5",
    "compile shrinks unless:NEW pad:40",
    "compile old if:OLD crash",
  ]);
  const diff = ["diff", "--plugin", TOY_PLUGIN, "--option", "NEW=1", "c.rsc"];
  const report = await shop.json([...diff, "--json", "--repeat", "3"], 2);
  assertHas(report, { identical: 2, different: 2, smaller: 1, larger: 1 });
  assert.deepEqual([report.base.code_bytes, report.new.code_bytes], [150, 115]);
  assert.ok(report.base.compile_ns > 0 && report.new.compile_ns > 0);
  const { status, output } = await shop.ringside([...diff, "--base-option", "OLD=1"]);
  assert.equal(status, 1);
  assert.match(
    output,
    /failed: context 4, old: the base: the compiler crashed.*\n.* diff --base .*--base-option OLD=1/,
  );
  assert.match(output, /code, bytes +150 +115 +-23\.33%/);
  assert.match(output, /3 +40 +0 +-40 {2}shrinks\n +2 +10 +15 +\+5 {2}grows\n/);
});

test("a plug-in of another ABI version, compiler or conduct is refused by name", async (t) => {
  const shop = new Workshop(t);
  await shop.toy("c.rsc", ["compile a emit:a", "compiler other", "compile b emit:b"]);
  const sources = ["toy_plugin.c", "toy_compiler.c"].map((name) => join(SOURCE, "tests/programs", name));
  const flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-DTOY_ABI=2", `-I${SOURCE}`, `-I${SOURCE}/include`];
  assert.equal((await shop.run("cc", [...flags, ...sources, "-o", "future.so"])).status, 0);
  const mistakes = [
    [["--plugin", "future.so"], 1, /the plug-in \.\/future\.so has ABI version 2, and this ringside needs version 1/],
    [["--plugin", join(BUILD, "lib/libringside.so")], 1, /does not export ringside_plugin/],
    [["--plugin", "c.rsc"], 1, /cannot load the plug-in/],
    [["--plugin", "absent.so"], 1, /there is no plug-in absent\.so/],
    [["--plugin", "example-jit"], 1, /those of "toy", and the plug-in is for another compiler/],
    [
      ["--plugin", "example-jit", "--option", "inline=off"],
      64,
      /"inline" is not an option of example-jit; it has .*inlining/,
    ],
    [["--plugin", TOY_PLUGIN, "--option", "level"], 64, /NAME=VALUE/],
    [[], 64, /name the plug-in for the compiler "toy" with --plugin/],
  ];
  for (const [args, status, cause] of mistakes) {
    const result = await shop.ringside(["replay", "c.rsc", ...args]);
    assert.equal(result.status, status, args.join(" "));
    assert.match(result.errors, cause);
  }
  assertHas(await shop.replayToy(["c.rsc"]), { identical: 1, skipped: 1 });
  for (const [TOY_FINISHES, words] of [
    ["0", /without calling finish/],
    ["2", /called finish twice/],
  ])
    assert.match((await shop.replayToy(["c.rsc"], 1, { TOY_FINISHES })).findings[0].detail, words);
});
