// Traces as Chromium reads them: Chrome's JSON by the engine of DevTools, and Perfetto's by the schema in its binary.
import assert from "node:assert/strict";
import { copyFileSync, createReadStream, readlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { makeFolder, SOURCE } from "./children.js";
import { readProtobuf } from "./readers.js";

/** Returns names of processes, each thread's trees of slices, arrows, and matched asynchronous slices. */
export async function readInDevTools(browser, trace) {
  const page = await browser.newPage();
  await page.goto("devtools://devtools/bundled/trace_app.html");
  return page.evaluate(async (text) => {
    const engine = await import("./models/trace/trace.js");
    const events = JSON.parse(text).traceEvents;
    const model = engine.TraceModel.Model.createWithAllHandlers();
    await model.parse(events, {});
    const parsed = model.parsedTrace(0).data ?? model.parsedTrace(0);
    const label = (event) => event.args?.title ?? event.name;
    const tree = (node) => ({ label: label(node.entry), args: node.entry.args, children: node.children.map(tree) });
    const paired = events.filter((event) => event.ph === "b" || event.ph === "e");
    return {
      processes: Object.fromEntries([...parsed.Meta.processNames].map(([pid, event]) => [pid, event.args.name])),
      threads: [...parsed.Renderer.processes].flatMap(([pid, process]) =>
        [...process.threads].map(([tid, thread]) => ({
          pid,
          tid,
          name: thread.name,
          roots: [...(thread.tree?.roots ?? [])].map(tree),
        })),
      ),
      arrows: parsed.Flows.flows
        .map((flow) => flow.sort((a, b) => a.ts - b.ts))
        .sort((a, b) => a[0].ts - b[0].ts)
        .map((flow) => flow.map((event) => [event.tid, label(event)])),
      apart: engine.Helpers.Trace.createMatchedSortedSyntheticEvents(paired).map(
        (event) => event.args.data.beginEvent.args,
      ),
    };
  }, trace.toString());
}

export async function chromiumProcesses(browser) {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  return { all: processInfo, main: processInfo.find((process) => process.type === "browser").id };
}

/** The FileDescriptorSet that begins with that file: a run of fields numbered 1, each of which begins with a path. */
async function findDescriptors(binary, firstFile) {
  const start = Buffer.from(`\n${String.fromCharCode(firstFile.length)}${firstFile}\x12`);
  let window = Buffer.alloc(0);
  for await (const chunk of createReadStream(binary, { highWaterMark: 1 << 22 })) {
    const found = window.indexOf(start);
    window = Buffer.concat([window.subarray(found < 0 ? -256 : found - 3), chunk]);
    if (found < 0) continue;
    for (let end = 0; ; ) {
      let [length, at] = [0, end + 1];
      for (let shift = 0; shift === 0 || window[at - 1] > 127; shift += 7) length |= (window[at++] & 127) << shift;
      if (window[end] !== 10 || window.toString("latin1", at + 2, at + 9) !== "protos/") return window.subarray(0, end);
      end = at + length;
    }
  }
  assert.fail("this Chromium has no schema of Perfetto's; set PERFETTO_PROTO to a copy of perfetto_trace.proto");
}

/** PERFETTO_PROTO may name Perfetto's published perfetto_trace.proto, which is then used instead. */
export async function perfettoSchema(owner, browser) {
  const published = process.env.PERFETTO_PROTO;
  if (published) return [`--proto_path=${dirname(published)}`, basename(published)];
  const folder = makeFolder(owner);
  const binary = readlinkSync(`/proc/${(await chromiumProcesses(browser)).main}/exe`);
  writeFileSync(
    join(folder, "set"),
    await findDescriptors(binary, "protos/perfetto/trace/track_event/debug_annotation.proto"),
  );
  copyFileSync(join(SOURCE, "tests/support/perfetto_envelope.proto"), join(folder, "envelope.proto"));
  return [`--descriptor_set_in=${folder}/set`, `--proto_path=${folder}`, "envelope.proto"];
}

export async function readPackets(owner, schema, bytes, lenient = false) {
  const lists = ["packet", "clocks", "debug_annotations", "flow_ids"];
  return (await readProtobuf(owner, { schema, type: "perfetto.protos.Trace", lists, lenient }, bytes)).packet;
}

/** Does as Perfetto does: sorts by time, keeping the order of ties, and ends each track's innermost slice. */
export function replayPackets(packets) {
  const tracks = new Map();
  for (const { track_descriptor: track, track_event: event } of packets) {
    assert.ok(!track?.parent_uuid || tracks.has(track.parent_uuid), "a track comes after its parent");
    assert.ok(!event || tracks.has(event.track_uuid), "an event comes after its track");
    assert.ok(!track || !tracks.has(track.uuid), "no two tracks have one id");
    if (track) tracks.set(track.uuid, { ...track, open: [] });
  }
  const items = [];
  const events = packets.filter((packet) => packet.track_event).sort((a, b) => Number(a.timestamp - b.timestamp));
  for (const { timestamp, track_event: event } of events) {
    const track = tracks.get(event.track_uuid);
    if (event.type === "TYPE_SLICE_END") {
      (track.open.pop() ?? assert.fail("an end has no begin")).end = timestamp;
      continue;
    }
    const pairs = (event.debug_annotations ?? []).map(({ name, ...value }) => [name, Object.values(value)[0]]);
    items.push({ ...event, track, start: timestamp, args: Object.fromEntries(pairs), parent: track.open.at(-1) });
    if (event.type === "TYPE_SLICE_BEGIN") track.open.push(items.at(-1));
  }
  for (const track of tracks.values()) assert.deepEqual(track.open, [], "every begin has an end");
  return { tracks: [...tracks.values()], items };
}
