// The agent's scenarios, with hosts and an agent that are built on musl.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { output } from "../support/children.js";
import { assertScenarioPasses, buildAsDocumented, mixedTree } from "../support/platforms.js";

const SCENARIOS = `code coarse-clock collect concurrency counters events faults host listeners perf-files pgo
  sampling-safety sessions spans thread-names`.split(/\s+/);

test("on musl", async (t) => {
  const build = await buildAsDocumented(t, "build/musl");
  for (const file of ["lib/libringside.so.0", "tests/actor"])
    assert.match(await output(t, "readelf", ["--dynamic", join(build, file)]), /Shared library: \[libc\.so\]/);

  const tree = mixedTree(t, build);
  for (const name of SCENARIOS) await t.test(`${name}.test.js passes`, (t) => assertScenarioPasses(t, tree, name));
});
