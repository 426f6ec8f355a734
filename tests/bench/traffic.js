// The kinds of events in traffic.c, and the processor time that a tracer takes for them.
import { readFileSync } from "node:fs";
import { childrenOf, ofThreads } from "../support/proc.js";

export const KINDS = { pairs: "two u64", mixed: "two types in turn", strings: "two strings" };

/** Bursts of about a megabyte, with a millisecond between them. */
export const paceOf = (kind, count) => [kind, count, kind === "strings" ? 8000 : 32000, 1000];

/** Nanoseconds, of the threads that a process has now. */
export const threadsCpu = (pid) =>
  ofThreads(pid, "schedstat").reduce((sum, text) => sum + Number.parseInt(text, 10), 0);

/** Nanoseconds in steps of 10 ms, but with the threads that have ended, and with the living descendants. */
export function familyCpu(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13).map(Number);
  return childrenOf(pid).reduce((sum, child) => sum + familyCpu(child), (user + system) * 1e7);
}
