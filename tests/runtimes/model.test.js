// The chunk hand-over, checked in every state by Spin.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { makeFolder, output, SOURCE } from "../support/children.js";

const MODEL = join(SOURCE, "tests/model/handover.pml");
const NUMBERS = Object.fromEntries(
  [...readFileSync(MODEL, "utf8").matchAll(/^#define (\w+) (\d+)$/gm)].map(([, name, number]) => [name, +number]),
);

// Each has what else happens, the number of writes, the records in a chunk, and the flaws that it must expose.
const STORIES = [
  [[], 5, 2, ["RELAXED_PUBLISH", "RELAXED_READ", "LENGTH_BEFORE_STATE"]],
  [[], 4, 1, ["NO_CLAIM_CHECK", "BIT_CLEARED_FIRST"]],
  [["REVOKING"], 2, 2, ["NO_MEMBARRIER", "NO_COMPILER_FENCE", "NO_BUSY_CHECK", "RELAXED_LEAVE", "HELD_BEFORE_LIMIT"]],
  [["REVOKING"], 4, 2, ["NO_MARK_CHECK"]],
  [["NESTING"], 2, 2, ["ONE_LANE"]],
  [["WRITER_KILLED"], 3, 2, ["OPEN_CHUNKS_UNREAD"]],
  [["SERVER_REPLACED"], 3, 2, ["STATE_CLEARED_LAST", "LINES_TAKEN_FIRST"]],
  [["REVOKING", "NESTING"], 1, 2, []],
  [["REVOKING", "WRITER_KILLED"], 2, 2, []],
];

test("chunks are handed over whole, once and in order, and every precaution is needed", async (t) => {
  const options = { cwd: makeFolder(t), patienceMs: 600_000 };
  await output(t, "spin", ["-a", MODEL], options);
  // Partial order reduction is not sound with `provided`, by which threads are interrupted and killed.
  await output(t, "gcc", ["-O1", "-w", "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", "-o", "pan", "pan.c"], options);

  for (const [happenings, writes, capacity, flaws] of STORIES) {
    const story = happenings.reduce((sum, name) => sum + NUMBERS[name], 0);
    const search = (flaw) =>
      output(t, "./pan", ["-E", "-n", "-w23", "-m100000"], {
        ...options,
        env: { STORY: story, FLAW: flaw, WRITES: writes, CAPACITY: capacity },
      });
    await t.test(`${writes} writes to chunks of ${capacity} ${happenings.join(" ")}`, async (step) => {
      const report = await search(0);
      assert.match(report, /errors: 0\n/);
      assert.doesNotMatch(report, /too small|not completed|out of memory/);
      step.diagnostic(report.match(/\S+ states, stored/)[0]);
      for (const flaw of flaws) assert.match(await search(NUMBERS[flaw]), /pan:1: assertion violated/, flaw);
    });
  }
});
