// A host of the fault harness, and its own account of what it wrote.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Actor } from "../actor.js";

const WRITERS = [0, 1];
const COUNTS = ["begun", "finished", "skipped", "tid"];

export class Host {
  /** Whether it may have found its events disabled since it last rested: it, its agent or the server was new. */
  mayHaveBeenAlone = true;
  isKilled = false;
  #unanswered = 1;
  #skipped = 0;

  constructor(place, name, seed, env) {
    this.name = name;
    this.tallyPath = join(place.folder, name);
    writeFileSync(this.tallyPath, Buffer.alloc(8 * COUNTS.length * WRITERS.length));
    this.actor = Actor.launch(place, {
      name,
      program: "fault-actor",
      first: [`hire ${this.tallyPath} ${seed}`, "start"],
      env: { RINGSIDE_BUFFER: "256K", RINGSIDE_CONNECT_TIMEOUT: "20ms", ...env },
    });
  }

  /** For each writer, its {begun, finished, skipped, tid}. */
  tallies() {
    const bytes = readFileSync(this.tallyPath);
    const count = (writer, i) => Number(bytes.readBigUInt64LE(8 * (writer * COUNTS.length + i)));
    return WRITERS.map((writer) => Object.fromEntries(COUNTS.map((name, i) => [name, count(writer, i)])));
  }

  /** Does not wait, since the host may be stopped. Each command is its words. */
  tell(...commands) {
    for (const command of commands) this.actor.send(...command.split(" "));
    this.#unanswered += commands.length;
  }

  /** Waits until it has done all that it was told, and returns the last answer. */
  async ask(...commands) {
    this.tell(...commands);
    let answer;
    for (; this.#unanswered > 0; this.#unanswered--) answer = await this.actor.readLine();
    return Number(answer);
  }

  async kill() {
    assert.ok(this.actor.running, `${this.name} was harmed: ${this.actor.errors}`);
    this.isKilled = true;
    this.actor.kill("SIGKILL");
    assert.equal((await this.actor.wait()).signal, "SIGKILL", `${this.name} was harmed`);
  }

  checkNothingSkipped() {
    const skipped = this.tallies().reduce((sum, tally) => sum + tally.skipped, 0);
    assert.ok(this.mayHaveBeenAlone || skipped === this.#skipped, `${this.name} found its event disabled`);
    this.#skipped = skipped;
    this.mayHaveBeenAlone = false;
  }

  async dismiss() {
    this.actor.process.stdin.end();
    const { status, signal, errors } = await this.actor.wait();
    assert.deepEqual({ status, signal, errors }, { status: 0, signal: null, errors: "" }, `${this.name} was harmed`);
  }
}
