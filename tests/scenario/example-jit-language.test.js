// The example JIT's language gives the same, right results interpreted and in each tier.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { PATIENCE_MS } from "../support/children.js";
import { EXAMPLE_JIT } from "../support/example-jit.js";
import { randomProgram } from "../support/random-spar.js";
import { isolatedEnvironment } from "../support/server.js";

const folder = mkdtempSync(join(tmpdir(), "ringside-spar-"));
after(() => rmSync(folder, { recursive: true }));

const MODES = [
  ["--mode=interpreted"],
  ["--mode=baseline"],
  ["--mode=optimized"],
  ["--mode=tiered", "--hot=3", "--no-barrier-copy"],
];

function jit(flags, input = "") {
  const options = { cwd: folder, env: isolatedEnvironment(folder), input, encoding: "utf8", timeout: PATIENCE_MS };
  const { status, stdout, stderr } = spawnSync(EXAMPLE_JIT, flags, options);
  return { status, stdout, stderr };
}

function run(source, flags = [], input = "") {
  writeFileSync(join(folder, "test.spar"), source);
  return jit([...flags, "test.spar"], input);
}

function assertPrints(source, lines, flags = [], input = "") {
  const expected = { status: 0, stdout: lines.map((line) => `${line}\n`).join(""), stderr: "" };
  for (const mode of MODES)
    assert.deepEqual({ mode, ...run(source, [...mode, ...flags], input) }, { mode, ...expected });
}

const failure = (line, message) => `test.spar:${line ? `${line}:` : ""} error: ${message}\n`;
const repeat = (count, make, glue = " ") => Array.from({ length: count }, (_, index) => make(index)).join(glue);

test("the README's program prints what its comments say", () => {
  const readme = readFileSync(new URL("../../contrib/jit/README.md", import.meta.url), "utf8");
  assertPrints(readme.match(/```\n(class Shape.*?)```/s)[1], [48, 24]);
});

test("integers have 63 bits, wrap, and divide towards zero, whether folded or computed", () => {
  const MAX = "4611686018427387903";
  const MIN = "-4611686018427387904";
  const cases = [
    [MAX, "+", "1", MIN],
    [MAX, "*", MAX, "1"],
    [`(-${MAX} - 1)`, "/", "-1", MIN],
    [`(-${MAX} - 1)`, "%", "-1", "0"],
    ["-7", "/", "2", "-3"],
    ["-7", "%", "2", "-1"],
    ["-7", ">>", "1", "-4"],
    ["1", "<<", "62", MIN],
    ["1", "<<", "65", "2"],
    ["-1", ">>", "-1", "-1"],
    ["-1", "<", "0", "1"],
    ["nil", "==", "0", "0"],
  ];
  const functions = cases.map(([, operator], index) => `fn f${index}(a, b) { return a ${operator} b; }`);
  const prints = cases.map(([a, operator, b], index) => `print(${a} ${operator} ${b}); print(f${index}(${a}, ${b}));`);
  const expected = cases.flatMap((row) => [row[3], row[3]]);
  assertPrints(`${functions.join("\n")}\nfn main() { ${prints.join("\n")} }`, expected);
});

test("functions recurse and may be used before they are declared; variables shadow", () => {
  const source = `
    fn main() {
      var n = 20;
      if 1 { var n = n + 1; print(fib(n)); }
      print(even(n)); print(nothing());
    }
    fn fib(n) { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); }
    fn even(n) { return n == 0 || odd(n - 1); }
    fn odd(n) { return n != 0 && even(n - 1); }
    fn nothing() { return; }`;
  assertPrints(source, [10946, 1, "nil"]);
});

test("a dynamic function captures by value, also `self` and through another function", () => {
  const source = `
    class Counter {
      var count;
      fn add(step) { self.count = self.count + step; return self.count; }
      fn add() { return self.add(1); }
      fn adder(step) { return fn (times) { return fn () { return self.add(step * times); }; }; }
      fn call() { return self.count; }
    }
    fn main() {
      var counter = new Counter(0);
      var step = 5;
      var add = counter.adder(step)(2);
      var old = fn () { return step; };
      step = 6;
      print(add()); print(add.call()); print(counter.add()); print(counter()); print(old()); print(old);
    }`;
  assertPrints(source, [10, 20, 21, 21, 5, "<fn>"]);
});

test("young objects that only an old one holds survive collections, through each barrier", () => {
  const source = `
    class Box {
      var item;
      fn get() { return self.item; }
      fn put(item) { self.item = item; }
      fn fill(n) { self.item = new Box(n); }
    }
    fn litter(n) { while n > 0 { new Box(-1); n = n - 1; } }
    fn put(box, n) { box.put(new Box(n)); }
    fn main() {
      var checked = new Box(nil);
      litter(20);
      var known = new Box(nil);
      var sum = 0;
      var n = 0;
      while n < 1000 {
        n = n + 1;
        put(checked, n); litter(20);
        known.fill(n); litter(20);
        sum = sum + checked.get().get() + known.get().get();
      }
      print(sum);
    }`;
  assertPrints(source, [1001000], ["--nursery=8"]);
  assertPrints(source, [1001000], ["--nursery=8", "--no-barrier-copy"]);
});

test("a dynamic function that nothing refers to is not freed while it runs", () => {
  const source = `
    fn make(n) { return fn () { collect(); (fn () { return 0; })(); return n + 1; }; }
    fn main() { var n = 0; while n < 50 { n = make(n)(); } print(n); }`;
  assertPrints(source, [50]);
});

test("read gives integers, then nil, and names what is no integer", () => {
  const source = "fn main() { print(read()); print(read()); print(read()); }";
  assertPrints(source, [12, -3, "nil"], [], "12\n-3\n");
  assert.equal(run(source, [], "12x").stderr, failure(0, '`read` found "12x", which is not a 63-bit integer'));
});

test("random programs print what a JavaScript model of them prints, and fail alike, in every mode", () => {
  const first = Number(process.env.SEED ?? 1);
  const modes = [
    ...MODES,
    // The whole run's profile has the optimizer inline all that it can; that of a few calls has its guards fail.
    ["--mode=baseline", "--save-profile=whole.pgo"],
    ["--mode=optimized", "--load-profile=whole.pgo"],
    ["--mode=optimized", "--load-profile=whole.pgo", "--option=inlining=off"],
    ["--hot=4", "--save-profile=early.pgo", "--option=profile_casts=off"],
    ["--mode=optimized", "--load-profile=early.pgo", "--option=profile_casts=off"],
  ];
  let failing = 0;
  for (let seed = first; seed < first + 40; seed++) {
    const { source, output, error } = randomProgram(seed);
    const results = modes.map((mode) => run(source, [...mode, `--nursery=${1 + (seed % 7)}`]));
    const line = Number(results[0].stderr.split(":")[1]);
    const expected = { status: error ? 1 : 0, stdout: output, stderr: error ? failure(line, error) : "" };
    for (const [index, mode] of modes.entries())
      assert.deepEqual({ seed, mode, ...results[index] }, { seed, mode, ...expected });
    failing += error ? 1 : 0;
  }
  assert.ok(failing > 0 && failing < 20, `${failing} programs end in an error`);
});

test("a run-time error names its line and cause, after the output so far, in every mode", () => {
  const cases = [
    ["print(1 / zero);", 5, "division by zero"],
    ["1 % 0;", 5, "division by zero"],
    ["print(1\n+ nil);", 6, "`+` needs integers, not nil or an object"],
    ["new Box(0) < 1;", 5, "`<` needs integers, not nil or an object"],
    ["zero.get();", 5, "the method `get` needs an object, not nil or an integer"],
    ["nil.get();", 5, "the method `get` needs an object, not nil or an integer"],
    ["new Box(0).get(1);", 5, "`Box` has no method `get` with 1 parameter"],
    ["(fn (a) {})();", 5, "`fn` has no method `call` with 0 parameters"],
    ["forever();", 2, "calls nest too deeply: the stack is full"],
    ["while 1 { zero = new Box(zero); }", 5, "out of memory: at most 1048576 objects can be alive"],
  ];
  for (const [statement, line, message] of cases) {
    const source = `class Box { var item; fn get() { return self.item; } }
      fn forever() { forever(); }
      fn main() { act(0); }
      fn act(zero) { print(7);
        ${statement} }`;
    const expected = { status: 1, stdout: "7\n", stderr: failure(line, message) };
    for (const mode of MODES)
      assert.deepEqual({ mode, ...run(source, [...mode, "--nursery=500000"]) }, { mode, ...expected });
  }
});

test("an error in the source names its line and cause, and nothing runs", () => {
  const main = (statements) => `fn main() { print(1);\n${statements} }`;
  const beside = (declarations) => `fn main() { print(1); }\n${declarations}`;
  const cases = [
    [main("print(1)"), "expected `;`, found `}`"],
    [main("print(1 2);"), "expected `,` or `)`, found `2`"],
    [main("1 + ;"), "expected an expression, found `;`"],
    [main("var if = 1;"), "expected a name, found `if`"],
    [main("if 1 {"), "expected `}`, found the end of the file"],
    [main('"text";'), 'unexpected character `"`'],
    [main("\0"), "unexpected byte 0x00"],
    [main("12ab;"), "`12ab` is not a number"],
    [main("x;"), "there is no variable `x`"],
    [main("self;"), "there is no variable `self`"],
    [main("missing();"), "there is no function `missing`"],
    [main("new Missing();"), "there is no class `Missing`"],
    [main("main(1);"), "`main` takes 0 arguments, not 1"],
    [main("print();"), "`print` takes 1 argument, not 0"],
    [main("break;"), "`break` is outside a loop"],
    [main("while 1 { fn () { continue; }; }"), "`continue` is outside a loop"],
    [main("1 = 2;"), "only a variable or a field of `self` can be assigned"],
    [main("var x = 1; fn () { x = 2; };"), "a captured variable cannot be assigned"],
    [main("var x = 1; x.size;"), "only a method can reach a field, as `self.size`"],
    [beside("var x = 1;"), "expected `fn` or `class`, found `var`"],
    [beside("fn main() {}"), "`main` is already declared on line 1"],
    [beside("fn print(x) {}"), "`print` is built in"],
    [beside("fn f(a, a) {}"), "there is already a parameter `a`"],
    [beside("class A {} class A {}"), "`A` is already declared on line 2"],
    [beside("class A : A {}"), "the base class `A` must be declared first"],
    [beside("class A { var x; } class B : A { var x; }"), "`B` already has a field `x`"],
    [beside("class A { fn f() {} fn f() {} }"), "`A.f` is already declared on line 2"],
    [beside("class A { fn f() { self.x; } }"), "`A` has no field `x`"],
    [beside("class A { fn f() { self = 1; } }"), "only a variable or a field of `self` can be assigned"],
    [beside("class A { var x; fn f() { new A(); } }"), "`A` takes 1 argument, not 0"],
    ["\nfn main(x) {}", "`main` takes no parameters"],

    [main("4611686018427387904;"), "an integer is at most 4611686018427387903"],
    [main(`${"x".repeat(64)};`), "a name or number has at most 63 characters"],
    ...["(", "!", "if 1 {", "if 0 {} else "].map((text) => [
      main(text.repeat(10000)),
      "blocks and expressions nest at most 100 deep",
    ]),
    [main(repeat(65, (n) => `var v${n} = 0;`)), "a function has at most 64 variables and temporaries at a time"],
    [main("1;".repeat(4096)), "a function has at most 4096 instructions"],
    [main("main(1, 2, 3, 4, 5, 6);"), "at most 5 arguments fit here"],
    [
      main(`${repeat(7, (n) => `var v${n} = 0;`)} fn () { ${repeat(7, (n) => `v${n};`)} };`),
      "a `fn` expression captures at most 6 variables",
    ],
    [beside("fn f(a, b, c, d, e, f) {}"), "a function has at most 5 parameters"],
    [beside("class A { var a, b, c, d, e, f, g, h; }"), "a class has at most 7 fields"],
    [beside(repeat(4096, (n) => `fn f${n}() {}`)), "a program has at most 4096 functions"],
    [beside(repeat(1025, (n) => `class C${n} {}`)), "a program has at most 1024 classes and `fn` expressions"],
    [
      beside(repeat(2, (f) => `fn f${f}(x) { ${repeat(2049, (n) => `x.m${f}_${n}();`)} }`)),
      "a program has at most 4096 method names",
    ],
  ];
  for (const [source, message] of cases)
    assert.deepEqual(run(source), { status: 1, stdout: "", stderr: failure(2, message) });
  assert.equal(run("").stderr, failure(0, "there is no function `main`"));
  assert.equal(run(" ".repeat(1048577)).stderr, failure(0, "a program has at most 1048576 bytes"));
  assert.equal(jit(["absent.spar"]).stderr, "absent.spar: error: cannot read it: No such file or directory\n");
});

test("a function at the limits compiles, and Ringside takes its line table", () => {
  const variables = repeat(62, (n) => `var v${n} = n;`, "\n");
  const sums = repeat(4000, (n) => `v${n % 62} = v${n % 62} + n;`, "\n");
  assertPrints(`fn big(n) { ${variables}\n${sums}\nreturn v61; } fn main() { print(big(2)); }`, [130]);
});

test("a bad command line exits 64 and names the cause", () => {
  const cases = [
    [[], /give one FILE, --demo or --seconds/],
    [["a.spar", "b.spar"], /give one FILE/],
    [["--seconds", "0"], /--seconds: "0" is not a whole number from 1 to/],
    [["--demo", "--hot", "-1"], /--hot: "-1" is not a whole number/],
    [["--demo", "--mode", "fast"], /"fast" is not a mode; use tiered, interpreted, baseline or optimized/],
    [["--loud"], /loud/],
  ];
  for (const [flags, message] of cases) {
    const { status, stderr } = jit(flags);
    assert.equal(status, 64);
    assert.match(stderr, message);
  }
});
