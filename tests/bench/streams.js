// How fast events reach a client, and what more clients cost.
import assert from "node:assert/strict";
import { output } from "../support/children.js";
import { scrape } from "../support/metrics.js";
import { interleave, startRingside } from "./events.js";
import { Lttng } from "./lttng.js";
import { compile, figure, median, row, timed } from "./tools.js";
import { KINDS, paceOf, threadsCpu } from "./traffic.js";

const WHOLE = { max_bytes: "256M", wait: "1s" };

async function startStreams(owner) {
  const { server, record, writer: traffic } = await startRingside(owner, "traffic.c");
  const program = await compile(owner, "discard.c", []);

  /** The bytes of a stopped session's lines, once curl has shown that they are all there. */
  const sizeOf = async (session, events) => {
    const curl = `curl -sf --noproxy '*' -H 'Authorization: ${server.headers.authorization}' ${server.url}${session}/events`;
    const [lines, bytes] = (await output(owner, "sh", ["-c", `${curl} | wc -lc`])).match(/\d+/g).map(Number);
    assert.equal(lines, events + 1);
    return bytes;
  };

  /** `meanwhile` runs once all the clients have been answered. Returns {bytes, wall_ns}. */
  const discard = async (transport, session, clients, meanwhile) => {
    const child = server.spawn(program, [transport, new URL(server.url).port, `${session}/events`, `${clients}`]);
    await child.readLine();
    await meanwhile?.();
    return JSON.parse(await child.readLine());
  };
  return { server, record, traffic, sizeOf, discard };
}

export async function decode(owner) {
  const [{ server, record, traffic, sizeOf, discard }, lttng] = [
    await startStreams(owner),
    await Lttng.start(owner, "traffic.c"),
  ];
  const rows = [];
  for (const kind of ["pairs", "strings"]) {
    const pace = paceOf(kind, 1e6);
    const { session, events } = await record(() => traffic(...pace), WHOLE);
    const { trace } = await lttng.record(() => lttng.writer(...pace));
    assert.deepEqual([events, await lttng.countEvents(trace)], [pace[1], pace[1]]);
    const size = await sizeOf(session, events);
    const over = (transport) => async () => {
      const { bytes, wall_ns } = await discard(transport, session, 1);
      assert.ok(bytes >= size);
      return (1e3 * events) / wall_ns;
    };
    const [theirs, ...ours] = await interleave([
      async () => events / 1e6 / (await timed(() => output(owner, "sh", ["-c", `babeltrace2 ${trace} >/dev/null`]))),
      over("http"),
      over("websocket"),
    ]);
    for (const [index, transport] of ["HTTP", "WebSocket"].entries()) {
      const ratio = ours[index].value / theirs.value;
      const result = `${ours[index].text} million/s; babeltrace2 ${theirs.text}: ${figure(ratio)}x`;
      rows.push(row(`NDJSON over ${transport}: ${KINDS[kind]}`, result, "at least 10x", ratio >= 10));
    }
    await server.expect("DELETE", session);
  }
  return rows;
}

export async function fanOut(owner) {
  const { server, record, traffic, sizeOf, discard } = await startStreams(owner);
  const stopped = await record(() => traffic(...paceOf("pairs", 2e5)), WHOLE);
  const size = await sizeOf(stopped.session, stopped.events);

  // Each returns the `events` that every client got, and maybe a `check` that is not to be timed.
  const readStopped = (transport) => async (clients) => {
    assert.ok((await discard(transport, stopped.session, clients)).bytes >= size);
    return stopped;
  };
  const followLive = (transport) => async (clients) => {
    const [session, events] = [await server.session(WHOLE), 2e4];
    const { bytes } = await discard(transport, session, clients, async () => {
      await traffic("pairs", events, 50, 1000);
      assert.equal((await server.post(`${session}/stop`)).events, events);
    });
    return {
      events,
      check: async () => {
        assert.ok(bytes >= (await sizeOf(session, events)));
        await server.expect("DELETE", session);
      },
    };
  };
  const costs = async () => {
    const series = await scrape(server);
    const [encoding, bytes] = [
      1e9 * series.get("ringside_stream_encoding_seconds_total"),
      series.get("ringside_stream_encoded_bytes_total"),
    ];
    return { encoding, bytes, rest: threadsCpu(server.child.pid) - encoding };
  };

  const rows = [];
  for (const [name, read] of [
    ["a stopped session, over HTTP", readStopped("http")],
    ["a stopped session, over WebSocket", readStopped("websocket")],
    ["a live session, over HTTP", followLive("http")],
    ["a live session, over WebSocket", followLive("websocket")],
  ]) {
    const [rests, encoded] = [
      { 1: [], 100: [] },
      { 1: [], 100: [] },
    ];
    const measure = (clients) => async () => {
      const [before, { events, check }, after] = [await costs(), await read(clients), await costs()];
      await check?.();
      encoded[clients].push(after.bytes - before.bytes);
      rests[clients].push((after.rest - before.rest) / events);
      return (after.encoding - before.encoding) / events;
    };
    const [one, hundred] = await interleave([measure(1), measure(100)]);
    const [ratio, restOfOne, restOfHundred] = [hundred.value / one.value, median(rests[1]), median(rests[100])];
    rows.push(
      row(
        `100 clients on ${name}: encoding an event`,
        `${hundred.text} ns; for one client ${one.text}: ${figure(ratio)}x, for ${figure(median(encoded[100]) / median(encoded[1]))}x the bytes`,
        "at most 2x",
        ratio <= 2,
      ),
      row(
        "the rest of the server's CPU, with sending",
        `${figure(restOfHundred)} ns; for one client ${figure(restOfOne)}: ${figure(restOfHundred / restOfOne)}x`,
      ),
    );
  }
  return rows;
}
