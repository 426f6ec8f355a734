// How quickly `ringside print` writes each format, beside babeltrace2's text.
import assert from "node:assert/strict";
import { join } from "node:path";
import { makeFolder, output, RINGSIDE } from "../support/children.js";
import { interleave, PAIRS, startRingside } from "./events.js";
import { Lttng } from "./lttng.js";
import { figure, row, timed } from "./tools.js";

const FORMATS = ["text", "ndjson", "csv", "chrome", "perfetto"];

export async function formats(owner) {
  const [{ server, writer, record }, lttng] = [await startRingside(owner), await Lttng.start(owner)];
  const pace = [2e6, ...PAIRS.slice(1)];
  const { session, events } = await record(() => writer("pairs", ...pace), { max_bytes: "1G", wait: "1s" });
  const { trace } = await lttng.record(() => lttng.writer("pairs", ...pace));
  const file = join(makeFolder(owner), "pairs.ringside");
  await output(owner, RINGSIDE, ["download", session.split("/").at(-1), "--output", file], { env: server.env });
  const lines = Number(await output(owner, "sh", ["-c", `${RINGSIDE} print ${file} | wc -l`]));
  assert.deepEqual([events, lines, await lttng.countEvents(trace)], [pace[0], pace[0], pace[0]]);

  const millions = (line) => async () =>
    events / 1e6 / (await timed(() => output(owner, "sh", ["-c", `${line} >/dev/null`])));
  const [theirs, ...ours] = await interleave(
    [`babeltrace2 ${trace}`, ...FORMATS.map((format) => `${RINGSIDE} print ${file} --format ${format}`)].map(millions),
  );
  return FORMATS.map((format, i) => {
    const ratio = ours[i].value / theirs.value;
    const result = `${ours[i].text} million/s; babeltrace2's text ${theirs.text}: ${figure(ratio)}x`;
    return row(`print as ${format}`, result, ...(format === "text" ? ["at least 8x", ratio >= 8] : []));
  });
}
