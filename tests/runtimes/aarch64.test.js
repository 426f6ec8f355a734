// The whole product is built for AArch64, and run under qemu-user. docs/platforms.md says what that cannot show.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { output, PATIENCE_MS, SOURCE } from "../support/children.js";
import { assertScenarioPasses, buildAsDocumented, mixedTree } from "../support/platforms.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const QEMU = ["qemu-aarch64", "-L", join(SOURCE, "build/arm64")];

/** Those of proto/, and of the server's code that differs by processor. */
const UNIT_SUITES = ["proto", "pgo", "span_tree", "unwind", "sampling", "parsing", "json_values", "vectors"];

/** qemu aborts when a forked child starts a thread, as its agent does. */
const FORKS = "a forked child";

/** Each with the beginnings of the names of its tests that emulation rules out. */
const SCENARIOS = {
  code: [],
  "coarse-clock": ["events share a time"], // it needs the counter
  collect: [],
  concurrency: [],
  counters: [FORKS],
  events: [],
  faults: ["losses from more threads"], // thousands of threads take minutes
  host: [
    ...[FORKS, "with no server every call", "the oldest exited processes"], // these fork too
    ...["a host that closes everything", "a child of clone", "exec ends", "ten thousand idle threads"],
    ...["the agent's thread", "the agent needs none"], // /proc shows qemu's threads and signal masks
  ],
  listeners: [],
  "perf-files": ["a jitdump has code bytes"], // qemu maps no file as executable
  pgo: [FORKS, "where no file may be made"],
  sessions: [],
  spans: [FORKS],
};

test("on AArch64", { skip: process.arch !== "x64" && "this is for machines of another kind" }, async (t) => {
  const build = await buildAsDocumented(t, "build/aarch64");
  for (const file of ["bin/ringside", "lib/libringside.so.0", "lib/ringside/symbolizer"])
    assert.match(await output(t, "readelf", ["--file-header", join(build, file)]), /Machine: +AArch64/);

  for (const suite of UNIT_SUITES) {
    await t.test(`the unit tests of ${suite} pass`, async (t) => {
      const [qemu, ...args] = [...QEMU, join(build, "tests/unit-tests")];
      const options = { env: { CK_RUN_SUITE: suite, CK_TIMEOUT_MULTIPLIER: "10" }, patienceMs: 20 * PATIENCE_MS };
      assert.match(await output(t, qemu, args, options), /^100%: Checks: [1-9]/m);
    });
  }

  await t.test("its server streams every event of its host, stamped with the processor's counter", async (t) => {
    const server = await Server.start(t, { launcher: QEMU, program: join(build, "bin/ringside") });
    const session = await server.session({ wait: "1s", rundown: "none" });
    const actor = new Actor(t, QEMU[0], [...QEMU.slice(1), join(build, "tests/actor"), "start"], { env: server.env });
    await actor.readLine();
    const before = await actor.now();
    await actor.do("threads", 2, 2000);
    const after = await actor.now();
    const records = await server.finish(session);
    for (const thread of [0, 1]) {
      const numbers = eventsOf(records).flatMap(({ fields }) => (fields.thread === thread ? fields.number : []));
      assert.deepEqual(numbers, [...Array(2000).keys()]);
    }
    const [earliest, latest] = [Date.parse(before) - 1000, Date.parse(after) + 1000];
    assert.ok(eventsOf(records).every(({ time }) => Date.parse(time) > earliest && Date.parse(time) < latest));
  });

  // A native server cannot read an emulated processor's counter.
  const tree = mixedTree(t, build, [...QEMU, "-E", "RINGSIDE_CLOCK=monotonic"]);
  for (const [name, except] of Object.entries(SCENARIOS))
    await t.test(`${name}.test.js passes`, (t) => assertScenarioPasses(t, tree, name, except));
});
