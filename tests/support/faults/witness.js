// A session of the fault harness with a client that follows it, and the checks of both against the hosts' own tallies.
import assert from "node:assert/strict";
import { waitFor } from "../children.js";
import { checkSeqs, parseLines } from "../recordings.js";
import { eventsOf, totalOf } from "../stream.js";

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const isNumbered = (record) => record.seq !== undefined;

export class Witness {
  /** What earlier connections of its client have read. */
  #read = [];
  #stream;

  /** The hosts are at rest, so that each of their later writes belongs in the session. */
  static async open(round, spec) {
    const { server } = round;
    const session = await waitFor("every agent to take a session's rules in time", async () => {
      const created = await server.post("/v1/sessions", { providers: [{ name: "Fault-Work" }], ...spec });
      if (created.unresponsive.length === 0) return created;
      await server.expect("DELETE", `/v1/sessions/${created.id}`);
    });
    const witness = Object.assign(new Witness(), { round, path: `/v1/sessions/${session.id}`, store: spec.store });
    witness.before = new Map(round.hosts.map((host) => [host, host.tallies()]));
    await witness.reconnect();
    return witness;
  }

  stopClient() {
    this.#stream?.transport.pause();
  }

  resumeClient() {
    this.#stream?.transport.resume();
  }

  /** As a client does that is killed with data unread. */
  killClient() {
    this.#read.push(...(this.#stream?.records ?? []).filter((record) => isNumbered(record) || record.type === "gap"));
    this.#stream?.close();
    this.#stream = undefined;
  }

  async reconnect() {
    const path = `${this.path}/events?after=${checkSeqs(this.#read)}`;
    this.#stream ??= await this.round.server[this.round.pick(["stream", "webSocket"])](path);
    this.resumeClient();
  }

  /** All that the client gets, up to the close of its connection. Undefined if it has none. */
  async #readToClose() {
    this.resumeClient();
    return this.#stream && [...this.#read, ...(await this.#stream.all())];
  }

  /** Each event is one that a host wrote since the session began, intact, once, and in its thread's order. */
  #checkTruth(records) {
    checkSeqs(records);
    const accounts = new Map();
    for (const host of this.round.hosts) {
      const first = this.before.get(host)?.map((tally) => tally.begun) ?? [0, 0];
      accounts.set(host, { first, next: [...first], tallies: host.tallies(), count: 0 });
    }
    for (const { type, tid, fields, count } of records.filter(isNumbered)) {
      const host = [...accounts].find(([, it]) => it.tallies.some((tally) => tally.tid === tid))[0];
      const account = accounts.get(host);
      account.count += type === "lost" ? count : 1;
      if (type === "lost") continue;
      const { thread, number, check } = fields;
      const isTrue = number >= account.next[thread] && number < account.tallies[thread].begun;
      assert.ok(isTrue && check === number * 7 + thread, `${host.name} has ${JSON.stringify(fields)}`);
      account.next[thread] = number + 1;
    }
    for (const [host, { first, tallies, count }] of accounts) {
      const most = sum(tallies.map((tally) => tally.begun)) - sum(first);
      assert.ok(count <= most, `${this.store}: ${host.name} wrote ${most} events, and ${count} are accounted for`);
    }
    return accounts;
  }

  #mayHaveFailed = () => (this.store === "file" ? this.round.hadShortage : this.round.lackedMemory);

  /** `owed` has each host's tallies at the moment of the stop. Only a write that was under way then may go either way. */
  #checkWhole(records, session, owed) {
    const accounts = this.#checkTruth(records);
    const leastOf = (host, first) => sum((owed.get(host) ?? []).map((tally) => tally.finished)) - sum(first);
    const { type, reason, events, lost } = records.at(-1);
    assert.equal(type, "end", `${this.store}: the stream has no end`);
    if (reason === "error" || reason === "full") {
      assert.ok(this.#mayHaveFailed(), `${this.store}: ${reason}: ${session.error}`);
      assert.ok(reason === "full" || session.error !== null, "it gives no cause");
      return;
    }
    if (totalOf(records, "gap") > 0) {
      assert.ok(this.round.lackedMemory, `${this.store}: records were overwritten`);
      const owing = sum([...accounts].map(([host, { first }]) => leastOf(host, first)));
      assert.ok(events + lost >= owing, `${this.store}: ${owing} were written, and ${events + lost} are accounted for`);
      return;
    }
    assert.deepEqual([events, lost], [eventsOf(records).length, totalOf(records, "lost")]);
    assert.deepEqual([session.cut_off, session.damage, session.cut_short], [[], [], false]);
    for (const [host, { first, count }] of accounts) {
      const least = leastOf(host, first);
      assert.ok(count >= least, `${this.store}: ${host.name} wrote ${least}, and ${count} are accounted for`);
    }
    this.round.checked.events += events;
    this.round.checked.lost += lost;
  }

  async checkStopped(owed) {
    const session = await this.round.server.post(`${this.path}/stop`);
    this.#checkWhole(await this.#readToClose(), session, owed);
  }

  /** Once its server is gone. */
  async hearOut() {
    this.heard = await this.#readToClose();
  }

  /** The round's server is the next one by now. `owed` is undefined if the last was killed. */
  async checkAfterRestart(owed) {
    const { server, hadShortage } = this.round;
    const reply = await server.request("GET", this.path);
    const hasEnded = this.heard?.at(-1)?.type === "end";
    if (!owed && hasEnded) assert.ok(this.#mayHaveFailed(), "a killed server's stream has an end");
    if (this.store === "memory") {
      assert.equal(reply.status, 404);
      const session = { cut_off: [], damage: [], cut_short: false };
      // A client that is behind at a shutdown is cut off, and knows it by the missing end.
      if (owed && hasEnded) this.#checkWhole(this.heard, session, owed);
      else this.#checkTruth(this.heard ?? []);
      return;
    }
    assert.equal(reply.status, 200, "the recording is gone");
    const session = reply.json;
    const records = parseLines(await server.get(`${this.path}/events`));
    if (owed) return this.#checkWhole(records, session, owed);
    this.#checkTruth(records);
    assert.deepEqual([session.reason, records.at(-1).reason], ["error", "error"]);
    assert.ok(session.cut_short || (hadShortage && session.error), "the recording is not marked as cut short");
    this.round.checked.cutShort += session.cut_short;
  }
}
