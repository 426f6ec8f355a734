// The examples of the manual, and a terminal to paste them into.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onCleanup, SOURCE } from "./children.js";

/** The text of each fenced block in that language. */
export function examplesOf(page, language) {
  const blocks = readFileSync(join(SOURCE, page), "utf8").matchAll(/^```(\w*)\n(.*?)^```$/gms);
  return [...blocks].filter((block) => block[1] === language).map((block) => block[2]);
}

/** Gives a function that takes the first unused example with some text. The test fails unless it takes them all. */
export function allExamplesOf(owner, page, language) {
  const left = examplesOf(page, language);
  onCleanup(owner, () => assert.deepEqual(left, [], `examples of ${page} that were not run`));
  return (text) => {
    const index = left.findIndex((example) => example.includes(text));
    assert.notEqual(index, -1, `${page} has no example with ${text}`);
    return left.splice(index, 1)[0];
  };
}

const END = "the example ended with status ";

/** One bash in the server's folder, so that variables, functions and jobs last from one example to the next. */
export class Terminal {
  constructor(server, prefix) {
    const PATH = [join(prefix, "bin"), join(prefix, "lib/ringside"), process.env.PATH].join(":");
    const env = { PATH, HOME: server.folder, no_proxy: "*" };
    this.server = server;
    this.bash = server.spawn("bash", [], { cwd: server.folder, env, detached: true });
    onCleanup(server.owner, () => this.#endJobs());
    this.bash.process.stdin.write(`set -eo pipefail; shopt -s expand_aliases; trap 'echo -e "\\n${END}$?"' EXIT\n`);
  }

  #endJobs() {
    try {
      process.kill(-this.bash.pid, "SIGKILL");
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }

  write = (name, text) => writeFileSync(join(this.server.folder, name), text);

  /** Returns its output. The test's server stands in for the user's, and times are cut to a second. */
  async paste(example) {
    const adapted = example
      .replaceAll("ringside serve &", ":")
      .replace(/(127\.0\.0\.1|localhost):7464/g, new URL(this.server.url).host)
      .replace(/(--duration |"duration":")\d+[sm]/g, "$11s")
      .replace(/(--seconds |seconds=)\d+/g, "$11");
    this.write("example.sh", adapted);
    this.bash.process.stdin.write(`source ./example.sh </dev/null; echo; echo "${END}0"\n`);
    for (let text = ""; ; ) {
      const line = await this.bash.readLine();
      if (line === `${END}0`) return text;
      assert.ok(!line.startsWith(END), `${line}:\n${example}\n${text}\n${this.bash.errors}`);
      text += `${line}\n`;
    }
  }
}
