// What a filter costs the server, and how quickly it answers questions.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { read, withQuery } from "../support/service.js";
import { interleave, PAIRS, startRingside } from "./events.js";
import { Lttng } from "./lttng.js";
import { figure, median, row, timed } from "./tools.js";
import { threadsCpu } from "./traffic.js";

export async function filters(owner) {
  const { server, writer, record } = await startRingside(owner);
  const pace = [4e6, ...PAIRS.slice(1)];
  const entries = {
    "no filter": {},
    "a filter that passes all": { filter: "second < 65536" },
    "a filter that passes 1 in 64": { filter: "second < 1024" },
    "three tests that pass 1 in 64": { filter: "first >= 0 && second != 70000 && second & 0xfc00 == 0" },
    "a sample of 1 in 64": { sample: 1 / 64 },
    "a rate limit": { rate_limit: 1000 },
  };
  const costOf = (entry) => async () => {
    const work = async () => {
      const before = threadsCpu(server.child.pid);
      await writer("pairs", ...pace);
      return threadsCpu(server.child.pid) - before;
    };
    const { result, lost } = await record(work, { providers: [entry], wait: "1s" });
    assert.equal(lost, 0);
    return result / pace[0];
  };
  const costs = await interleave(Object.values(entries).map(costOf));
  return Object.keys(entries).map((name, i) =>
    row(`server's CPU for an event, with ${name}`, `${costs[i].text} ns: ${figure(costs[i].value / costs[0].value)}x`),
  );
}

export async function summaries(owner) {
  const [{ server, writer, record }, lttng] = [await startRingside(owner), await Lttng.start(owner)];
  const pace = [2e6, ...PAIRS.slice(1)];
  const { session, events } = await record(() => writer("pairs", ...pace), { max_bytes: "1G", wait: "1s" });
  const { trace } = await lttng.record(() => lttng.writer("pairs", ...pace));
  const millions = (count) => async () => events / 1e6 / (await timed(async () => assert.equal(await count(), events)));
  const questions = {
    "counts and a series": { interval: "10ms" },
    quantiles: { field: "second", top: 0 },
    "quantiles and the top of 65,536 values": { field: "second" },
  };
  const counted = (question) => async () => (await server.get(withQuery(`${session}/summary`, question))).events;
  const [theirs, ...ours] = await interleave(
    [() => lttng.countEvents(trace), ...Object.values(questions).map(counted)].map(millions),
  );
  const rows = Object.keys(questions).map((name, i) =>
    row(
      `summary: ${name}`,
      `${ours[i].text} million/s; babeltrace2 counts ${theirs.text}: ${figure(ours[i].value / theirs.value)}x`,
    ),
  );

  const busy = await server.session();
  const writing = writer("steady", 5e6, 1e6);
  const [polls, tails] = [[], []];
  for (let after = 0; polls.length < 16; await sleep(250)) {
    const poll = async () => {
      after = (await server.get(withQuery(`${busy}/summary`, { after, interval: "1s" }))).last_seq;
    };
    polls.push(1000 * (await timed(poll)));
    tails.push(1000 * (await timed(() => read(server, busy, { last: 200, filter: "second < 1024" }))));
  }
  await writing;
  const spread = (times) => `median ${figure(median(times))} ms; longest ${figure(Math.max(...times))} ms`;
  return [
    ...rows,
    row("at a million events a second: a summary of the last 250 ms", spread(polls)),
    row("at a million events a second: the last 200 that pass 1 in 64", spread(tails)),
  ];
}
