// The unwinder with other ways of building a host.
import assert from "node:assert/strict";
import { test } from "node:test";
import { output } from "../support/children.js";
import {
  assertStacksMatchBacktrace,
  callsOf,
  profileUntil,
  SAMPLERS,
  SampledHost,
  stacksIn,
} from "../support/sampling.js";
import { Server } from "../support/server.js";

async function assertSampled(server, command, workload, path) {
  for (const sampler of SAMPLERS) {
    const host = await SampledHost.start(server, sampler, ["start", workload], { command });
    const until = (profile) => stacksIn(profile, workload.split("=")[0]).some(({ calls }) => path.test(calls));
    assert.equal((await profileUntil(server, { process: String(host.pid), samples: 10, until })).sampler, sampler);
    await host.do("quit");
  }
}

test("a static program, which has no index of its tables, has whole stacks", async (t) => {
  const [server, program] = [await Server.start(t), await SampledHost.build(t, "cc", ["-static"])];
  assert.doesNotMatch(await output(t, "readelf", ["-l", program]), /GNU_EH_FRAME/);
  await assertSampled(server, [program], "sorting", /^innermost compare_slowly .* sorting run_workload start_thread/);
});

test("a program on musl is sampled, and unwound as far as there are tables", async (t) => {
  const [server, program] = [await Server.start(t), await SampledHost.build(t, "musl-gcc", [])];
  await assertSampled(server, [program], "deep=3", /^innermost descend descend descend deep run_workload/);
});

test("on AArch64 an event's stack has the callers that glibc's unwinder finds", {
  skip: process.arch !== "x64",
}, async (t) => {
  const server = await Server.start(t);
  const program = await SampledHost.build(t, "aarch64-linux-gnu-gcc", ["-mbranch-protection=standard"]);
  const options = {
    command: ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program],
    env: { RINGSIDE_CLOCK: "monotonic" },
  };
  const host = await assertStacksMatchBacktrace(server, ["sorting", "signalled", "realigned", "deep=50"], options);

  const stream = await server.stream("/v1/events?provider=Test-Sampled&level=info&stacks=true");
  await host.do("generated");
  const { stack, stack_truncated } = await stream.find(({ fields }) => fields?.shape === "generated");
  assert.equal(stack_truncated, false);
  assert.match(callsOf(stack), /jit_method( \S+){4}$/);
});
