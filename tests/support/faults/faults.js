// What the fault harness does to a round. One with "server" in its name is left out while there is none.
import assert from "node:assert/strict";
import { appendFileSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { output, SANITIZER } from "../children.js";
import { DISK_BYTES } from "./disk.js";

const BALLAST = Buffer.alloc(DISK_BYTES + 1);

const anyHost = (round) => round.pick(round.liveHosts());

function startHost(round) {
  round.addHost().tell("begin-shift");
}

function restartAgent(round, host = anyHost(round)) {
  host.mayHaveBeenAlone = true;
  host.tell("end-shift", "stop", "start", "begin-shift");
}

/** The agent needs most when it starts, and when the host gives it something new. */
function starveHost(round, resource, amount) {
  const host = anyHost(round);
  host.tell(`starve ${resource} ${amount}`, `define Late-${round.random(1e6)} event field`, "compile 200");
  if (round.random(2)) restartAgent(round, host);
  // A start that found no memory has returned an error, and the host tries again.
  round.remedies.push(() => host.isKilled || host.ask("starve", "start"));
}

/** Requests that need descriptors, threads, memory or files. They may be refused, but with a problem document. */
function askServer(round) {
  const { server } = round;
  const [session, host] = [round.pick(round.witnesses).path, `/v1/processes/${anyHost(round).name}`];
  const [method, path, body] = round.pick([
    ["POST", "/v1/sessions", { store: "file", providers: [{ name: "None" }] }],
    ["POST", `${session}/snapshot`],
    ["POST", `${host}/rundown`],
    ["POST", `${host}/collections`],
    ["GET", `${session}/trace`],
    ["GET", `${session}/summary`],
    ["GET", `${host}/jitdump`],
    ["GET", `${host}/symbols/0x1`],
    ["GET", "/metrics"],
  ]);
  round.story.push(`(${method} ${path})`);
  // A server that is going or starved may also hang up.
  const errand = server.request(method, path, body).catch((error) => {
    if (!error.code || !(round.outage || round.hadShortage)) throw error;
  });
  errand.catch(() => {});
  round.errands.push(errand);
}

async function starveServer(round, resource, amount) {
  const { server } = round;
  const limit = (...options) => output(round.owner, "prlimit", [`--pid=${server.child.pid}`, ...options]);
  const usual = (await limit(`--${resource}`, "--output=SOFT", "--noheadings")).trim();
  round.hadShortage = true;
  await limit(`--${resource}=${amount}:`);
  round.remedies.push(() => round.outage || limit(`--${resource}=${usual}:`));
  round.pick([askServer, askServer, startHost, restartAgent])(round);
}

function endServer(round, owed) {
  assert.ok(round.server.child.running, "the server has crashed");
  round.outage = { owed };
  for (const host of round.hosts) host.mayHaveBeenAlone = true;
}

const FAULTS = {
  "kill a host": async (round) => {
    await anyHost(round).kill();
    startHost(round);
  },
  "stop a host": (round) => anyHost(round).actor.kill("SIGSTOP"),
  "restart an agent": (round) => restartAgent(round),
  "use up a host's descriptors": (round) => starveHost(round, "descriptors", 3 + round.random(5)),
  "limit a host's files": (round) => starveHost(round, "disk", round.random(3) * 4000),

  "kill the server": async (round) => {
    endServer(round);
    await round.server.kill();
    assert.equal(round.server.child.process.signalCode, "SIGKILL", "the server has crashed");
  },
  "shut the server down": async (round) => {
    endServer(round, round.tallies());
    for (const witness of round.witnesses) witness.resumeClient();
    await round.server.stop();
  },
  "stop the server": (round) => {
    const { child } = round.server;
    child.kill("SIGSTOP");
    round.remedies.push(() => child.kill("SIGCONT"));
  },
  "ask the server": askServer,
  "use up the server's descriptors": (round) => {
    const taken = new Set(readdirSync(`/proc/${round.server.child.pid}/fd`).map(Number));
    let limit = 0;
    for (let spare = round.random(4); taken.has(limit) || spare-- > 0; ) limit++;
    return starveServer(round, "nofile", limit);
  },
  "limit the server's files": (round) => starveServer(round, "fsize", round.random(3) * 700),

  "stop a client": (round) => round.pick(round.witnesses).stopClient(),
  "kill a client": (round) => round.pick(round.witnesses).killClient(),
};

const MEMORY_FAULTS = {
  "use up a host's memory": (round) => starveHost(round, "memory", 4096),
  "use up a host's addresses": (round) => starveHost(round, "addresses", 4096),
  "use up the server's memory": (round) => {
    const [, kibibytes] = readFileSync(`/proc/${round.server.child.pid}/status`, "utf8").match(/VmSize:\s*(\d+)/);
    round.lackedMemory = true;
    return starveServer(round, "as", 1024 * (Number(kibibytes) + round.pick([0, 1024, 8192])));
  },
};

const DISK_FAULTS = {
  "fill the disk": (round) => {
    const ballast = join(round.disk.outside, "ballast");
    round.hadShortage = true;
    round.remedies.push(() => rmSync(ballast, { force: true }));
    assert.throws(() => appendFileSync(ballast, BALLAST), { code: "ENOSPC" });
    if (!round.outage) askServer(round);
  },
};

/** A sanitizer cannot itself go on once memory is refused. */
export const faultsFor = (disk) => ({ ...FAULTS, ...(!SANITIZER && MEMORY_FAULTS), ...(disk.isSmall && DISK_FAULTS) });
