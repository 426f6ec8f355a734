// Collecting from the example JIT, and replaying its compiler with no runtime.
import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SOURCE, waitFor } from "../support/children.js";
import { CONTEXTS, readBlocks, readContexts } from "../support/collection-format.js";
import { assertHas, Workshop } from "../support/collections.js";
import { EXAMPLE_JIT, NEEDS_COMPILER } from "../support/example-jit.js";
import { Server, TOKEN } from "../support/server.js";

/** Builds the plug-in from a copy of its sources, with one text replaced. */
async function buildChangedPlugin(shop, file, from, to) {
  cpSync(join(SOURCE, "contrib/jit"), shop.path("jit"), { recursive: true });
  const source = readFileSync(shop.path(`jit/${file}`), "utf8");
  assert.equal(source.split(from).length, 2, `${file} has "${from}" once`);
  writeFileSync(shop.path(`jit/${file}`), source.replace(from, to));
  const compiler = readdirSync(shop.path("jit/compiler")).filter((name) => name.endsWith(".c"));
  const others = ["language/operators.c", "replay/encoding.c", "replay/plugin.c", "support.c"];
  const sources = [...compiler.map((name) => `compiler/${name}`), ...others].map((name) => `jit/${name}`);
  const flags = ["-shared", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE", "-iquote", "jit", `-I${SOURCE}/include`];
  const { status, errors } = await shop.run("cc", [...flags, ...sources, "-o", "changed.so"]);
  assert.equal(status, 0, errors);
}

/** The numbers of the contexts in whose recorded code objdump finds that instruction. */
async function contextsWith(shop, file, mnemonic) {
  const blocks = readBlocks(readFileSync(shop.path(file))).filter(({ kind }) => kind === CONTEXTS);
  const files = blocks.flatMap(readContexts).map((parts, index) => {
    writeFileSync(shop.path(`${index + 1}.code`), parts.find(([tag]) => tag === 7)[1]);
    return `${index + 1}.code`;
  });
  const { output } = await shop.run("objdump", ["-D", "-b", "binary", "-m", "i386:x86-64", ...files]);
  const listings = output.split(/^(?=\d+\.code:)/m);
  return listings.filter((text) => text.includes(`\t${mnemonic} `)).map((text) => Number.parseInt(text, 10));
}

test(
  "a collection taken with curl replays to identical code, and diff finds a planted change",
  NEEDS_COMPILER,
  async (t) => {
    const [server, shop] = [await Server.start(t), new Workshop(t)];
    const curl = async (path, ...args) => {
      const result = await shop.run("curl", [
        "-sS",
        "--fail",
        "--noproxy",
        "*",
        "-u",
        `:${TOKEN}`,
        server.url + path,
        ...args,
      ]);
      assert.equal(result.status, 0, result.errors);
      return result.output && JSON.parse(result.output);
    };
    const jit = server.spawn(EXAMPLE_JIT, ["--seconds", "600"], { env: { RINGSIDE_SUSPEND: "600s" } });
    await server.process(jit.pid);
    const { id } = await curl(`/v1/processes/${jit.pid}/collections`, "-d", '{"max_contexts":150}');
    await waitFor("the agent to join", async () => !(await curl(`/v1/collections/${id}`)).unresponsive);
    await curl(`/v1/processes/${jit.pid}/resume`, "-X", "POST");
    await curl(`/v1/collections/${id}/file?wait_for_stop=true`, "-o", "c.rsc");
    jit.kill("SIGKILL");

    const contexts = await shop.list("c.rsc");
    assert.ok(contexts.some(({ name, query_count }) => name === "total_area (optimized)" && query_count > 3));
    assertHas(await shop.replay(["c.rsc"]), { contexts: 150, identical: 150 });
    assertHas(await shop.replay(["c.rsc", "--ignore-stored-options"]), { identical: 150 });
    const plain = await shop.replay(["c.rsc", "--option", "inlining=off"]);
    assert.ok(plain.changed > 0 && plain.new_layouts > 0 && plain.new.pgo_entries < plain.base.pgo_entries);

    const multiply = "emit_multiply(assembler, work.base, untagged_right(generator));";
    await buildChangedPlugin(
      shop,
      "compiler/generate_operators.c",
      multiply,
      `${multiply} emit_test_bits(assembler, work, 0x777);`,
    );
    const withMultiply = await contextsWith(shop, "c.rsc", "imul");
    assert.ok(withMultiply.length > 0 && withMultiply.length < 150);
    const diff = ["diff", "--base", "example-jit", "--plugin", "changed.so", "c.rsc"];
    const report = await shop.json([...diff, "--json"], 2);
    assert.deepEqual(
      report.findings.map(({ context }) => context),
      withMultiply,
    );
    assert.equal(report.identical, 150 - withMultiply.length);
    assert.match((await shop.ringside(diff)).output, /imul .* imul .*\n.* > [0-9a-f]{4} {2}test \w+, 0x777\n/);
    assertHas(await shop.replay(["--plugin", "changed.so", "c.rsc"], 2), { different: withMultiply.length });
  },
);

test(
  "with casts not profiled a schema of 33 entries is laid out afresh as 31, and the replay is clean",
  NEEDS_COMPILER,
  async (t) => {
    const shop = new Workshop(t);
    const program = shop.path("shapes.spar");
    writeFileSync(
      program,
      readFileSync(join(SOURCE, "contrib/jit/shapes.spar"), "utf8").replace("running()", "round < 1"),
    );
    const layoutOf = async (file) => shop.show(file, (await shop.list(file, "--name", "survey (baseline)"))[0].context);
    const sizesOf = ({ pgo_schema, pgo_bytes, code }) => ({
      code_bytes: Buffer.from(code, "base64").length,
      pgo_entries: pgo_schema.length,
      pgo_bytes,
    });
    await shop.collect("on.rsc", [EXAMPLE_JIT, "--hot", "50", program]);
    await shop.collect("off.rsc", [EXAMPLE_JIT, "--hot", "50", "--option", "profile_casts=off", program]);
    const [on, off] = [sizesOf(await layoutOf("on.rsc")), sizesOf(await layoutOf("off.rsc"))];
    assert.deepEqual([on.pgo_entries, off.pgo_entries], [33, 31]);

    // Each replay gives what the runtime itself gives under those options.
    const baseline = ({ findings }) => findings.find(({ name }) => name === "survey (baseline)");
    const fewer = baseline(await shop.replay(["on.rsc", "--option", "profile_casts=off"]));
    assertHas(fewer, { verdict: "changed", base: on });
    assertHas(fewer.new, off);
    assert.match(fewer.detail, /a PGO schema of 33 entries became 31/);
    assertHas(baseline(await shop.replay(["off.rsc", "--ignore-stored-options"])).new, on);
    assertHas(await shop.replay(["off.rsc"]), { changed: 0 });
  },
);
