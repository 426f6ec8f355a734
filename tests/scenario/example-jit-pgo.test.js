// The example JIT counts in its first tier, and inlines and devirtualizes in its second.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { run, SOURCE, waitFor } from "../support/children.js";
import { EXAMPLE_JIT, linesOf, NEEDS_COMPILER } from "../support/example-jit.js";
import { readProfile } from "../support/pgo.js";
import { Server } from "../support/server.js";

const SHAPES_FILE = join(SOURCE, "contrib/jit/shapes.spar");
const SHAPES = readFileSync(SHAPES_FILE, "utf8").replace("while running()", "while round < 1");

/** Runs a program to its end. `inlined(name)` is what the optimized code of that method holds, by its line table. */
async function finish(server, source, flags = []) {
  writeFileSync(join(server.folder, "test.spar"), source);
  const jit = server.spawn(EXAMPLE_JIT, [...flags, "test.spar"], { cwd: server.folder });
  const { status, output, errors } = await jit.wait();
  await server.exited(jit.pid);
  const symbols = await server.symbols(jit.pid, "stubs=individual");
  const inlined = async (name) => {
    const { start, size } = symbols.find((symbol) => symbol.name === name && symbol.tier === "optimized");
    const places = await server.resolve(
      jit.pid,
      Array.from({ length: size }, (_, offset) => Number(start) + offset),
    );
    return places.flatMap((place) => place.frames.slice(0, -1));
  };
  const tiers = (name) =>
    symbols
      .filter((symbol) => symbol.name === name)
      .map(({ tier }) => tier)
      .sort();
  const pgo = async (name) => (await server.get(`/v1/processes/${jit.pid}/pgo?method=${name}`)).methods[0];
  return { status, output, errors, inlined, tiers, pgo };
}

const functionsIn = (frames) => [...new Set(frames.map((frame) => frame.function))].sort();

test(
  "a call site fed 80% of one class and 20% of another shows that while the program runs",
  NEEDS_COMPILER,
  async (t) => {
    const server = await Server.start(t);
    const jit = server.spawn(EXAMPLE_JIT, ["--demo", "--mode=baseline", SHAPES_FILE]);
    await server.process(jit.pid);
    // A table holds 32 recent samples, so one reading has a deviation of 7 points, and the mean of 25 has 1.4.
    const shares = { Circle: 0, Square: 0 };
    for (let reading = 0, count = 0; reading < 25; reading++) {
      const site = await waitFor("more calls", async () => {
        const site = (await server.get(`/v1/processes/${jit.pid}/pgo?method=area_of`)).methods[0]?.histograms[0];
        return site?.count > count + 1000 && site;
      });
      count = site.count;
      for (const { name, likelihood } of site.likely) shares[name] += likelihood / 25;
    }
    t.diagnostic(JSON.stringify(shares));
    assert.deepEqual(Object.keys(shares), ["Circle", "Square"]);
    assert.ok(Math.abs(shares.Circle - 80) < 8 && Math.abs(shares.Square - 20) < 8, JSON.stringify(shares));
    assert.ok(jit.running);
  },
);

test(
  "the baseline counts calls, blocks and edges exactly, in Ringside's memory or without it",
  NEEDS_COMPILER,
  async (t) => {
    const server = await Server.start(t);
    const source = "fn down(n) { while n { n = n - 1; } } fn main() { down(7); down(3); fn () {}(); }";
    const { calls, blocks, edges } = await (await finish(server, source)).pgo("down");
    assert.deepEqual([calls, blocks.map(({ count }) => count), edges.map(({ count }) => count)], [2, [2, 10, 2], [2]]);

    server.env.RINGSIDE_PGO_BUFFER = "64K";
    const big = await finish(
      server,
      `class A { fn f() {} } fn main() { var a = new A(); ${"a.f();".repeat(400)} print(1); }`,
    );
    assert.deepEqual([big.output, big.errors, await big.pgo("main")], ["1\n", "", undefined]);
  },
);

test("options change the schema: without casts 33 entries become 31", NEEDS_COMPILER, async (t) => {
  const server = await Server.start(t);
  const entries = async (...flags) => (await (await finish(server, SHAPES, flags)).pgo("survey"))?.entries;
  assert.equal(await entries(), 33);
  assert.equal(await entries("--option=profile_casts=off"), 31);
  assert.equal(await entries("--option=inlining=off"), 23);
  assert.equal(await entries("--option=instrument=off"), undefined);
  const { status, errors } = await run(t, EXAMPLE_JIT, ["--option=inlining=maybe", SHAPES_FILE]);
  assert.equal(status, 64);
  assert.match(errors, /"inlining=maybe" is not NAME=on or NAME=off.* profile_casts/);
});

test("the optimizer inlines what the site met, and says so in its line table", NEEDS_COMPILER, async (t) => {
  const server = await Server.start(t);
  // All 30 calls fit in the table, so this does not depend on chance.
  const frames = await (await finish(server, SHAPES, ["--hot=31"])).inlined("area_of");
  assert.deepEqual(functionsIn(frames), ["Circle.area", "Shape.area", "Shape.size"]);
  const lines = new Set(frames.filter((frame) => frame.function === "Shape.size").map(({ line }) => line));
  assert.deepEqual([...lines], linesOf(SHAPES, "fn size("));
  assert.deepEqual(await (await finish(server, SHAPES, ["--option=inlining=off"])).inlined("area_of"), []);
});

test("a guard that fails falls back on the call or test, errors included", NEEDS_COMPILER, async (t) => {
  const server = await Server.start(t);
  const program = (last) => `class A { var n; fn get(by) { by = by + 1;
      return self.n / by; } }
    class B : A { fn get(by) { return 0 - by; } } class C {}
    fn ask(x, by) { return x.get(by) + by; }
    fn test(x) { return x is A; }
    fn main() { var n = 0; while n < 20 { ask(new A(n), 1); test(new B(n)); n = n + 1; }
      print(ask(new A(12), 2)); print(ask(new B(12), 3)); print(test(new B(0)));
      print(test(new A(0))); print(test(new C())); print(test(nil)); print(test(3)); ${last}; }`;
  const cases = [
    ["ask(new A(1), -1)", "2: error: division by zero"],
    ["ask(nil, 1)", "4: error: the method `get` needs an object, not nil or an integer"],
    ["ask(new C(), 1)", "4: error: `C` has no method `get` with 1 parameter"],
  ];
  for (const [last, error] of cases) {
    const { output, errors, inlined } = await finish(server, program(last), ["--hot=10"]);
    assert.deepEqual([output, errors], ["6\n0\n1\n1\n0\n0\n0\n", `test.spar:${error}\n`]);
    assert.deepEqual(functionsIn(await inlined("ask")), ["A.get"]);
  }
});

test(
  "a later run optimizes at once from a saved profile, but not a method that was edited",
  NEEDS_COMPILER,
  async (t) => {
    const server = await Server.start(t);
    await finish(server, SHAPES, ["--hot=31", "--save-profile=saved"]);
    // Every class and function gets another number, and every line another place.
    const edited = `class First { fn first() {} }\n${SHAPES.replace("while count > 0", "while count >= 1")}`;
    const later = await finish(server, edited, ["--hot=31", "--load-profile=saved", "--save-profile=saved"]);
    assert.deepEqual([later.tiers("survey"), later.tiers("make_list")], [["optimized"], ["baseline", "optimized"]]);
    assert.ok(functionsIn(await later.inlined("survey")).includes("Circle.area"));
    const { runs, methods } = readProfile(readFileSync(join(server.folder, "saved")));
    assert.deepEqual([runs, methods.filter(({ name }) => /^(main|make_list)$/.test(name)).length], [2, 3]);

    const without = await finish(server, SHAPES, ["--load-profile=test.spar", "--save-profile=no/folder"]);
    assert.deepEqual([without.status, without.output], [1, "1\n"]);
    assert.match(without.errors, /running without test.spar: it is damaged, or no profile\n.*cannot save no\/folder/);
  },
);
