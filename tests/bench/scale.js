// Many processes, sessions, clients and threads at once, and how the cost grows with them.
import { once } from "node:events";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { Actor } from "../support/actor.js";
import { onCleanup, output, withOwner, withPatience } from "../support/children.js";
import { scrape } from "../support/metrics.js";
import { Server } from "../support/server.js";
import { figure, processStatus, row } from "./tools.js";

const BUDGET = 512 << 20;
const USUAL = { sessions: 10, threads: 1000 };
const PROCESSES_A_SESSION = 5;
const CLIENTS_A_SESSION = 10;
const TICK_MS = 250;
const REQUESTS_A_SECOND = 100;
const SECONDS = Number(process.env.BENCH_SCALE_SECONDS ?? 20);

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));
const cpuSeconds = async (server) => Number((await scrape(server)).get("process_cpu_seconds_total"));

/** Follows a stream without parsing it. Its `lines` is a promise of how many there were. */
async function follow(server, path, overWebSocket) {
  let lines = 0;
  const count = (bytes) => {
    for (let at = bytes.indexOf(10); at >= 0; at = bytes.indexOf(10, at + 1)) lines++;
  };
  const options = { headers: server.headers, agent: false };
  const source = overWebSocket
    ? new WebSocket(server.url.replace("http", "ws") + path, options).on("message", count)
    : (await once(http.get(server.url + path, options), "response"))[0].on("data", count);
  onCleanup(server.owner, () => (overWebSocket ? source.terminate() : source.destroy()));
  const closed = new Promise((resolve) => source.on("close", () => resolve(lines)));
  if (overWebSocket) await once(source, "open");
  return { lines: closed };
}

/** One session, with processes and clients of its own, so that the work grows as their number does. */
async function startGroup(server, number) {
  const name = `service-${number}`;
  const session = await server.session({ process: name, max_bytes: "1M" });
  const actors = await times(PROCESSES_A_SESSION, () => Actor.start(server, { name, env: { RINGSIDE_BUFFER: "1M" } }));
  const clients = await times(CLIENTS_A_SESSION, (i) => follow(server, `${session}/events`, i % 2 === 1));
  return { session, actors, clients };
}

/** In milliseconds, sorted. They are made by curl, since this process is busy being all the other clients. */
async function timeRequests(server, groups) {
  const paths = ({ session, actors }) => ["/healthz", "/v1/server", session, actors[0].path];
  const urls = Array.from({ length: SECONDS * REQUESTS_A_SECOND }, (_, i) => [
    "-o",
    "/dev/null",
    server.url + paths(groups[(i >> 2) % groups.length])[i % 4],
  ]);
  const flags = ["-sf", "--fail-early", "--rate", `${REQUESTS_A_SECOND}/s`, "-w", "%{time_total}\n"];
  const header = ["-H", `Authorization: ${server.headers.authorization}`];
  const text = await output(server.owner, "curl", [...flags, ...header, ...urls.flat()], { patienceMs: 600_000 });
  return text
    .trim()
    .split("\n")
    .map((seconds) => 1000 * seconds)
    .sort((a, b) => a - b);
}

async function measure(owner, factor) {
  const server = await Server.start(owner, { args: ["--memory-budget", String(BUDGET)] });
  const used = async () => (await server.get("/v1/server")).memory.used_bytes;
  const idle = { memory: await used(), cpu: await cpuSeconds(server) };
  // Its threads take seconds to start, and the upkeep of the others meanwhile is no part of setting up.
  const crowd = await Actor.start(server, { name: "crowd" });
  const crowdSession = await server.session({ process: "crowd" });
  await crowd.do("idlers", factor * USUAL.threads);
  const groups = [];
  while (groups.length < factor * USUAL.sessions) groups.push(await startGroup(server, groups.length));
  const setUp = (await cpuSeconds(server)) - idle.cpu;

  // Their ticks are spread over the period, as those of unrelated programs would be.
  const actors = groups.flatMap((group) => group.actors);
  await Promise.all(actors.map((actor, i) => actor.do("tick", TICK_MS, (i * 97) % TICK_MS)));
  await sleep(2 * TICK_MS);
  const before = { cpu: await cpuSeconds(server), time: performance.now() };
  await sleep((1000 * SECONDS) / 2);
  const load = (1000 * ((await cpuSeconds(server)) - before.cpu)) / (performance.now() - before.time);
  const latencies = await timeRequests(server, groups);
  const memory = await used();

  let short = 0;
  for (const { session, clients } of groups) {
    const { events, lost } = await server.post(`${session}/stop`);
    for (const { lines } of clients) short += lost > 0 || (await withPatience("a stream's end", lines)) !== events + 1;
  }
  const heard = (await server.post(`${crowdSession}/stop`)).events;
  const peak = processStatus(server.child.pid, "VmHWM");
  return { setUp, load, latencies, memory, growth: memory - idle.memory, peak, short, heard };
}

export async function scale() {
  const usual = await withOwner((owner) => measure(owner, 1));
  const large = await withOwner((owner) => measure(owner, 10));
  const mib = (bytes) => `${figure(bytes / 2 ** 20)} MiB`;
  const [median, worst] = [0.5, 0.99].map((share) => large.latencies[Math.floor(share * large.latencies.length)]);
  const growth = (what, key, show) => {
    const ratio = large[key] / usual[key];
    const result = `${show(usual[key])} to ${show(large[key])}: ${figure(ratio)} times`;
    return row(`At ten times the load: ${what}`, result, "at most 10 times", ratio <= 10);
  };
  return [
    row(
      "500 processes, 1,000 clients, 10,000 threads: memory",
      `${mib(large.memory)}; at most ${mib(large.peak)} resident, with the hosts' pages`,
      `within ${mib(BUDGET)}`,
      Math.max(large.memory, large.peak) <= BUDGET,
    ),
    row(
      "A small request meanwhile: median, 99th percentile",
      `${figure(median)} ms, ${figure(worst)} ms`,
      "under 50 ms",
      worst < 50,
    ),
    row(
      "Clients that missed an event; threads that were heard",
      `${large.short}; ${figure(large.heard)}`,
      "none; all",
      large.short === 0 && large.heard === 10 * USUAL.threads,
    ),
    growth("processor time to set it up", "setUp", (seconds) => `${figure(1000 * seconds)} ms`),
    growth("share of a core", "load", (share) => `${figure(100 * share)}%`),
    growth("memory", "growth", mib),
  ];
}
