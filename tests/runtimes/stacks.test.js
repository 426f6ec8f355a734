// Whole stacks in real runtimes.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { RINGSIDE, waitFor } from "../support/children.js";
import { stacksOf } from "../support/profiles.js";
import { compileJava, lineOf } from "../support/runtimes.js";
import { profileUntil, stacksIn } from "../support/sampling.js";
import { Server } from "../support/server.js";
import { measureRoots, PROGRAMS, samplersOf } from "../support/stack-roots.js";

for (const subject of PROGRAMS) {
  for (const sampler of samplersOf(subject)) {
    test(`${subject.name}'s stacks reach their thread's root, by ${sampler}`, async (t) => {
      const { samples, whole, falselyWhole } = await measureRoots(
        t,
        subject,
        sampler,
        sampler === "perf_event" ? 600 : 200,
      );
      assert.ok(whole > 0.93 * samples, `${whole} of ${samples}`);
      assert.equal(falselyWhole, 0);
    });
  }
}

const [SPIN, WORK] = ["long Interpreted.spin(long)", "void Interpreted.work()"];

test("Java's interpreted methods have their names and lines, among compiled and native frames", async (t) => {
  const classes = await compileJava(t, "Interpreted.java");
  const start = async (options, env) => {
    const server = await Server.start(t);
    const java = server.spawn(RINGSIDE, ["run", "java", ...options, "-cp", classes, "Interpreted"], { env });
    await java.readLine();
    return { server, java };
  };
  const spinning = (profile, test) =>
    stacksIn(profile, "working").find((stack) => stack.names[0] === SPIN && test(stack));

  const { server, java } = await start(["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Interpreted::work"]);
  const isCompiled = ({ frames, truncated }) => frames[0].tier === "tier4" && !truncated;
  const profile = await profileUntil(server, { samples: 10, until: (found) => spinning(found, isCompiled) });
  const { frames, calls } = spinning(profile, isCompiled);
  const { file, line, tier } = frames.find(({ name }) => name === WORK);
  assert.deepEqual([file, line, tier], ["Interpreted.java", lineOf("Interpreted.java", "// work"), "interpreter"]);
  assert.match(calls, /Interpreted\$\$Lambda\S*\/0x\w+\.run\(\) .*java.lang.Thread.run\(\) .*JavaCalls::call_helper/);
  await waitFor("the sleeping thread's stack", async () => {
    const { threads } = await server.get(`/v1/processes/${java.pid}/stacks`);
    const { state, stack, stack_truncated } = threads.find(({ name }) => name === "resting");
    return state === "blocked" && !stack_truncated && stack.some(({ name }) => name === "void Interpreted.rest()");
  });
  java.kill("SIGKILL");

  // With no signals there is no walker, and `ringside run` has the JVM keep frame pointers.
  const plain = await start([], { RINGSIDE_SIGNALS: "off" });
  const until = (found) => spinning(found, isCompiled);
  assert.equal((await profileUntil(plain.server, { samples: 10, until })).sampler, "perf_event");
});

test("a long name of an interpreted Java method is cut between two characters", async (t) => {
  const server = await Server.start(t);
  const [source, name] = [join(server.folder, "Wordy.java"), "\\u8a9e".repeat(120)];
  writeFileSync(
    source,
    `class Wordy {
       static void ${name}() throws Exception { System.out.println("started"); System.in.read(); }
       public static void main(String[] arguments) throws Exception { ${name}(); }
     }`,
  );
  const java = server.spawn(RINGSIDE, ["run", "java", source]);
  await java.readLine();
  const frame = await waitFor("the method's frame", async () => {
    const { threads } = await server.get(`/v1/processes/${java.pid}/stacks`);
    return threads.flatMap(({ stack }) => stack ?? []).find(({ name }) => name?.startsWith("void Wordy.語"));
  });
  assert.equal(frame.name, `void Wordy.${"語".repeat(102)}`);
});

test("Node's interpreted functions have their names", async (t) => {
  const server = await Server.start(t);
  const source = "function inner() { for (;;) Math.random(); } function calledOnce() { inner(); } calledOnce();";
  server.spawn(RINGSIDE, ["run", process.execPath, "-e", source]);
  const isInterpreted = ({ name, tier }) => name?.includes("calledOnce") && tier === "ignition";
  await profileUntil(server, {
    until: (profile) => stacksOf(profile).some(({ frames }) => frames.some(isInterpreted)),
  });
});
