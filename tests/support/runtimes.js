// Programs for real runtimes, started through `ringside run`.
import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { BUILD, makeFolder, onCleanup, output, RINGSIDE, SOURCE } from "./children.js";

export const program = (name) => join(SOURCE, "tests/runtimes/programs", name);
export const companion = (name) => join(BUILD, "lib/ringside", name);

/** The number of the line of a program that holds `text`. */
export function lineOf(name, text) {
  const index = readFileSync(program(name), "utf8")
    .split("\n")
    .findIndex((line) => line.includes(text));
  assert.notEqual(index, -1);
  return index + 1;
}

/** Returns the class path. */
export async function compileJava(owner, name) {
  const folder = makeFolder(owner);
  await output(owner, "javac", ["-J-XX:TieredStopAtLevel=1", "-d", folder, program(name)]);
  return folder;
}

/** A program that does what each line of its input says. */
export class Subject {
  static async start(server, command, args, options) {
    const subject = Object.assign(new Subject(), { server, child: server.spawn(command, args, options) });
    subject.pid = subject.child.pid;
    await subject.do("nothing");
    return subject;
  }

  static run = (server, args, options) => Subject.start(server, RINGSIDE, ["run", ...args], options);

  async do(...lines) {
    for (const line of lines) {
      this.child.process.stdin.write(`${line}\n`);
      assert.equal(await this.child.readLine(), `done ${line}`);
    }
  }

  symbols = () => this.server.symbols(this.pid);

  /** What each byte of a range resolves to. */
  bytesOf = ({ start, size }) =>
    this.server.resolve(
      this.pid,
      Array.from({ length: size }, (_, offset) => BigInt(start) + BigInt(offset)),
    );

  /** Ends its input, and checks that it exits cleanly. Returns its standard error. */
  async end() {
    this.child.process.stdin.end();
    const { status, errors } = await this.child.wait();
    assert.equal(status, 0, errors);
    return errors;
  }
}

/** The path of the perf map that a runtime writes for that pid. The file goes with the owner. */
export function perfMapPath(owner, pid) {
  const path = `/tmp/perf-${pid}.map`;
  onCleanup(owner, () => rmSync(path, { force: true }));
  return path;
}

/** Returns [{start, size, name}], with BigInt starts. */
export function readPerfMap(path) {
  assert.ok(existsSync(path), `the runtime wrote no ${path}`);
  const lines = readFileSync(path, "utf8").matchAll(/^(?:0x)?([0-9a-f]+) (?:0x)?([0-9a-f]+) (.*)$/gm);
  return [...lines].map(([, start, size, name]) => ({
    start: BigInt(`0x${start}`),
    size: Number.parseInt(size, 16),
    name,
  }));
}
