// Runs a command on a terminal of its own, with script(1). Its standard error comes with its output.
import { Child } from "./children.js";

const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;

export function inTerminal(owner, words, { env, ...options } = {}) {
  const line = `stty cols 200 rows 50; exec ${words.map(quote).join(" ")}`;
  return new Child(owner, "script", ["--quiet", "--return", "--command", line, "/dev/null"], {
    env: { TERM: "xterm", NO_COLOR: "", SHELL: "/bin/sh", ...env },
    ...options,
  });
}
