// Reads /metrics.
import assert from "node:assert/strict";

/** A map from each series, as it is written, to its value's text. No series may come twice. */
export async function scrape(server) {
  const lines = (await server.get("/metrics")).split("\n").filter((line) => line && !line.startsWith("#"));
  const series = new Map(lines.map((line) => line.match(/^(.*) (\S+)$/s).slice(1)));
  assert.equal(series.size, lines.length);
  return series;
}

/** The values of a metric's series whose labels hold that text. */
export function valuesOf(series, name, text = "") {
  return [...series].filter(([key]) => key.startsWith(`${name}{`) && key.includes(text)).map(([, value]) => value);
}
