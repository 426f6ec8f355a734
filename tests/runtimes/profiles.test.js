// Profiles of real runtimes, as the real `go tool pprof` fetches and reads them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { RINGSIDE, run, waitFor } from "../support/children.js";
import { LEAST_SHARE, RUNTIMES } from "../support/coverage.js";
import { compileCSharp, DOTNET_ENVIRONMENT } from "../support/dotnet.js";
import { EXAMPLE_JIT, NEEDS_COMPILER } from "../support/example-jit.js";
import { PROFILED_HOST, sampling, setUp, stacksOf, startHost, sum } from "../support/profiles.js";
import { compileJava, lineOf, perfMapPath, program } from "../support/runtimes.js";
import { Server, TOKEN } from "../support/server.js";

const pprof = (server, ...args) =>
  run(server.owner, "go", ["tool", "pprof", ...args], { env: { PPROF_TMPDIR: server.folder } });

const urlOf = (server, query, token = TOKEN) =>
  `${server.url.replace("//", `//:${token}@`)}/debug/pprof/profile?${query}`;

const CPU_SECONDS = 6;
const LEAST_GENERATED = 1000;

const HOT = [
  { name: "C", hot: /^stir \(inline\)$/, command: () => [PROFILED_HOST, "start", "grinder"] },
  { name: "the example JIT", hot: /^simmer/, command: () => [EXAMPLE_JIT, program("hot.spar")], ...NEEDS_COMPILER },
  {
    name: "Java",
    hot: /Hot\.simmer/,
    command: async (t) => [RINGSIDE, "run", "java", "-cp", await compileJava(t, "Hot.java"), "Hot"],
  },
  { name: "Node", hot: /simmer/, command: () => [RINGSIDE, "run", process.execPath, program("hot.cjs")] },
  {
    name: "LuaJIT",
    hot: new RegExp(
      `simmer|hot\\.lua:(${lineOf("hot.lua", "the hot loop")}|${lineOf("hot.lua", "function simmer")})\\b`,
    ),
    command: () => [RINGSIDE, "run", "luajit", program("hot.lua")],
  },
  {
    name: ".NET",
    hot: /Hot::Simmer/,
    command: async (t) => [RINGSIDE, "run", "dotnet", await compileCSharp(t, "Hot.cs")],
    env: DOTNET_ENVIRONMENT,
  },
];

for (const { name, hot, command, env, skip } of HOT) {
  test(`go tool pprof fetches a profile of ${name}, and lists its hot function first`, { skip }, async (t) => {
    const server = await Server.start(t);
    const [file, ...args] = await command(t);
    const child = server.spawn(file, args, { env });
    await server.process(child.pid);
    if (file !== EXAMPLE_JIT) await child.readLine();
    // On a busy machine the first seconds may all be the runtime's start.
    let rows = [];
    await waitFor(`${hot} at the top`, async () => {
      const { status, output, errors } = await pprof(server, "-top", urlOf(server, "seconds=1"));
      assert.equal(status, 0, errors);
      assert.match(output, /^Type: cpu$/m);
      rows = [...output.matchAll(/^ *\S+ +([\d.]+)% +[\d.]+% +\S+ +[\d.]+% +(.*)$/gm)];
      return rows.length > 0 && hot.test(rows[0][2]) && rows[0][1] > 50;
    }).finally(() => t.diagnostic(rows[0]?.[0]));
  });
}

/** Not a count: where a runtime is sampled by signal, there is at most one sample in a tick of the kernel. */
async function sampledSeconds(server, session) {
  await sleep(100);
  const { groups } = await server.get(`${session}/summary?field=weight_ns`);
  const { count = 0, mean = 0 } = groups.find(({ event }) => event === "sample") ?? {};
  return (count * mean) / 1e9;
}

/** An address in no known code counts against it too. */
const generatedIn = (profile) => stacksOf(profile).filter(({ frames }) => frames[0].kind !== "native");

for (const runtime of RUNTIMES) {
  test(`${runtime.name}: 99.9% of a profile's leaf frames in generated code resolve`, async (t) => {
    const server = await Server.start(t);
    const [file, ...args] = await runtime.command({ owner: t, folder: server.folder, seconds: 100 });
    const session = await sampling(server, { profile: { frequency: 5000 } });
    const child = server.spawn(file, args, { cwd: server.folder });
    perfMapPath(t, child.pid);
    // From its first instruction on, while code is made fastest. Each step has the test's whole patience.
    for (let least = 0.5; least <= CPU_SECONDS; least += 0.5)
      await waitFor(`${least} s of samples`, async () => (await sampledSeconds(server, session)) >= least);
    // Java's compilers take most of those seconds, and how much depends on the machine's load.
    const read = () => server.get(`${session}/profile?format=json&threads=false`);
    for (let least = 0, count = 0; count < LEAST_GENERATED; least = count + 1)
      await waitFor(`${least} samples in generated code`, async () => {
        await sleep(500);
        count = sum(generatedIn(await read()), "samples");
        return count >= least;
      });
    await server.post(`${session}/stop`);
    const profile = await read();

    const generated = generatedIn(profile);
    const named = generated.filter(({ names }) => names[0]);
    const [all, resolved] = [sum(generated, "samples"), sum(named, "samples")];
    const figures = `${resolved} of ${all} resolve, among ${profile.samples} samples; ${profile.lost} lost`;
    t.diagnostic(figures);
    assert.ok(
      all >= LEAST_GENERATED && resolved >= LEAST_SHARE * all,
      `${figures}: ${JSON.stringify(profile.unresolved.filter(({ module }) => !module))}`,
    );
  });
}

test("go tool pprof reads lines, labels and build ids, and shows why a request is refused", async (t) => {
  const { server } = await setUp(t, ["grinder"]);
  const url = urlOf(server, "seconds=1&frequency=1000");
  const raw = (await pprof(server, "-raw", url)).output;
  assert.match(raw, /thread_name:\[grinder\]/);
  assert.match(raw, /stir \S*profiled_host\.c:\d+ s=0\S*\n +grind /);
  assert.match(raw, /^1: \S+ \S*profiled-host [0-9a-f]{40} \[FN\]\[FL\]\[LN\]\[IN\]$/m);

  assert.match((await pprof(server, "-top", urlOf(server, "seconds=1", "wrong"))).errors, /401/);
  await startHost(server);
  assert.match((await pprof(server, "-top", url)).errors, /choose one with \?process=/);
});
