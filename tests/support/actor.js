// Directs tests/programs/actor.c, a host process that does what it is told.
import assert from "node:assert/strict";
import { join } from "node:path";
import { BUILD, Child } from "./children.js";
import { timeText } from "./server.js";

export const [METHOD, HELPER, BLOCK, STUB] = [1, 2, 3, 4];

function escapeWord(word) {
  const bytes = [...(Buffer.isBuffer(word) ? word : Buffer.from(String(word)))];
  return bytes
    .map((byte) => (byte > 37 && byte < 127 ? String.fromCharCode(byte) : `%${byte.toString(16).padStart(2, "0")}`))
    .join("");
}

export class Actor extends Child {
  /** `place` is a Server, or has its `owner` and `env`. `first` are commands to run before it reads any. */
  static launch(place, { name = "actor", env, first = ["start"], program = "actor" } = {}) {
    return new Actor(place.owner, join(BUILD, "tests", program), first, {
      env: { ...place.env, RINGSIDE_NAME: name, ...env },
    });
  }

  /** The same, once those commands have run. */
  static async start(place, options) {
    const actor = Actor.launch(place, options);
    await actor.readLine();
    return actor;
  }

  get path() {
    return `/v1/processes/${this.pid}`;
  }

  send(...words) {
    this.process.stdin.write(`${words.map(escapeWord).join(" ")}\n`);
  }

  /** Runs a command, and returns its result. */
  async ask(...words) {
    this.send(...words);
    return Number(await this.readLine());
  }

  /** Runs a command that must not fail. */
  async do(...words) {
    const result = await this.ask(...words);
    assert.ok(result >= 0, `${words.join(" ")} returned ${result}`);
    return result;
  }

  async now() {
    this.send("now");
    return timeText(await this.readLine());
  }
}
