// Meeting the server's limits.
import assert from "node:assert/strict";
import { scrape } from "./metrics.js";

export function assertRefused({ status, json, text }, cause, expected = 429) {
  assert.equal(status, expected, text);
  assert.match(json.detail, cause);
}

/** How often the server says that it has refused something for that limit. */
export const refusals = async (server, limit) =>
  Number((await scrape(server)).get(`ringside_refusals_total{limit="${limit}"}`));
