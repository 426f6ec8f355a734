// The commands of the manual's guides, as they stand there, with an installed copy.
import assert from "node:assert/strict";
import { readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, SOURCE, waitFor } from "../support/children.js";
import { NEEDS_COMPILER } from "../support/example-jit.js";
import { installOnce } from "../support/installation.js";
import { allExamplesOf, examplesOf, Terminal } from "../support/manual.js";
import { compileJava, perfMapPath, program } from "../support/runtimes.js";
import { Server } from "../support/server.js";

const installation = installOnce();

async function setUp(t, page) {
  const server = await Server.start(t);
  const prefix = join(installation.libdir, "..");
  const terminal = new Terminal(server, prefix);
  const example = page && allExamplesOf(t, page, "sh");
  const pasteAdapted = (text, from, to) => terminal.paste(example(text).replaceAll(from, to));
  return { server, prefix, terminal, pasteAdapted, paste: (text) => terminal.paste(example(text)) };
}

const hasBytes = (server, name) => statSync(join(server.folder, name)).size > 0;
const hasCode = (server, key, name) =>
  waitFor(`${name} to be compiled`, async () => {
    const { json } = await server.request("GET", `/v1/processes/${key}/symbols?limit=10000`);
    return json.symbols?.some((symbol) => symbol.name.includes(name));
  });

test("instrumenting: the first program builds, and tail shows its event", async (t) => {
  const { server, prefix, terminal, paste, pasteAdapted } = await setUp(t, "docs/events.md");
  terminal.write("shop.c", examplesOf("docs/events.md", "c")[0]);
  symlinkSync(prefix, join(server.folder, ".local"));
  // The copy was installed for another prefix.
  await pasteAdapted("pkg-config", /\.\/dev install.*|(?<=pkg-config)(?= )/g, (text) =>
    text ? ":" : " --define-prefix",
  );
  await paste("ringside tail");
  await waitFor("tail's session", async () => (await server.get("/v1/sessions")).sessions.length === 1);
  await paste("./shop");
  await waitFor("the event", () => /order_placed.*42.*Ada.*9\.5/.test(terminal.bash.output));
});

test("the README: an unmodified program is profiled", async (t) => {
  const { server, terminal } = await setUp(t);
  const [, start, profile] = examplesOf("README.md", "sh");
  terminal.write("App.java", readFileSync(program("Hot.java"), "utf8").replace("class Hot", "class App"));
  await terminal.paste(start);
  await hasCode(server, "java", "App.simmer");
  assert.match(await terminal.paste(profile), /App\.simmer/);
});

test("profiling: a table, a file, pprof, and profiles of the past", async (t) => {
  const { server, terminal, paste, pasteAdapted } = await setUp(t, "docs/profiling.md");
  await terminal.paste(`jar --create --file shop.jar --main-class Hot -C ${await compileJava(t, "Hot.java")} .`);
  await paste("ringside run");
  await hasCode(server, "java", "Hot.simmer");
  assert.match(await paste("shop.speedscope.json"), /Hot\.simmer/);
  assert.ok(hasBytes(server, "shop.speedscope.json"));
  assert.match(await paste("go tool pprof"), /Hot\.simmer/);

  const began = new Date().toISOString();
  await paste("/v1/sessions");
  await waitFor("samples", async () => (await server.get("/v1/sessions/flight/profile?format=json")).samples > 20);
  const times = [began, new Date().toISOString()];
  assert.match(await pasteAdapted("--session flight", /2026\S+/g, () => times.shift()), /Hot\.simmer/);
  assert.match(await paste("--recording"), /Hot\.simmer/);
});

test("integrating a runtime: the checks name all of the example's code", NEEDS_COMPILER, async (t) => {
  const { server, terminal, paste, pasteAdapted } = await setUp(t, "docs/runtimes.md");
  symlinkSync(join(BUILD, ".."), join(server.folder, "build"));
  await pasteAdapted("example-jit --demo", "build/default", `build/${BUILD.split("/").at(-1)}`);
  await hasCode(server, "example-jit", "fib");
  const answers = await paste("api heaps");
  assert.match(answers, /"unnamed_bytes":0/);
  assert.match(answers, /^[0-9a-f]+ [0-9a-f]+ .*fib/m);
  await terminal.paste("kill $!");

  assert.match(await paste("RINGSIDE_PERFMAP"), /\[JIT\].*\[\.\] [a-z]{3}/);
  perfMapPath(t, (await terminal.paste("perf script -F pid | sed -n 1p")).trim());
  assert.match(await paste("RINGSIDE_JITDUMP"), /\w +demo\.spar:\d+/);
});

test("replaying: collecting from a command and from a process, and comparing", NEEDS_COMPILER, async (t) => {
  const { server, prefix, terminal, paste, pasteAdapted } = await setUp(t, "docs/replay.md");
  assert.match(await pasteAdapted("ringside collect", "/usr/local", prefix), /identical/);
  for (const name of ["old.so", "new.so"])
    symlinkSync(join(prefix, "lib/ringside/libringside-replay-example-jit.so"), join(server.folder, name));
  await paste("--base old.so");
  // `diff` exits with 2 when it finds a change.
  assert.match(await pasteAdapted("--base-option", /\n$/g, " || test $? = 2\n"), /different/);

  await terminal.paste("example-jit --demo &");
  // The one that `collect` ran has the same name.
  await server.process("example-jit", ({ state }) => state === "running");
  await paste("/collections");
  assert.match(await terminal.paste("ringside collection show live.rsc"), /context/);
});

test("PGO: the example's counters show", NEEDS_COMPILER, async (t) => {
  const { server, paste } = await setUp(t, "docs/pgo.md");
  symlinkSync(join(SOURCE, "contrib"), join(server.folder, "contrib"));
  await paste("example-jit --demo");
  await server.process("example-jit");
  await waitFor(
    "calls",
    async () => (await server.get("/v1/processes/example-jit/pgo?method=area_of")).methods[0]?.calls > 1000,
  );
  assert.match(await paste("pgo show"), /types: Circle \d+%/);
});

test("the reference pages' commands work on the shop", async (t) => {
  const { server, terminal } = await setUp(t);
  const paste = (page, index) => terminal.paste(examplesOf(`docs/${page}.md`, "sh")[index]);
  await terminal.paste("example-shop &");
  await server.process("shop");
  await terminal.paste(examplesOf("docs/http.md", "sh")[0].replace(/^api -N.*/m, ""));
  assert.doesNotMatch(await paste("triggers", 0), /"detail"/);
  await waitFor("an order", async () => (await server.get("/v1/sessions/flight/summary?filter=total")).events > 0);
  assert.match(await paste("summaries", 0), /"event":"order_placed"/);
  assert.match(await paste("filters", 1), /"level":"verbose"/);
  assert.match(await paste("sampling", 0), /"name":"desk"/);
  await paste("exports", 0);
  await paste("recordings", 0);
  for (const name of ["flight.pftrace", "slow.csv", "shop.pftrace"]) assert.ok(hasBytes(server, name), name);
});
