// The manual lists every command, flag, variable and key that there is, and no other.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { output, RINGSIDE, SOURCE } from "../support/children.js";

const read = (path) => readFileSync(join(SOURCE, path), "utf8");
const matches = (text, pattern) => [...new Set([...text.matchAll(pattern)].map((match) => match[1]))].sort();
const sectionOf = (page, heading) => read(page).split(`# ${heading}\n`)[1]?.split(/^#+ /m)[0] ?? "";

/** The first column of a section's tables. */
const namesIn = (page, heading) => matches(sectionOf(page, heading), /^\| (.*?) \|/gm).join("\n");
const flagsIn = (heading) => matches(namesIn("docs/cli.md", heading), /--([a-z-]+)/g);

const flatten = (commands, words = "ringside") =>
  commands.flatMap((command) => {
    const name = `${words} ${command.name}`;
    return command.commands.length ? flatten(command.commands, name) : [{ ...command, name }];
  });
const commandsOf = async (t) => flatten(JSON.parse(await output(t, RINGSIDE, ["completion", "--json"])).commands);
const keysOf = async (t) => Object.keys(JSON.parse(await output(t, RINGSIDE, ["serve", "--check", "--json"])).server);

function agentVariables() {
  const files = readdirSync(join(SOURCE, "agent"), { recursive: true }).filter((name) => name.endsWith(".c"));
  return matches(files.map((name) => read(join("agent", name))).join(""), /\(\s*"(RINGSIDE_[A-Z_]+)"/g);
}

test("docs/cli.md has each command with all of its flags and variables", async (t) => {
  const commands = await commandsOf(t);
  assert.deepEqual(matches(read("docs/cli.md"), /^### (.*)/gm), commands.map(({ name }) => name).sort());
  const serverFlags = (await keysOf(t)).map((key) => key.replaceAll("_", "-"));
  for (const { name, options } of commands) {
    const isClient = sectionOf("docs/cli.md", name).includes("(#reaching-a-server)");
    const shared = name === "ringside serve" ? serverFlags : isClient ? flagsIn("Reaching a server") : [];
    assert.deepEqual([...flagsIn(name), ...shared].sort(), options.map((option) => option.name).sort(), name);
    for (const { variable } of name === "ringside serve" ? [] : options)
      assert.ok(!variable || read("docs/cli.md").includes(`\`${variable}\``), variable);
  }
});

test("docs/config.md has each option of the server, with its default", async (t) => {
  assert.deepEqual(matches(namesIn("docs/config.md", "Options"), /`(\w+)`/g), (await keysOf(t)).sort());
  const rows = (await output(t, RINGSIDE, ["serve", "--check"])).matchAll(/^(\w+) +default +(\w.*)/gm);
  const presets = [...rows]
    .filter(([, key]) => key !== "memory_budget")
    .map(([, key, value]) => `| \`${key}\` | \`${value}\` |`);
  assert.ok(presets.length > 5);
  for (const row of presets) assert.ok(read("docs/config.md").includes(row), row);
});

test("the manual has each variable of the agent, and the server shares only those that mean the same", async (t) => {
  const documented = matches(namesIn("docs/events.md", "Variables"), /`(\w+)`/g);
  assert.ok(agentVariables().length > 10);
  assert.deepEqual(
    agentVariables().filter((name) => !documented.includes(name)),
    [],
  );
  const [serve, ...others] = (await commandsOf(t)).map(({ options }) => options.map((option) => option.variable));
  const elsewhere = new Set([...others.flat(), ...documented]);
  assert.deepEqual(
    serve.filter((name) => name && elsewhere.has(name)),
    ["RINGSIDE_SOCKET", "RINGSIDE_DATA_DIR", "RINGSIDE_TOKEN_FILE"],
  );
});
