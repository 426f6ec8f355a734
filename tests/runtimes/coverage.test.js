// Every address that perf samples has a name. `./dev bench coverage` prints the same measurement as a table.
import assert from "node:assert/strict";
import { test } from "node:test";
import { LEAST_SAMPLES, LEAST_SHARE, measureCoverage, RUNTIMES } from "../support/coverage.js";

/** On a busy machine the workload gets less of each second. */
async function measureEnough(t, runtime) {
  const short = await measureCoverage(t, runtime, 3);
  return short.samples >= LEAST_SAMPLES ? short : measureCoverage(t, runtime, 15);
}

for (const runtime of RUNTIMES) {
  test(`${runtime.name}: 99.9% of samples in generated code resolve, and native ones as far as in perf`, async (t) => {
    const { samples, generated, native } = await measureEnough(t, runtime);
    const resolved = `${generated.ringside} of ${generated.samples} samples in generated code resolve`;
    t.diagnostic(resolved);
    assert.ok(samples >= LEAST_SAMPLES, `perf took only ${samples} samples`);
    assert.ok(generated.ringside >= LEAST_SHARE * generated.samples, resolved);

    if (runtime.ownMap) {
      const { agreeing, differing } = generated.ownMap;
      // Node 18's map has no entry for about half of them.
      assert.ok(agreeing > generated.samples / 3, `only ${agreeing} could be compared with the runtime's own map`);
      assert.ok(generated.ringside - differing.length >= LEAST_SHARE * generated.samples, differing.join("\n"));
    }
    assert.deepEqual([...new Set(native.onlyPerf)], []);
    assert.equal(native.unplaced, 0);
    assert.ok(native.tooEarly <= (1 - LEAST_SHARE) * native.samples, `${native.tooEarly} were missed at start-up`);
  });
}
