// Where the example JIT and its built-in workload are.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { BUILD, SOURCE } from "./children.js";

export const EXAMPLE_JIT = join(BUILD, "lib/ringside/example-jit");
export const DEMO_SOURCE = readFileSync(join(SOURCE, "contrib/jit/demo.spar"), "utf8");

/** Options for a test that needs generated code. */
export const NEEDS_COMPILER = { skip: process.arch !== "x64" && "the example JIT only interprets on this processor" };

/** The numbers of the lines that hold the function which opens with `head`. */
export function linesOf(source, head) {
  const start = source.indexOf(head);
  let end = source.indexOf("{", start) + 1;
  for (let depth = 1; depth > 0; end++) depth += { "{": 1, "}": -1 }[source[end]] ?? 0;
  const [first, last] = [start, end].map((offset) => source.slice(0, offset).split("\n").length);
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}
