// Collecting from the toy compiler of tests/programs/toy_compiler.h, and the commands that read the result.
import assert from "node:assert/strict";
import { join } from "node:path";
import { BUILD, makeFolder, RINGSIDE, run } from "./children.js";
import { isolatedEnvironment } from "./server.js";

export const TOY_HOST = join(BUILD, "tests/toy-host");
export const TOY_PLUGIN = join(BUILD, "tests/toy-plugin.so");

const lastJson = (text) => JSON.parse(text.trimEnd().split("\n").at(-1));

/** A folder in which `ringside` is run. */
export class Workshop {
  constructor(owner) {
    this.owner = owner;
    this.folder = makeFolder(owner);
    this.env = isolatedEnvironment(this.folder);
  }

  path = (name) => join(this.folder, name);
  run = (command, args, env) => run(this.owner, command, args, { cwd: this.folder, env: { ...this.env, ...env } });
  ringside = (args, env) => this.run(RINGSIDE, args, env);

  /** Checks the exit status, and returns the last line as JSON. */
  async json(args, status = 0, env = {}) {
    const result = await this.ringside(args, env);
    assert.equal(result.status, status, `${args.join(" ")}: ${result.errors}${result.output.slice(0, 2000)}`);
    return lastJson(result.output);
  }

  collect = (file, command, status) => this.json(["collect", "--json", "-o", file, ...command], status);
  toy = (file, commands, status) => this.collect(file, [TOY_HOST, ...commands], status);
  show = (file, ...number) => this.json(["collection", "show", "--json", file, ...number]);
  replay = (args, status, env) => this.json(["replay", "--json", ...args], status, env);
  replayToy = (args, status, env) => this.replay(["--plugin", TOY_PLUGIN, ...args], status, env);

  async list(file, ...options) {
    const { status, output, errors } = await this.ringside(["collection", "list", "--json", file, ...options]);
    assert.equal(status, 0, errors);
    return output.split("\n").filter(Boolean).map(JSON.parse);
  }

  names = async (file, ...options) => (await this.list(file, ...options)).map(({ name }) => name);
}

/** Checks some members of an object. */
export function assertHas(object, expected) {
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, object[key]])), expected);
}

/** Sends a command to a toy host that reads its input, and returns its reply. */
export async function tell(host, command) {
  host.process.stdin.write(`${command}\n`);
  return JSON.parse(await host.readLine());
}
