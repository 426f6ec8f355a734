// Half an hour of things that come and go, after which the server must hold what it held before.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Actor } from "../support/actor.js";
import { withOwner } from "../support/children.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";
import { figure, median, row } from "./tools.js";

const SECONDS = Number(process.env.BENCH_SOAK_SECONDS ?? 1800);
const SHARE_OF_A_CORE = 0.12;
const TICKS_A_SECOND = 100;
const EVENTS = 100;
const CODE = 0x10000000;
const TRIGGER = '{"process": "nobody", "when": {"process": "exit"}, "then": [{"record": {}}]}';

/** With that of its children that have ended. */
function cpuSeconds(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS_A_SECOND;
}

/** Each is given the server and a new process, and leaves nothing behind but that process. */
const CHORES = [
  async function streams(server, actor) {
    const session = await server.session({ process: String(actor.pid) });
    const open = [server.stream, server.webSocket].map((follow) => follow(`${session}/events`));
    const leavers = [server.stream("/v1/events?level=error"), server.webSocket(`${actor.path}/symbols`)];
    await actor.do("emit", 0, EVENTS);
    await actor.do("fork", 1);
    for (const leaver of leavers) (await leaver).close();
    await server.get(`${session}/summary?field=number`);
    await server.post(`${session}/stop`);
    for (const stream of open) assert.equal(eventsOf(await (await stream).all()).length, EVENTS + 1);
    await server.expect("DELETE", session);
  },
  async function recordings(server, actor) {
    const session = await server.session({ process: String(actor.pid), store: "file" });
    await actor.do("threads", 4, EVENTS / 4);
    await server.post(`${session}/stop`);
    await server.request("GET", `${session}/trace?format=perfetto`);
    const copy = await server.post("/v1/recordings", (await server.request("GET", `${session}/trace`)).bytes);
    assert.equal(copy.events, EVENTS);
    for (const path of [session, `/v1/sessions/${copy.id}`]) await server.expect("DELETE", path);
  },
  async function profiles(server, actor) {
    await actor.do("add-many", await actor.do("heap", "jit", 0, 0), CODE, 100);
    const session = await server.session({ process: String(actor.pid), stacks: true, profile: {} });
    await actor.do("emit", 0, EVENTS);
    await server.get(`${actor.path}/profile?seconds=0.1&format=folded`);
    await server.get(`${actor.path}/perfmap`);
    assert.equal(eventsOf(await server.finish(session), "numbered").length, EVENTS);
    await server.expect("DELETE", session);
  },
  async function oddments(server, actor) {
    await actor.do("exec");
    for (const path of ["/metrics", "/v1/processes", "/v1/sessions"]) await server.get(path);
    assert.equal((await server.request("POST", "/v1/sessions", "{ nonsense")).status, 400);
    const trigger = await server.post("/v1/triggers", TRIGGER);
    await server.expect("DELETE", `/v1/triggers/${trigger.id}`);
  },
];

/** A process that stays, whose log and code history are full from the start, and turn over. */
async function startResident(server) {
  const actor = await Actor.start(server, { name: "resident" });
  await server.session({ process: "resident", max_bytes: "4M" });
  const heap = await actor.do("heap", "jit", 0, 0);
  const work = async () => {
    await actor.do("emit", 0, 5000);
    await actor.do("add-many", heap, CODE, 1000);
    await server.get(`${actor.path}/heaps`);
  };
  for (let i = 0; i < 100; i++) await work();
  return { work, pid: actor.pid };
}

export async function soak(owner) {
  const server = await Server.start(owner, { args: ["--memory-budget", "128M", "--keep-exited", "5s"] });
  const resident = await startResident(server);
  const spent = () => cpuSeconds(process.pid) + cpuSeconds(server.child.pid) + cpuSeconds(resident.pid);
  const began = { time: performance.now(), cpu: spent() };
  const elapsed = () => (performance.now() - began.time) / 1000;
  const count = (folder) => readdirSync(`/proc/${server.child.pid}/${folder}`).length;

  const samples = [];
  while (elapsed() < SECONDS) {
    for (const chore of CHORES)
      await withOwner(async (own) => {
        server.owner = own;
        await chore(server, await Actor.start(server, { env: { RINGSIDE_BUFFER: "1M" } }));
      }).finally(() => (server.owner = owner));
    await resident.work();
    await sleep(Math.max(1000 * ((spent() - began.cpu) / SHARE_OF_A_CORE - elapsed()), 200));
    const { memory } = await server.get("/v1/server");
    samples.push({ memory: memory.used_bytes, descriptors: count("fd"), threads: count("task") });
  }

  const quarter = (n, key) =>
    median(samples.slice((n * samples.length) >> 2, ((n + 1) * samples.length + 3) >> 2).map((sample) => sample[key]));
  const flat = (what, key, slack, show = String) => {
    const [early, late] = [quarter(1, key), quarter(3, key)];
    const target = slack ? `within ${100 * slack}%` : "no more";
    return row(what, `${show(early)} to ${show(late)}`, target, late <= early * (1 + slack));
  };
  const share = (spent() - began.cpu) / elapsed();
  return [
    row(`A soak of ${figure(SECONDS / 60)} minutes`, `${samples.length} rounds, on ${figure(100 * share)}% of a core`),
    flat("Its memory, from the second quarter to the last", "memory", 0.05, (b) => `${figure(b / 2 ** 20)} MiB`),
    flat("Its descriptors", "descriptors", 0),
    flat("Its threads", "threads", 0),
  ];
}
