// Seeded rounds of faults against hosts, server and clients. FAULT_ROUNDS says how many, and FAULT_SEED the first.
import assert from "node:assert/strict";
import { test } from "node:test";
import { makeSmallDisk } from "../support/faults/disk.js";
import { faultsFor } from "../support/faults/faults.js";
import { emptyTotals, playRound } from "../support/faults/round.js";

const FIRST_SEED = Number(process.env.FAULT_SEED ?? 1);
const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 24);

/** A round spends most of its time waiting. */
const ROUNDS_AT_ONCE = 3;
const MOST_FAILURES = 20;

test("under faults no host is harmed, no server crashes, and each stream is exact or visibly cut short", async (t) => {
  const [totals, failures] = [emptyTotals(), []];
  let played = 0;
  const playOn = async (disk) => {
    while (played < ROUNDS && failures.length < MOST_FAILURES)
      await playRound(FIRST_SEED + played++, faultsFor(disk), disk, totals).catch((error) => failures.push(error));
  };
  const disks = await Promise.all(Array.from({ length: ROUNDS_AT_ONCE }, () => makeSmallDisk(t)));
  await Promise.all(disks.map(playOn));
  t.diagnostic(`${played} rounds, ${failures.length} failed: ${JSON.stringify(totals)}`);
  if (failures.length > 0) assert.fail(failures.map((error) => error.message).join("\n\n"));
});

test("the harness fails on a missing event, a harmed host and a crashed server, and says how to repeat it", async (t) => {
  const disk = await makeSmallDisk(t);
  const crash = (child) => {
    child.kill("SIGUSR2");
    return child.wait();
  };
  const cases = [
    [(round) => round.hosts[0].tell("end-shift", "cheat", "begin-shift"), /host-0 wrote \d+, and \d+ are accounted/],
    [(round) => crash(round.hosts[0].actor), /fault-actor ended with .*SIGUSR2/],
    [(round) => crash(round.server.child), /the server ended with SIGUSR2/],
  ];
  for (const [sabotage, symptom] of cases)
    await assert.rejects(playRound(7, { sabotage }, disk), ({ message }) => {
      assert.match(message, symptom);
      assert.match(message, /repeat: FAULT_SEED=7 FAULT_ROUNDS=1 /);
      return true;
    });
});
