// How long an event takes from its write to a client, beside LTTng's live reading.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { hostname } from "node:os";
import { Child, makeFolder, output, run, waitFor } from "../support/children.js";
import { interleave, startRingside, voided } from "./events.js";
import { Lttng } from "./lttng.js";
import { figure, median, row } from "./tools.js";

const millisecondsSince = (stamp, now) => Number(now - BigInt(stamp)) / 1e6;
const percentile99 = (delays) => delays.toSorted((a, b) => a - b)[Math.ceil(delays.length * 0.99) - 1];

/** Returns a function that writes stamps and returns their delays, which a client adds to `delays`. */
const probeOf = (writer, delays) => async (count, pauseUs) => {
  await writer("stamps", count, 1, pauseUs);
  await waitFor("every event", () => delays.length >= count);
  assert.equal(delays.length, count);
  return delays.splice(0);
};

const throughRingside = (writer, open, event) => async (count, pauseUs) => {
  const [stream, delays] = [await open("/v1/events"), []];
  stream.transport.on(event, () => {
    const now = process.hrtime.bigint();
    for (const { fields } of stream.records.splice(0)) delays.push(millisecondsSince(fields.second, now));
  });
  return probeOf(writer, delays)(count, pauseUs).finally(stream.close);
};

async function freePorts(count) {
  const listeners = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(listeners.map((listener) => once(listener, "listening")));
  const ports = listeners.map((listener) => listener.address().port);
  await Promise.all(listeners.map((listener) => once(listener.close(), "close")));
  return ports;
}

/** Its timer and its viewer's retries are set to Ringside's period of 1 ms, and they run only while it is measured. */
async function throughLttng(owner) {
  const { env, writer } = await Lttng.start(owner);
  const [control, data, live] = (await freePorts(3)).map((port) => `127.0.0.1:${port}`);
  const ports = [`--control-port=tcp://${control}`, `--data-port=tcp://${data}`, `--live-port=tcp://${live}`];
  new Child(owner, "lttng-relayd", [...ports, `--output=${makeFolder(owner)}`], { env });
  const lttng = (line) => output(owner, "lttng", ["--no-sessiond", ...line.split(" ")], { env });
  await waitFor(
    "lttng-relayd",
    async () => (await run(owner, "babeltrace2", ["-i", "lttng-live", `net://${live}`])).status === 0,
  );

  let sessions = 0;
  const probe = async (count, pauseUs) => {
    const [name, delays] = [`live-${++sessions}`, []];
    await lttng(`create ${name} --live=1000 --ctrl-url=tcp://${control} --data-url=tcp://${data}`);
    await lttng("enable-event --userspace bench:pair");
    await lttng("start");
    const viewing = ["--retry-duration=1000", "-i", "lttng-live", `net://${live}/host/${hostname()}/${name}`];
    const viewer = new Child(owner, "stdbuf", ["-oL", "babeltrace2", ...viewing]);
    viewer.process.stdout.on("data", (text) => {
      const now = process.hrtime.bigint();
      for (const [, stamp] of text.matchAll(/second = (\d+)/g)) delays.push(millisecondsSince(stamp, now));
    });
    try {
      await waitFor("the viewer", async () => (await writer("stamps", 1, 1, 200_000)) && delays.splice(0).length);
      return await probeOf(writer, delays)(count, pauseUs);
    } finally {
      viewer.kill("SIGKILL");
      await lttng("destroy");
    }
  };
  // Now and then its viewer does not show every event.
  return (...pace) =>
    probe(...pace).catch((error) => {
      voided.push(`LTTng's live mode: ${error.message}`);
      return probe(...pace);
    });
}

export async function latency(owner) {
  const { server, writer } = await startRingside(owner);
  const overHttp = throughRingside(writer, server.stream, "data");
  const cases = [
    ["over HTTP, every 5 ms (the server polls)", overHttp, 200, 5000],
    ["over WebSocket, every 5 ms", throughRingside(writer, server.webSocket, "message"), 200, 5000],
    ["over HTTP, every 30 ms (the server sleeps)", overHttp, 100, 30000],
    ["in LTTng's live mode, every 5 ms", await throughLttng(owner), 200, 5000],
  ].map(([name, probe, ...pace]) => ({ name, probe, pace, delays: [] }));
  const measure =
    ({ probe, pace, delays }) =>
    async () => {
      const found = await probe(...pace);
      delays.push(...found);
      return percentile99(found);
    };
  const rounds = await interleave(cases.map(measure));
  return cases.map(({ name, delays }, index) => {
    const worst = percentile99(delays);
    const result = `median ${figure(median(delays))} ms; 99th percentile ${figure(worst)} ms, by round ${rounds[index].text}`;
    return row(`emit to client ${name}`, result, ...(name.includes("LTTng") ? [] : ["under 2 ms", worst < 2]));
  });
}
