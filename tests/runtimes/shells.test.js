// Completion and man pages as they are installed, in the real shells and in mandoc.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Actor } from "../support/actor.js";
import { BUILD, makeFolder, output, RINGSIDE, waitFor } from "../support/children.js";
import { Server } from "../support/server.js";
import { inTerminal } from "../support/terminal.js";

const cleanups = [];
const everyTest = { after: (step) => cleanups.push(step) };
let share, server, commands, work;

before(async () => {
  const root = makeFolder(everyTest);
  await output(everyTest, "make", ["-C", BUILD, "install-data", `DESTDIR=${root}`]);
  share = join(root, "usr/local/share");
  ({ commands } = JSON.parse(await output(everyTest, RINGSIDE, ["completion", "--json"])));
  server = await Server.start(everyTest);
  await Actor.start(server, { name: "checkout" });
  await Actor.start(server, { name: "check $(touch ran)" });
  await server.session({ name: "flight" });
  work = makeFolder(everyTest);
  writeFileSync(join(work, "evidence.csv"), "");
  mkdirSync(join(work, "everything"));
});
after(() => Promise.all(cleanups.map((step) => step())));

/** What is typed before a tab, and what the line's last word then is. */
const COMPLETIONS = [
  ["downl", "download"],
  ["tail --rate", "--rate-limit"],
  ["tail --level wa", "warning"],
  ["tail --level=wa", "--level=warning"],
  ["tail --json --level error chec", "checkout"],
  ["download --format perf", "perfetto"],
  ["download fli", "flight"],
  ["download flight -o evi", "evidence.csv"],
  ["ps --data-dir ev", "everything"],
  ["pgo mer", "merge"],
  ["completion z", "zsh"],
  ["ps evi", "evi"],
];

/** Each has the arguments that start it, and ways to load the installed script and the printed one. */
const SHELLS = {
  bash: [
    ["--norc", "-i"],
    () => `source ${share}/bash-completion/completions/ringside`,
    "source <(ringside completion bash)",
  ],
  zsh: [
    ["-f", "-i"],
    () => `bindkey -e; fpath=(${share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D`,
    "bindkey -e; autoload compinit; compinit -u -D; source <(ringside completion zsh)",
  ],
  fish: [
    ["--no-config", "-i"],
    () => `set -p fish_complete_path ${share}/fish/vendor_completions.d`,
    "ringside completion fish | source",
  ],
};

for (const [shell, [args, installed, printed]] of Object.entries(SHELLS)) {
  for (const way of ["installed", "printed"]) {
    test(`${shell} completes commands, options, values, processes, sessions and files with the ${way} script`, async (t) => {
      const env = { ...server.env, PATH: `${join(BUILD, "bin")}:${process.env.PATH}`, HOME: makeFolder(t) };
      const terminal = inTerminal(t, [shell, ...args], { env, cwd: work });
      await waitFor("a prompt", () => terminal.output);
      terminal.process.stdin.write(`${way === "installed" ? installed() : printed}\n`);
      for (const [i, [typed, expected]] of COMPLETIONS.entries()) {
        // Control-A and Control-E turn the completed line into one that prints itself.
        terminal.process.stdin.write(`ringside ${typed}\t\x01printf '<%s>' \x05 ${i}\n`);
        const [, last] = await waitFor(typed, () => terminal.output.match(new RegExp(`<([^<>]*?)/?><${i}>`)));
        assert.equal(last, expected, typed);
      }
      assert.deepEqual(readdirSync(work), ["everything", "evidence.csv"]);
    });
  }
}

test("each command has a man page that mandoc finds no fault in, with all that its --help says", async (t) => {
  const folder = join(share, "man/man1");
  const names = commands.map((command) => `ringside-${command.name}.1`);
  assert.deepEqual(readdirSync(folder).sort(), [...names, "ringside.1"].sort());
  const pages = [...readdirSync(folder).map((name) => join(folder, name)), join(share, "man/man3/ringside.3")];
  assert.equal(await output(t, "mandoc", ["-Tlint", "-Wwarning", ...pages]), "");

  const words = (text) => text.replace(/.[\b]/g, "").replace(/\s+/g, " ");
  const render = async (name) => words(await output(t, "mandoc", ["-Tascii", "-Owidth=1000", join(folder, name)]));
  const overview = await render("ringside.1");
  for (const command of commands) {
    assert.ok(overview.includes(`${command.name} ${command.summary}`), command.name);
    const page = await render(`ringside-${command.name}.1`);
    for (const { name, argument, help } of [command, ...command.commands].flatMap((each) => each.options))
      assert.ok(page.includes(words(`--${name} ${argument ?? ""} ${help}`)), `${command.name} --${name}`);
  }
});
