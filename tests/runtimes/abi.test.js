// The released ABI and protocol hold, and the version script, the reference and the frozen programs cover the C API.
import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { baselineOf, breaksOf, factsOfLibrary, INTERFACES } from "../compatibility/baseline.js";
import { HEADER_TITLES, referencePages } from "../support/c-reference.js";
import { BUILD, makeFolder, output, SOURCE } from "../support/children.js";

const read = (path) => readFileSync(join(SOURCE, path), "utf8");
const symbolsIn = (facts) => facts.flatMap((line) => line.match(/^symbol (\w+)/)?.[1] ?? []).sort();

/** The breaks of a baseline in a copy of the headers with these edits, each [path, old, new]. */
function breaksAfter(t, name, edits) {
  const root = makeFolder(t);
  for (const folder of ["include", "proto"]) cpSync(join(SOURCE, folder), join(root, folder), { recursive: true });
  for (const [path, old, replacement] of edits) {
    const text = readFileSync(join(root, path), "utf8");
    assert.ok(text.includes(old), old);
    writeFileSync(join(root, path), text.replace(old, replacement));
  }
  return breaksOf(baselineOf(name), INTERFACES[name](root));
}

for (const name of Object.keys(INTERFACES))
  test(`every fact in ${name} still holds`, (t) => assert.deepEqual(breaksAfter(t, name, []), []));

test("a changed call, constant or layout is a break, and a longer option struct is none", (t) => {
  const breaks = breaksAfter(t, "abi.txt", [
    ["include/ringside.h", "ringside_stop(void)", "ringside_stop(int how)"],
    ["include/ringside.h", "RINGSIDE_CODE_STUB = 4", "RINGSIDE_CODE_STUB = 5"],
    ["include/ringside.h", "const char *runtime;", "const char *runtime, *later;"],
    ["include/ringside_spans.h", "private_state[11];", "private_state[11], later;"],
    ["include/ringside_stacks.h", "uint32_t line;", "uint32_t line, column;"],
  ]);
  assert.deepEqual(breaks, [
    "ringside_stop was int (void), and is int (int)",
    "RINGSIDE_CODE_STUB was 4, and is 5",
    "struct ringside_span was 96 bytes, and is 104 bytes",
    "struct ringside_frame_name.column lies within the released size",
  ]);
  assert.deepEqual(
    breaksAfter(t, "protocol.txt", [["proto/sampling/wire.h", "uint32_t unused;", "uint16_t unused;"]]),
    ["struct sample_record.unused was uint32_t at 12, and is uint16_t at 12"],
  );
  assert.deepEqual(breaksOf(["symbol a: V1", "symbol b: V1"], ["symbol a: V1", "symbol c: V1", "symbol d: V2"]), [
    "symbol b was V1, and is gone",
    "symbol c is new, so it needs a new version node",
  ]);
});

// installed.test.js holds the library's exports against the headers.
test("the version script names just what the library exports, and Debian's list has each of its nodes", () => {
  const script = read("agent/libringside.map");
  assert.deepEqual(script.match(/ringside_\w+/g).sort(), symbolsIn(factsOfLibrary()));
  assert.deepEqual(read("debian/libringside0.symbols").match(/RINGSIDE_[\d.]+/g), script.match(/^RINGSIDE_[\d.]+/gm));
});

test("the frozen programs use every released symbol", async (t) => {
  const programs = readdirSync(join(BUILD, "tests")).filter((name) => /^(events|runtime|compiler)-\d+$/.test(name));
  const used = await output(t, "nm", ["--dynamic", ...programs], { cwd: join(BUILD, "tests") });
  assert.deepEqual(
    symbolsIn(baselineOf("abi.txt")).filter((name) => !used.includes(` ${name}@`)),
    [],
  );
});

test("the reference is current, and declares every public function and macro", async (t) => {
  const headers = readdirSync(join(SOURCE, "include"));
  assert.deepEqual(Object.keys(HEADER_TITLES).sort(), headers.sort());
  const macros = headers.flatMap((name) => read(`include/${name}`).match(/(?<=^#define )RINGSIDE_\w+(?=\()/gm) ?? []);
  const names = [...symbolsIn(factsOfLibrary()), ...macros].filter((name) => !/private/i.test(name));
  for (const [path, text] of Object.entries(referencePages())) {
    assert.ok(read(path) === text, `${path} is stale; run node tests/support/c-reference.js`);
    for (const name of names) assert.match(text, new RegExp(`^[#\\w][\\w *]*\\b${name}\\(.*[,;)]$`, "m"), name);
  }
  await output(t, "mandoc", ["-Tlint", "-Wwarning", join(SOURCE, "docs/ringside.3")]);
});
