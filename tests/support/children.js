// Processes and folders that belong to one test, and go with it. An `owner` is node:test's context, or has its `after`.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { ofThreads } from "./proc.js";

export const SOURCE = fileURLToPath(new URL("../..", import.meta.url));

/** A build tree or an installed prefix: both have bin/ and lib/. */
export const BUILD = process.env.RINGSIDE_BUILD ?? join(SOURCE, "build/default");
export const RINGSIDE = join(BUILD, "bin/ringside");

/** The path of AddressSanitizer's library, if the build uses it. */
export const SANITIZER = execFileSync("ldd", [RINGSIDE], { encoding: "utf8" }).match(/\/\S*libasan\S*/)?.[0];

/** Only a test that has failed waits this long. */
export const PATIENCE_MS = 1000 * Number(process.env.TEST_PATIENCE_SECONDS ?? 60);

const SANITIZER_REPORT = /Sanitizer|runtime error:/;
const cleanups = new WeakMap();

/** Unlike `after`, runs in the reverse of the order given, and runs every step even if one fails. */
export function onCleanup(owner, step) {
  if (!cleanups.has(owner)) {
    const steps = [];
    cleanups.set(owner, steps);
    owner.after(async () => {
      const failures = [];
      while (steps.length > 0)
        await Promise.resolve()
          .then(steps.pop())
          .catch((error) => failures.push(error));
      if (failures.length > 0) throw failures[0];
    });
  }
  cleanups.get(owner).push(step);
}

/** For a server of node:http, whose `close` alone waits for its clients. */
export function closeOnCleanup(owner, server) {
  onCleanup(owner, () => {
    server.close();
    server.closeAllConnections();
  });
}

/** Gives `work` an owner of its own, and cleans up after it. */
export async function withOwner(work) {
  const cleanups = [];
  try {
    return await work({ after: (step) => cleanups.push(step) });
  } finally {
    for (const step of cleanups) await step();
  }
}

export function makeFolder(owner) {
  const folder = mkdtempSync(join(tmpdir(), "ringside-test-"));
  onCleanup(owner, () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function withPatience(what, promise, patienceMs = PATIENCE_MS) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`gave up waiting for ${what}`)), patienceMs);
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** Returns the first truthy result of `probe`. */
export async function waitFor(what, probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(10)) {
    const result = await probe();
    if (result) return result;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** The user's own settings must not lead a test to the user's own server. */
function environment(extra) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(RINGSIDE_|XDG_|NODE_TEST)/.test(name));
  return { ...Object.fromEntries(inherited), ...extra };
}

export class Child {
  output = "";
  errors = "";
  #lines;

  constructor(owner, command, args = [], { env, ...options } = {}) {
    this.command = command;
    this.process = spawn(command, args, { env: environment(env), ...options });
    this.pid = this.process.pid;
    this.process.stdin?.on("error", () => {});
    this.process.stdout?.setEncoding("utf8").on("data", (text) => (this.output += text));
    this.process.stderr?.setEncoding("utf8").on("data", (text) => (this.errors += text));
    // Readline pauses its input while many lines are unread, and that must not block the child.
    const input = this.process.stdout?.pipe(new PassThrough({ highWaterMark: 2 ** 30 }));
    this.#lines = input && createInterface({ input })[Symbol.asyncIterator]();
    this.ended = new Promise((resolve, reject) => {
      this.process.on("error", reject).on("close", (status, signal) => resolve({ status, signal }));
    });
    onCleanup(owner, async () => {
      this.kill("SIGKILL");
      await withPatience(`${command} to end`, this.ended);
      assert.doesNotMatch(this.errors, SANITIZER_REPORT);
    });
  }

  get running() {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  kill(signal) {
    if (this.running) this.process.kill(signal);
  }

  /** Sends SIGSTOP, and waits until every thread has stopped. */
  async pause() {
    this.kill("SIGSTOP");
    const hasStopped = (status) => status.includes("State:\tT");
    await waitFor(`${this.command} to stop`, () => ofThreads(this.pid, "status").every(hasStopped));
  }

  async readLine() {
    const { value, done } = await withPatience(`a line from ${this.command}`, this.#lines.next());
    if (done) assert.fail(`${this.command} ended with ${JSON.stringify(await this.ended)}: ${this.errors}`);
    return value;
  }

  /** Waits for the end, and returns {status, signal, output, errors}. */
  async wait(patienceMs) {
    const end = await withPatience(`${this.command} to end`, this.ended, patienceMs);
    return { ...end, output: this.output, errors: this.errors };
  }
}

/** Runs a command to its end, whatever its status. */
export function run(owner, command, args, { patienceMs, ...options } = {}) {
  const child = new Child(owner, command, args, options);
  child.process.stdin?.end();
  return child.wait(patienceMs);
}

/** Runs a command that must succeed, and returns its standard output. */
export async function output(owner, command, args, options) {
  const result = await run(owner, command, args, options);
  assert.equal(result.status, 0, `${command} ${args.join(" ")} failed (${result.signal}): ${result.errors}`);
  return result.output;
}
