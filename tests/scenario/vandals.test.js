// A host spoils what it shares with the server. That is reported, and its neighbour's stream stays exact.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor, METHOD } from "../support/actor.js";
import { waitFor } from "../support/children.js";
import { numbersOf, range } from "../support/recordings.js";
import { Server } from "../support/server.js";

const SEEDS = range(1, 1 + Number(process.env.TEST_SEEDS ?? 3));
const EVENT_REGIONS = ["header", "chunks", "records", "code", "schemas", "losses", "loss-totals", "counters"];
const [ALL_NOISE, HERE_AND_THERE] = [1, 12];
const BLOCK_COUNTER = "65,0,1,0";

/** A server whose every session takes both the vandals and one neighbour, who writes between their deeds. */
class Street {
  #written = 0;

  static async start(t) {
    const server = await Server.start(t);
    const neighbour = await Actor.start(server);
    const sessions = [await server.session(), await server.session({ store: "file" })];
    return Object.assign(new Street(), { server, neighbour, sessions });
  }

  async startVandal(env) {
    const vandal = await Actor.start(this.server, {
      program: "fault-actor",
      env: { RINGSIDE_BUFFER: "256K", RINGSIDE_PGO_BUFFER: "64K", ...env },
      first: ["heap jit 0 0", `pgo-schema ${BLOCK_COUNTER}`, "pgo-allocate one 0 0", "pgo-allocate two 0 0", "start"],
    });
    return Object.assign(vandal, { id: (await this.server.process(vandal.pid)).id });
  }

  /** The server is stopped meanwhile, so that each region holds something that it has yet to read. */
  async spoil(vandal, ...how) {
    await this.server.child.pause();
    const work = [
      ["emit", 1, 40],
      ["add", 0, METHOD, 0x1000, 16, "method"],
      ["write", "flat", 100000],
    ];
    await vandal.do("define", "Late", "event", "field");
    for (const command of work) await vandal.ask(...command);
    assert.ok((await vandal.do("spoil", ...how)) > 0, `there is no ${how[0]} to spoil`);
    // What lies in shared memory may as well be a bad server's doing, so the agent must bear it too.
    for (const command of work) await vandal.ask(...command);
    await this.letNeighbourWrite();
    this.server.child.kill("SIGCONT");
  }

  async letNeighbourWrite() {
    await this.neighbour.do("emit", 0, 20, this.#written);
    this.#written += 20;
  }

  async expectCutOff(vandal, what) {
    const { id, error } = await this.server.exited(vandal.id).catch(() => assert.fail(`${what} went unnoticed`));
    assert.match(error, /\bits? /, what);
    assert.ok((await this.server.get(this.sessions[0])).cut_off.includes(id), what);
    await waitFor("the log", () => this.server.child.errors.includes(`(pid ${vandal.pid}) is cut off: ${error}`));
  }

  async expectNeighbourExact() {
    await this.letNeighbourWrite();
    const { id, lost, error } = await this.server.get(this.neighbour.path);
    assert.deepEqual([lost, error], [0, null]);
    for (const session of this.sessions) {
      const records = await this.server.finish(session);
      const own = records.filter((record) => record.process === id);
      assert.deepEqual([numbersOf(own), own.length], [range(0, this.#written), this.#written]);
      assert.equal(records.at(-1).reason, "stopped");
      assert.deepEqual((await this.server.get(session)).damage, []);
    }
  }
}

test("noise in any region of the events' memory has a process cut off, and its neighbour stays exact", async (t) => {
  const street = await Street.start(t);
  for (const seed of SEEDS) {
    for (const region of EVENT_REGIONS) {
      const vandal = await street.startVandal();
      await street.spoil(vandal, region, seed, ALL_NOISE);
      await street.expectCutOff(vandal, `${region}, seed ${seed}`);
      vandal.kill("SIGKILL");
    }
  }
  await street.expectNeighbourExact();
});

test("a few wrong words, which may pass for data, harm neither the server nor a neighbour", async (t) => {
  const street = await Street.start(t);
  for (const seed of SEEDS) {
    for (const region of [...EVENT_REGIONS, "names", "pgo"]) {
      const vandal = await street.startVandal();
      await street.spoil(vandal, region, seed, HERE_AND_THERE);
      for (const part of ["symbols", "counters", "threads", "providers", "pgo"])
        await street.server.get(`/v1/processes/${vandal.id}/${part}`);
      vandal.kill("SIGKILL");
      await street.server.exited(vandal.id);
    }
  }
  await street.expectNeighbourExact();
  for (const part of ["summary", "timeline", "trace?format=perfetto", "trace?format=text"])
    await street.server.get(`${street.sessions[1]}/${part}`);
});

test("noise in PGO memory or in a sample ring ends just that, with an error", async (t) => {
  const street = await Street.start(t);
  const { server } = street;
  for (const seed of SEEDS) {
    const vandal = await street.startVandal();
    await street.spoil(vandal, "pgo", seed, ALL_NOISE);
    assert.match((await server.get(`${vandal.path}/pgo`)).error, /has damaged its PGO memory/);

    const profile = server.request("GET", `${vandal.path}/profile?seconds=3600&format=json`);
    await waitFor("a sample ring", () => vandal.ask("spoil", "samples", seed, ALL_NOISE));
    const { json } = await profile;
    assert.match(json.detail ?? `${json.warnings}`, /has corrupted its samples|has stopped sampling/);
    assert.equal((await server.get(vandal.path)).state, "running");
  }
  await street.expectNeighbourExact();
});

test("nonsense on the socket has a process cut off, and its neighbour stays exact", async (t) => {
  const street = await Street.start(t);
  for (let seed = 1; seed <= 4 * SEEDS.length; seed++) {
    const vandal = await street.startVandal();
    await vandal.do("babble", seed);
    await street.letNeighbourWrite();
    await street.expectCutOff(vandal, `seed ${seed}`);
    vandal.kill("SIGKILL");
  }
  await street.expectNeighbourExact();
});
