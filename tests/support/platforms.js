// Builds for another platform, and runs the agent's scenario files with its hosts against the native server.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { BUILD, makeFolder, output, PATIENCE_MS, run, SOURCE } from "./children.js";
import { examplesOf } from "./manual.js";

const patienceMs = 20 * PATIENCE_MS;

/** Runs the commands of docs/platforms.md that build in that folder, unoptimized for speed. Returns its path. */
export async function buildAsDocumented(owner, folder) {
  const script = examplesOf("docs/platforms.md", "sh").find((example) => example.includes(`cd ${folder}\n`));
  const env = { CFLAGS: "-O0 -g -Werror", MAKEFLAGS: `-s -j${availableParallelism()}` };
  await output(owner, "sh", ["-ec", `${script}make check TESTS=`], { cwd: SOURCE, env, patienceMs });
  return join(SOURCE, folder);
}

const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

/** A tree with the hosts of `build`, each behind the `launcher`, and with the native server and its plug-ins. */
export function mixedTree(owner, build, launcher = []) {
  const tree = makeFolder(owner);
  for (const name of ["bin", "lib"]) symlinkSync(join(BUILD, name), join(tree, name));
  mkdirSync(join(tree, "tests"));
  for (const { name } of readdirSync(join(build, "tests"), { withFileTypes: true }).filter((entry) => entry.isFile())) {
    const [path, program] = [join(tree, "tests", name), join(build, "tests", name)];
    if (name.endsWith(".so")) symlinkSync(join(BUILD, "tests", name), path);
    else if (launcher.length === 0) symlinkSync(program, path);
    else writeFileSync(path, `#!/bin/sh\nexec ${[...launcher, program].map(quoted).join(" ")} "$@"\n`, { mode: 0o755 });
  }
  return tree;
}

/** Runs a file of tests/scenario/, but for the tests whose names begin with one of `except`. */
export async function assertScenarioPasses(t, tree, name, except = []) {
  // A test also runs if the pattern takes the name of its parent, or the two names joined.
  const pattern = `^(?!\\s*(${[...except, "<root>", "$"].join("|")}))`;
  const args = ["--test", "--test-reporter=tap", `--test-name-pattern=${pattern}`];
  const result = await run(t, process.execPath, [...args, join(SOURCE, `tests/scenario/${name}.test.js`)], {
    env: { RINGSIDE_BUILD: tree },
    patienceMs,
  });
  assert.equal(result.status, 0, result.output.match(/^not ok.*?^ {2}\.\.\.$/gms)?.join("\n") ?? result.errors);
  assert.match(result.output, /^# pass [1-9]/m);
}
