// Does what each line of its input says, and answers "done LINE".
// Run with --allow-natives-syntax and --expose-gc.
const { createInterface } = require("node:readline");
const { Worker, isMainThread, parentPort } = require("node:worker_threads");
const { once } = require("node:events");
const { runInThisContext } = require("node:vm");

const optimize = new Function(
  "target",
  "argument",
  `%PrepareFunctionForOptimization(target); target(argument); target(argument);
     %OptimizeFunctionOnNextCall(target); target(argument);`,
);

// Inlined into `outer` from another file, at offsets that stand for other lines in this one.
const inner = runInThisContext("(function inner(x) {\nreturn (x * 31 + 7) % 1001;\n})", "/elsewhere.js");

function outer(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) {
    sum += inner(i) % count;
  }
  return sum;
}

// (module (func (export "answer") (result i32) i32.const 42))
const WASM = "0061736d010000000105016000017f03020100070a0106616e7377657200000a06010400412a0b";

const kept = [];
let worker;

const commands = {
  heat() {
    optimize(outer, 20000);
    for (let i = 0; i < 100; i++) {
      /^sub(ject)+$/.test(`subject${i}`);
    }
    kept.push(new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(WASM, "hex"))));
    kept.at(-1).exports.answer();
  },
  // Leaves holes in the code space, for the next collection to close.
  fragment() {
    for (let i = 0; i < 400; i++) {
      const made = runInThisContext(`(function made${i}(x) { return x * ${i} + 1; })`, `/made${i}.js`);
      optimize(made, i);
      if (i % 10 === 0) {
        kept.push(made);
      }
    }
  },
  collect: () => globalThis.gc(),
  async "start worker"() {
    worker = new Worker(__filename);
    await once(worker, "message");
  },
  "end worker": () => worker.terminate(),
};

async function main() {
  for await (const line of createInterface({ input: process.stdin })) {
    await commands[line]?.();
    console.log(`done ${line}`);
  }
}

if (isMainThread) {
  main();
} else {
  commands.heat();
  parentPort.on("message", () => {}).postMessage("ready");
}
