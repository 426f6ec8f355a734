// One round of the fault harness. In each shift the hosts write while faults strike; then those are lifted, and all
// must come back. The seed decides the faults and their order, and the scheduler where exactly they land.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { makeFolder, onCleanup, waitFor } from "../children.js";
import { randomSource } from "../random.js";
import { isolatedEnvironment, Server } from "../server.js";
import { Host } from "./host.js";
import { Witness } from "./witness.js";

const SHIFTS = 2;
const MOST_FAULTS_IN_A_SHIFT = 4;

class Round {
  /** All that were ever started. */
  hosts = [];
  witnesses = [];
  story = [];
  /** Whether this server has lacked descriptors, memory or room on the disk. */
  hadShortage = false;
  lackedMemory = false;
  /** Steps that lift the faults in force, and requests that must be answered once they are lifted. */
  remedies = [];
  errands = [];
  /** Set while there is no server: {owed}, as Witness.checkAfterRestart takes it. */
  outage;

  constructor(owner, seed, disk, checked) {
    const folder = makeFolder(owner);
    // Neighbouring seeds would begin alike.
    this.random = randomSource(Math.imul(seed, 0x9e3779b1) >>> 0);
    Object.assign(this, { owner, folder, disk, checked, env: isolatedEnvironment(folder) });
    const data = mkdtempSync(join(disk.outside, "data-"));
    onCleanup(owner, () => rmSync(data, { recursive: true, force: true }));
    this.dataFolder = data.replace(disk.outside, disk.inside);
  }

  pick = (choices) => choices[this.random(choices.length)];
  liveHosts = () => this.hosts.filter((host) => !host.isKilled);
  tallies = () => new Map(this.hosts.map((host) => [host, host.tallies()]));

  addHost() {
    const env = { RINGSIDE_JITDUMP: this.pick(["", this.dataFolder.replace(this.disk.inside, this.disk.outside)]) };
    this.hosts.push(new Host(this, `host-${this.hosts.length}`, this.random(1e6), env));
    return this.hosts.at(-1);
  }

  async #startServer() {
    const args = ["--data-dir", this.dataFolder];
    this.server = await Server.start(this.owner, { folder: this.folder, args, launcher: this.disk.launcher });
  }

  /** Waits until the server has each live host, and has read all of every other. */
  async #awaitHosts() {
    const expected = this.liveHosts().map((host) => host.name);
    for (const host of this.liveHosts()) await host.ask();
    await waitFor(`the server to list just ${expected}`, async () => {
      const { processes } = await this.server.get("/v1/processes");
      for (const { name, error } of processes) assert.equal(error, null, `${name} is cut off: ${error}`);
      const live = processes.filter((process) => process.state !== "exited").map((process) => process.name);
      return `${live.sort()}` === `${expected.sort()}`;
    });
  }

  async #openSessions() {
    this.hadShortage = this.lackedMemory = false;
    await this.server.session({ providers: [{ name: "Fault-Ballast" }], max_bytes: "1M" });
    this.witnesses = [];
    for (const store of ["memory", "file"])
      this.witnesses.push(await Witness.open(this, { store, wait: this.pick(["0ms", "0ms", "2ms"]) }));
  }

  /** A server that was refused memory takes no new work until it has seen that there is some again. */
  async #awaitAdmission() {
    const { json } = await waitFor("the server to take a session again", async () => {
      const reply = await this.server.request("POST", "/v1/sessions", { providers: [{ name: "None" }] });
      return reply.status === 201 && reply;
    });
    await this.server.expect("DELETE", `/v1/sessions/${json.id}`);
  }

  async #checkHostsAreHeard() {
    const isRunning = async ({ path }) => (await this.server.get(path)).state === "running";
    const isListening = async () => (await Promise.all(this.witnesses.map(isRunning))).includes(true);
    for (const host of this.liveHosts()) {
      await waitFor(`${host.name} to be heard`, async () => (await host.ask("is-heard")) || !(await isListening()));
      if (this.hadShortage && !(await isListening())) host.mayHaveBeenAlone = true;
      host.checkNothingSkipped();
    }
  }

  async #recover() {
    while (this.remedies.length > 0) await this.remedies.pop()();
    for (const errand of this.errands.splice(0)) await errand;
    if (this.hadShortage && !this.outage) await this.#awaitAdmission();
    if (this.outage) {
      for (const witness of this.witnesses) await witness.hearOut();
      await this.#startServer();
      for (const witness of this.witnesses) await witness.checkAfterRestart(this.outage.owed);
    }
    await this.#awaitHosts();
    if (this.outage) await this.#openSessions();
    else for (const witness of this.witnesses) await witness.reconnect();
    this.outage = undefined;
    await this.#checkHostsAreHeard();
  }

  async #shift(faults) {
    for (const host of this.liveHosts()) host.tell("begin-shift");
    for (let left = 1 + this.random(MOST_FAULTS_IN_A_SHIFT); left > 0; left--) {
      await sleep(this.random(4));
      const [name, strike] = this.pick(Object.entries(faults));
      if (this.outage && name.includes("server")) continue;
      this.story.push(name);
      this.checked.faults[name] = (this.checked.faults[name] ?? 0) + 1;
      await strike(this);
      this.pick(this.liveHosts()).tell("compile 20");
    }
    await sleep(this.random(8));
    // Before any remedy: whatever state the server is in, a host gets its work done.
    for (const host of this.liveHosts()) host.actor.kill("SIGCONT");
    for (const host of this.liveHosts()) await host.ask("compile 20", "end-shift");
    this.story.push("|");
    await this.#recover();
  }

  async #checkCode(host) {
    const count = await host.ask("compile 0");
    await waitFor(`the server to have the ${count} methods of ${host.name}`, async () => {
      const { symbols, uncertain } = await this.server.get(`/v1/processes/${host.name}/symbols`);
      assert.ok(uncertain || symbols.length === count, `${host.name} has ${count} methods, not ${symbols.length}`);
      return !uncertain;
    });
  }

  async play(faults) {
    await this.#startServer();
    this.addHost();
    this.addHost();
    await this.#awaitHosts();
    await this.#openSessions();
    await this.#checkHostsAreHeard();
    for (let shift = 0; shift < SHIFTS; shift++) await this.#shift(faults);
    // A last shift with no fault shows that everything works again.
    for (const host of this.liveHosts()) await host.ask("begin-shift", "end-shift");
    await this.#checkHostsAreHeard();
    for (const witness of this.witnesses) await witness.checkStopped(this.tallies());
    for (const host of this.liveHosts()) await this.#checkCode(host);
    for (const host of this.liveHosts()) await host.dismiss();
  }
}

export const emptyTotals = () => ({ events: 0, lost: 0, cutShort: 0, faults: {} });

/** Adds what it has checked to `totals`. Its processes are gone when it returns. */
export async function playRound(seed, faults, disk, totals = emptyTotals()) {
  let cleanUp;
  const round = new Round({ after: (steps) => (cleanUp = steps) }, seed, disk, totals);
  const failures = [];
  await round.play(faults).catch((error) => failures.push(error));
  for (const remedy of round.remedies.reverse())
    await Promise.resolve()
      .then(remedy)
      .catch(() => {});
  await cleanUp().catch((error) => failures.push(error));
  if (failures.length === 0) return;
  const repeat = `FAULT_SEED=${seed} FAULT_ROUNDS=1 node --test tests/scenario/fault-rounds.test.js`;
  const lines = [
    ...failures.map((error) => error.stack.split("\n    at async")[0]),
    `after: ${round.story.join(", ")}`,
    `repeat: ${repeat}`,
  ];
  throw new Error(lines.join("\n").replace(/^(?!\w*Error).*audit.*\n|^\n/gm, ""));
}
