// The format of a collection, `ringside collection`, and damage.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { RINGSIDE } from "../support/children.js";
import * as format from "../support/collection-format.js";
import { assertHas, TOY_PLUGIN, Workshop } from "../support/collections.js";

const { part, number } = format;
const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

/** 200 contexts in four blocks; the last of them has a side file. */
async function collectBlocks(shop) {
  writeFileSync(shop.path("a.h"), "header ".repeat(100));
  await shop.toy("live.rsc", ["many 1 199 ask:a pad:100", "compile method200 file:a.h"]);
  // A collector also ends a block by the clock, and a copy does not.
  assert.equal((await shop.ringside(["collection", "merge", "live.rsc", "-o", "c.rsc"])).status, 0);
  const bytes = readFileSync(shop.path("c.rsc"));
  const blocks = format.readBlocks(bytes);
  return { bytes, blocks, ofKind: (wanted) => blocks.filter(({ kind }) => kind === wanted) };
}

test("a reader written from the documentation finds every part, the index and the side file", async (t) => {
  const { bytes, blocks, ofKind } = await collectBlocks(new Workshop(t));
  const [index, end] = blocks.slice(-2);
  assert.deepEqual([index.kind, end.kind, end.offset], [format.INDEX, format.END, bytes.length - 64]);
  assert.deepEqual(end.contents, Buffer.concat([index.offset, 200, 0].map((value) => number(8, value))));
  const entries = blocks
    .slice(0, -2)
    .flatMap(({ kind, count, first, offset, contents }) => [
      ...[number(4, kind), number(4, count), number(8, first), number(8, offset)],
      ...(kind === format.FILE ? [format.sha256(contents)] : []),
    ]);
  assert.deepEqual(index.contents, Buffer.concat(entries));
  assert.equal(
    `${ofKind(format.NAMES)[0].contents}`,
    range(1, 200)
      .map((each) => `method${each}\0`)
      .join(""),
  );

  const header = Buffer.from("header ".repeat(100));
  assert.deepEqual(
    ofKind(format.FILE).map(({ contents }) => contents),
    [header],
  );
  const contexts = ofKind(format.CONTEXTS).flatMap(format.readContexts);
  assert.equal(contexts.length, 200);
  assert.ok(bytes.length < ofKind(format.CONTEXTS)[0].contents.length, "it is compressed");
  const expected = [
    part(1, "toy", "toy", "method200"),
    part(2, Buffer.from("file:a.h")),
    part(5, "a.h", format.sha256(header), number(8, 700)),
    ...[part(7, header), part(8), part(9), part(11, number(1, 0), "")],
  ];
  assert.deepEqual(
    contexts[199].map(([tag, body]) => part(tag, body)),
    expected,
  );
});

test("a file from another writer replays, with blocks and parts that are yet to be invented", async (t) => {
  const shop = new Workshop(t);
  const context = (name, ...rest) => [part(1, "toy", "", name), part(2, Buffer.from("emit:a")), ...rest];
  const result = [part(40, "new"), part(7, Buffer.from("a")), part(41, "new"), part(11, number(1, 0), "")];
  const contexts = [context("whole", ...result), context("endless"), context("whole too", ...result)];
  writeFileSync(shop.path("c.rsc"), format.writeCollection(contexts, [], [format.block(99, Buffer.from("new"))]));
  const report = await shop.replayToy(["c.rsc"], 1);
  assertHas(report, { identical: 2, lost: 1, damage: null });
  assertHas(report.findings[0], { context: 2, detail: "it does not close with its outcome" });
});

test("merge, dedup, filter and thin keep what they say, and each side file once", async (t) => {
  const shop = new Workshop(t);
  for (const [name, text] of Object.entries({ "a.h": "same", "b.h": "same", "c.h": "other" }))
    writeFileSync(shop.path(name), text);
  await shop.toy("1.rsc", ["compile a file:a.h pad:900", "compile b file:b.h", "compile bad fail:why"]);
  await shop.toy("2.rsc", [
    "compile twin file:a.h pad:900",
    "compile c file:c.h",
    "option x 1",
    "compile optioned file:c.h",
  ]);
  const write = (command, ...args) => shop.json(["collection", command, "--json", "-o", "out.rsc", ...args]);
  assertHas(await shop.json(["collection", "merge", "--json", "1.rsc", "2.rsc", "-o", "1.rsc"]), {
    contexts: 6,
    side_files: 2,
  });

  const cases = [
    [["dedup"], ["a", "b", "bad", "c", "optioned"], 2],
    [["merge", "--dedup", "2.rsc"], ["twin", "c", "optioned", "b", "bad"], 2],
    [["filter", "--name", "b*"], ["b", "bad"], 1],
    [["filter", "--outcome", "failed,crashed"], ["bad"], 0],
    [["filter", "--context", "5,1-2,2", "--invert"], ["bad", "twin", "optioned"], 2],
    [["filter", "--every", "3", "--compiler", "t?y"], ["a", "twin"], 1],
    [["filter", "--target", "vax"], [], 0],
  ];
  for (const [args, names, side_files] of cases) {
    assertHas(await write(...args, "1.rsc"), { side_files });
    assert.deepEqual(await shop.names("out.rsc"), names, args.join(" "));
    assertHas(await shop.replayToy(["out.rsc"]), { identical: names.length });
  }
  await write("thin", "1.rsc");
  assertHas(await shop.show("out.rsc"), { contexts: 6, code_bytes: 0 });
  assertHas(await shop.replayToy(["out.rsc"]), { unchecked: 5, identical: 1 });
  assertHas(await write("extract", "1.rsc", "5"), { contexts: 1, side_files: 1 });
  assertHas(await shop.replayToy(["out.rsc"]), { identical: 1 });
});

test("only * and ? are wildcards, so a name with brackets or a backslash matches itself", async (t) => {
  const shop = new Workshop(t);
  const names = ["sum(int[])", "List[T].Add", "ListT.Add", "Acme\\Cart"];
  await shop.toy(
    "c.rsc",
    names.map((name) => `compile ${name} emit:a`),
  );
  for (const name of names) assert.deepEqual(await shop.names("c.rsc", "--name", name), [name]);
  assert.deepEqual(await shop.names("c.rsc", "--name", "*[?]*"), ["List[T].Add"]);
});

test("a command whose standard output cannot be written says so, and fails", async (t) => {
  const shop = new Workshop(t);
  await shop.toy("c.rsc", ["many 1 300 emit:a"]);
  const lines = ["collection list c.rsc", "collection show c.rsc", "collection show --json c.rsc", "token"];
  for (const line of [...lines, 'replay --json --plugin "$1" c.rsc', "serve --check"]) {
    const { status, errors } = await shop.run("sh", ["-c", `"$0" ${line} >/dev/full`, RINGSIDE, TOY_PLUGIN]);
    assert.deepEqual([status, errors], [1, "ringside: cannot write the output\n"], line);
  }
});

test("an output that is a link replaces its target only once it is whole, so that may be the input", async (t) => {
  const shop = new Workshop(t);
  await shop.toy("c.rsc", ["compile a emit:a", "compile b emit:b"]);
  symlinkSync("c.rsc", shop.path("latest.rsc"));
  assert.equal((await shop.ringside(["collection", "merge", "absent.rsc", "-o", "latest.rsc"])).status, 1);
  assert.deepEqual(await shop.names("c.rsc"), ["a", "b"]);
  await shop.json(["collection", "filter", "--json", "--name", "b", "latest.rsc", "-o", "latest.rsc"]);
  assert.deepEqual([await shop.names("c.rsc"), readlinkSync(shop.path("latest.rsc"))], [["b"], "c.rsc"]);

  // Whoever holds a descriptor must find the bytes in that very file.
  for (const [path, fd] of Object.entries({ "/dev/stdout": 1, "/dev/fd/3": 3 })) {
    const script = `: >held; ln -f held twin; "$0" collection merge c.rsc -o ${path} ${fd}>held`;
    assert.equal((await shop.run("sh", ["-c", script, RINGSIDE])).status, 0);
    assert.deepEqual(await shop.names("twin"), ["b"]);
  }
});

test("a stored path never leads outside the folder that it is extracted to", async (t) => {
  const shop = new Workshop(t);
  const [one, two] = [Buffer.from("one"), Buffer.from("two")];
  const file = (path, contents) => part(5, path, format.sha256(contents), number(8, 3));
  const paths = ["../../escaped", shop.path("absolute"), "a/../../../b", "..", "", "link/through", "twice", "./twice"];
  const parts = [...paths.map((path) => file(path, one)), file("twice", two), part(7), part(10, "../../output", one)];
  const contexts = [[part(1, "toy", "", "hostile"), ...parts, part(11, number(1, 0), "")]];
  writeFileSync(shop.path("c.rsc"), format.writeCollection(contexts, [one, two]));
  const extract = (folder) => shop.ringside(["collection", "extract", "c.rsc", "1", "--output-dir", folder]);

  assert.equal((await extract("deep/out")).status, 0);
  const found = (await shop.run("find", [".", "-type", "f"])).output.trim().split("\n");
  const files = ["escaped", shop.path("absolute").slice(1), "b", "unnamed", "link/through", "twice", "twice.~2"];
  const inside = ["input", "code", "outputs/output", ...files.map((name) => `files/${name}`)];
  assert.deepEqual(found.sort(), ["./c.rsc", ...inside.map((name) => `./deep/out/${name}`)].sort());
  assert.equal(readFileSync(shop.path("deep/out/files/twice.~2"), "utf8"), "two");
  assert.match((await extract("deep/out")).errors, /File exists/);

  for (const folder of ["elsewhere", "linked/files"]) mkdirSync(shop.path(folder), { recursive: true });
  symlinkSync(shop.path("elsewhere"), shop.path("linked/files/link"));
  assert.equal((await extract("linked")).status, 1);
  assert.deepEqual(readdirSync(shop.path("elsewhere")), []);
});

test("a truncated or damaged collection gives every whole context, and names the rest", async (t) => {
  const shop = new Workshop(t);
  const { bytes, ofKind } = await collectBlocks(shop);
  const [, second, third, last] = ofKind(format.CONTEXTS);
  const inBlock = ({ first, count }) => range(first, first + count - 1);
  const flipped = (offset) => Buffer.concat([bytes]).fill(bytes[offset] ^ 0x10, offset, offset + 1);
  const spliced = (from, to, filling = 0) =>
    Buffer.concat([bytes.subarray(0, from), Buffer.alloc(filling), bytes.subarray(to)]);
  const cases = [
    [
      flipped(second.offset + 60),
      inBlock(second),
      new RegExp(`context ${second.first}, method${second.first} is lost: .*checksum`),
    ],
    [flipped(second.offset + 13), inBlock(second), /header is damaged/],
    [spliced(second.offset + 50, second.offset + 150), inBlock(second), /method\d+ is lost/],
    [spliced(second.offset, third.offset), inBlock(second), /its block is gone/],
    [spliced(third.offset, third.offset, 20000), [], /its index is damaged/],
    [flipped(ofKind(format.FILE)[0].offset + 45), [200], /method200 is lost: one of its side files/],
    [flipped(ofKind(format.INDEX)[0].offset + 45), [], /its index is damaged/],
    [flipped(9), [], /its header is damaged/],
    [bytes.subarray(0, -1), [], /its end is gone/],
    [bytes.subarray(0, last.end - 1), inBlock(last), new RegExp(`contexts ${last.first} to 200 are lost: .*cut short`)],
    [bytes.subarray(0, third.offset + 20), range(third.first, 200), /its end is gone/],
  ];
  for (const [damaged, lost, words] of cases) {
    writeFileSync(shop.path("d.rsc"), damaged);
    const whole = range(1, 200).filter((each) => !lost.includes(each));
    const { status, errors } = await shop.ringside(["collection", "merge", "d.rsc", "-o", "repaired.rsc"]);
    assert.equal(status, 1, words);
    assert.match(errors, words);
    assert.deepEqual(
      await shop.names("repaired.rsc"),
      whole.map((each) => `method${each}`),
      words,
    );
    assertHas(await shop.replayToy(["d.rsc"], 1), { identical: whole.length, failed: 0 });
  }
});

test("one context opens through the index, whatever lies before it", async (t) => {
  const shop = new Workshop(t);
  const { bytes, ofKind } = await collectBlocks(shop);
  const wanted = ofKind(format.CONTEXTS)[2];
  writeFileSync(shop.path("c.rsc"), bytes.fill(0, 16, wanted.offset));
  const { status, output, errors } = await shop.ringside(["collection", "show", "c.rsc", wanted.first]);
  assert.deepEqual([status, errors], [0, ""]);
  assert.match(output, new RegExp(`^name +method${wanted.first}\n.*query +ask\\(61\\) = 3c303e\n`, "s"));
});

test("what is no collection, and other mistakes, are refused by name and leave no file", async (t) => {
  const shop = new Workshop(t);
  await shop.toy("c.rsc", ["compile a emit:a"]);
  writeFileSync(shop.path("text"), "some text\n".repeat(100));
  writeFileSync(shop.path("empty"), "");
  writeFileSync(shop.path("future"), format.header(2));
  const mistakes = [
    [["collection", "list", "text"], 1, /text is not a collection/],
    [["collection", "show", "empty"], 1, /empty is not a collection/],
    [["collection", "show", "."], 1, /not a regular file/],
    [["replay", "--plugin", TOY_PLUGIN, "future"], 1, /of version 2, and this ringside reads version 1/],
    [["collection", "merge", "c.rsc", "absent", "-o", "out"], 1, /cannot open absent/],
    [["collection", "extract", "c.rsc", "2", "-o", "out"], 64, /no context 2; the collection has 1/],
    [["collection", "filter", "c.rsc", "--outcome", "sad", "-o", "out"], 64, /--outcome/],
    [["collection", "list", "c.rsc", "--context", "1-"], 64, /--context: "1-"/],
    [["collection", "thin", "c.rsc"], 64, /--output/],
  ];
  for (const [args, status, cause] of mistakes) {
    const result = await shop.ringside(args);
    assert.equal(result.status, status, args.join(" "));
    assert.match(result.errors, cause);
  }
  assert.equal(existsSync(shop.path("out")), false);
});

test("show counts the contexts of the compilers that it does not list", async (t) => {
  const shop = new Workshop(t);
  const commands = range(1, 70).flatMap((each) => [`compiler toy${each}`, "compile a emit:a"]);
  await shop.toy("c.rsc", commands);
  const { compilers, of_other_compilers } = await shop.show("c.rsc");
  assert.deepEqual([compilers.length, of_other_compilers], [64, 6]);
  assert.match((await shop.ringside(["collection", "show", "c.rsc"])).output, /^compiler +all others: 6$/m);
});
